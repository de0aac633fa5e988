"""The ops of `chlo` that JAX leaves in `lower().as_text()`. An export has them decomposed or in a composite."""

from xdsl.ir import Dialect

from mpiopt.ir.dialects._hlo import Draft, FieldsAttr, Form, KeywordAttr, attribute_named, number, ops_from


def _top_k(draft: Draft) -> None:
    with draft.parser.in_parens():
        draft.read_operands()
        draft.read_clauses({"k": number("k")})
    draft.read_types()


def _scan(draft: Draft) -> None:
    parser = draft.parser
    draft.operands = parser.parse_op_args_list()
    parser.parse_keyword("inits")
    draft.operands += parser.parse_op_args_list()
    draft.read_clauses({"dimension": number("dimension")})
    if attributes := parser.parse_optional_attr_dict_with_keyword():
        draft.attributes |= attributes.data
    draft.regions = [parser.parse_region()]
    draft.read_types()


_UNARY = (
    *("acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "erf", "erfc", "sinh", "square", "tan"),
    *("bessel_i1e", "digamma", "erf_inv", "lgamma"),
)
_FORMS = {
    **dict.fromkeys(_UNARY, Form(1)),
    **dict.fromkeys(("mulhi", "next_after", "polygamma", "zeta"), Form(2)),
    "ragged_dot": Form(3),
    "scan": Form(None, results=None, regions=1, syntax=_scan),
    "top_k": Form(1, results=2, syntax=_top_k),
}

DIALECT = Dialect(
    "chlo",
    list(ops_from("chlo", _FORMS).values()),
    [attribute_named("chlo.ragged_dot", FieldsAttr), attribute_named("chlo.precision", KeywordAttr)],
)
