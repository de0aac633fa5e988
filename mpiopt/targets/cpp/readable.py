"""The style for C that people review and check in: the source's names, nested expressions, and nothing unused."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from typing import Literal

from xdsl.dialects.builtin import ArrayAttr, FunctionType, StringAttr, i32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import emitc
from mpiopt.targets.cpp.code import Code, Precedence
from mpiopt.targets.cpp.emitter import FUNCTIONS, Emitter, function_type, symbol_name
from mpiopt.targets.cpp.identifiers import Namespace
from mpiopt.targets.cpp.layout import BLANK, Clause, Comment, Compound, Statement, Verbatim, compound, render, wrap
from mpiopt.targets.cpp.literals import QUOTED
from mpiopt.targets.cpp.plan import Plan, is_always_inlined

Language = Literal["c", "c++"]

WIDTH = 120
_LONGEST_INLINED = 150
"""An expression with more characters than this gets a variable of its own."""

_LOOP_NAMES = "ijklmn"
_UPDATES = {"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"}


def emit_readable(module: Operation, language: Language) -> str:
    """C or C++ for a module of EmitC. The module's own includes and verbatim lines are all that precedes it."""
    return render(list(_ReadableEmitter(module, language).statements(module)), WIDTH)


def function_signature(function: Operation, language: Language) -> str:
    """The head of the function's definition, wrapped, with room for a `;` after it."""
    emitter = _ReadableEmitter(function.parent_op() or function, language)
    return "\n".join(wrap(emitter.prototype(function), WIDTH - len(" {")))


def _names_in_use(module: Operation) -> set[str]:
    """The identifiers that a local variable must not hide: symbols, callees, and those in opaque types and values."""
    texts: set[str] = set()
    attributes: dict[int, Attribute] = {}
    for op in module.walk():
        if isinstance(op, emitc.OpaqueCall | emitc.LiteralOp) or "sym_name" in op.properties:
            names = (op.properties.get(key) for key in ("callee", "value", "sym_name"))
            texts.update(name.data for name in names if isinstance(name, StringAttr))
        attributes.update((id(attribute), attribute) for attribute in (*op.properties.values(), *op.result_types))
    pending = list(attributes.values())
    while pending:
        match attribute := pending.pop():
            case emitc.OpaqueAttr() | emitc.OpaqueType():
                texts.add(attribute.value.data)
            case emitc.PointerType() | emitc.LValueType() | emitc.ArrayType() | FunctionType():
                pending += attribute.parameters
            case ArrayAttr():
                pending += attribute.data
    return {name for text in texts for name in re.findall(r"(?<![\w.>])[A-Za-z_]\w*", QUOTED.sub("", text))}


def _argument_attributes(function: Operation, index: int) -> Mapping[str, Attribute]:
    dictionaries = function.properties.get("arg_attrs")
    return dictionaries.data[index].data if isinstance(dictionaries, ArrayAttr) else {}


def _comment(op: Operation) -> list[Statement]:
    text = op.attributes.get("mpiopt.comment")
    return [Comment(text.data)] if isinstance(text, StringAttr) and text.data.strip() else []


