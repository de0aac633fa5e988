"""Control flow and expressions: the ops whose regions end in `emitc.yield`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import DenseArrayBase, IndexType, UnitAttr, i1, i64
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_region_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator, Pure, RecursiveMemoryEffect

from mpiopt.ir import xdsl_private
from mpiopt.ir.dialects.emitc import base, types
from mpiopt.ir.dialects.emitc.base import CExpression, EmitCOp, Value, print_spaced

Body = Region | Block | Sequence[Operation]


class ValueTerminator(EmitCOp):
    """The end of a block, with at most one value."""

    value = opt_operand_def()

    def __init__(self, value: Value | None = None) -> None:
        super().__init__(operands=[value])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        value = parser.parse_optional_unresolved_operand()
        return cls.assemble(attributes, base.parse_types_of(parser, [value]) if value else ())

    def print(self, printer: Printer) -> None:
        self.print_attributes(printer)
        if self.value is not None:
            print_spaced(printer, self.value, ":", self.value.type)


@irdl_op_definition
class YieldOp(ValueTerminator):
    name = "emitc.yield"
    traits = traits_def(IsTerminator(), Pure())

    def verify_(self) -> None:
        parent = self.parent_op()
        self.require(isinstance(parent, RegionOp), "belongs in an emitc.do, expression, for, if or switch")
        if not isinstance(parent, ExpressionOp | DoOp):
            self.require(self.value is None, "cannot give a value to a statement")


def _as_region(body: Body) -> Region:
    if isinstance(body, Region):
        return body
    return Region(body if isinstance(body, Block) else Block(body))


def _terminated(body: Body) -> Region:
    """The body as a region, with its implicit `emitc.yield` added."""
    region = _as_region(body)
    if not region.blocks:
        region.add_block(Block())
    block = region.blocks[-1]
    if block.last_op is None or not block.last_op.has_trait(IsTerminator, value_if_unregistered=False):
        block.add_op(YieldOp())
    return region


def _print_body(printer: Printer, region: Region) -> None:
    last = region.block.last_op
    is_implicit = isinstance(last, YieldOp) and not last.operands and not last.attributes
    printer.print_string(" ")
    printer.print_region(region, False, print_empty_block=False, print_block_terminators=not is_implicit)


class RegionOp(EmitCOp):
    def require_yields(self, *regions: Region, arguments: Sequence[Attribute] = ()) -> None:
        for region in regions:
            self.require(len(region.blocks) == 1, "needs one block in each region")
            self.require(isinstance(region.block.last_op, YieldOp), "needs each region to end in emitc.yield")
            expected = ", ".join(map(str, arguments))
            self.require(region.block.arg_types == tuple(arguments), f"needs a block whose arguments are ({expected})")


@irdl_op_definition
class ForOp(RegionOp):
    name = "emitc.for"
    lower = operand_def()
    upper = operand_def()
    step = operand_def()
    body = region_def()
    traits = traits_def(RecursiveMemoryEffect())

    def __init__(self, lower: Value, upper: Value, step: Value, body: Region | Block | None = None) -> None:
        """The body's one argument is the induction variable. By default it is empty; a missing yield is added."""
        body = Block(arg_types=[SSAValue.get(lower).type]) if body is None else body
        super().__init__(operands=[lower, upper, step], regions=[_terminated(body)])

    @property
    def induction_variable(self) -> SSAValue:
        return self.body.block.args[0]

    def verify_(self) -> None:
        self.require_types(self.operands, types.is_integer_like, "an integer as a bound or step")
        self.require(self.lower.type == self.upper.type == self.step.type, "needs bounds and a step of one type")
        self.require_yields(self.body, arguments=[self.lower.type])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        variable = parser.parse_argument(expect_type=False)
        bounds = []
        for separator in ("=", "to", "step"):
            parser.parse_characters(separator)
            bounds.append(parser.parse_unresolved_operand())
        type = parser.parse_type() if parser.parse_optional_punctuation(":") else IndexType()
        operands = [parser.resolve_operand(bound, type) for bound in bounds]
        body = _terminated(parser.parse_region([variable.resolve(type)]))
        return cls.assemble(parser.parse_optional_attr_dict(), operands, (), [body])

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.induction_variable, "=", self.lower, "to", self.upper, "step", self.step)
        if not isinstance(self.lower.type, IndexType):
            print_spaced(printer, ":", self.lower.type)
        _print_body(printer, self.body)
        self.print_attributes(printer)


