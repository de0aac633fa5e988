"""The `stablehlo` dialect. Ops that no kernel can hold are here too, so that their refusal can cite a Python line."""

from __future__ import annotations

import re
from dataclasses import replace

from xdsl.dialects.builtin import (
    ArrayAttr,
    ComplexType,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    TupleType,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Data, Dialect, ParametrizedAttribute, Region, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser, Parser, UnresolvedOperand
from xdsl.printer import Printer

from mpiopt.ir.dialects._hlo import (
    RETURN,
    Clause,
    Draft,
    FieldsAttr,
    Form,
    KeywordAttr,
    TextAttr,
    attribute_named,
    clause,
    number,
    numbers,
    ops_from,
    parse_integers,
)

_KEYWORDS = {
    name: attribute_named(f"stablehlo.{name}", KeywordAttr)
    for name in (
        *("comparison_direction", "comparison_type", "precision"),
        *("fft_type", "transpose", "rng_algorithm", "rng_distribution"),
    )
}
_RECORDS = {
    name: attribute_named(f"stablehlo.{name}", FieldsAttr) for name in ("gather", "scatter", "dot", "dot_algorithm")
}
_IGNORED = [
    attribute_named(f"stablehlo.{name}", TextAttr)
    for name in ("channel_handle", "output_operand_alias", "result_accuracy")
]


@irdl_attr_definition
class TokenType(ParametrizedAttribute, TypeAttribute):
    name = "stablehlo.token"


@irdl_attr_definition
class ConvAttr(Data[tuple[tuple[str, ...], ...]]):
    """`[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`: the role of each axis of the input, the kernel and the result."""

    name = "stablehlo.conv"

    @property
    def axes(self) -> list[list[int]]:
        """For each of the three: the axes of the batch or output feature, of the input feature, and of space."""
        spatial = list(map(str, range(len(self.data[0]) - 2)))
        return [
            [roles.index(role) for role in (*letters, *spatial)]
            for roles, letters in zip(self.data, ("bf", "oi", "bf"), strict=True)
        ]

    @staticmethod
    def parse_roles(parser: AttrParser) -> tuple[tuple[str, ...], ...]:
        def role() -> str:
            return parser.parse_optional_identifier() or str(parser.parse_integer())

        def roles(follower: str) -> tuple[str, ...]:
            listed = tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, role))
            if follower:
                parser.parse_characters(follower)
            return listed

        return roles("x"), roles("->"), roles("")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[tuple[str, ...], ...]:
        with parser.in_angle_brackets():
            return cls.parse_roles(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string("<[{}]x[{}]->[{}]>".format(*map(", ".join, self.data)))


def _keyword(name: str, kind: str) -> Clause:
    return clause(name, lambda parser: _KEYWORDS[kind](parser.parse_identifier()))


def _constant(draft: Draft) -> None:
    draft.attributes |= draft.parser.parse_optional_attr_dict()
    value = draft.properties["value"] = draft.parser.parse_attribute()
    if not isinstance(value, DenseIntOrFPElementsAttr):
        draft.parser.raise_error("a constant must be written out with 'dense<...>'")
    draft.result_types = [value.type]


def _compare(draft: Draft) -> None:
    _keyword("comparison_direction", "comparison_direction")(draft)
    draft.parser.parse_punctuation(",")
    draft.read_operands()
    if kind := draft.parser.parse_optional_identifier():
        draft.properties["compare_type"] = _KEYWORDS["comparison_type"](kind)
    draft.read_types()


def _slice(draft: Draft) -> None:
    parser = draft.parser

    def bounds() -> tuple[int, int, int]:
        start = parser.parse_integer()
        parser.parse_punctuation(":")
        return start, parser.parse_integer(), parser.parse_integer() if parser.parse_optional_punctuation(":") else 1

    draft.read_operands()
    axes = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, bounds)
    for position, name in enumerate(("start_indices", "limit_indices", "strides")):
        draft.properties[name] = DenseArrayBase.from_list(i64, [axis[position] for axis in axes])
    draft.read_types()


def _reduce(draft: Draft) -> None:
    parser = draft.parser

    def pair() -> tuple[UnresolvedOperand, UnresolvedOperand]:
        with parser.in_parens():
            values = parser.parse_unresolved_operand()
            parser.parse_keyword("init")
            parser.parse_punctuation(":")
            return values, parser.parse_unresolved_operand()

    pairs = parser.parse_comma_separated_list(parser.Delimiter.NONE, pair)
    draft.operands = [each[side] for side in (0, 1) for each in pairs]
    applied = parser.parse_identifier() if parser.parse_optional_keyword("applies") else None
    parser.parse_keyword("across")
    draft.read_clauses({"dimensions": numbers("dimensions")})
    draft.read_types()
    if applied is None:
        parser.parse_keyword("reducer")
        arguments = [draft.read_arguments() for _ in pairs]
        draft.regions = [parser.parse_region([each[side] for side in (0, 1) for each in arguments])]
        return
    if (combiner := OPS.get(applied.removeprefix("stablehlo."))) is None:
        parser.raise_error(f"cannot reduce by '{applied}'")
    body = Block(arg_types=[draft.operand_types[-1]] * 2)
    combined = combiner.create(operands=body.args, result_types=body.arg_types[:1])
    body.add_ops([combined, OPS["return"].create(operands=combined.results)])
    draft.regions = [Region(body)]