class _ReadableEmitter(Emitter):
    def __init__(self, module: Operation, language: Language) -> None:
        super().__init__(readable=True)
        self.language = language
        self.names = Namespace(_names_in_use(module))
        self.plan: Plan | None = None
        self.hints: set[str | None] = set()
        """The names that the function's own values ask for, which a made-up name leaves free."""
        self.serial = count(1)
        self.hoisted: list[Statement] | None = None
        """In a function with gotos, which may not skip an initialization: the declarations for its top."""

    def _require_cxx(self, what: str, op: Operation) -> None:
        if self.language == "c":
            raise CompileError(f"C has no {what}", op, hint="emit C++ instead")

    # Functions

    def function_scope(self, function: Operation) -> AbstractContextManager[None]:
        return self.names.scope()

    def specifiers(self, function: Operation) -> list[str]:
        words = super().specifiers(function)
        is_method = isinstance(function.parent_op(), emitc.ClassOp)
        has_c_result = len(function_type(function).outputs) <= 1
        if (
            self.language == "c"
            or "static" in words
            or is_method
            or symbol_name(function) == "main"
            or not has_c_result
        ):
            return words
        return ['extern "C"', *(word for word in words if not word.startswith("extern"))]

    def return_type(self, outputs: Sequence[Attribute], function: Operation) -> str:
        if len(outputs) > 1:
            self._require_cxx("functions with several results", function)
        is_main = symbol_name(function) == "main" and tuple(outputs) == (i32,)
        return "int" if is_main else super().return_type(outputs, function)

    def parameter_list(self, parameters: Sequence[str]) -> str:
        return ", ".join(parameters) or "void"

    def parameter(self, function: Operation, index: int) -> str:
        type, attributes = function_type(function).inputs.data[index], _argument_attributes(function, index)
        entry = function.regions[0].first_block
        given = attributes.get("mpiopt.name")
        wish = given.data if isinstance(given, StringAttr) else entry and (entry.args[index].name_hint or f"arg{index}")
        name = self.names.declare(wish) if wish else ""
        if entry is not None:
            self.bind(entry.args[index], name, function)
        if not isinstance(type, emitc.PointerType):
            declaration = self.declarator(type, name, function)
            return _constant(declaration) if "mpiopt.const" in attributes else declaration
        qualifiers = {
            "mpiopt.const": "const",
            "mpiopt.restrict": "restrict" if self.language == "c" else "__restrict__",
        }
        words = [word for attribute, word in qualifiers.items() if attribute in attributes]
        return self.declarator(type, " ".join([*words, name]).strip(), function)

    def function_body(self, function: Operation) -> list[Statement]:
        body = function.regions[0]
        entry, *targets = body.blocks
        self.plan, self.serial = Plan(function), count(1)
        self.hints = {value.name_hint for value in self.plan.users}
        unused = [f"(void){self.codes[value].text};" for value in entry.args if not self.plan.users.get(value)]
        self.hoisted = [] if targets else None
        for argument in (argument for block in targets for argument in block.args):
            self.hoisted = [*(self.hoisted or ()), f"{self._named(argument, function)};"]
            if not self.plan.users.get(argument):
                unused.append(f"(void)&{self.codes[argument].text};")
        statements = self.labelled_blocks(body)
        declarations, self.plan, self.hoisted = self.hoisted or [], None, None
        return [*declarations, *unused, *statements]

    def leave(self, op: Operation) -> Iterator[Statement]:
        if op.operands or self.hoisted is not None:
            yield from super().leave(op)

    def class_definition(self, op: emitc.ClassOp) -> Statement:
        is_plain = all(isinstance(member, emitc.FieldOp) and not member.initial_value for member in op.body.ops)
        if op.kind == "class" or op.final_specifier or not is_plain:
            self._require_cxx("classes", op)
        return super().class_definition(op)

    # Blocks

    def block(self, block: Block) -> list[Statement]:
        statements: list[Statement] = []
        for op in block.ops:
            if self.plan is None and op.name in FUNCTIONS and op.regions[0].blocks:
                statements.append(BLANK)
            is_live = self.plan is None or op in self.plan.live
            if is_live or not op.regions:  # A comment may introduce more than the op that carries it.
                statements += _comment(op)
            if is_live:
                self._check_language(op)
                statements += self.statements(op)
        while statements and isinstance(statements[-1], Comment):
            statements.pop()
        return statements

    def _check_language(self, op: Operation) -> None:
        if len(op.results) > 1:
            self._require_cxx("calls with several results", op)
        if isinstance(op, emitc.OpaqueCall) and op.template_args is not None:
            self._require_cxx("templates", op)

    def block_of(self, region: Region) -> list[Statement]:
        with self._scope():
            return self.block(region.block)

    def _scope(self) -> AbstractContextManager[None]:
        """A variable that is declared at the top is in sight everywhere, so then no name is used twice."""
        return self.names.scope() if self.hoisted is None else nullcontext()

    # Variables

    def _named(self, value: SSAValue, op: Operation, wish: str | None = None) -> str:
        wish = value.name_hint or wish
        while wish is None or (not value.name_hint and wish in self.hints):
            wish = f"t{next(self.serial)}"
        return self.bind(value, self.names.declare(wish), op)

    def _declaration(self, op: Operation, value: SSAValue, text: str, is_constant: bool) -> Iterator[Statement]:
        declaration = self._named(value, op, _bound_name(value))
        is_array = isinstance(value.type, emitc.ArrayType)
        if self.hoisted is None or (is_array and text):
            if is_constant and not is_array and not isinstance(emitc.held_type(value.type), emitc.PointerType):
                declaration = _constant(declaration)
            yield f"{declaration} = {text};" if text else f"{declaration};"
        else:
            self.hoisted.append(f"{declaration};")
            yield from [f"{self.codes[value].text} = {text};"] if text else []

    def declare(self, value: SSAValue, op: Operation) -> Iterator[Statement]:
        return self._declaration(op, value, "", is_constant=False)

    def definition(self, op: Operation) -> Iterator[Statement]:
        (value,), code = op.results, self.expression(op)
        users = self.plan.users[value] if self.plan else [use.operation for use in value.uses]
        fits = self.plan is not None and op in self.plan.inlinable and len(code.text) <= _LONGEST_INLINED
        if fits or is_always_inlined(op):
            self.codes[value] = code
        elif users:
            is_exposed = any(isinstance(user, emitc.VerbatimOp | emitc.MemberCallOpaqueOp) for user in users)
            yield from self._declaration(op, value, code.text, is_constant=not is_exposed)
        elif self.plan is not None:
            yield f"{code.text};" if code.precedence == Precedence.CALL else f"(void)({code.text});"

    def variable(self, op: emitc.VariableOp) -> Iterator[Statement]:
        if self.plan is None or op not in self.plan.declared_by:
            yield from self._declaration(op, op.result, self.initial_value(op), is_constant=False)

    def assignment(self, op: emitc.AssignOp) -> Iterator[Statement]:
        variable, value = op.var.owner, self.code(op.value, op)
        if self.plan and isinstance(variable, emitc.VariableOp) and self.plan.declared_by.get(variable) is op:
            yield from self._declaration(op, op.var, value.text, self.plan.is_constant(variable))
        elif (place := self.code(op.var, op)).text != value.text or not isinstance(variable, emitc.VariableOp):
            yield f"{_update(place, value)};"

    # Control flow

    def for_loop(self, op: emitc.ForOp) -> Statement:
        with self._scope():
            free = (name for name in _LOOP_NAMES if name not in self.names and name not in self.hints)
            declaration = self._named(op.induction_variable, op, next(free, None))
            index, lower, upper, step = (self.code(value, op) for value in (op.induction_variable, *op.operands))
            test = self.notation.binary("<", index, upper, "bool")
            advance = _update(index, self.notation.binary("+", index, step, index.type))
            return compound(f"for ({declaration} = {lower.text}; {test.text}; {advance})", self.block_of(op.body))

    def branch(self, condition: Code, taken: list[Statement], otherwise: list[Statement] | None) -> Compound:
        if otherwise and not taken:
            condition, taken, otherwise = self.notation.negation(condition), otherwise, None
        match otherwise:
            case [Compound([(header, body), *rest], condition=Code())]:
                return Compound(
                    [Clause(f"if ({condition.text})", taken), Clause(f"else {header}", body), *rest],
                    condition=condition,
                )
        return super().branch(condition, taken, otherwise or None)

    def do_loop(self, op: emitc.DoOp) -> Compound:
        loop = super().do_loop(op)
        body = loop.clauses[0].body
        if loop.footer != " while (true);":
            return loop
        match body:
            case [Compound([(_, [Verbatim("break;")])], condition=Code() as done), *rest]:
                return compound(f"while ({self.notation.negation(done).text})", rest)
        return compound("for (;;)", body)


def _constant(declaration: str) -> str:
    return declaration if declaration.startswith("const ") else f"const {declaration}"


def _bound_name(value: SSAValue) -> str | None:
    """`i_end` for what ends the loop over `i`."""
    loop = value.get_user_of_unique_use()
    if isinstance(loop, emitc.ForOp) and value is loop.upper:
        return f"{loop.induction_variable.name_hint or 'loop'}_end"
    return None


def _update(place: Code, value: Code) -> str:
    """An assignment, as `x += y` or `x++` where that says the same."""
    if value.operator in _UPDATES and len(value.operands) == 2:
        left, right = value.operands
        if right.text == place.text and value.operator == "+":
            left, right = right, left
        if left.text == place.text:
            is_count = right.text == "1" and value.operator in "+-" and place.precedence > Precedence.UNARY
            if is_count and place.type != "bool" and (place.number or place.type.endswith("*")):
                return place.text + value.operator * 2
            return f"{place.text} {value.operator}= {right.text}"
    return f"{place.text} = {value.text}"
