"""linalg's named ops, each one row of a table: how its operands are indexed, and what its body computes.

Indexing is written as for `einsum`. A letter of the first operand whose capital appears in the second is a sliding
window: in "nwc,Wcf->nwf" the input is read at `w * stride + W * dilation`. "*" is every axis of the output.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import auto
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    TensorType,
    f64,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.irdl import AttrSizedOperandSegments, irdl_attr_definition, irdl_op_definition, opt_prop_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from mpiopt.ir.dialects._common import (
    BracketedEnum,
    element_of,
    parse_arrow_types,
    print_arrow_types,
    print_attributes,
    require,
    shape_of,
    with_attributes,
)
from mpiopt.ir.dialects.arith import ConstantOp
from mpiopt.ir.dialects.linalg.ops import IndexOp
from mpiopt.ir.dialects.linalg.scalars import ARITY, Scalars
from mpiopt.ir.dialects.linalg.structured import StructuredOp, YieldOp, parse_operands, print_operands


class TypeFn(StrEnum):
    CAST_SIGNED = auto()
    CAST_UNSIGNED = auto()


@irdl_attr_definition
class TypeFnAttr(BracketedEnum[TypeFn]):
    name = "linalg.type_fn"
    CASES = TypeFn


class ElementwiseKind(StrEnum):
    EXP = auto()
    LOG = auto()
    ABS = auto()
    CEIL = auto()
    FLOOR = auto()
    NEGF = auto()
    RECIPROCAL = auto()
    ROUND = auto()
    SQRT = auto()
    RSQRT = auto()
    SQUARE = auto()
    TANH = auto()
    ERF = auto()
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    DIV_UNSIGNED = auto()
    MAX_SIGNED = auto()
    MIN_SIGNED = auto()
    MAX_UNSIGNED = auto()
    MIN_UNSIGNED = auto()
    POWF = auto()
    SELECT = auto()


@irdl_attr_definition
class ElementwiseKindAttr(BracketedEnum[ElementwiseKind]):
    name = "linalg.elementwise_kind"
    CASES = ElementwiseKind


Body = Callable[[Scalars, Sequence[SSAValue], SSAValue], SSAValue]
"""From the elements of the inputs and of the output, to the output's new element."""


def _convert(scalars: Scalars, inputs: Sequence[SSAValue], output: SSAValue) -> SSAValue:
    return scalars.cast(inputs[0], output.type)


def _apply(function: str) -> Body:
    return lambda scalars, inputs, output: scalars.call(function, *inputs)


def _multiply_add(scalars: Scalars, inputs: Sequence[SSAValue], output: SSAValue) -> SSAValue:
    """Inputs after the first two are the zero points of quantised factors."""

    def factor(position: int) -> SSAValue:
        value, *zero = (scalars.cast(each, output.type) for each in inputs[position::2])
        return scalars.call("sub", value, *zero) if zero else value

    return scalars.call("add", output, scalars.call("mul", factor(0), factor(1)))


def _pool(function: str) -> Body:
    def body(scalars: Scalars, inputs: Sequence[SSAValue], output: SSAValue) -> SSAValue:
        scalars = Scalars(scalars.block, unsigned=function.endswith("unsigned"))
        return scalars.call(function, output, scalars.cast(inputs[0], output.type))

    return body


def _random(scalars: Scalars, inputs: Sequence[SSAValue], output: SSAValue) -> SSAValue:
    """A linear congruential step for each of the two indices, scaled into the range of the first two inputs."""
    lowest, highest, state = inputs

    def integer(value: int, type: Attribute) -> SSAValue:
        return scalars.cast(scalars.add(ConstantOp(IntegerAttr(value, i64))), type)

    middle = integer(2147483647, f64)
    for index in reversed([scalars.cast(scalars.add(IndexOp(loop)), i32) for loop in (1, 0)]):
        state = scalars.call("mul", scalars.call("add", index, state), integer(1103515245, i32))
        state = scalars.call("add", state, integer(12345, i32))
    positive = scalars.call("add", middle, scalars.cast(state, f64))
    scale = scalars.call("sub", highest, lowest)
    scale = scalars.call("mul", scale, scalars.add(ConstantOp(FloatAttr(2.3283064e-10, f64))))
    return scalars.cast(scalars.call("add", scalars.call("mul", positive, scale), lowest), output.type)


@dataclass(frozen=True)
class Definition:
    indexing: str
    body: Body
    outermost: str = ""

    @property
    def operands(self) -> list[str]:
        return self.indexing.replace("->", ",").split(",")

    @property
    def windows(self) -> list[str]:
        return [letter for letter in self.operands[0] if letter != "*" and letter.upper() in self.operands[1]]

    def maps(self, rank: int, strides: Sequence[int], dilations: Sequence[int]) -> list[AffineMap]:
        operands = [operand.replace("*", "".join(map(chr, range(rank)))) for operand in self.operands]
        # The output's loops come first, then the reduced ones.
        letters = dict.fromkeys(self.outermost + "".join(reversed(operands)))
        loop = {letter: AffineExpr.dimension(position) for position, letter in enumerate(letters)}
        first = loop | {
            letter: loop[letter] * stride + loop[letter.upper()] * dilation
            for letter, stride, dilation in zip(self.windows, strides, dilations, strict=True)
        }
        return [
            AffineMap(len(loop), 0, tuple((loop if number else first)[letter] for letter in operand))
            for number, operand in enumerate(operands)
        ]


