"""The type of a whole array."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Attribute, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from mpiopt.ir import notation
from mpiopt.ir.index import Index, IndexLike
from mpiopt.ir.layout import Layout, Range
from mpiopt.ir.notation import Record
from mpiopt.ir.record_ops import RecordAttr, parse_record


class Geometry(Record):
    shape: tuple[Index, ...]
    layout: Layout | None = None
    """None until propagation has run."""
    fetched: str = ""
    """On the result of a `fetch` that is no tile, "halo" or "window"."""
    part: tuple[Range | None, ...] | None = None
    """Inside a `blocks`, the piece of each axis that exists."""
    held: tuple[Range, ...] | None = None
    """Once the array is memory: the global indices that this rank stores, densely and in row-major order."""


@irdl_attr_definition
class ArrayType(ParametrizedAttribute, TypeAttribute):
    """`!core.array<f64 ([N, N - 2])>`. A negative extent counts as 0."""

    name = "core.array"

    element: Attribute
    record: RecordAttr

    @staticmethod
    def of(element: Attribute, shape: Sequence[IndexLike]) -> ArrayType:
        return ArrayType(element, RecordAttr(Geometry(tuple(map(Index.of, shape)))))

    @property
    def geometry(self) -> Geometry:
        assert isinstance(self.record.data, Geometry)
        return self.record.data

    @property
    def shape(self) -> tuple[Index, ...]:
        return self.geometry.shape

    @property
    def layout(self) -> Layout:
        return self.geometry.layout or (None,) * len(self.shape)

    @property
    def held(self) -> tuple[Range, ...]:
        assert self.geometry.held is not None, "the array is not memory yet"
        return self.geometry.held

    def having(self, **changes: object) -> ArrayType:
        return ArrayType(self.element, RecordAttr(notation.replace(self.geometry, **changes)))

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_attribute(self.element)
            printer.print_string(f" ({notation.show_fields(self.geometry)})")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            return parser.parse_type(), RecordAttr(parse_record(parser, Geometry))


def is_array(value: SSAValue) -> bool:
    return isinstance(value.type, ArrayType)


def array_type(value: SSAValue) -> ArrayType:
    assert isinstance(value.type, ArrayType), f"{value} is not an array"
    return value.type
