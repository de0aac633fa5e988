"""The `scf` dialect: xDSL's ops, with the rest of upstream's syntax and checks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType, i1
from xdsl.dialects.scf import ConditionOp, ExecuteRegionOp, ReduceOp, ReduceReturnOp, YieldOp
from xdsl.ir import Dialect, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from mpiopt.ir.dialects._common import (
    i64_array,
    parse_arrow_types,
    parse_assignment,
    parse_body,
    parse_indices,
    parse_iter_args,
    print_arrow_types,
    print_body,
    print_values,
    require,
    require_types,
    require_yield,
    resolve_assignments,
    with_attributes,
)

__all__ = [
    "DIALECT",
    "ConditionOp",
    "ExecuteRegionOp",
    "ForOp",
    "IfOp",
    "IndexSwitchOp",
    "ParallelOp",
    "ReduceOp",
    "ReduceReturnOp",
    "WhileOp",
    "YieldOp",
]


class ForOp(scf.ForOp):
    def verify_(self) -> None:
        self.get_irdl_definition().verify(self)
        require_types("the results", self.result_types, self.iter_args.types)
        require_types("the body's arguments", self.body.block.arg_types, (self.lb.type, *self.result_types))
        require_yield("the body", self.body.block, YieldOp, self.result_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        if parser.parse_optional_keyword("unsigned"):
            parser.raise_error("'unsigned' loops are not supported: widen the bounds with arith.extui", start)
        variable, lower = parse_assignment(parser)
        parser.parse_keyword("to")
        upper = parser.parse_unresolved_operand()
        parser.parse_keyword("step")
        step = parser.parse_unresolved_operand()
        carried, initial = parse_iter_args(parser)
        type = parser.parse_type() if parser.parse_optional_punctuation(":") else IndexType()
        first, last, stride = parser.resolve_operands((lower, upper, step), [type] * 3, start)
        op = cls(first, last, stride, initial, parse_body(parser, YieldOp, [variable.resolve(type), *carried]))
        return with_attributes(op, parser.parse_optional_attr_dict())


class IfOp(scf.IfOp):
    def verify_(self) -> None:
        self.get_irdl_definition().verify(self)
        require(self.false_region.blocks or not self.results, "must have an else region, because it has results")
        for region in self.regions:
            for block in region.blocks:
                require_types("a branch's arguments", block.arg_types, ())
                require_yield("each branch", block, YieldOp, self.result_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition, types, then = parser.parse_operand(i1), parse_arrow_types(parser), parse_body(parser, YieldOp)
        otherwise = parse_body(parser, YieldOp) if parser.parse_optional_keyword("else") else Region()
        return cls(condition, types, then, otherwise, parser.parse_optional_attr_dict())


class WhileOp(scf.WhileOp):
    def verify_(self) -> None:
        self.get_irdl_definition().verify(self)
        before, after = self.before_region.block, self.after_region.block
        require_types("the arguments of the first region", before.arg_types, self.operand_types)
        if not isinstance(condition := before.last_op, ConditionOp):
            raise VerifyException("the first region must end with 'scf.condition'")
        require_types("the values that 'scf.condition' passes on", condition.args.types, self.result_types)
        require_types("the arguments of the second region", after.arg_types, self.result_types)
        require_yield("the second region", after, YieldOp, self.operand_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        pairs = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_assignment(parser))
        parser.parse_punctuation(":")
        type = parser.parse_function_type()
        carried, initial = resolve_assignments(parser, pairs or (), type.inputs.data)
        before = parser.parse_region(carried or None)
        parser.parse_keyword("do")
        op = cls(initial, type.outputs.data, before, parser.parse_region())
        attributes = parser.parse_optional_attr_dict_with_keyword()
        return with_attributes(op, attributes.data if attributes else {})


class IndexSwitchOp(scf.IndexSwitchOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        selector, attributes = parser.parse_operand(IndexType()), parser.parse_optional_attr_dict()
        arrow = parser.parse_optional_punctuation("->")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type) if arrow else []
        values, cases = [], []
        while parser.parse_optional_keyword("case"):
            values.append(parser.parse_integer())
            cases.append(parse_body(parser, YieldOp))
        parser.parse_keyword("default")
        return cls(selector, i64_array(values), parse_body(parser, YieldOp), cases, types, attributes)


class ParallelOp(scf.ParallelOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parser.parse_argument(expect_type=False)
        )
        bounds = []
        for separator in ("=", "to", "step"):
            parser.parse_characters(separator)
            bounds.append(parse_indices(parser))
        start, initial = parser.pos, parser.parse_op_args_list() if parser.parse_optional_keyword("init") else []
        values = parser.resolve_operands(initial, parse_arrow_types(parser), start)
        body = parse_body(parser, ReduceOp, [name.resolve(IndexType()) for name in names])
        return with_attributes(cls(bounds[0], bounds[1], bounds[2], body, values), parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        lists: dict[str, Sequence[SSAValue]] = {"": self.body.block.args, " =": self.lowerBound, " to": self.upperBound}
        for separator, values in (lists | {" step": self.step, " init": self.initVals}).items():
            if values:
                print_values(printer, values, f"{separator} (")
        print_arrow_types(printer, self.result_types)
        print_body(printer, self.body)
        printer.print_op_attributes(self.attributes)


DIALECT = Dialect(
    "scf",
    [ForOp, IfOp, WhileOp, IndexSwitchOp, ParallelOp, ExecuteRegionOp, YieldOp, ConditionOp, ReduceOp, ReduceReturnOp],
)
