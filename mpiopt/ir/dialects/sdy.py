"""Shardy's `sdy` dialect, as far as JAX emits it before any propagation."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Data, Dialect, OpaqueSyntaxAttribute, Operation
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from mpiopt.ir.dialects._hlo import (
    RETURN,
    Draft,
    Form,
    TableOp,
    TextAttr,
    attribute_named,
    clause,
    number,
    ops_from,
    parse_integers,
)


def _braced(axes: Iterable[str], is_open: bool = False) -> str:
    return "{" + ", ".join([*map(json.dumps, axes), *["?"] * is_open]) + "}"


def _parse_axes(parser: AttrParser) -> tuple[tuple[str, ...], bool]:
    """`{"x", "y", ?}`: the names, and whether propagation may add more."""

    def axis() -> str | None:
        name = None if parser.parse_optional_punctuation("?") else parser.parse_str_literal()
        if parser.parse_optional_punctuation(":"):
            parser.raise_error("a part of a mesh axis cannot split an array: give the mesh another axis")
        return name

    entries = parser.parse_comma_separated_list(parser.Delimiter.BRACES, axis)
    return tuple(name for name in entries if name is not None), None in entries


@dataclass(frozen=True)
class Mesh:
    names: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()
    device_ids: tuple[int, ...] = ()

    def size_of(self, names: Iterable[str]) -> int:
        return prod(self.sizes[self.names.index(name)] for name in names)

    @staticmethod
    def parse(parser: AttrParser) -> Mesh:
        def axis() -> tuple[str, int]:
            name = parser.parse_str_literal()
            parser.parse_punctuation("=")
            if (size := parser.parse_integer()) < 1:
                parser.raise_error("a mesh axis needs at least one device")
            return name, size

        with parser.in_angle_brackets():
            axes = dict(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, axis))
            if parser.parse_optional_punctuation(","):
                parser.parse_keyword("device_ids")
                parser.parse_punctuation("=")
                return Mesh(tuple(axes), tuple(axes.values()), parse_integers(parser))
            return Mesh(tuple(axes), tuple(axes.values()))

    def __str__(self) -> str:
        axes = ", ".join(f"{json.dumps(name)}={size}" for name, size in zip(self.names, self.sizes, strict=True))
        return f"<[{axes}]{f', device_ids={list(self.device_ids)}' * bool(self.device_ids)}>"


@dataclass(frozen=True)
class Sharding:
    mesh: str | Mesh
    split: tuple[tuple[str, ...], ...]
    """For each axis of the array the mesh axes that split it, major first."""
    open: tuple[bool, ...]
    others: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The lists `replicated` and `unreduced`."""

    @staticmethod
    def parse(parser: AttrParser) -> Sharding:
        def dimension() -> tuple[tuple[str, ...], bool]:
            axes = _parse_axes(parser)
            parser.parse_optional_identifier()  # a priority, which only orders Shardy's own propagation
            return axes

        with parser.in_angle_brackets():
            mesh = Mesh.parse(parser) if parser.parse_optional_keyword("mesh") else parser.parse_symbol_name().data
            parser.parse_punctuation(",")
            dimensions, others = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, dimension), []
            while parser.parse_optional_punctuation(","):
                kind = parser.parse_identifier()
                parser.parse_punctuation("=")
                others.append((kind, _parse_axes(parser)[0]))
        return Sharding(mesh, tuple(d[0] for d in dimensions), tuple(d[1] for d in dimensions), tuple(others))

    def __str__(self) -> str:
        mesh = f"@{json.dumps(self.mesh)}" if isinstance(self.mesh, str) else f"mesh{self.mesh}"
        others = "".join(f", {kind}={_braced(axes)}" for kind, axes in self.others)
        return f"<{mesh}, [{', '.join(map(_braced, self.split, self.open))}]{others}>"


@irdl_attr_definition
class MeshAttr(Data[Mesh]):
    name = "sdy.mesh"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Mesh:
        return Mesh.parse(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(str(self.data))


@irdl_attr_definition
class ShardingAttr(Data[Sharding]):
    name = "sdy.sharding"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Sharding:
        return Sharding.parse(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(str(self.data))


def _parse_shardings(parser: AttrParser) -> tuple[Sharding, ...]:
    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: Sharding.parse(parser)))


@irdl_attr_definition
class ShardingsAttr(Data[tuple[Sharding, ...]]):
    name = "sdy.sharding_per_value"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Sharding, ...]:
        with parser.in_angle_brackets():
            return _parse_shardings(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<[{', '.join(map(str, self.data))}]>")


@irdl_attr_definition
class ManualAxesAttr(Data[tuple[str, ...]], OpaqueSyntaxAttribute):
    name = "sdy.manual_axes"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[str, ...]:
        return _parse_axes(parser)[0]

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(_braced(self.data))


def mesh_of(inner: Operation) -> Mesh:
    """The first mesh with axes in the module around an op. Every sharding is read against it."""
    module = inner
    while not isinstance(module, ModuleOp) and (parent := module.parent_op()):
        module = parent
    meshes = (op.get("mesh", MeshAttr).data for op in module.regions[0].ops if isinstance(op, OPS["mesh"]))
    return next((mesh for mesh in meshes if mesh.names), Mesh())


def _mesh(draft: Draft) -> None:
    draft.properties["sym_name"] = draft.parser.parse_symbol_name()
    draft.parser.parse_punctuation("=")
    draft.properties["mesh"] = MeshAttr(Mesh.parse(draft.parser))
    draft.attributes |= draft.parser.parse_optional_attr_dict()


def _constraint(draft: Draft) -> None:
    draft.read_operands()
    draft.properties["sharding"] = ShardingAttr(Sharding.parse(draft.parser))
    draft.read_types()


def _sharding_group(draft: Draft) -> None:
    draft.read_operands()
    draft.read_clauses({"group_id": number("group_id")})
    draft.read_types(results=0)


def _manual_computation(draft: Draft) -> None:
    def shardings(parser: AttrParser) -> Attribute:
        return ShardingsAttr(_parse_shardings(parser))

    draft.operands = draft.parser.parse_op_args_list()
    axes = clause("manual_axes", lambda parser: ManualAxesAttr(ManualAxesAttr.parse_parameter(parser)))
    draft.read_clauses({name: clause(name, shardings) for name in ("in_shardings", "out_shardings")})
    draft.read_clauses({"manual_axes": axes})
    draft.regions = [draft.parser.parse_region(draft.read_arguments())]
    draft.read_types()


OPS: dict[str, type[TableOp]] = ops_from(
    "sdy",
    {
        **dict.fromkeys(("sharding_constraint", "reshard"), Form(1, syntax=_constraint)),
        "manual_computation": Form(None, results=None, regions=1, syntax=_manual_computation),
        "mesh": Form(0, results=0, syntax=_mesh, effects=True),
        "return": RETURN,
        "sharding_group": Form(1, results=0, syntax=_sharding_group),
    },
)

DIALECT = Dialect(
    "sdy",
    list(OPS.values()),
    [MeshAttr, ShardingAttr, ShardingsAttr, ManualAxesAttr, attribute_named("sdy.op_sharding_rule", TextAttr)],
)
