"""The `affine` dialect: its index arithmetic, loops, conditions, loads and stores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    AffineMapAttr,
    AffineSetAttr,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    MemRefType,
    UnitAttr,
    i64,
)
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, Dialect, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.irdl import (
    AnyAttr,
    AttrSizedOperandSegments,
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, MemoryReadEffect, MemoryWriteEffect, NoMemoryEffect, Pure, RecursiveMemoryEffect

from mpiopt.ir.dialects._affine_syntax import parse_expression, show_expression
from mpiopt.ir.dialects._common import (
    Mixed,
    element_of,
    mixed,
    ops_named,
    parse_arrow_types,
    parse_body,
    parse_indices,
    parse_iter_args,
    parse_mixed,
    print_arrow_types,
    print_body,
    print_iter_args,
    print_mixed,
    print_values,
    require,
    require_index_for_each_axis,
    require_types,
    require_yield,
    unmixed,
    with_attributes,
)
from mpiopt.ir.xdsl_private import value_names

_ELEMENT = VarConstraint("element", AnyAttr())


def _parse_applied(parser: Parser, kind: type[AffineMapAttr | AffineSetAttr]) -> tuple[Attribute, list[SSAValue]]:
    """`attribute(dimensions)[symbols]`."""
    start, attribute = parser.pos, parser.parse_attribute()
    if not isinstance(attribute, kind):
        parser.raise_error(f"expected an {kind.name}", start)
    dimensions = parse_indices(parser)
    symbols = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parser.parse_operand(IndexType())
    )
    if (len(dimensions), len(symbols or ())) != (attribute.data.num_dims, attribute.data.num_symbols):
        parser.raise_error(
            f"expected {attribute.data.num_dims} dimensions and {attribute.data.num_symbols} symbols", start
        )
    return attribute, [*dimensions, *(symbols or ())]


def _print_applied(printer: Printer, attribute: AffineMapAttr | AffineSetAttr, operands: Sequence[SSAValue]) -> None:
    printer.print_string(" ")
    printer.print_attribute(attribute)
    print_values(printer, operands[: attribute.data.num_dims])
    if attribute.data.num_symbols:
        print_values(printer, operands[attribute.data.num_dims :], "[", "]")


def _require_inputs(attribute: AffineMapAttr | AffineSetAttr, operands: Sequence[SSAValue]) -> None:
    inputs = attribute.data.num_dims + attribute.data.num_symbols
    require(len(operands) == inputs, f"{attribute} takes {inputs} operands, not {len(operands)}")


@irdl_op_definition
class MapOperation(IRDLOperation):
    name = "affine map application"
    mapOperands = var_operand_def(IndexType)
    map = prop_def(AffineMapAttr)
    result = result_def(IndexType)
    traits = traits_def(NoMemoryEffect())

    def __init__(self, map_operands: Sequence[SSAValue], affine_map: Attribute) -> None:
        super().__init__(operands=[map_operands], properties={"map": affine_map}, result_types=[IndexType()])

    def verify_(self) -> None:
        _require_inputs(self.map, self.operands)
        count = len(self.map.data.results)
        require(count == 1 or (count and not isinstance(self, ApplyOp)), f"the map cannot have {count} results")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        map, operands = _parse_applied(parser, AffineMapAttr)
        return with_attributes(cls(operands, map), parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        _print_applied(printer, self.map, self.operands)
        printer.print_op_attributes(self.attributes)


class ApplyOp(MapOperation):
    name = "affine.apply"


class MinOp(MapOperation):
    name = "affine.min"


class MaxOp(MapOperation):
    name = "affine.max"


class _BasisOperation(IRDLOperation):
    static_basis = prop_def(DenseArrayBase.constr(i64))
    traits = traits_def(NoMemoryEffect())

    @property
    def basis(self) -> list[Mixed]:
        """The extent of each axis. That of the first may be left out."""
        raise NotImplementedError

    def verify_basis(self, axes: int) -> None:
        require(axes and axes - len(self.basis) in (0, 1), f"a basis of {len(self.basis)} does not fit {axes} indices")
        require(all(not isinstance(size, int) or size > 0 for size in self.basis), "a basis must be positive")

    def print_basis(self, printer: Printer) -> None:
        print_mixed(printer, self.basis, "(", ")")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_list(self.result_types, printer.print_attribute)


@irdl_op_definition
class DelinearizeIndexOp(_BasisOperation):
    name = "affine.delinearize_index"
    linear_index = operand_def(IndexType)
    dynamic_basis = var_operand_def(IndexType)
    multi_index = var_result_def(IndexType)

    @property
    def basis(self) -> list[Mixed]:
        return mixed(self.static_basis, self.dynamic_basis)

    def verify_(self) -> None:
        self.verify_basis(len(self.results))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        index = parser.parse_operand(IndexType())
        parser.parse_keyword("into")
        (static, dynamic), attributes = (
            unmixed(parse_mixed(parser, parser.Delimiter.PAREN)),
            parser.parse_optional_attr_dict(),
        )
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return with_attributes(
            cls(operands=[index, dynamic], result_types=[types]), attributes | {"static_basis": static}
        )

    def print(self, printer: Printer) -> None:
        print_values(printer, [self.linear_index], " ", " into ")
        self.print_basis(printer)


@irdl_op_definition
class LinearizeIndexOp(_BasisOperation):
    name = "affine.linearize_index"
    multi_index = var_operand_def(IndexType)
    dynamic_basis = var_operand_def(IndexType)
    disjoint = opt_prop_def(base(UnitAttr) | base(IntegerAttr))  # Upstream's generic form spells its absence `false`.
    linear_index = result_def(IndexType)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    @property
    def basis(self) -> list[Mixed]:
        return mixed(self.static_basis, self.dynamic_basis)

    def verify_(self) -> None:
        self.verify_basis(len(self.multi_index))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        disjoint = UnitAttr() if parser.parse_optional_keyword("disjoint") else None
        indices = parse_indices(parser, parser.Delimiter.SQUARE)
        parser.parse_keyword("by")
        (static, dynamic), attributes = (
            unmixed(parse_mixed(parser, parser.Delimiter.PAREN)),
            parser.parse_optional_attr_dict(),
        )
        parser.parse_punctuation(":")
        properties = {"static_basis": static, "disjoint": disjoint}
        return cls(
            operands=[indices, dynamic],
            result_types=[parser.parse_type()],
            properties=properties,
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        print_values(printer, self.multi_index, " disjoint [" if isinstance(self.disjoint, UnitAttr) else " [", "] by ")
        self.print_basis(printer)


@irdl_op_definition
class YieldOp(AbstractYieldOperation[Attribute]):
    name = "affine.yield"
    traits = traits_def(IsTerminator(), Pure())


_ONE_SYMBOL = AffineMapAttr(AffineMap.identity(0, 1))


def _parse_bound(parser: Parser, extreme: str) -> tuple[Attribute, list[SSAValue]]:
    start, has_extreme = parser.pos, parser.parse_optional_keyword(extreme)
    if operand := parser.parse_optional_operand(IndexType()):
        return _ONE_SYMBOL, [operand]
    if (number := parser.parse_optional_integer(allow_boolean=False)) is not None:
        return AffineMapAttr(AffineMap.constant_map(number)), []
    map, operands = _parse_applied(parser, AffineMapAttr)
    if isinstance(map, AffineMapAttr) and len(map.data.results) > 1 and not has_extreme:
        parser.raise_error(f"a bound with several results needs '{extreme}' before it", start)
    return map, operands


def _print_bound(printer: Printer, map: AffineMapAttr, operands: Sequence[SSAValue], extreme: str) -> None:
    if map == _ONE_SYMBOL:
        print_values(printer, operands, " ", "")
    elif not operands and len(map.data.results) == 1:
        printer.print_string(f" {map.data.eval([], [])[0]}")
    else:
        printer.print_string(f" {extreme}" * (len(map.data.results) > 1))
        _print_applied(printer, map, operands)


@irdl_op_definition
class ForOp(IRDLOperation):
    name = "affine.for"
    lowerBoundOperands = var_operand_def(IndexType)
    upperBoundOperands = var_operand_def(IndexType)
    inits = var_operand_def()
    res = var_result_def()
    lowerBoundMap = prop_def(AffineMapAttr)
    upperBoundMap = prop_def(AffineMapAttr)
    step = prop_def(IntegerAttr[IndexType])
    body = region_def("single_block")
    traits = traits_def(RecursiveMemoryEffect())
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def verify_(self) -> None:
        _require_inputs(self.lowerBoundMap, self.lowerBoundOperands)
        _require_inputs(self.upperBoundMap, self.upperBoundOperands)
        require(self.lowerBoundMap.data.results and self.upperBoundMap.data.results, "a bound needs a result")
        require(self.step.value.data > 0, "the step must be positive")
        require_types("the results", self.result_types, self.inits.types)
        require_types("the body's arguments", self.body.block.arg_types, (IndexType(), *self.result_types))
        require_yield("the body", self.body.block, YieldOp, self.result_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        counter = parser.parse_argument(expect_type=False).resolve(IndexType())
        parser.parse_punctuation("=")
        lower, lower_operands = _parse_bound(parser, "max")
        parser.parse_keyword("to")
        upper, upper_operands = _parse_bound(parser, "min")
        step = parser.parse_integer() if parser.parse_optional_keyword("step") else 1
        carried, initial = parse_iter_args(parser)
        return cls(
            operands=[lower_operands, upper_operands, initial],
            result_types=[[value.type for value in initial]],
            properties={"lowerBoundMap": lower, "upperBoundMap": upper, "step": IntegerAttr(step, IndexType())},
            regions=[parse_body(parser, YieldOp, [counter, *carried])],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        counter, *carried = self.body.block.args
        print_values(printer, [counter], " ", " =")
        _print_bound(printer, self.lowerBoundMap, self.lowerBoundOperands, "max")
        printer.print_string(" to")
        _print_bound(printer, self.upperBoundMap, self.upperBoundOperands, "min")
        printer.print_string(f" step {self.step.value.data}" * (self.step.value.data != 1))
        print_iter_args(printer, carried, self.inits)
        print_body(printer, self.body)
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class IfOp(IRDLOperation):
    name = "affine.if"
    args = var_operand_def(IndexType)
    res = var_result_def()
    condition = prop_def(AffineSetAttr)
    then_region = region_def("single_block")
    else_region = region_def()
    traits = traits_def(RecursiveMemoryEffect())

    def verify_(self) -> None:
        _require_inputs(self.condition, self.operands)
        require(self.else_region.blocks or not self.results, "must have an else region, because it has results")
        for block in (*self.then_region.blocks, *self.else_region.blocks):
            require_yield("each branch", block, YieldOp, self.result_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        (condition, operands), types = _parse_applied(parser, AffineSetAttr), parse_arrow_types(parser)
        then = parse_body(parser, YieldOp)
        otherwise = parse_body(parser, YieldOp) if parser.parse_optional_keyword("else") else Region()
        op = cls(operands=[operands], result_types=[types], regions=[then, otherwise])
        return with_attributes(op, parser.parse_optional_attr_dict() | {"condition": condition})

    def print(self, printer: Printer) -> None:
        _print_applied(printer, self.condition, self.operands)
        print_arrow_types(printer, self.result_types)
        print_body(printer, self.then_region)
        if self.else_region.blocks:
            printer.print_string(" else")
            print_body(printer, self.else_region)
        printer.print_op_attributes(self.attributes)


class _Access(IRDLOperation):
    """`%memref[%i + 1, symbol(%n)] : type`, after the value if there is one to store."""

    STORES: ClassVar[bool]
    map = prop_def(AffineMapAttr)

    def verify_(self) -> None:
        _require_inputs(self.map, self.operands[1 + self.STORES :])
        require_index_for_each_axis(self.operands[self.STORES].type, self.map.data.results)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        leading = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
        dimensions: dict[SSAValue, int] = {}
        symbols: dict[SSAValue, int] = {}

        def leaf() -> AffineExpr:
            if not parser.parse_optional_keyword("symbol"):
                return AffineExpr.dimension(dimensions.setdefault(parser.parse_operand(IndexType()), len(dimensions)))
            with parser.in_parens():
                return AffineExpr.symbol(symbols.setdefault(parser.parse_operand(IndexType()), len(symbols)))

        results = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_expression(parser, leaf))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type = parser.parse_type()
        element = [element_of(type)]
        op = cls.create(
            operands=[*parser.resolve_operands(leading, [*element * cls.STORES, type], start), *dimensions, *symbols],
            result_types=element * (not cls.STORES),
            properties={"map": AffineMapAttr(AffineMap(len(dimensions), len(symbols), tuple(results)))},
        )
        return with_attributes(op, attributes)

    def print(self, printer: Printer) -> None:
        map, indices = self.map.data, self.operands[1 + self.STORES :]
        print_values(printer, self.operands[: 1 + self.STORES], " ", "[")
        names = [f"%{value_names(printer)[index]}" for index in indices]
        symbols = [f"symbol({name})" for name in names[map.num_dims :]]
        printer.print_string(", ".join(show_expression(result, names, symbols) for result in map.results) + "]")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.operands[self.STORES].type)


@irdl_op_definition
class LoadOp(_Access):
    name = "affine.load"
    STORES: ClassVar[bool] = False
    memref = operand_def(MemRefType.constr(_ELEMENT))
    indices = var_operand_def(IndexType)
    result = result_def(_ELEMENT)
    traits = traits_def(MemoryReadEffect())


@irdl_op_definition
class StoreOp(_Access):
    name = "affine.store"
    STORES: ClassVar[bool] = True
    value = operand_def(_ELEMENT)
    memref = operand_def(MemRefType.constr(_ELEMENT))
    indices = var_operand_def(IndexType)
    traits = traits_def(MemoryWriteEffect())


DIALECT = Dialect("affine", ops_named("affine", globals()))
