"""The scalar functions that the bodies of linalg's named ops are made of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.dialects.builtin import AnyFloat, FixedBitwidthType, FloatAttr, IndexType, IntegerType, f32, i1, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from mpiopt.ir.dialects import arith, math

_Maker = Callable[..., Operation]

# For each function, its op on floats, on integers and on i1.
FUNCTIONS: dict[str, tuple[_Maker | None, _Maker | None, _Maker | None]] = {
    "exp": (math.ExpOp, None, None),
    "log": (math.LogOp, None, None),
    "abs": (math.AbsFOp, None, None),
    "ceil": (math.CeilOp, None, None),
    "floor": (math.FloorOp, None, None),
    "negf": (arith.NegfOp, None, None),
    "round": (math.RoundOp, None, None),
    "sqrt": (math.SqrtOp, None, None),
    "rsqrt": (math.RsqrtOp, None, None),
    "square": (lambda x: arith.MulfOp(x, x), None, None),
    "tanh": (math.TanhOp, None, None),
    "erf": (math.ErfOp, None, None),
    "add": (arith.AddfOp, arith.AddiOp, arith.OrIOp),
    "sub": (arith.SubfOp, arith.SubiOp, None),
    "mul": (arith.MulfOp, arith.MuliOp, arith.AndIOp),
    "div": (arith.DivfOp, arith.DivSIOp, None),
    "div_unsigned": (None, arith.DivUIOp, None),
    "max_signed": (arith.MaximumfOp, arith.MaxSIOp, arith.MaxSIOp),
    "min_signed": (arith.MinimumfOp, arith.MinSIOp, arith.MinSIOp),
    "max_unsigned": (None, arith.MaxUIOp, None),
    "min_unsigned": (None, arith.MinUIOp, None),
    "powf": (math.PowFOp, None, None),
    "select": (arith.SelectOp, arith.SelectOp, arith.SelectOp),
}
ARITY = (
    dict.fromkeys((*FUNCTIONS, "reciprocal"), 1)
    | dict.fromkeys(("add", "sub", "mul", "div", "div_unsigned", "powf"), 2)
    | dict.fromkeys(("max_signed", "min_signed", "max_unsigned", "min_unsigned"), 2)
    | {"select": 3}
)


@dataclass(frozen=True)
class Scalars:
    """Appends scalar ops to a body."""

    block: Block
    unsigned: bool = False

    def add(self, op: Operation) -> SSAValue:
        self.block.add_op(op)
        return op.results[0]

    def call(self, function: str, *operands: SSAValue) -> SSAValue:
        type = operands[-1].type
        if function == "reciprocal" and isinstance(type, AnyFloat):
            return self.call("div", self.add(arith.ConstantOp(FloatAttr(1.0, type))), *operands)
        column = 0 if isinstance(type, AnyFloat) else 2 if type == i1 else 1
        if function not in FUNCTIONS or (make := FUNCTIONS[function][column]) is None:
            raise VerifyException(f"'{function}' is not defined on {type}")
        return self.add(make(*operands))

    def cast(self, value: SSAValue, type: Attribute) -> SSAValue:
        source = value.type
        if source == type:
            return value
        if isinstance(source, IndexType) or isinstance(type, IndexType):
            if isinstance(source, IntegerType) or isinstance(type, IntegerType):
                return self.add(arith.IndexCastOp(value, type))
            return self.cast(self.cast(value, i64), type)
        if not (isinstance(source, FixedBitwidthType) and isinstance(type, FixedBitwidthType)):
            raise VerifyException(f"cannot convert {source} to {type}")
        wider = type.bitwidth > source.bitwidth
        make: _Maker
        match isinstance(source, AnyFloat), isinstance(type, AnyFloat):
            case True, True if type.bitwidth == source.bitwidth:
                return self.cast(self.cast(value, f32), type)
            case True, True:
                make = arith.ExtFOp if wider else arith.TruncFOp
            case True, False:
                make = arith.FPToUIOp if self.unsigned else arith.FPToSIOp
            case False, True:
                make = arith.UIToFPOp if self.unsigned else arith.SIToFPOp
            case _:
                make = (arith.ExtUIOp if self.unsigned else arith.ExtSIOp) if wider else arith.TruncIOp
        return self.add(make(value, type))
