"""What all of linalg's loop nests share: a box of indices, a map for each operand, and a scalar body."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, TensorType
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.irdl import IRDLOperation, irdl_op_definition, region_def, traits_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, IsTerminator, MemoryEffect, MemoryEffectKind, Pure, get_effects
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from mpiopt.ir.dialects._common import element_of, print_values, require, require_types, require_yield, shape_of


class IteratorType(StrEnum):
    PARALLEL = "parallel"
    REDUCTION = "reduction"


@irdl_op_definition
class YieldOp(AbstractYieldOperation[Attribute]):
    name = "linalg.yield"
    traits = traits_def(IsTerminator(), Pure())


class OperandEffects(MemoryEffect):
    """Tensors are values, so only memref operands and the body have effects."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance] | None:
        effects: set[EffectInstance] = set()
        if any(isinstance(type, MemRefType) for type in op.operand_types):
            effects = {EffectInstance(MemoryEffectKind.READ), EffectInstance(MemoryEffectKind.WRITE)}
        for nested in (nested for region in op.regions for nested in region.ops):
            if (more := get_effects(nested)) is None:
                return None
            effects |= more
        return effects


def projection(loops: int, axes: Sequence[int]) -> AffineMap:
    return AffineMap(loops, 0, tuple(AffineExpr.dimension(axis) for axis in axes))


class StructuredOp(IRDLOperation):
    """At each point of the box, `body` turns one element of each of `ins` and `outs` into the new ones of `outs`."""

    res = var_result_def(TensorType)
    body = region_def("single_block")
    traits = traits_def(OperandEffects())

    @property
    def ins(self) -> Sequence[SSAValue]:
        return self.operands[: -self.output_count()]

    @property
    def outs(self) -> Sequence[SSAValue]:
        return self.operands[-self.output_count() :]

    def output_count(self) -> int:
        return 1

    def maps(self) -> Sequence[AffineMap]:
        """For each operand, the map from a point of the box to the element that it uses."""
        raise NotImplementedError

    def iterators(self) -> Sequence[IteratorType]:
        """Unless an op says otherwise, it reduces over the loops that its output does not depend on."""
        output = self.maps()[-1]
        used = output.used_dims()
        return [IteratorType.PARALLEL if loop in used else IteratorType.REDUCTION for loop in range(output.num_dims)]

    def loop_sources(self) -> list[list[tuple[int, int]]]:
        """For each loop, the operands and axes that it indexes directly. Their extent is its trip count."""
        sources: list[list[tuple[int, int]]] = [[] for _ in self.iterators()]
        for operand, map in enumerate(self.maps()):
            for axis, expression in enumerate(map.results):
                if isinstance(expression, AffineDimExpr):
                    sources[expression.position].append((operand, axis))
        return sources

    def verify_(self) -> None:
        require(self.operands and self.output_count(), "needs an output")
        for output in self.outs:
            require(isinstance(output.type, TensorType | MemRefType), f"{output.type} cannot be an output")
        tensors = [output.type for output in self.outs if isinstance(output.type, TensorType)]
        require_types("the results", self.result_types, tensors)
        self._verify_maps()
        self._verify_extents()
        require_types("the body's arguments", self.body.block.arg_types, map(element_of, self.operand_types))
        require_yield("the body", self.body.block, YieldOp, (element_of(output.type) for output in self.outs))

    def _verify_maps(self) -> None:
        maps = self.maps()
        require(len(maps) == len(self.operands), f"has {len(self.operands)} operands but {len(maps)} indexing maps")
        loops = len(self.iterators())
        for number, (map, type) in enumerate(zip(maps, self.operand_types, strict=True)):
            require(not map.num_symbols, f"indexing map {number} has symbols")
            require(map.num_dims == loops, f"indexing map {number} has {map.num_dims} dimensions for {loops} loops")
            if len(map.results) != len(shape_of(type)):
                raise VerifyException(f"operand {number} is indexed on {len(map.results)} axes but is {type}")

    def _verify_extents(self) -> None:
        shapes = [shape_of(type) for type in self.operand_types]
        counts: list[int] = []
        for loop, sources in enumerate(self.loop_sources()):
            require(sources, f"loop {loop} indexes no operand directly, so its trip count is unknown")
            known = sorted({shapes[operand][axis] for operand, axis in sources} - {DYNAMIC_INDEX})
            require(len(known) < 2, f"the operands disagree on the trip count of loop {loop}: {known}")
            counts.append(known[0] if known else DYNAMIC_INDEX)
        if not all(count > 0 for count in counts):
            return
        for number, (map, shape) in enumerate(zip(self.maps(), shapes, strict=True)):
            for corner in ([0] * len(counts), [count - 1 for count in counts]):
                for axis, (index, extent) in enumerate(zip(map.eval(corner, []), shape, strict=True)):
                    inside = index >= 0 and (extent == DYNAMIC_INDEX or index < extent)
                    require(inside, f"reads index {index} on axis {axis} of operand {number}, which is out of bounds")


def parse_operands(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    """`keyword(%a, %b : type, type)` or nothing."""
    if not parser.parse_optional_keyword(keyword):
        return []
    start = parser.pos
    with parser.in_parens():
        operands = parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        if operands is None:
            return []
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    return parser.resolve_operands(operands, types, start)


def print_operands(printer: Printer, ins: Sequence[SSAValue], outs: Sequence[SSAValue]) -> None:
    for keyword, values in (("ins", ins), ("outs", outs)):
        if values:
            print_values(printer, values, f" {keyword}(", " : ")
            printer.print_list((value.type for value in values), printer.print_attribute)
            printer.print_string(")")
