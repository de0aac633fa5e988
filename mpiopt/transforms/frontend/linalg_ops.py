"""Handlers for `linalg`."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import linalg, math
from mpiopt.ir.dialects.core import array_type, is_array
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import ZERO, Index, at_least, below, ceil_div, within
from mpiopt.transforms.frontend.element_loops import Site, lift_loops, loops_depend_on
from mpiopt.transforms.frontend.importer import Handlers, Importer, Results
from mpiopt.transforms.frontend.nest import Nest, Write, lower_nest
from mpiopt.transforms.frontend.scalar_ops import apply_map

HANDLERS = Handlers()


def _extents(importer: Importer, op: linalg.StructuredOp) -> Point:
    """The trip counts. An output's extent is preferred, so that results keep their destination's shape."""
    extents = []
    for sources in op.loop_sources():
        *others, extent = (importer.shape(op.operands[operand])[axis] for operand, axis in sources)
        importer.agree(others, [extent] * len(others), f"the operands of {op.name}", op)
        extents.append(extent)
    return tuple(extents)


def _check_bounds(importer: Importer, op: linalg.StructuredOp, extents: Point) -> None:
    """Indices such as those of a convolution must stay inside their operand. Like upstream, this tries two corners."""
    for operand, map in zip(op.operands, op.maps(), strict=True):
        derived = [axis for axis, result in enumerate(map.results) if not isinstance(result, AffineDimExpr)]
        for corner in ([ZERO] * len(extents), [extent - 1 for extent in extents]) if derived else ():
            at, shape = apply_map(map, corner), importer.shape(operand)
            conditions = [c for axis in derived for c in within(at[axis], 0, shape[axis])]
            importer.require_unless_empty(conditions, extents, f"{op.name} reaches outside an operand", op)


@HANDLERS.of(linalg.StructuredOp)
def _structured(importer: Importer, op: linalg.StructuredOp) -> Results:
    extents, maps, builder = _extents(importer, op), op.maps(), importer.builder
    _check_bounds(importer, op, extents)

    body, outputs = op.body.block, importer.all(op.outs)

    def elements(point: Point, targets: Sequence[SSAValue]) -> list[SSAValue]:
        return [
            builder.read(operand, apply_map(map, point[: len(extents)])) if is_array(operand) else operand
            for operand, map in zip((*importer.all(op.ins), *targets), maps, strict=True)
        ]

    def step(point: Point, targets: Sequence[SSAValue]) -> list[Write]:
        values = importer.run(body, elements(point, targets))
        return [Write(apply_map(map, point), value) for map, value in zip(maps[len(op.ins) :], values, strict=True)]

    # An element of an output that is written more than once is only known as the nest advances.
    advancing = [
        argument
        for argument, map in list(zip(body.args, maps, strict=True))[len(op.ins) :]
        if not (map.is_projected_permutation() and len(map.results) == len(extents))
    ]
    if not loops_depend_on(body, advancing):
        lift_loops(Site(importer, extents, lambda point: importer.bind(body.args, elements(point, outputs))), body)
    if (results := lower_nest(importer, Nest(extents, outputs, step))) is None:
        raise CompileError(
            f"the outputs of this {op.name} depend on earlier iterations, but not as a reduction or a scan does",
            op,
            hint="split it into one op for each output, or write it as an scf.for",
        )
    return results


@HANDLERS.of(linalg.IndexOp)
def _index(importer: Importer, op: linalg.IndexOp) -> Results:
    assert importer.point is not None
    return importer.builder.index(importer.point[op.dim.value.data])


@HANDLERS.of(linalg.SoftmaxOp)
def _softmax(importer: Importer, op: linalg.SoftmaxOp) -> Results:
    builder, source, shape = importer.builder, importer[op.input], importer.shape(op.output)
    element = array_type(source).element
    if not isinstance(element, AnyFloat) or array_type(importer[op.output]).element != element:
        raise CompileError("linalg.softmax needs one float type for its input and its output", op)
    importer.agree(importer.shape(op.input), shape, "the operands of linalg.softmax", op)
    kept = [axis for axis in range(len(shape)) if axis != op.dimension.value.data]

    def against(name: str, array: SSAValue, row: SSAValue, at: Point) -> SSAValue:
        return builder.arith(name, builder.read(array, at), builder.read(row, [at[axis] for axis in kept]))

    # A NaN spoils its whole row through the sum, so it does not matter that upstream's maximum would skip it.
    top = builder.reduce(shape, kept, "maximumf", lambda at: builder.read(source, at))
    powers = builder.map(shape, lambda at: builder.insert(math.ExpOp(against("subf", source, top, at))).result)
    total = builder.reduce(shape, kept, "addf", lambda at: builder.read(powers, at))
    top.name_hint, powers.name_hint, total.name_hint = "top", "powers", "total"
    return builder.map(shape, lambda at: against("divf", powers, total, at))


def _tiles(importer: Importer, op: linalg.PackOp | linalg.UnPackOp) -> dict[int, Index]:
    """The tile size of each tiled axis, having checked that the packed tensor has room for just those tiles."""
    tiles, shape = dict(zip(op.tiled, importer.indices(op.tiles), strict=True)), importer.shape(op.plain)
    importer.require([at_least(tile, 1) for tile in tiles.values()], f"a tile size of {op.name} must be positive", op)
    counts = [ceil_div(shape[axis], tiles.get(axis, 1)) for axis in op.outer]
    importer.agree(importer.shape(op.packed), [*counts, *tiles.values()], f"the operands of {op.name}", op)
    return tiles


@HANDLERS.of(linalg.PackOp)
def _pack(importer: Importer, op: linalg.PackOp) -> Results:
    builder, tiles, source, shape = importer.builder, _tiles(importer, op), importer[op.plain], importer.shape(op.plain)

    def padding() -> SSAValue:
        return importer[op.padding] if op.padding else builder.constant(0, array_type(source).element)

    def element(at: Point) -> SSAValue:
        within_tile = dict(zip(tiles, at[len(shape) :], strict=True))
        place = [at[op.outer.index(axis)] * tiles.get(axis, 1) + within_tile.get(axis, 0) for axis in range(len(shape))]
        inside = [below(place[axis], shape[axis]) for axis, tile in tiles.items() if shape[axis] % tile != 0]
        return builder.when(inside, lambda: builder.read(source, place), padding)

    return builder.map(importer.shape(op.packed), element)


@HANDLERS.of(linalg.UnPackOp)
def _unpack(importer: Importer, op: linalg.UnPackOp) -> Results:
    builder, tiles = importer.builder, _tiles(importer, op)

    def element(at: Point) -> SSAValue:
        tile = [at[axis] // tiles.get(axis, 1) for axis in op.outer]
        return builder.read(importer[op.packed], [*tile, *(at[axis] % size for axis, size in tiles.items())])

    return builder.map(importer.shape(op.plain), element)
