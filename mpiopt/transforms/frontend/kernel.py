"""Builds a `core.kernel` from its signature and a function that translates its body."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from keyword import iskeyword
from typing import Any

from xdsl.dialects.builtin import AnyFloat, FileLineColLoc, IndexType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from mpiopt.ir import notation
from mpiopt.ir.diagnostics import CompileError, Where
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import ArrayType, array_type, is_array
from mpiopt.ir.dialects.core.builder import Builder, Point, Symbols
from mpiopt.ir.index import Condition, Index
from mpiopt.ir.record_ops import RecordOp
from mpiopt.ir.xdsl_private import set_exact_name
from mpiopt.transforms.frontend.importer import Handler, Importer


@dataclass(frozen=True)
class Port:
    """An argument or a result."""

    parameter: core.Parameter
    element: Attribute
    shape: Point | None
    """None for a scalar argument, and for a result whose shape is left to be inferred."""
    where: Where = None

    @property
    def name(self) -> str:
        return self.parameter.name


@dataclass(frozen=True)
class Signature:
    name: str
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    unnamed: Sequence[str] = ()
    """The sizes that were given default names. Those that follow from earlier ones are dropped."""

    @property
    def symbols(self) -> list[str]:
        extents = (extent for port in (*self.inputs, *self.outputs) for extent in port.shape or ())
        return list(dict.fromkeys(name for extent in extents for name in sorted(extent.symbols)))

    @property
    def sizes(self) -> tuple[Index, ...]:
        arguments = {port.name for port in self.inputs}
        return tuple(Index.symbol(name) for name in self.symbols if name not in arguments)

    def substitute(self, sizes: Mapping[str, Index]) -> Signature:
        inputs = [replace(port, shape=notation.substitute(port.shape, sizes)) for port in self.inputs]
        return replace(self, inputs=inputs, unnamed=[name for name in self.unnamed if name not in sizes])


def build_kernel(
    source: Operation,
    signature: Signature,
    handlers: Mapping[type[Operation], Handler[Any]],
    functions: Mapping[str, Operation],
    body: Callable[[Importer, Sequence[SSAValue]], Sequence[SSAValue]],
    grid: Callable[[Importer], tuple[int | None, ...]],
) -> core.KernelOp:
    """`body` turns the arguments into the results. It runs again if it shows that some sizes are redundant."""
    inputs = signature.inputs
    block = Block(arg_types=[p.element if p.shape is None else ArrayType.of(p.element, p.shape) for p in inputs])
    kernel = core.KernelOp(core.Interface(signature.name, (), (), (), ()), blocks=[block])
    builder = Builder(Symbols([*signature.symbols, *(port.name for port in (*inputs, *signature.outputs))]), block)
    kernel.location = builder.location = source.location
    importer = Importer(builder, handlers, functions, signature.sizes, signature.unnamed)
    _declare(importer, signature, source)
    values = body(importer, block.args)
    results = [_result(importer, signature, *pair, source) for pair in zip(signature.outputs, values, strict=True)]
    if importer.unified:
        return build_kernel(source, signature.substitute(importer.unified), handlers, functions, body, grid)
    builder.yield_(results)
    parameters = _claim_placements(signature, block)
    _check_block_widths(parameters, (*inputs, *signature.outputs))
    taken, given = tuple(parameters[: len(inputs)]), tuple(parameters[len(inputs) :])
    kernel.spec = core.Interface(signature.name, grid(importer), signature.sizes, taken, given)
    _prune(block, {*signature.symbols, *(port.name for port in inputs)})
    return kernel


def _declare(importer: Importer, signature: Signature, source: Operation) -> None:
    """Bind the integer arguments that are sizes or indices, and check that no extent is negative."""
    for port, argument in zip(signature.inputs, importer.builder.block.args, strict=True):
        set_exact_name(argument, port.name)
        importer.extents += [extent for extent in port.shape or () if extent not in importer.extents]
        argument.location = port.where if isinstance(port.where, FileLineColLoc) else source.location
        if port.shape is None and (port.element == IndexType() or port.name in signature.symbols):
            if isinstance(port.element, AnyFloat):
                raise CompileError(f"'{port.name}' is used as a size, but is a {port.element}", port.where)
            symbol = Index.symbol(port.name) if is_symbol(port.name) else None
            importer.integers.remember(argument, importer.builder.let(argument, symbol=symbol))
    for port in signature.inputs:
        for extent in port.shape or ():
            importer.require([Condition(extent)], f"the extent {extent} of {port.name} is negative", source)


def is_symbol(name: str) -> bool:
    """Whether an index expression can mention the name."""
    return name.isidentifier() and not iskeyword(name) and name not in ("min", "max")


def _result(importer: Importer, signature: Signature, port: Port, value: SSAValue, source: Operation) -> SSAValue:
    array = value if is_array(value) else importer.builder.map([], lambda _: value)
    shape = array_type(array).shape
    updated = next((argument for argument in signature.inputs if argument.name == port.name), None)
    declared = [each.shape for each in (port, updated) if each and each.shape is not None]
    for wanted in declared:
        importer.agree(shape, wanted, f"the computed and the declared shape of {port.name}", source)
    if declared:
        placed = array.owner
        conformed = importer.conform(array, declared[-1])
        if isinstance(placed, core.PlaceOp) and conformed is not array:
            return importer.builder.place(conformed, placed.spec.split)
        return conformed
    known = {*signature.symbols, *(argument.name for argument in signature.inputs)}
    if any(extent.symbols - known for extent in shape):
        raise CompileError(
            f"the shape of the result {port.name} is only known while the kernel runs",
            port.where,
            hint="the caller allocates results: give it an 'mpiopt.shape', or size it by the arguments alone",
        )
    return array


def _claim_placements(signature: Signature, block: Block) -> list[core.Parameter]:
    """Move the annotations that stand straight on an argument, or straight before the end, into the signature."""
    claimed: dict[str, core.PlaceOp] = {}
    names: dict[SSAValue, str] = {
        argument: port.name for argument, port in zip(block.args, signature.inputs, strict=True)
    }
    redundant: dict[core.PlaceOp, None] = {}
    for op in block.ops:
        if isinstance(op, core.PlaceOp) and (name := names.get(op.operands[0])) and name not in claimed:
            claimed[name], redundant[op] = op, None
    for port, result in zip(signature.outputs, core.yielded(block), strict=True):
        if isinstance(op := result.owner, core.PlaceOp):
            of_another_argument = claimed.get(names.get(op.operands[0], "")) is op
            if claimed.setdefault(port.name, op).spec != op.spec and not of_another_argument:
                raise CompileError(
                    f"{port.name} is updated in place, so it must leave with the layout that it came with",
                    op,
                    hint="annotate the argument and the result alike, or give the result a name of its own",
                )
            if op.result.has_one_use():
                redundant[op] = None
    for op in redundant:
        op.result.replace_all_uses_with(op.operands[0])
        block.erase_op(op)
    return [
        notation.replace(port.parameter, split=claimed[port.name].spec.split)
        if port.name in claimed
        else port.parameter
        for port in (*signature.inputs, *signature.outputs)
    ]


def _check_block_widths(parameters: Sequence[core.Parameter], ports: Sequence[Port]) -> None:
    for parameter, port in zip(parameters, ports, strict=True):
        for axis, width in enumerate(parameter.cyclic):
            if width and parameter.split is not None and not parameter.split[axis]:
                message = f"axis {axis} of {port.name} has a block width, but its sharding does not split it"
                raise CompileError(message, port.where, hint="split that axis, or write 0 in 'mpiopt.cyclic'")


def _prune(block: Block, mentioned: set[str]) -> None:
    """Erase what nothing uses: mostly arithmetic that has moved into index expressions."""
    for op in reversed(list(block.ops)):
        if isinstance(op, core.LetOp):
            dead = str(op.spec.symbol) not in mentioned
        else:
            unused = bool(op.results) and not any(result.first_use for result in op.results)
            dead = unused and not any(isinstance(nested, core.RequireOp) for nested in op.walk())
        if dead:
            block.erase_op(op)
            continue
        mentioned |= notation.symbols_in(op.spec) if isinstance(op, RecordOp) else set()
        for result in filter(is_array, op.results):
            mentioned |= notation.symbols_in(array_type(result).shape)
        for nested in (nested for region in op.regions for nested in region.blocks):
            _prune(nested, mentioned)
