"""Syntax and checks that several of upstream's dialects share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import ClassVar, TypeVar, cast

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    Signedness,
    TensorType,
    UnrankedMemRefType,
    UnrankedTensorType,
    VectorType,
    i64,
)
from xdsl.dialects.utils import get_dynamic_index_list, split_dynamic_index_list
from xdsl.ir import Attribute, Block, Data, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import AttrParser, Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

Value = SSAValue | Operation
Mixed = SSAValue | int
"""An offset, size or stride: a constant, or a value known at run time."""

_Op = TypeVar("_Op", bound=IRDLOperation)
_Case = TypeVar("_Case", bound=StrEnum)
_RANKED = (TensorType, MemRefType, VectorType)
_SHAPED = (*_RANKED, UnrankedTensorType, UnrankedMemRefType)


def ops_named(dialect: str, namespace: Mapping[str, object]) -> list[type[Operation]]:
    """The op classes of a module that belong to `dialect`."""
    classes = [value for value in namespace.values() if isinstance(value, type) and issubclass(value, Operation)]
    return [op for op in classes if getattr(op, "name", "").startswith(f"{dialect}.")]


def require(condition: object, message: str) -> None:
    if not condition:
        raise VerifyException(message)


def element_of(type: Attribute) -> Attribute:
    """The element type of a tensor, memref or vector. A scalar is its own."""
    return type.element_type if isinstance(type, _SHAPED) else type


def shape_of(type: Attribute) -> tuple[int, ...]:
    """The extents of a ranked type, `DYNAMIC_INDEX` where unknown. A scalar has none."""
    return type.get_shape() if isinstance(type, _RANKED) else ()


def with_element(type: Attribute, element: Attribute) -> Attribute:
    """`element`, in the same kind and shape of container as `type`."""
    match type:
        case TensorType():
            return TensorType(element, type.shape, type.encoding)
        case VectorType():
            return VectorType(element, type.shape, type.scalable_dims)
        case MemRefType():
            return MemRefType(element, type.shape, type.layout, type.memory_space)
        case UnrankedTensorType():
            return UnrankedTensorType(element)
    return element


def is_signless(type: Attribute) -> bool:
    return isinstance(type, IntegerType) and type.signedness.data is Signedness.SIGNLESS


def is_signless_or_index(type: Attribute) -> bool:
    return is_signless(type) or isinstance(type, IndexType)


def extents_agree(first: Sequence[int], second: Sequence[int]) -> bool:
    """Whether two shapes can be equal at run time."""
    return len(first) == len(second) and all(
        a == b or DYNAMIC_INDEX in (a, b) for a, b in zip(first, second, strict=True)
    )


def shapes_agree(first: Attribute, second: Attribute) -> bool:
    return not (isinstance(first, _RANKED) and isinstance(second, _RANKED)) or extents_agree(
        first.get_shape(), second.get_shape()
    )


def show_types(types: Iterable[Attribute]) -> str:
    return f"({', '.join(map(str, types))})"


def require_types(what: str, actual: Iterable[Attribute], expected: Iterable[Attribute]) -> None:
    actual, expected = tuple(actual), tuple(expected)
    if actual != expected:
        raise VerifyException(f"{what} must have the types {show_types(expected)}, not {show_types(actual)}")


def require_yield(what: str, block: Block, terminator: type[Operation], expected: Iterable[Attribute]) -> None:
    last = block.last_op
    if not isinstance(last, terminator):
        raise VerifyException(f"{what} must end with '{terminator.name}'")
    require_types(f"the values that {what} yields", last.operand_types, expected)


def require_index_for_each_axis(type: Attribute, indices: Sequence[object]) -> None:
    if len(indices) != (rank := len(shape_of(type))):
        raise VerifyException(f"{type} takes {rank} indices, not {len(indices)}")


def require_dynamic_sizes(type: Attribute, sizes: Sequence[SSAValue]) -> None:
    if len(sizes) != (unknown := shape_of(type).count(DYNAMIC_INDEX)):
        raise VerifyException(f"{type} takes one size for each '?', which makes {unknown}, not {len(sizes)}")


# Lists of integers, and of integers mixed with values.


def integers(array: DenseArrayBase) -> tuple[int, ...]:
    return tuple(cast("DenseArrayBase[IntegerType]", array).iter_values())


def i64_array(values: Iterable[int]) -> DenseArrayBase:
    return DenseArrayBase.from_list(i64, list(values))


def mixed(static: DenseArrayBase, dynamic: Sequence[SSAValue]) -> list[Mixed]:
    values = integers(static)
    if (wanted := values.count(DYNAMIC_INDEX)) != len(dynamic):
        raise VerifyException(f"a list has {wanted} dynamic entries but {len(dynamic)} values for them")
    return get_dynamic_index_list(values, dynamic, DYNAMIC_INDEX)


def unmixed(values: Sequence[Mixed]) -> tuple[DenseArrayBase, list[SSAValue]]:
    static, dynamic = split_dynamic_index_list(values, DYNAMIC_INDEX)
    return i64_array(static), dynamic


# Slices and reshapes, of tensors and memrefs alike.


def kept_axes(sizes: Sequence[Mixed], shape: Sequence[int]) -> list[int]:
    """Which axes of a slice with these sizes remain in `shape`. The others have the size 1 and are dropped."""
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        static = size if isinstance(size, int) else DYNAMIC_INDEX
        if len(kept) < len(shape) and static == shape[len(kept)]:
            kept.append(axis)
        elif static != 1:
            break
    else:
        if len(kept) == len(shape):
            return kept
    written = ", ".join(str(size) if isinstance(size, int) else "?" for size in sizes)
    raise VerifyException(f"the slice has the sizes [{written}], but its type has another shape")


def verify_slice(
    whole: Attribute, part: Attribute, offsets: Sequence[Mixed], sizes: Sequence[Mixed], strides: Sequence[Mixed]
) -> None:
    shape = shape_of(whole)
    require(
        len(offsets) == len(sizes) == len(strides) == len(shape),
        f"a slice of {whole} takes {len(shape)} offsets, sizes and strides",
    )
    require(element_of(whole) == element_of(part), f"a slice of {whole} cannot have the type {part}")
    for axis, (extent, offset, size, stride) in enumerate(zip(shape, offsets, sizes, strides, strict=True)):
        for what, value in (("offset", offset), ("size", size)):
            require(not isinstance(value, int) or value >= 0, f"the {what} on axis {axis} is negative")
        if extent != DYNAMIC_INDEX and isinstance(offset, int) and isinstance(size, int) and isinstance(stride, int):
            for reached in (offset, offset + (size - 1) * stride) if size else ():
                require(0 <= reached < extent, f"the slice reaches index {reached} on axis {axis} of {whole}")
    kept_axes(sizes, shape_of(part))


def groups_of(reassociation: ArrayAttr[ArrayAttr[IntegerAttr]]) -> list[list[int]]:
    return [[axis.value.data for axis in group] for group in reassociation]


def verify_reassociation(collapsed: Attribute, expanded: Attribute, groups: Sequence[Sequence[int]]) -> None:
    few, many = shape_of(collapsed), shape_of(expanded)
    require(element_of(collapsed) == element_of(expanded), "a reshape cannot change the element type")
    require(len(groups) == len(few), f"{collapsed} takes {len(few)} groups of axes, not {len(groups)}")
    if not few:
        require(all(extent == 1 for extent in many), f"{expanded} does not have exactly one element")
        return
    in_order = all(groups) and [axis for group in groups for axis in group] == list(range(len(many)))
    require(in_order, f"the groups must list the {len(many)} axes of {expanded} in order")
    for axis, group in enumerate(groups):
        parts = [many[member] for member in group]
        product = DYNAMIC_INDEX if DYNAMIC_INDEX in parts else prod(parts)
        require(few[axis] == product, f"axis {axis} of {collapsed} is not the product of axes {group} of {expanded}")


def verify_reshape(source: Attribute, extents: Attribute, result: Attribute) -> None:
    require(element_of(source) == element_of(result), "a reshape cannot change the element type")
    require(len(shape_of(extents)) == 1 and is_signless_or_index(element_of(extents)), "a shape is a list of integers")
    if isinstance(result, _RANKED):
        before, after = shape_of(source), shape_of(result)
        require(shape_of(extents) == (len(after),), f"the shape of a {result} has {len(after)} entries")
        if isinstance(source, _RANKED) and DYNAMIC_INDEX not in before + after:
            require(prod(before) == prod(after), f"{source} and {result} differ in their number of elements")


def verify_output_shape(type: Attribute, output_shape: Sequence[Mixed]) -> None:
    static = [size if isinstance(size, int) else DYNAMIC_INDEX for size in output_shape]
    require(extents_agree(static, shape_of(type)), f"the output shape does not match {type}")


# Pieces of custom syntax.


class BracketedEnum(Data[_Case]):
    """An attribute written `#dialect.name<case>`."""

    CASES: ClassVar[type[StrEnum]]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> _Case:
        with parser.in_angle_brackets():
            return cast(_Case, parser.parse_str_enum(cls.CASES))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


def with_attributes(op: _Op, attributes: Mapping[str, Attribute]) -> _Op:
    """Give a parsed dictionary to `op`: entries that it defines as properties become those."""
    properties = op.get_irdl_definition().properties
    for name, value in attributes.items():
        (op.properties if name in properties else op.attributes)[name] = value
    return op


def print_attributes(printer: Printer, op: Operation, *elided: str, keyword: bool = False) -> None:
    """The inverse of `with_attributes`, less what the syntax shows elsewhere."""
    entries = dict(sorted((op.properties | op.attributes).items()))
    printer.print_op_attributes(entries, reserved_attr_names=(*elided, "operandSegmentSizes"), print_keyword=keyword)


def parse_arrow_types(parser: Parser) -> list[Attribute]:
    """`-> type`, `-> (type, ...)` or nothing."""
    if not parser.parse_optional_punctuation("->"):
        return []
    return [*(types if (types := _parse_type_list(parser)) is not None else [parser.parse_type()])]


def _parse_type_list(parser: Parser) -> Sequence[Attribute] | None:
    return parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)


def print_arrow_types(printer: Printer, types: Sequence[Attribute], *, brackets: bool = False) -> None:
    if types:
        brackets = brackets or len(types) > 1
        printer.print_string(" -> (" if brackets else " -> ")
        printer.print_list(types, printer.print_attribute)
        printer.print_string(")" * brackets)


def parse_indices(parser: Parser, delimiter: Parser.Delimiter = Parser.Delimiter.PAREN) -> list[SSAValue]:
    """A bracketed list of values of the type `index`."""
    return parser.parse_comma_separated_list(delimiter, lambda: parser.parse_operand(IndexType()))


def print_values(printer: Printer, values: Iterable[SSAValue], before: str = "(", after: str = ")") -> None:
    printer.print_string(before)
    printer.print_list(values, printer.print_operand)
    printer.print_string(after)


def parse_mixed(parser: Parser, delimiter: Parser.Delimiter) -> list[Mixed]:
    return parser.parse_comma_separated_list(
        delimiter, lambda: parser.parse_optional_operand(IndexType()) or parser.parse_integer()
    )


def print_mixed(printer: Printer, values: Iterable[Mixed], before: str, after: str) -> None:
    with printer.delimited(before, after):
        printer.print_list(values, lambda v: printer.print_int(v) if isinstance(v, int) else printer.print_operand(v))


Assignment = tuple[Parser.UnresolvedArgument, UnresolvedOperand]


def parse_assignment(parser: Parser) -> Assignment:
    argument = parser.parse_argument(expect_type=False)
    parser.parse_punctuation("=")
    return argument, parser.parse_unresolved_operand()


def resolve_assignments(
    parser: Parser, pairs: Sequence[Assignment], types: Sequence[Attribute]
) -> tuple[list[Parser.Argument], list[SSAValue]]:
    if len(pairs) != len(types):
        parser.raise_error(f"the loop carries {len(pairs)} values but has {len(types)} types for them")
    typed = list(zip(pairs, types, strict=True))
    return [name.resolve(t) for (name, _), t in typed], [parser.resolve_operand(value, t) for (_, value), t in typed]


def parse_iter_args(parser: Parser) -> tuple[list[Parser.Argument], list[SSAValue]]:
    """`iter_args(%carried = %initial, ...) -> types` or nothing."""
    if not parser.parse_optional_keyword("iter_args"):
        return [], []
    pairs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_assignment(parser))
    return resolve_assignments(parser, pairs, parse_arrow_types(parser))


def print_assignments(printer: Printer, arguments: Sequence[SSAValue], values: Sequence[SSAValue]) -> None:
    def print_one(pair: tuple[SSAValue, SSAValue]) -> None:
        printer.print_operand(pair[0])
        printer.print_string(" = ")
        printer.print_operand(pair[1])

    with printer.in_parens():
        printer.print_list(zip(arguments, values, strict=True), print_one)


def print_iter_args(printer: Printer, arguments: Sequence[SSAValue], values: Sequence[SSAValue]) -> None:
    if values:
        printer.print_string(" iter_args")
        print_assignments(printer, arguments, values)
        print_arrow_types(printer, [value.type for value in values], brackets=True)


def parse_body(
    parser: Parser, terminator: type[Operation], arguments: Sequence[Parser.Argument] | None = None
) -> Region:
    """A region whose terminator may be left out when it has no operands."""
    region = parser.parse_region(arguments)
    if (block := region.last_block) is None:
        region.add_block(block := Block())
    if block.last_op is None or not block.last_op.has_trait(IsTerminator, value_if_unregistered=False):
        block.add_op(terminator.create())
    return region


def print_body(printer: Printer, region: Region) -> None:
    """The inverse of `parse_body`."""
    last = region.block.last_op
    printer.print_string(" ")
    printer.print_region(
        region,
        print_entry_block_args=False,
        print_empty_block=False,
        print_block_terminators=last is not None and bool(last.operands or last.attributes),
    )