def _elementwise(function: str) -> Definition:
    return Definition(",".join("*" * ARITY[function]) + "->*", _apply(function))


_RENAMED = {"max_signed": "max", "min_signed": "min", "max_unsigned": None, "min_unsigned": None}
_PRODUCTS = {
    "dot": "k,k->",
    "matvec": "mk,k->m",
    "vecmat": "k,kn->n",
    "matmul": "mk,kn->mn",
    "batch_matvec": "bmk,bk->bm",
    "batch_vecmat": "bk,bkn->bn",
    "batch_matmul": "bmk,bkn->bmn",
    "quantized_matmul": "mk,kn,,->mn",
    "quantized_batch_matmul": "bmk,bkn,,->bmn",
    "mmt4d": "mkir,nkjr->mnij",
    "batch_mmt4d": "bmkir,bnkjr->bmnij",
    "conv_1d": "w,W->w",
    "conv_2d": "hw,HW->hw",
    "conv_3d": "dhw,DHW->dhw",
    "conv_1d_nwc_wcf": "nwc,Wcf->nwf",
    "conv_1d_ncw_fcw": "ncw,fcW->nfw",
    "conv_2d_nhwc_hwcf": "nhwc,HWcf->nhwf",
    "conv_2d_nhwc_fhwc": "nhwc,fHWc->nhwf",
    "conv_2d_nchw_fchw": "nchw,fcHW->nfhw",
    "conv_2d_ngchw_fgchw": "ngchw,fgcHW->ngfhw",
    "conv_2d_ngchw_gfchw": "ngchw,gfcHW->ngfhw",
    "conv_2d_nhwgc_gfhwc": "nhwgc,gfHWc->nhwgf",
    "conv_3d_ndhwc_dhwcf": "ndhwc,DHWcf->ndhwf",
    "conv_3d_ncdhw_fcdhw": "ncdhw,fcDHW->nfdhw",
    "depthwise_conv_1d_nwc_wc": "nwc,Wc->nwc",
    "depthwise_conv_1d_ncw_cw": "ncw,cW->ncw",
    "depthwise_conv_1d_nwc_wcm": "nwc,Wcm->nwcm",
    "depthwise_conv_2d_nhwc_hwc": "nhwc,HWc->nhwc",
    "depthwise_conv_2d_nchw_chw": "nchw,cHW->nchw",
    "depthwise_conv_2d_nhwc_hwcm": "nhwc,HWcm->nhwcm",
    "depthwise_conv_3d_ndhwc_dhwc": "ndhwc,DHWc->ndhwc",
    "depthwise_conv_3d_ncdhw_cdhw": "ncdhw,cDHW->ncdhw",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwc,DHWcm->ndhwcm",
}
_ALSO_QUANTISED = (
    *("conv_2d_nhwc_hwcf", "conv_2d_nhwc_fhwc", "conv_2d_nchw_fchw", "conv_2d_ngchw_gfchw", "conv_2d_nhwgc_gfhwc"),
    *("conv_3d_ndhwc_dhwcf", "depthwise_conv_2d_nhwc_hwc", "depthwise_conv_2d_nhwc_hwcm"),
)
_POOLS = {
    "sum": "add",
    "max": "max_signed",
    "min": "min_signed",
    "max_unsigned": "max_unsigned",
    "min_unsigned": "min_unsigned",
}
_POOL_LAYOUTS = {
    "nwc": _POOLS,
    "nhwc": _POOLS,
    "ncw": ("sum", "max"),
    "nchw": ("sum", "max"),
    "ndhwc": ("sum", "max", "min"),
}

DEFINITIONS: dict[str, Definition] = {
    "fill": Definition("->*", _convert),
    "fill_rng_2d": Definition(",,->mn", _random),
    "copy": Definition("*->*", _convert),
    "batch_reduce_matmul": Definition("bmk,bkn->mn", _multiply_add, outermost="b"),
    "contract": Definition(",->", _multiply_add),
    "elementwise": Definition("*->*", _convert),
    **{name: _elementwise(function) for function in ARITY if (name := _RENAMED.get(function, function))},
    **{name: Definition(indexing, _multiply_add) for name, indexing in _PRODUCTS.items()},
    **{f"{name}_q": Definition(_PRODUCTS[name].replace("->", ",,->"), _multiply_add) for name in _ALSO_QUANTISED},
    **{
        f"pooling_{layout}_{kind}": Definition(f"{layout},{layout.strip('nc').upper()}->{layout}", _pool(_POOLS[kind]))
        for layout, kinds in _POOL_LAYOUTS.items()
        for kind in kinds
    },
}
_TAKE_MAPS = frozenset(
    f"linalg.{name}" for name in ("matmul", "batch_matmul", "batch_reduce_matmul", "contract", "elementwise")
)