def _while(draft: Draft) -> None:
    parser = draft.parser

    def assignment() -> Parser.UnresolvedArgument:
        argument = parser.parse_argument(expect_type=False)
        parser.parse_punctuation("=")
        draft.operands.append(parser.parse_unresolved_operand())
        return argument

    names = parser.parse_comma_separated_list(parser.Delimiter.PAREN, assignment)
    if names:
        draft.read_types(results=None)
    if attributes := parser.parse_optional_attr_dict_with_keyword():
        draft.attributes |= attributes.data
    for keyword in ("cond", "do"):
        parser.parse_keyword(keyword)
        arguments = [name.resolve(type) for name, type in zip(names, draft.result_types, strict=True)]
        draft.regions.append(parser.parse_region(arguments))


def _padding(parser: Parser) -> Attribute:
    rows = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_integers(parser))
    return DenseIntOrFPElementsAttr.from_list(TensorType(i64, [len(rows), 2]), [edge for row in rows for edge in row])


def _window(draft: Draft) -> None:
    draft.parser.parse_punctuation("{")
    draft.read_clauses(
        {
            "stride": numbers("window_strides"),
            "pad": clause("padding", _padding),
            "lhs_dilate": numbers("lhs_dilation"),
            "rhs_dilate": numbers("rhs_dilation"),
            "reverse": clause("window_reversal", lambda parser: DenseArrayBase.from_list(i1, parse_integers(parser))),
        }
    )
    draft.parser.parse_punctuation("}")


def _convolution(draft: Draft) -> None:
    draft.operands = draft.parser.parse_op_args_list()
    roles = clause("dimension_numbers", lambda parser: ConvAttr(ConvAttr.parse_roles(parser)))
    draft.read_clauses({"dim_numbers": roles, "window": _window})
    draft.read_types()


def _dot_axes(role: str) -> Clause:
    def read(draft: Draft) -> None:
        left = parse_integers(draft.parser)
        draft.parser.parse_keyword("x")
        pair = (f"lhs_{role}_dimensions", left), (f"rhs_{role}_dimensions", parse_integers(draft.parser))
        earlier = draft.properties.get("dot_dimension_numbers")
        fields = (*(earlier.data if isinstance(earlier, FieldsAttr) else ()), *pair)
        draft.properties["dot_dimension_numbers"] = _RECORDS["dot"](fields)

    return read


def _precisions(parser: Parser) -> Attribute:
    words = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_identifier)
    return ArrayAttr(map(_KEYWORDS["precision"], words))


def _float_format(draft: Draft) -> None:
    if not (widths := re.fullmatch(r"e(\d+)m(\d+)", draft.parser.parse_identifier())):
        draft.parser.raise_error("expected a format such as e5m10")
    for name, bits in zip(("exponent_bits", "mantissa_bits"), widths.groups(), strict=True):
        draft.properties[name] = IntegerAttr(int(bits), i32)


def _custom_call(draft: Draft) -> None:
    draft.properties["call_target_name"] = draft.parser.parse_symbol_name()
    draft.operands = draft.parser.parse_op_args_list()
    draft.read_types()


def _composite(draft: Draft) -> None:
    draft.properties["name"] = StringAttr(draft.parser.parse_str_literal())
    draft.read_operands()
    draft.read_types()
    if not isinstance(draft.attributes.get("decomposition"), SymbolRefAttr):
        draft.parser.raise_error("a composite needs a 'decomposition'")


def _tuple(draft: Draft) -> None:
    draft.read_operands()
    draft.read_types()
    if isinstance(whole := draft.result_types[0], TupleType):
        draft.operand_types = whole.types.data


def _get_tuple_element(draft: Draft) -> None:
    draft.read_operands()
    (position,) = parse_integers(draft.parser)
    draft.properties["index"] = IntegerAttr(position, i32)
    draft.read_types()


def _complex(draft: Draft) -> None:
    draft.read_operands()
    draft.read_types()
    if isinstance(whole := draft.result_types[0], TensorType) and isinstance(whole.element_type, ComplexType):
        draft.operand_types = [TensorType(whole.element_type.element_type, whole.shape)] * 2