@irdl_op_definition
class IfOp(RegionOp):
    name = "emitc.if"
    condition = operand_def(i1)
    then_region = region_def()
    else_region = region_def()
    traits = traits_def(RecursiveMemoryEffect())

    def __init__(self, condition: Value, then_body: Body = (), else_body: Body | None = None) -> None:
        """Missing yields are added."""
        else_region = Region() if else_body is None else _as_region(else_body)
        if else_region.blocks:
            _terminated(else_region)
        super().__init__(operands=[condition], regions=[_terminated(then_body), else_region])

    def verify_(self) -> None:
        self.require_yields(*(self.regions if self.else_region.blocks else [self.then_region]))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition = parser.resolve_operand(parser.parse_unresolved_operand(), i1)
        then_region = _terminated(parser.parse_region())
        else_region = _terminated(parser.parse_region()) if parser.parse_optional_keyword("else") else Region()
        return cls.assemble(parser.parse_optional_attr_dict(), [condition], (), [then_region, else_region])

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.condition)
        _print_body(printer, self.then_region)
        if self.else_region.blocks:
            printer.print_string(" else")
            _print_body(printer, self.else_region)
        self.print_attributes(printer)


@irdl_op_definition
class SwitchOp(RegionOp):
    name = "emitc.switch"
    selector = operand_def()
    cases = prop_def(DenseArrayBase)
    default_region = region_def()
    case_regions = var_region_def()
    traits = traits_def(RecursiveMemoryEffect())

    def __init__(self, selector: Value, cases: Sequence[int], bodies: Sequence[Body], default: Body = ()) -> None:
        super().__init__(
            operands=[selector],
            properties={"cases": DenseArrayBase.from_list(i64, cases)},
            regions=[_terminated(default), [_terminated(body) for body in bodies]],
        )

    @property
    def case_values(self) -> list[int]:
        return [int(value) for value in self.cases.get_values()]

    def verify_(self) -> None:
        self.require_types(self.operands, types.is_integer_like, "an integer to switch on")
        values = self.case_values
        self.require(len(values) == len(self.case_regions), "needs one region for each case")
        self.require(len(set(values)) == len(values), "has two cases with the same value")
        self.require_yields(*self.regions)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        selector = base.parse_types_of(parser, [parser.parse_unresolved_operand()])
        attributes = parser.parse_optional_attr_dict()
        values, regions = [], []
        while parser.parse_optional_keyword("case"):
            position = parser.pos
            values.append(parser.parse_integer(allow_boolean=False))
            if not -(2**63) <= values[-1] < 2**63:
                parser.raise_error("a case value must fit in 64 bits", position)
            regions.append(parser.parse_region())
            if not any(isinstance(block.last_op, YieldOp) for block in regions[-1].blocks):
                parser.raise_error(f"case {values[-1]} of this switch must end in emitc.yield", start)
        if not parser.parse_optional_keyword("default"):
            parser.raise_error("the cases of a switch must be followed by a 'default' region", parser.pos)
        default = _terminated(parser.parse_region())
        return cls.assemble(attributes, selector, (), [default, *regions], cases=DenseArrayBase.from_list(i64, values))

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.selector, ":", self.selector.type)
        self.print_attributes(printer, "cases")
        for value, region in zip(self.case_values, self.case_regions, strict=True):
            printer.print_string(f"\ncase {value} ")
            printer.print_region(region)
        printer.print_string("\ndefault")
        _print_body(printer, self.default_region)