@irdl_op_definition
class NamedOp(StructuredOp):
    name = "named linalg op"
    DEFINITION: ClassVar[Definition]
    inputs = var_operand_def()
    outputs = var_operand_def()
    indexing_maps = opt_prop_def(ArrayAttr[AffineMapAttr])
    kind = opt_prop_def(ElementwiseKindAttr)
    cast = opt_prop_def(TypeFnAttr)
    strides = opt_prop_def(DenseIntOrFPElementsAttr)
    dilations = opt_prop_def(DenseIntOrFPElementsAttr)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def __init__(
        self,
        inputs: Sequence[SSAValue],
        outputs: Sequence[SSAValue],
        res: Sequence[Attribute] | None = None,
        attributes: dict[str, Attribute] | None = None,
    ) -> None:
        results = [output.type for output in outputs if isinstance(output.type, TensorType)] if res is None else res
        block = Block(arg_types=[element_of(value.type) for value in (*inputs, *outputs)])
        super().__init__(operands=[inputs, outputs], result_types=[results], regions=[[block]])
        with_attributes(self, attributes or {})
        self._verify_operands()
        if self.name in _TAKE_MAPS and self.indexing_maps is None:
            self.indexing_maps = ArrayAttr(map(AffineMapAttr, self._default_maps()))
        scalars = Scalars(block, unsigned=self.cast == TypeFnAttr(TypeFn.CAST_UNSIGNED))
        block.add_op(YieldOp(self.definition.body(scalars, block.args[:-1], block.args[-1])))

    @property
    def definition(self) -> Definition:
        return self.DEFINITION if self.kind is None else _elementwise(self.kind.data)

    def _window_steps(self, steps: DenseIntOrFPElementsAttr | None) -> list[int]:
        count = len(self.definition.windows)
        if steps is None:
            return [1] * count
        valid = steps.get_shape() == (count,) and steps.get_element_type() == i64
        require(valid, f"strides and dilations must be {count} values of i64")
        return [step for step in steps.get_values() if isinstance(step, int)]

    def _default_maps(self) -> list[AffineMap]:
        rank = len(shape_of(self.outputs[0].type))
        return self.definition.maps(rank, self._window_steps(self.strides), self._window_steps(self.dilations))

    def maps(self) -> Sequence[AffineMap]:
        return self._default_maps() if self.indexing_maps is None else [map.data for map in self.indexing_maps]

    def _verify_operands(self) -> None:
        require(
            (self.kind is None) != (self.name == "linalg.elementwise"), "linalg.elementwise, and only it, has a kind"
        )
        require(self.indexing_maps is None or self.name in _TAKE_MAPS, "takes no indexing maps")
        require(self.indexing_maps is not None or self.name != "linalg.contract", "needs indexing maps")
        count = len(self.definition.operands) - 1
        require((len(self.inputs), len(self.outputs)) == (count, 1), f"takes {count} inputs and one output")

    def verify_(self) -> None:
        self._verify_operands()
        super().verify_()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        attributes: dict[str, Attribute] = {}
        for keyword in ("kind", "indexing_maps"):
            if parser.parse_optional_keyword(keyword):
                parser.parse_punctuation("=")
                attributes[keyword] = parser.parse_attribute()
        attributes |= parser.parse_optional_properties_dict() | parser.parse_optional_attr_dict()
        inputs, outputs = parse_operands(parser, "ins"), parse_operands(parser, "outs")
        attributes |= parser.parse_optional_attr_dict()
        results = parse_arrow_types(parser)
        try:
            for name, property in cls.get_irdl_definition().properties.items():
                require(
                    name not in attributes or property.constr.verifies(attributes[name]), f"has a malformed '{name}'"
                )
            return cls(inputs, outputs, results, attributes)
        except VerifyException as error:
            parser.raise_error(f"'{cls.name}' op {error}", start)

    def print(self, printer: Printer) -> None:
        if self.kind is not None:
            printer.print_string(" kind=")
            printer.print_attribute(self.kind)
        if self.indexing_maps is not None and list(self.maps()) != self._default_maps():
            printer.print_string(" indexing_maps = ")
            printer.print_attribute(self.indexing_maps)
        print_attributes(printer, self, "kind", "indexing_maps", "linalg.memoized_indexing_maps")
        print_operands(printer, self.inputs, self.outputs)
        print_arrow_types(printer, self.result_types)


NAMED_OPS: dict[str, type[NamedOp]] = {
    name: type(f"{name.title().replace('_', '')}Op", (NamedOp,), {"name": f"linalg.{name}", "DEFINITION": definition})
    for name, definition in DEFINITIONS.items()
}
