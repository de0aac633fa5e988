"""The walk over an export: each op goes to its rule, and calls are inlined."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX, LocationAttr, TensorType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from mpiopt.ir import limits
from mpiopt.ir.diagnostics import CompileError, position_of
from mpiopt.ir.dialects import func
from mpiopt.ir.dialects._common import element_of
from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.dialects.sdy import Mesh
from mpiopt.ir.index import Index
from mpiopt.ir.verifier import MALFORMED
from mpiopt.transforms.frontend.importer import Importer, only_block
from mpiopt.transforms.frontend.stablehlo.idioms import floored_division
from mpiopt.transforms.frontend.stablehlo.tensors import Scalar, Tensor, Tensors

Operands = Sequence[Tensor]
Results = Tensor | Sequence[Tensor]
Rule = Callable[["Lowering", TableOp, Operands], Results]

_DEEPEST_CALL = 100


class Rules(dict[str, Rule]):
    """A table from the names of ops to their rules. A custom call is listed as `@target`."""

    def of(self, *names: str) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self.update({name if "." in name or "@" in name else f"stablehlo.{name}": rule for name in names})
            return rule

        return register


def rule_name(op: TableOp) -> str:
    return f"@{op.word('call_target_name')}" if op.name == "stablehlo.custom_call" else op.name


def users_location(op: Operation, outer: LocationAttr) -> LocationAttr:
    """JAX lowers a library function once, and its ops then have no Python line. They take that of the call."""
    own, inherited = position_of(op.location), position_of(outer)
    in_python = own is not None and own.file.endswith(".py")
    return outer if not in_python and inherited is not None and inherited.file.endswith(".py") else op.location


def result_kind(op: Operation) -> Attribute:
    return element_of(op.results[0].type)


def static_shape(op: Operation) -> Point:
    type = op.results[0].type
    if not isinstance(type, TensorType) or DYNAMIC_INDEX in type.get_shape():
        raise ValueError("its result needs a static shape")
    return tuple(map(Index.of, type.get_shape()))


class Lowering(Tensors):
    def __init__(self, importer: Importer, mesh: Mesh, rules: Rules, functions: Mapping[str, Operation]) -> None:
        super().__init__(importer, mesh)
        self.rules, self.functions = rules, functions
        self.manual: tuple[int, ...] = ()
        """The mesh axes of the `shard_map`s around the current op."""
        self.tensors: dict[SSAValue, Tensor] = {}
        self._calls: list[str] = []
        self._budget = limits.INLINED_OPS

    def run(self, block: Block, arguments: Operands = ()) -> list[Tensor]:
        """Translate a block. Returns what its terminator passes on."""
        self._bind(block.args, arguments)
        *ops, terminator = block.ops
        for op in ops:
            self._translate(op)
        return [self.tensors[operand] for operand in terminator.operands]

    def apply(self, block: Block, arguments: Sequence[Scalar]) -> list[Scalar]:
        """In a body, what the region of an op makes of some elements."""
        typed = zip(block.arg_types, arguments, strict=True)
        return list(map(self.read, self.run(block, [Tensor(element_of(type), (), value) for type, value in typed])))

    def body_of(self, name: str) -> Block:
        callee = self.functions.get(name)
        if not isinstance(callee, func.FuncOp) or callee.is_declaration:
            raise CompileError(f"@{name} has no body to inline", self.builder.location, hint="define it in this module")
        return only_block(callee)

    def call(self, name: str, arguments: Operands) -> list[Tensor]:
        if name in self._calls or len(self._calls) >= _DEEPEST_CALL:
            problem = f"@{name} calls itself" if name in self._calls else f"calls nest more than {_DEEPEST_CALL} deep"
            raise CompileError(problem, self.builder.location, hint="write it as a loop")
        if (divided := self._divide(self.body_of(name), arguments)) is not None:
            return [divided]
        self._calls.append(name)
        results = self.run(self.body_of(name), arguments)
        self._calls.pop()
        return results

    def _divide(self, body: Block, arguments: Operands) -> Tensor | None:
        """Index expressions have floored division. Inlined, it would be a thicket of signs and selections."""
        known = [x.content for x in arguments[-2:] if isinstance(x.content, Index) and not x.varies]
        if len(known) < 2 or not (divide := floored_division(body, self.body_of)):
            return None
        facts = self.importer.facts
        return Tensor(arguments[-1].kind, (), facts.simplify(divide(*known))) if facts.ordered(1, known[1]) else None

    def _translate(self, op: Operation) -> None:
        outer = self.builder.location
        self.builder.location = users_location(op, outer)
        self._budget -= 1
        if self._budget < 0:
            message = f"the kernel grows beyond {limits.INLINED_OPS} ops once its calls are inlined"
            raise CompileError(message, self.builder.location, hint="repeat work with a loop")
        try:
            operands = [self.tensors[operand] for operand in op.operands]
            with self.varying(axis for operand in operands for axis in operand.varies):
                if isinstance(op, func.CallOp):
                    results: Results = self.call(op.callee.root_reference.data, operands)
                else:
                    assert isinstance(op, TableOp)
                    results = self.rules[rule_name(op)](self, op, operands)
            self._bind(op.results, [results] if isinstance(results, Tensor) else results)
        except MALFORMED as error:
            reason = "its lists differ in length" if "zip()" in str(error) else str(error) or "its parts do not fit"
            raise CompileError(f"'{op.name}' is malformed: {reason}", self.builder.location) from error
        self.builder.location = outer

    def _bind(self, sources: Iterable[SSAValue], tensors: Operands) -> None:
        """Name the tensors. An export's shapes are right, but a wrong one must not become a stray access."""
        for source, tensor in zip(sources, tensors, strict=True):
            self.tensors[source] = tensor
            if not isinstance(type := source.type, TensorType):
                continue
            if type.element_type != tensor.kind:
                raise ValueError(f"a value of {tensor.kind} is declared as {type}")
            declared = zip(type.get_shape(), tensor.shape, strict=True)
            shape = [found if extent == DYNAMIC_INDEX else extent for extent, found in declared]
            self.agree(tensor.shape, shape, "the computed and the declared shape")
            if isinstance(array := tensor.content, SSAValue) and tensor.is_stored and array.name_hint is None:
                array.name_hint = source.owner.mnemonic if isinstance(source.owner, TableOp) else None