@irdl_op_definition
class ExpressionOp(RegionOp):
    """Ops that print as one C expression. The block's arguments stand for the operands."""

    name = "emitc.expression"
    inputs = var_operand_def()
    do_not_inline = opt_prop_def(UnitAttr)
    result = result_def()
    body = region_def()
    traits = traits_def(IsolatedFromAbove(), RecursiveMemoryEffect())

    def __init__(self, inputs: Sequence[Value], result_type: Attribute, body: Body, noinline: bool = False) -> None:
        super().__init__(
            operands=[inputs],
            result_types=[result_type],
            regions=[_as_region(body)],
            properties={"do_not_inline": base.unit_if(noinline)},
        )

    @classmethod
    def enclosing(cls, ops: Sequence[Operation], result: SSAValue | None = None) -> Self:
        """Move detached ops into an expression that yields `result`, by default the last op's."""
        result = ops[-1].results[0] if result is None else result
        block = Block([*ops, YieldOp(result)])
        used = (value for op in block.ops for value in op.operands)
        inputs = list(dict.fromkeys(value for value in used if not _is_defined_in(value, block)))
        _capture(block, inputs)
        return cls(inputs, result.type, block)

    @property
    def yielded(self) -> SSAValue:
        terminator = self.body.block.last_op
        assert terminator is not None
        return terminator.operands[0]

    def verify_(self) -> None:
        self.require_types(self.inputs, base.is_supported_or_lvalue)
        self.require_types(self.results, base.is_supported_or_lvalue)
        self.require_yields(self.body, arguments=self.operand_types)
        *ops, terminator = self.body.block.ops
        self.require(terminator.operands, "must yield a value")
        self.require(_is_defined_in(self.yielded, self.body.block), "must yield the result of one of its own ops")
        self.require(self.yielded.type == self.result.type, "must yield a value of its result's type")
        repeated: set[Operation | Block] = set()
        for op in reversed(ops):
            self.require(isinstance(op, CExpression), f"cannot hold {op.name}, which is not a C expression")
            assert isinstance(op, CExpression)
            self.require(len(op.results) == 1, f"holds {op.name}, which must have one result here")
            self.require(op.results[0].first_use, f"holds {op.name}, whose result is unused")
            if op in repeated or op.results[0].has_more_than_one_use():
                self.require(op.effects() is not None, f"would repeat the side effects of {op.name}")
                repeated.update(operand.owner for operand in op.operands)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        names = base.parse_operands(parser)
        noinline = parser.parse_optional_keyword("noinline")
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        inputs = parser.resolve_operands(names, signature.inputs.data, start)
        attributes = base.parse_keyword_attributes(parser)
        # The body calls its arguments by the operands' names, unless an operand is repeated: then it declares them.
        declares_arguments = len(set(inputs)) < len(inputs)
        outer = parser.ssa_values
        visible = () if declares_arguments else (name.operand_name for name in names)
        parser.ssa_values = {name: outer[name] for name in visible if name in outer}
        body = _terminated(parser.parse_region())
        parser.ssa_values = outer
        if not body.blocks[0].args:
            if declares_arguments:
                parser.raise_error("an expression that repeats an operand must declare its block's arguments", start)
            _capture(body.blocks[0], inputs)
        return cls.assemble(attributes, inputs, signature.outputs.data, [body], do_not_inline=base.unit_if(noinline))

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.inputs, "noinline" if self.do_not_inline else "", ": ")
        printer.print_operation_type(self)
        self.print_attributes(printer, "do_not_inline", keyword=True)
        declares_arguments = len(set(self.inputs)) < len(self.inputs)
        if not declares_arguments:
            for argument, operand in zip(self.body.block.args, self.inputs, strict=True):
                xdsl_private.print_under_name_of(printer, argument, operand)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=declares_arguments)


def _is_defined_in(value: SSAValue, block: Block) -> bool:
    return isinstance(value, OpResult) and value.op.parent is block


def _capture(block: Block, inputs: Sequence[SSAValue]) -> None:
    """Give the block an argument for each input, and use it in the input's place."""
    arguments = {value: block.insert_arg(value.type, position) for position, value in enumerate(inputs)}
    for op in block.ops:
        op.operands = [arguments.get(value, value) for value in op.operands]


@irdl_op_definition
class DoOp(RegionOp):
    """`do { body } while (condition);`. The body has no terminator; the condition is one expression and its yield."""

    name = "emitc.do"
    body = region_def()
    condition_region = region_def()
    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())

    def __init__(self, body: Body, condition: ExpressionOp | Region) -> None:
        region = condition if isinstance(condition, Region) else Region(Block([condition, YieldOp(condition)]))
        super().__init__(regions=[_as_region(body), region])

    @property
    def condition(self) -> ExpressionOp:
        expression = self.condition_region.block.first_op
        assert isinstance(expression, ExpressionOp)
        return expression

    def verify_(self) -> None:
        self.require(len(self.body.blocks) == 1 and not self.body.block.args, "needs a body of one plain block")
        last = self.body.block.last_op
        is_terminated = last is not None and last.has_trait(IsTerminator, value_if_unregistered=False)
        self.require(not is_terminated, "takes no terminator in its body")
        self.require_yields(self.condition_region)
        *ops, terminator = self.condition_region.block.ops
        self.require(len(ops) == 1 and isinstance(ops[0], ExpressionOp), "needs one emitc.expression as its condition")
        self.require(self.condition.result.type == i1, "needs a condition of type i1")
        self.require(list(terminator.operands) == [self.condition.result], "must yield its condition's expression")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        body = parser.parse_region()
        if not body.blocks:
            body.add_block(Block())
        parser.parse_keyword("while")
        condition = parser.parse_region()
        return cls.assemble(base.parse_keyword_attributes(parser), (), (), [body, condition])

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_region(self.body, print_empty_block=False)
        printer.print_string(" while ")
        printer.print_region(self.condition_region)
        self.print_attributes(printer, keyword=True)
