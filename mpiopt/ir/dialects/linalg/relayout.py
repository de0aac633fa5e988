"""`linalg.pack` and `linalg.unpack`: between a tensor and the same elements in tiles."""

from __future__ import annotations

from typing import ClassVar, Self

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, TensorType, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoMemoryEffect

from mpiopt.ir.dialects._common import (
    Mixed,
    element_of,
    extents_agree,
    i64_array,
    integers,
    mixed,
    parse_mixed,
    print_mixed,
    print_values,
    require,
    require_types,
    shape_of,
    unmixed,
    with_attributes,
)
from mpiopt.ir.dialects.linalg.structured import parse_operands

_DEST = VarConstraint("dest", base(TensorType))
_INTEGERS = DenseArrayBase.constr(i64)


class RelayoutOp(IRDLOperation):
    """The packed tensor has an axis for each plain one, in the order `outer`, and then one for each of `tiled`."""

    PACKS: ClassVar[bool]
    outer_dims_perm = opt_prop_def(_INTEGERS)
    inner_dims_pos = prop_def(_INTEGERS)
    static_inner_tiles = prop_def(_INTEGERS)
    result = result_def(_DEST)
    traits = traits_def(NoMemoryEffect())

    @property
    def plain(self) -> SSAValue:
        return self.operands[not self.PACKS]

    @property
    def packed(self) -> SSAValue:
        return self.operands[self.PACKS]

    @property
    def padding(self) -> SSAValue | None:
        return None

    @property
    def outer(self) -> tuple[int, ...]:
        given = () if self.outer_dims_perm is None else integers(self.outer_dims_perm)
        return given or tuple(range(len(shape_of(self.plain.type))))

    @property
    def tiled(self) -> tuple[int, ...]:
        return integers(self.inner_dims_pos)

    @property
    def tiles(self) -> list[Mixed]:
        return mixed(self.static_inner_tiles, self.operands[2 + (self.padding is not None) :])

    def verify_(self) -> None:
        plain, packed = self.plain.type, self.packed.type
        shape, axes = shape_of(plain), set(range(len(shape_of(plain))))
        require(sorted(self.outer) == sorted(axes), f"'outer_dims_perm' must permute the axes of {plain}")
        distinct = len(axes.intersection(self.tiled)) == len(self.tiled) == len(self.tiles)
        require(distinct, f"'inner_dims_pos' must list a different axis of {plain} for each tile size")
        require(all(not isinstance(tile, int) or tile > 0 for tile in self.tiles), "a tile size must be positive")
        tiles = dict(zip(self.tiled, integers(self.static_inner_tiles), strict=True))
        counts = []
        for axis in self.outer:
            extent, tile = shape[axis], tiles.get(axis, 1)
            known = DYNAMIC_INDEX not in (extent, tile)
            counts.append(-(-extent // tile) if known else DYNAMIC_INDEX)
            pads = self.PACKS and known and extent % tile != 0
            require(not pads or self.padding is not None, f"axis {axis} does not fill its tiles: give a padding value")
        require(extents_agree([*counts, *tiles.values()], shape_of(packed)), f"packing {plain} does not give {packed}")
        elements = [element_of(packed), *([self.padding.type] if self.padding else [])]
        require_types("the packed elements and the padding", elements, [element_of(plain)] * len(elements))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        padding = [parse_operands(parser, "padding_value")] if cls.PACKS else []
        attributes: dict[str, Attribute] = {}
        for name in ("outer_dims_perm", "inner_dims_pos"):
            if parser.parse_optional_keyword(name):
                parser.parse_punctuation("=")
                attributes[name] = i64_array(
                    parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
                )
        parser.parse_keyword("inner_tiles")
        parser.parse_punctuation("=")
        attributes["static_inner_tiles"], tiles = unmixed(parse_mixed(parser, parser.Delimiter.SQUARE))
        parser.parse_keyword("into")
        dest = parser.parse_unresolved_operand()
        attributes |= parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        operand = parser.resolve_operand(source, parser.parse_type())
        parser.parse_punctuation("->")
        type = parser.parse_type()
        op = cls(operands=[operand, parser.resolve_operand(dest, type), *padding, tiles], result_types=[type])
        return with_attributes(op, attributes)

    def print(self, printer: Printer) -> None:
        source, dest = self.operands[:2]
        print_values(printer, [source], " ", "")
        if self.padding:
            print_values(printer, [self.padding], " padding_value(", f" : {self.padding.type})")
        if self.outer_dims_perm is not None and len(self.outer_dims_perm):
            printer.print_string(f" outer_dims_perm = {list(self.outer)}")
        printer.print_string(f" inner_dims_pos = {list(self.tiled)} inner_tiles = ")
        print_mixed(printer, self.tiles, "[", "]")
        print_values(printer, [dest], " into ", "")
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" : {source.type} -> {dest.type}")


@irdl_op_definition
class PackOp(RelayoutOp):
    name = "linalg.pack"
    PACKS: ClassVar[bool] = True
    source = operand_def(TensorType)
    dest = operand_def(_DEST)
    padding_value = opt_operand_def()
    inner_tiles = var_operand_def(IndexType)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    @property
    def padding(self) -> SSAValue | None:
        return self.padding_value


@irdl_op_definition
class UnPackOp(RelayoutOp):
    name = "linalg.unpack"
    PACKS: ClassVar[bool] = False
    source = operand_def(TensorType)
    dest = operand_def(_DEST)
    inner_tiles = var_operand_def(IndexType)
