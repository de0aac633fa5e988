"""The spelling of `mlir-translate --mlir-to-cpp`: numbered variables, and one statement for each op."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from xdsl.ir import Operation, SSAValue
from xdsl.traits import is_side_effect_free

from mpiopt.ir import symbols
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import emitc
from mpiopt.targets.cpp.code import Precedence
from mpiopt.targets.cpp.emitter import RETURNS, Emitter, function_type
from mpiopt.targets.cpp.expressions import PLACES
from mpiopt.targets.cpp.layout import Statement, compound, render

_LOOP_LETTERS = "ijklmnopqrstu"


def translate(module: Operation, declare_variables_at_top: bool = False, file_id: str = "") -> str:
    """C++ for a module of EmitC. Of its `emitc.file` ops, only those called `file_id` are printed."""
    return render(list(_UpstreamEmitter(module, declare_variables_at_top, file_id).statements(module)), width=None)


def _is_inlined(op: Operation) -> bool:
    if not isinstance(op, emitc.ExpressionOp):
        return isinstance(op, (emitc.LiteralOp, *PLACES))
    if isinstance(op.result.type, emitc.LValueType):
        return True
    user = op.result.get_user_of_unique_use()
    if op.do_not_inline or user is None or isinstance(user, emitc.CExpression | emitc.ExpressionOp):
        return False
    if is_side_effect_free(op):
        return True
    if isinstance(user, emitc.YieldOp):
        # A loop's condition is always printed in place, but upstream declares a variable for one that has a load.
        return all(isinstance(part, emitc.CallOp) or is_side_effect_free(part) for part in op.body.ops)
    # What reads or writes memory may move only into a statement that evaluates it at once, once, and first.
    if isinstance(user, emitc.AssignOp):
        return op.next_op is user and isinstance(user.var.owner, emitc.VariableOp)
    return op.next_op is user and (isinstance(user, emitc.IfOp | emitc.SwitchOp) or user.name in RETURNS)


class _UpstreamEmitter(Emitter):
    def __init__(self, module: Operation, declares_at_top: bool, file_id: str) -> None:
        super().__init__(readable=False, file_id=file_id)
        self.declares_at_top = declares_at_top
        self.hoisted: set[SSAValue] = set()
        self.count = 0
        self.loop_depth = 0
        self.symbols = {symbols.symbol_name(op) for op in module.walk()}

    def _number_variable(self, value: SSAValue, op: Operation, letter: str = "v") -> str:
        self.count += 1
        while f"{letter}{self.count}" in self.symbols:
            self.count += 1
        return self.bind(value, f"{letter}{self.count}", op)

    @contextmanager
    def function_scope(self, function: Operation) -> Iterator[None]:
        outer = self.count
        yield
        self.count = outer

    def parameter(self, function: Operation, index: int) -> str:
        entry = function.regions[0].first_block
        if entry is None:
            return self.declarator(function_type(function).inputs.data[index], "", function)
        return self._number_variable(entry.args[index], function)

    def function_body(self, function: Operation) -> list[Statement]:
        body = function.regions[0]
        if len(body.blocks) > 1 and not self.declares_at_top:
            hint = "pass --declare-variables-at-top, as a goto may not skip a declaration"
            raise CompileError("this function has several blocks", function, hint=hint)
        declarations: list[Statement] = []
        if self.declares_at_top:
            for op in body.walk():
                if not isinstance(op.parent_op(), emitc.ExpressionOp) and not _is_inlined(op):
                    declarations += (f"{self._number_variable(result, op)};" for result in op.results)
                    self.hoisted.update(op.results)
            for argument in (argument for block in list(body.blocks)[1:] for argument in block.args):
                if isinstance(argument.type, emitc.LValueType | emitc.ArrayType):
                    raise CompileError(f"C cannot copy a block argument of type {argument.type}", function)
                declarations.append(f"{self._number_variable(argument, function)};")
        return declarations + self.labelled_blocks(body)

    def declare(self, value: SSAValue, op: Operation) -> Iterator[Statement]:
        if value not in self.hoisted:
            yield f"{self._number_variable(value, op)};"

    def _initialization(self, op: Operation, text: str) -> str:
        (value,) = op.results
        target = self.codes[value].text if value in self.hoisted else self._number_variable(value, op)
        return f"{target} = {text};"

    def definition(self, op: Operation) -> Iterator[Statement]:
        code = self.expression(op)
        if _is_inlined(op):
            self.codes[op.results[0]] = code
        else:
            yield self._initialization(op, code.text)

    def variable(self, op: emitc.VariableOp) -> Iterator[Statement]:
        if op.is_initialized:
            yield self._initialization(op, self.initial_value(op))
        else:
            yield from [";"] if op.result in self.hoisted else self.declare(op.result, op)

    def for_loop(self, op: emitc.ForOp) -> Statement:
        letter = _LOOP_LETTERS[min(self.loop_depth, len(_LOOP_LETTERS) - 1)]
        declaration = self._number_variable(op.induction_variable, op, letter)
        index, lower, upper, step = (self.code(value, op) for value in (op.induction_variable, *op.operands))
        bound = self.notation.exactly(upper).at_least(Precedence.UNARY)
        self.loop_depth += 1
        body = self.block_of(op.body)
        self.loop_depth -= 1
        advance = f"{index.text} += {self.notation.exactly(step).text}"
        return compound(f"for ({declaration} = {lower.text}; {index.text} < {bound}; {advance})", body)
