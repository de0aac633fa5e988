"""Turn `affine` ops into `arith`, `scf` and `memref`.

                                                                %r = arith.remsi %i, %c8
    %j = affine.apply affine_map<(i) -> (i mod 8)>(%i)    ->    %j = arith.select (%r < 0), (%r + %c8), %r

`mod`, `floordiv` and `ceildiv` have a positive divisor and round as in mathematics, also for a negative dividend.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    AffineSetAttr,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    i1,
)
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)
from xdsl.ir.affine import AffineBinaryOpKind as Kind

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import arith, memref, scf
from mpiopt.ir.passes import Pass
from mpiopt.transforms.general.blocks import insert_before, replace_op

Property = TypeVar("Property", bound=Attribute)
Replacement = Operation | Sequence[SSAValue]

_PREDICATES = {AffineConstraintKind.eq: "eq", AffineConstraintKind.ge: "sge", AffineConstraintKind.le: "sle"}


@dataclass(frozen=True)
class LowerAffine(Pass):
    """Turn affine ops into arith, scf and memref."""

    name = "lower-affine"

    def run(self, root: Operation) -> None:
        for op in [op for op in root.walk() if op.name.startswith("affine.") and op is not root]:
            if op.name not in _LOWERINGS:
                raise CompileError(
                    f"'{op.name}' cannot be lowered", op, hint="write it with affine.for, load and store"
                )
            replace_op(op, _LOWERINGS[op.name](_Site(op)))


@dataclass(frozen=True)
class _Site:
    """An op being lowered, and the arithmetic that goes before it."""

    op: Operation

    def property(self, name: str, type: type[Property]) -> Property:
        value = self.op.properties[name]
        assert isinstance(value, type)
        return value

    def emit(self, new: Operation) -> SSAValue:
        return insert_before(self.op, new).results[0]

    def constant(self, value: int) -> SSAValue:
        return self.emit(arith.ConstantOp(IntegerAttr(value, IndexType())))

    def take_regions(self) -> list[Region]:
        return [self.op.detach_region(region) for region in self.op.regions]

    def apply(self, map_name: str, operands: Sequence[SSAValue]) -> list[SSAValue]:
        map = self.property(map_name, AffineMapAttr).data
        return [self.expand(result, operands, map.num_dims) for result in map.results]

    def extreme(self, choose: Callable[[SSAValue, SSAValue], Operation], values: Sequence[SSAValue]) -> SSAValue:
        return reduce(lambda a, b: self.emit(choose(a, b)), values)

    def expand(self, expression: AffineExpr, operands: Sequence[SSAValue], dims: int) -> SSAValue:
        match expression:
            case AffineConstantExpr():
                return self.constant(expression.value)
            case AffineDimExpr():
                return operands[expression.position]
            case AffineSymExpr():
                return operands[dims + expression.position]
        assert isinstance(expression, AffineBinaryOpExpr)
        a, b = self.expand(expression.lhs, operands, dims), self.expand(expression.rhs, operands, dims)
        if expression.kind in (Kind.Add, Kind.Mul):
            return self.emit(arith.AddiOp(a, b) if expression.kind is Kind.Add else arith.MuliOp(a, b))
        if isinstance(expression.rhs, AffineConstantExpr) and expression.rhs.value <= 0:
            raise CompileError(f"'{expression.kind.get_token()}' needs a positive divisor", self.op)
        return self.divide(expression.kind, a, b)

    def divide(self, kind: Kind, a: SSAValue, b: SSAValue) -> SSAValue:
        """Divide towards zero, then correct by the sign of the remainder. Nothing here can overflow."""
        remainder = self.emit(arith.RemSIOp(a, b))
        is_off = self.emit(arith.CmpiOp(remainder, self.constant(0), "sgt" if kind is Kind.CeilDiv else "slt"))
        if kind is Kind.Mod:
            plain, correction = remainder, b
        else:
            plain, correction = self.emit(arith.DivSIOp(a, b)), self.constant(1 if kind is Kind.CeilDiv else -1)
        return self.emit(arith.SelectOp(is_off, self.emit(arith.AddiOp(plain, correction)), plain))

    def basis(self, dynamic: Sequence[SSAValue], count: int) -> list[SSAValue]:
        """The extents of the last `count` axes of a (de)linearisation."""
        given = iter(dynamic)
        static = self.property("static_basis", DenseArrayBase).get_values()
        extents = [next(given) if extent == DYNAMIC_INDEX else self.constant(extent) for extent in static]
        return extents[len(extents) - count :]


def _lower_for(site: _Site) -> Replacement:
    lower, upper, _ = site.property("operandSegmentSizes", DenseArrayBase).get_values()
    operands = site.op.operands
    start = site.extreme(arith.MaxSIOp, site.apply("lowerBoundMap", operands[:lower]))
    end = site.extreme(arith.MinSIOp, site.apply("upperBoundMap", operands[lower : lower + upper]))
    step = site.constant(site.property("step", IntegerAttr).value.data)
    return scf.ForOp(start, end, step, operands[lower + upper :], site.take_regions()[0])


def _lower_if(site: _Site) -> Replacement:
    constraints = site.property("condition", AffineSetAttr).data
    tests = []
    for constraint in constraints.constraints:
        lhs, rhs = (site.expand(e, site.op.operands, constraints.num_dims) for e in (constraint.lhs, constraint.rhs))
        tests.append(site.emit(arith.CmpiOp(lhs, rhs, _PREDICATES[constraint.kind])))
    condition = site.extreme(arith.AndIOp, tests or [site.emit(arith.ConstantOp(IntegerAttr(1, i1)))])
    then, otherwise = site.take_regions()
    return scf.IfOp(condition, site.op.result_types, then, otherwise)


def _lower_load(site: _Site) -> Replacement:
    buffer, *operands = site.op.operands
    return memref.LoadOp.create(operands=[buffer, *site.apply("map", operands)], result_types=site.op.result_types)


def _lower_store(site: _Site) -> Replacement:
    value, buffer, *operands = site.op.operands
    return memref.StoreOp.create(operands=[value, buffer, *site.apply("map", operands)])


def _lower_linearize(site: _Site) -> Replacement:
    count, _ = site.property("operandSegmentSizes", DenseArrayBase).get_values()
    position, *indices = site.op.operands[:count]
    for index, extent in zip(indices, site.basis(site.op.operands[count:], count - 1), strict=True):
        position = site.emit(arith.AddiOp(site.emit(arith.MuliOp(position, extent)), index))
    return [position]


def _lower_delinearize(site: _Site) -> Replacement:
    position, *dynamic = site.op.operands
    indices = []
    for extent in reversed(site.basis(dynamic, len(site.op.results) - 1)):
        indices.append(site.divide(Kind.Mod, position, extent))
        position = site.divide(Kind.FloorDiv, position, extent)
    return [position, *reversed(indices)]


_LOWERINGS: dict[str, Callable[[_Site], Replacement]] = {
    "affine.apply": lambda site: site.apply("map", site.op.operands),
    "affine.min": lambda site: [site.extreme(arith.MinSIOp, site.apply("map", site.op.operands))],
    "affine.max": lambda site: [site.extreme(arith.MaxSIOp, site.apply("map", site.op.operands))],
    "affine.yield": lambda site: scf.YieldOp(*site.op.operands),
    "affine.for": _lower_for,
    "affine.if": _lower_if,
    "affine.load": _lower_load,
    "affine.store": _lower_store,
    "affine.linearize_index": _lower_linearize,
    "affine.delinearize_index": _lower_delinearize,
}
