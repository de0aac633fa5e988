"""Evaluation of blocks and functions, and the values that rules work on.

Every value is a NumPy array, which no rule changes; a scalar has no axes. The body of a `linalg` op runs for many
points at once, and then a scalar holds one *lane* for each point. Rules on scalars get that from broadcasting.
"""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    TensorType,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.runner.dtypes import DTYPES, Array, DType

Rule = Callable[["Interpreter", Operation, Sequence[Array]], Sequence[ArrayLike]]
"""Gives an op's results from its operands. The interpreter rounds or wraps each to the type of its result."""

_HOLE = -(2**63)
_SPELLINGS = {"index": "i64", "i1": "bool"} | {
    f"{prefix}i{bits}": f"{kind}{bits}" for prefix, kind in ("si", "uu") for bits in (8, 16, 32, 64)
}


class Unsupported(CompileError):
    """The program uses something that the interpreter lacks."""

    def __init__(self, lack: str, where: Operation | None) -> None:
        super().__init__(f"the reference interpreter {lack}", where, hint="--no-check runs a kernel without it")


class UndefinedBehaviour(CompileError):
    """The program has no meaning on these inputs: it indexes out of bounds, say, or divides by zero."""


@cache
def element_dtype(type: Attribute) -> DType | None:
    spelling = str(type.element_type if isinstance(type, TensorType) else type)
    return DTYPES.get(_SPELLINGS.get(spelling, spelling))


def dtype_of(type: Attribute, where: Operation | None = None) -> DType:
    """The element type of a scalar or tensor type."""
    if dtype := element_dtype(type):
        return dtype
    raise Unsupported(f"has no values of type {type}", where)


def constant(attribute: Attribute | None, where: Operation | None = None) -> Array:
    """The value of an integer, float or dense attribute."""
    if isinstance(attribute, IntegerAttr):
        return dtype_of(attribute.type, where).cast(np.uint64(attribute.value.data % 2**64))
    if isinstance(attribute, FloatAttr):
        return dtype_of(attribute.type, where).cast(attribute.value.data)
    if isinstance(attribute, DenseIntOrFPElementsAttr):
        dtype, shape = dtype_of(attribute.get_element_type(), where), attribute.get_shape()
        stored = np.frombuffer(attribute.data.data, dtype.storage)
        values = stored != 0 if dtype.name == "bool" else dtype.decode(stored)
        return np.broadcast_to(values[0], shape) if values.size == 1 else values.reshape(shape)
    raise Unsupported(f"cannot read the constant {attribute}", where)


def integer(op: Operation, name: str) -> int:
    return int(constant(op.get_attr_or_prop(name), op))


def integers(attribute: Attribute | None) -> list[int]:
    """The elements of an array attribute of any kind, and none for an absent one."""
    if isinstance(attribute, DenseArrayBase):
        return [int(value) for value in attribute.get_values()]
    if isinstance(attribute, ArrayAttr):
        return [int(constant(element)) for element in attribute]
    return [] if attribute is None else [int(value) for value in constant(attribute).flat]


def mixed(op: Operation, name: str, dynamic: Iterator[Array]) -> list[int]:
    """A list of static entries, with its holes filled from operands."""
    return [int(next(dynamic)) if entry == _HOLE else entry for entry in integers(op.get_attr_or_prop(name))]


def elementwise(functions: Mapping[str, Callable[..., ArrayLike]]) -> dict[str, Rule]:
    """Rules for ops whose one result is a function of their operands."""

    def rule(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[ArrayLike]:
        shapes = {value.shape for value, operand in zip(operands, op.operands, strict=True) if is_tensor(operand)}
        interpreter.require(len(shapes) <= 1, op, f"has operands of the shapes {sorted(shapes)}")
        return [functions[op.name](*operands)]

    return dict.fromkeys(functions, rule)


def is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType)


@cache
def _rules(dialect: str) -> Mapping[str, Rule]:
    module = f"{__package__}.{dialect}"
    return getattr(importlib.import_module(module), "RULES", {}) if importlib.util.find_spec(module) else {}


class Interpreter:
    def __init__(self, module: ModuleOp, *, sums_in_order: bool = False) -> None:
        self._symbols = {
            name.data: op for op in module.walk() if isinstance(name := op.get_attr_or_prop("sym_name"), StringAttr)
        }
        self.sums_in_order = sums_in_order
        """Round a float sum after each term, as the program says, instead of once."""
        self.values: dict[SSAValue, Array] = {}
        self.active: Array = np.asarray(True)
        """The lanes that control flow has reached."""
        self.point: Sequence[Array] = ()
        """The indices of the innermost `linalg` op."""

    def body_of(self, callee: str | Attribute | None) -> Block:
        """The body of a function, given by name or by a symbol reference."""
        name = callee.root_reference.data if isinstance(callee, SymbolRefAttr) else str(callee)
        function = self._symbols.get(name)
        if function is None or not function.regions or len(function.regions[0].blocks) != 1:
            raise Unsupported(f"needs a body of one block for @{name}", function)
        return function.regions[0].block

    def call(self, callee: str | Attribute | None, arguments: Sequence[ArrayLike]) -> list[Array]:
        block, caller = self.body_of(callee), self.values
        self.values = {}
        try:
            typed = zip(block.args, arguments, strict=True)
            return self.run(block, [dtype_of(arg.type, block.parent_op()).cast(value) for arg, value in typed])
        finally:
            self.values = caller

    def run(self, block: Block, arguments: Sequence[Array] = ()) -> list[Array]:
        """The operands of the block's terminator."""
        *body, terminator = block.ops
        self.values.update(zip(block.args, arguments, strict=True))
        self.execute(body)
        return [self.values[operand] for operand in terminator.operands]

    def execute(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            rule = _rules(op.dialect_name()).get(op.name)
            if rule is None:
                raise Unsupported(f"has no rule for '{op.name}'", op)
            results = rule(self, op, [self.values[operand] for operand in op.operands])
            for result, value in zip(op.results, results, strict=True):
                dtype = element_dtype(result.type)
                self.values[result] = dtype.cast(value) if dtype else np.asarray(value)

    def require(self, holds: ArrayLike, op: Operation, otherwise: str) -> None:
        """Stop unless a precondition of `op` holds in every active lane."""
        if holds is not True and np.any(self.active & ~np.asarray(holds)):
            raise UndefinedBehaviour(f"'{op.name}' {otherwise}", op)

    @contextmanager
    def only(self, lanes: Array) -> Iterator[None]:
        """Narrow the active lanes."""
        outer, self.active = self.active, self.active & lanes
        try:
            yield
        finally:
            self.active = outer


def evaluate(
    module: ModuleOp, function: str, arguments: Sequence[ArrayLike], *, sums_in_order: bool = False
) -> list[Array]:
    """The results of one function of a module."""
    with np.errstate(all="ignore"):
        return Interpreter(module, sums_in_order=sums_in_order).call(function, arguments)