UNARY = (
    *("abs", "cbrt", "ceil", "convert", "cosine", "count_leading_zeros", "exponential", "exponential_minus_one"),
    *("floor", "imag", "is_finite", "log", "log_plus_one", "logistic", "negate", "not", "popcnt", "real"),
    *("round_nearest_afz", "round_nearest_even", "rsqrt", "sign", "sine", "sqrt", "tan", "tanh"),
)
BINARY = (
    *("add", "and", "atan2", "divide", "maximum", "minimum", "multiply", "or", "power", "remainder", "shift_left"),
    *("shift_right_arithmetic", "shift_right_logical", "subtract", "xor"),
)
_MANY = Form(None, results=None)
_WITH_BODY = replace(_MANY, regions=1)
_WITH_EFFECTS = replace(_MANY, effects=True)
_PRECISION = {"precision": clause("precision_config", _precisions)}
_BROADCAST = {"dims": numbers("broadcast_dimensions")}

OPS = ops_from(
    "stablehlo",
    {
        **dict.fromkeys((*UNARY, "bitcast_convert", "reshape", "uniform_quantize", "uniform_dequantize"), Form(1)),
        **dict.fromkeys((*BINARY, "gather", "dynamic_reshape", "triangular_solve"), Form(2)),
        **dict.fromkeys(("select", "clamp", "dynamic_gather", "dynamic_conv"), Form(3)),
        **dict.fromkeys(("partition_id", "replica_id", "create_token"), Form(0)),
        **dict.fromkeys(("optimization_barrier", "all_gather", "all_to_all"), _MANY),
        **dict.fromkeys(("collective_permute", "collective_broadcast"), _MANY),
        **dict.fromkeys(("batch_norm_grad", "batch_norm_inference", "batch_norm_training"), _MANY),
        **dict.fromkeys(("map", "reduce_window", "scatter", "sort", "all_reduce", "reduce_scatter"), _WITH_BODY),
        **dict.fromkeys(("infeed", "outfeed", "send", "recv"), _WITH_EFFECTS),
        "after_all": Form(None),
        "broadcast_in_dim": Form(1, _BROADCAST),
        "case": Form(1, results=None, regions=None),
        "cholesky": Form(1, {"lower": clause("lower", lambda parser: IntegerAttr(parser.parse_boolean(), i1))}),
        "compare": Form(2, syntax=_compare),
        "complex": Form(2, syntax=_complex),
        "composite": replace(_WITH_EFFECTS, syntax=_composite),
        "concatenate": Form(None, {"dim": number("dimension")}),
        "constant": Form(0, syntax=_constant),
        "convolution": Form(2, syntax=_convolution),
        "custom_call": replace(_WITH_EFFECTS, syntax=_custom_call),
        "dot": Form(2, _PRECISION),
        "dot_general": Form(
            2,
            {
                "batching_dims": _dot_axes("batching"),
                "contracting_dims": _dot_axes("contracting"),
                "algorithm": clause("algorithm", lambda p: _RECORDS["dot_algorithm"](FieldsAttr.parse_parameter(p))),
                **_PRECISION,
            },
        ),
        "dynamic_broadcast_in_dim": Form(2, _BROADCAST),
        "dynamic_iota": Form(1, {"dim": number("iota_dimension")}),
        "dynamic_pad": Form(5),
        "dynamic_slice": Form(None, {"sizes": numbers("slice_sizes")}),
        "dynamic_update_slice": Form(None),
        "fft": Form(1, {"type": _keyword("fft_type", "fft_type"), "length": numbers("fft_length")}),
        "get_dimension_size": Form(1, {"dim": number("dimension")}),
        "get_tuple_element": Form(1, syntax=_get_tuple_element),
        "if": Form(1, results=None, regions=2),
        "iota": Form(0, {"dim": number("iota_dimension")}),
        "pad": Form(
            2,
            {
                "low": numbers("edge_padding_low"),
                "high": numbers("edge_padding_high"),
                "interior": numbers("interior_padding"),
            },
        ),
        "real_dynamic_slice": Form(4),
        "reduce": replace(_WITH_BODY, syntax=_reduce),
        "reduce_precision": Form(1, {"format": _float_format}),
        "return": RETURN,
        "reverse": Form(1, {"dims": numbers("dimensions")}),
        "rng": Form(3, {"distribution": _keyword("rng_distribution", "rng_distribution")}, effects=True),
        "rng_bit_generator": Form(1, {"algorithm": _keyword("rng_algorithm", "rng_algorithm")}, results=2),
        "select_and_scatter": Form(3, regions=2),
        "slice": Form(1, syntax=_slice),
        "transpose": Form(1, {"dims": numbers("permutation")}),
        "tuple": Form(None, syntax=_tuple),
        "while": replace(_MANY, regions=2, syntax=_while),
    },
)

DIALECT = Dialect(
    "stablehlo", list(OPS.values()), [TokenType, ConvAttr, *_IGNORED, *_KEYWORDS.values(), *_RECORDS.values()]
)
