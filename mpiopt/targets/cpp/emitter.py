"""The statements and definitions that both styles share. A style decides on names and on what is inlined."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

from xdsl.dialects.builtin import ArrayAttr, FunctionType, ModuleOp, StringAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import emitc
from mpiopt.ir.dialects.emitc.symbols import lookup
from mpiopt.targets.cpp import literals
from mpiopt.targets.cpp.code import Code, Precedence, atom
from mpiopt.targets.cpp.conversions import INT, promoted
from mpiopt.targets.cpp.expressions import ExpressionWriter
from mpiopt.targets.cpp.layout import BLANK, INDENT, Clause, Compound, Statement, Verbatim, compound

FUNCTIONS = ("emitc.func", "func.func")
RETURNS = ("emitc.return", "func.return")
BRANCHES = ("cf.br", "cf.cond_br")


def symbol_name(op: Operation) -> str:
    name = op.properties["sym_name"]
    assert isinstance(name, StringAttr)
    return name.data


def function_type(function: Operation) -> FunctionType:
    signature = function.properties["function_type"]
    assert isinstance(signature, FunctionType)
    return signature


def specifiers(function: Operation) -> list[str]:
    words = function.properties.get("specifiers")
    return [word.data for word in words] if isinstance(words, ArrayAttr) else []


class Emitter(ExpressionWriter, ABC):
    def __init__(self, readable: bool, file_id: str = "") -> None:
        super().__init__(readable)
        self.file_id = file_id
        self.labels: dict[Block, str] = {}

    @abstractmethod
    def function_scope(self, function: Operation) -> AbstractContextManager[None]:
        """Starts a function's own names."""

    @abstractmethod
    def parameter(self, function: Operation, index: int) -> str:
        """The declaration of a parameter, which is named from here on."""

    @abstractmethod
    def function_body(self, function: Operation) -> list[Statement]: ...

    @abstractmethod
    def declare(self, value: SSAValue, op: Operation) -> Iterator[Statement]:
        """Give a value an uninitialised variable."""

    @abstractmethod
    def definition(self, op: Operation) -> Iterator[Statement]:
        """An expression op with one result: a statement, or nothing if it is inlined."""

    @abstractmethod
    def variable(self, op: emitc.VariableOp) -> Iterator[Statement]: ...

    @abstractmethod
    def for_loop(self, op: emitc.ForOp) -> Statement: ...

    def block(self, block: Block) -> list[Statement]:
        return [statement for op in block.ops for statement in self.statements(op)]

    def statements(self, op: Operation) -> Iterator[Statement]:
        match op:
            case emitc.CExpression() | emitc.ExpressionOp():
                yield from self._evaluation(op)
            case emitc.AssignOp():
                yield from self.assignment(op)
            case emitc.VariableOp():
                yield from self.variable(op)
            case emitc.ForOp():
                yield self.for_loop(op)
            case emitc.IfOp():
                taken = self.block_of(op.then_region)
                otherwise = self.block_of(op.else_region) if op.else_region.blocks else None
                yield self.branch(self.condition(op.condition, op), taken, otherwise)
            case emitc.SwitchOp():
                yield self._switch(op)
            case emitc.DoOp():
                yield self.do_loop(op)
            case emitc.VerbatimOp():
                yield self._verbatim(op)
            case emitc.YieldOp():
                pass
            case _ if op.name in RETURNS:
                yield from self.leave(op)
            case _ if op.name in BRANCHES:
                yield from self._jumps(op)
            case _:
                yield from self._outer_statements(op)

    def _outer_statements(self, op: Operation) -> Iterator[Statement]:
        match op:
            case ModuleOp():
                yield from self.block(op.body.block)
            case emitc.FileOp():
                yield from self.block(op.body.block) if op.id.data == self.file_id else ()
            case emitc.IncludeOp():
                header = op.include.data
                yield Verbatim(f"#include <{header}>" if op.is_standard_include else f'#include "{header}"')
            case emitc.GlobalOp() | emitc.FieldOp():
                words = op.specifiers if isinstance(op, emitc.GlobalOp) else []
                value = "" if op.initial_value is None else self.attribute(op.initial_value, op, op.type).text
                declaration = " ".join([*words, self.declarator(op.type, self._symbol(op), op)])
                yield f"{declaration} = {value};" if value else f"{declaration};"
            case emitc.ClassOp():
                yield from (self.class_definition(op), BLANK)
            case emitc.DeclareFuncOp():
                function = lookup(op, op.sym_name)
                assert function is not None
                yield f"{self.prototype(function)};"
            case _ if op.name in FUNCTIONS and not op.regions[0].blocks:
                yield f"{self.prototype(op)};"
            case _ if op.name in FUNCTIONS:
                with self.function_scope(op):
                    yield from (compound(self.signature(op), self.function_body(op)), BLANK)
            case _:
                yield from self._evaluation(op)

    def _evaluation(self, op: Operation) -> Iterator[Statement]:
        if len(op.results) == 1:
            yield from self.definition(op)
        elif op.results:
            call = self.expression(op).text
            for result in op.results:
                yield from self.declare(result, op)
            yield f"std::tie({', '.join(self.codes[result].text for result in op.results)}) = {call};"
        else:
            yield f"{self.expression(op).text};"

    def bind(self, value: SSAValue, name: str, op: Operation) -> str:
        """Let a variable stand for the value, and return its declaration."""
        self.codes[value] = atom(name, self.value_type(value, op))
        return self.declarator(value.type, name, op)

    def initial_value(self, op: emitc.VariableOp) -> str:
        return self.attribute(op.value, op, emitc.held_type(op.result.type)).text

    def assignment(self, op: emitc.AssignOp) -> Iterator[Statement]:
        yield f"{self.code(op.var, op).text} = {self.code(op.value, op).text};"

    def block_of(self, region: Region) -> list[Statement]:
        """The statements between one pair of braces."""
        return self.block(region.block)

    def condition(self, value: SSAValue, op: Operation) -> Code:
        return self.notation.exactly(self.code(value, op))

    def branch(self, condition: Code, taken: list[Statement], otherwise: list[Statement] | None) -> Compound:
        clauses = [Clause(f"if ({condition.text})", taken)]
        return Compound(clauses if otherwise is None else [*clauses, Clause("else", otherwise)], condition=condition)

    def do_loop(self, op: emitc.DoOp) -> Compound:
        body = self.block_of(op.body)
        return compound("do", body, f" while ({self.notation.exactly(self.expression(op.condition)).text});")

    def _switch(self, op: emitc.SwitchOp) -> Statement:
        selector = self.notation.typed(self.code(op.selector, op))
        # C converts each label to the selector's promoted type, but C++ refuses a label that this would change.
        type = selector.type if selector.number and promoted(selector.number) != INT else "int64_t"
        labels = [f"case {literals.integer(value, type, self.readable).text}:" for value in op.case_values]
        bodies = [self.block_of(region) for region in (*op.case_regions, op.default_region)]
        cases = [compound(label, [*body, "break;"]) for label, body in zip([*labels, "default:"], bodies, strict=True)]
        return Compound([Clause(f"switch ({selector.text})", cases)], indents=False)

    def _verbatim(self, op: emitc.VerbatimOp) -> Statement:
        # A literal is the author's own text, which need not be an expression.
        operands = [
            value.owner.value.data
            if isinstance(value.owner, emitc.LiteralOp)
            else self.notation.typed(self.code(value, op)).at_least(Precedence.CALL)
            for value in op.arguments
        ]
        return Verbatim("".join(piece + operand for piece, operand in zip(op.pieces(), [*operands, ""], strict=True)))

    def leave(self, op: Operation) -> Iterator[Statement]:
        codes = [self.code(value, op) for value in op.operands]
        if len(codes) > 1:
            yield f"return std::make_tuple({', '.join(self.notation.typed(code).text for code in codes)});"
        else:
            yield f"return {codes[0].text};" if codes else "return;"

    def labelled_blocks(self, region: Region) -> list[Statement]:
        """The blocks in their order. They are written in an order that has each definition before its uses."""
        self.labels = {block: f"label{number}" for number, block in enumerate(region.blocks, 1)}
        bodies = {block: self.block(block) for block in _definitions_first(region)}
        statements: list[Statement] = []
        for block in region.blocks:
            if block.first_use is not None:
                is_empty = not bodies[block]
                statements.append(Verbatim(f"{self.labels[block]}:{';' * is_empty}", outdent=len(INDENT)))
            statements += bodies[block]
        return statements

    def _jumps(self, op: Operation) -> Iterator[Statement]:
        if len(op.successors) == 1:
            yield from self._jump(op.successors[0], op.operands, op)
            return
        condition, *values = op.operands
        taken, other = op.successors
        count = len(taken.args)
        jumps = self._jump(taken, values[:count], op), self._jump(other, values[count:], op)
        yield self.branch(self.condition(condition, op), *jumps)

    def _jump(self, target: Block, values: Sequence[SSAValue], op: Operation) -> list[Statement]:
        """The target's arguments change all at once: a value that an earlier copy would spoil is saved first."""
        saves: list[Statement] = []
        copies: list[Statement] = []
        overwritten: set[str] = set()
        for argument, value in zip(target.args, values, strict=True):
            name, source = self.codes[argument].text, self.code(value, op).text
            if not overwritten.isdisjoint(re.findall(r"\w+", source)):
                saves.append(f"{self.declarator(argument.type, f'mpiopt_next_{name}', op)} = {source};")
                source = f"mpiopt_next_{name}"
            copies.append(f"{name} = {source};")
            if source != name:
                overwritten.add(name)
        return [*([compound("", saves + copies)] if saves else copies), f"goto {self.labels[target]};"]

    def class_definition(self, op: emitc.ClassOp) -> Statement:
        access = [Verbatim("public:", outdent=1)] if op.kind == "class" else []
        header = f"{op.kind} {self._symbol(op)}{' final' if op.final_specifier else ''}"
        return compound(header, [*access, *self.block(op.body.block)], ";")

    def _symbol(self, op: Operation) -> str:
        name = symbol_name(op)
        if not re.fullmatch(r"(?!\d)[\w$]+|~\w+|operator\b.+|\w+(::~?\w+)+", name):
            raise CompileError(f"'{name}' is not a name that C accepts", op, hint="use letters, digits and underscores")
        return name

    def prototype(self, function: Operation) -> str:
        with self.function_scope(function):
            return self.signature(function)

    def signature(self, function: Operation) -> str:
        inputs, outputs = function_type(function).inputs.data, function_type(function).outputs.data
        if any(isinstance(type, emitc.LValueType) for type in inputs):
            raise CompileError("a C function cannot take an lvalue", function, hint="pass a pointer to it")
        if any(isinstance(type, emitc.ArrayType) for type in outputs):
            raise CompileError("a C function cannot return an array", function, hint="pass it as an argument")
        parameters = [self.parameter(function, index) for index in range(len(inputs))]
        head = f"{self._symbol(function)}({self.parameter_list(parameters)})"
        return " ".join([*self.specifiers(function), self.join(self.return_type(outputs, function), head)])

    def specifiers(self, function: Operation) -> list[str]:
        return specifiers(function)

    def parameter_list(self, parameters: Sequence[str]) -> str:
        return ", ".join(parameters)

    def return_type(self, outputs: Sequence[Attribute], function: Operation) -> str:
        if len(outputs) > 1:
            return self.tuple_name(outputs, function)
        return self.type_name(outputs[0], function) if outputs else "void"


def _definitions_first(region: Region) -> list[Block]:
    """The blocks as a search from the entry finds them, which is after their dominators; then the unreachable ones."""
    found = dict.fromkeys([region.blocks[0]])
    frontier = list(found)
    while frontier:
        terminator = frontier.pop().last_op
        fresh = [block for block in (terminator.successors if terminator else ()) if block not in found]
        found |= dict.fromkeys(fresh)
        frontier += reversed(fresh)
    return list(found | dict.fromkeys(region.blocks))
