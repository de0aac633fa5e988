"""Turns a kernel in memory into functions of loops: `NAME_mpi`, and a small private one for each nest.

    core.kernel { tile.start %plan; tile.nest %b [first <= i < end] { read %a[i] * 2.0 } }

becomes

    func.func private @compute_b(%b, %a, %first, %end) { scf.for %i ... }
    func.func @scale_mpi(...) { emitc.call_opaque "mpiopt_start"(%plan); func.call @compute_b(...) }

Memory is reached through EmitC pointers, and MPI and vectors through the C helpers: how wide a vector is, only the C
compiler knows.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import i64
from xdsl.ir import Block, Operation, Region, SSAValue

from mpiopt.analysis.facts import Facts
from mpiopt.analysis.hazards import Sweep
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import core, emitc, func, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import Condition, Index
from mpiopt.targets.contract import Contract, contract_of, entry_function, workspace_function
from mpiopt.targets.cpp import c_string
from mpiopt.transforms.kernel_pass import KernelPass, erase, statements
from mpiopt.transforms.loops.code import INDEX, Code, helper_type, in_memory, named
from mpiopt.transforms.loops.functions import Functions, c_type, source_line
from mpiopt.transforms.loops.messages import Messages
from mpiopt.transforms.loops.nest_loops import NestLoops
from mpiopt.transforms.loops.tables import table_global
from mpiopt.transforms.prologue import Prologue


@dataclass(frozen=True)
class ConvertTileToLoops(KernelPass):
    """Lower a kernel's nests to loops and vectors, and its messages to calls of the C helpers."""

    name = "convert-tile-to-loops"

    vectorize: bool = True

    def rewrite(self, kernel: core.KernelOp) -> None:
        contract, module = contract_of(kernel), kernel.parent
        if contract is None or module is None or core.yielded(kernel.body):
            raise CompileError("this kernel is not in memory yet", kernel, hint="run --convert-shard-to-mpi first")
        prologue = Prologue(kernel)
        taken = {getattr(op.properties.get("sym_name"), "data", "") for op in module.ops}
        sweeps = [op for op in statements(kernel.body) if isinstance(op, Sweep) and op.spec.domain]
        functions = Functions(sweeps, prologue.symbols, prologue.facts(), taken, self.vectorize)
        entry = _Entry(kernel, contract, functions, prologue.facts())
        module.insert_ops_before(
            [*entry.globals, *functions.functions, entry.function, workspace_bytes(contract)], kernel
        )
        erase(kernel)


def _bind_values(code: Code, contract: Contract, arguments: Mapping[str, SSAValue], wanted: frozenset[str]) -> None:
    for argument in contract.values:
        if argument.name in wanted:
            code.bound[argument.name] = code.converted(code.converted(arguments[argument.name], i64), INDEX)


def workspace_bytes(contract: Contract) -> func.FuncOp:
    function = workspace_function(contract)
    sizes = [Condition(Index.symbol(value.name)) for value in contract.values if value.kind == "size"]
    code = Code(function.body.block, Facts(sizes))
    arguments = dict(zip((value.name for value in contract.values), code.block.args, strict=False))
    _bind_values(code, contract, arguments, contract.workspace_bytes.symbols)
    code.insert(func.ReturnOp(code.converted(code.index(contract.workspace_bytes), i64)))
    return function


class _Entry:
    """`NAME_mpi`: the set-up, the communication, and a call for each nest."""

    def __init__(self, kernel: core.KernelOp, contract: Contract, functions: Functions, facts: Facts) -> None:
        self.functions, self.function = functions, entry_function(contract)
        self.function.location = kernel.location
        self.function.attributes.update(kernel.attributes)
        self.globals: list[Operation] = []
        self.code = code = Code(self.function.body.block, facts)
        code.location = kernel.location
        *own, comm, workspace, size = code.block.args
        self.arguments: dict[str, SSAValue] = dict(
            zip((argument.name for argument in contract.arguments), own, strict=True)
        )
        self.values: dict[SSAValue, SSAValue] = {}
        written = {argument.name for argument in contract.arguments if argument.written}
        for parameter, argument in zip(kernel.spec.inputs, kernel.body.args, strict=True):
            kind = c_type(argument.type, parameter.name in written)
            self.values[argument] = code.converted(self.arguments[parameter.name], kind)
        _bind_values(code, contract, self.arguments, frozenset(map(str, kernel.spec.sizes)))

        entering = c_string(contract.symbol), comm, len(contract.grid), workspace, size
        self.context = named(code.value("mpiopt_enter", helper_type("mpiopt_context"), *entering, pure=False), "ctx")
        self.messages = Messages(code, self.context, self.values)
        self.last_comment = ""
        for dimension, ranks in enumerate(contract.grid):
            if ranks is not None:
                code.call("mpiopt_require_ranks", self.context, dimension, ranks)
        self.messages.make_subgrids(kernel)
        self._lower(kernel.body)
        code.insert(func.ReturnOp())

    def _lower(self, block: Block) -> None:
        for op in block.ops:
            self.code.location = op.location
            self._describe(op)
            self._statement(op)

    def _describe(self, op: Operation) -> None:
        """One comment for each phase."""
        match op:
            case tile.PlanOp():
                text = f"plan the {op.spec.cause}"
            case tile.ConnectOp() if isinstance(plan := op.operands[0].owner, tile.PlanOp):
                text = plan.spec.cause
            case tile.RingOp() if not isinstance(op.prev_op, tile.RingOp):
                text = f"pass the {'sums' if op.spec.sums else 'tiles'} round a ring"
            case tile.NestOp() | tile.GemmOp():
                text = ""
            case _:
                return
        line = source_line(op)
        if line and (
            line != self.last_comment
            or isinstance(op, tile.PlanOp)
            or (text and not isinstance(op.prev_op, tile.ConnectOp))
        ):
            self.code.comment(f"{line}: {text}" if text else line)
        self.last_comment = "" if isinstance(op, tile.PlanOp) else line

    def _statement(self, op: Operation) -> None:
        code, values, messages = self.code, self.values, self.messages
        match op:
            case tile.NestOp() | tile.GemmOp():
                self._sweep(op)
            case core.OwnOp():
                messages.own(op)
            case core.GlobalSizesOp():
                messages.global_sizes(op)
            case tile.PlanOp():
                messages.plan(op)
            case tile.ConnectOp():
                messages.connect(op)
            case tile.StartOp() | tile.WaitOp():
                code.call(f"mpiopt_{op.name.removeprefix('tile.')}", values[op.operands[0]])
            case tile.ReduceOp():
                messages.reduce(op)
            case tile.AllreduceOp():
                messages.allreduce(op)
            case tile.PollOp():
                messages.poll(op)
            case tile.FinishOp():
                messages.finish(op)
            case tile.LookupOp():
                messages.lookup(op)
            case tile.RelayOp():
                messages.relay(op)
            case tile.ChargeOp():
                code.call("mpiopt_charge", op.spec.value)
            case tile.MarkOp():
                texts = map(c_string, (op.spec.kind, op.spec.title, op.spec.source))
                code.call("mpiopt_mark_phase", op.spec.number, *texts)
            case tile.SettleOp():
                self._settle(op)
            case core.LetOp():
                code.bind(str(op.spec.symbol), values[op.operands[0]])
            case core.RequireOp():
                code.call("mpiopt_require", self.context, code.holds(op.spec.conditions), c_string(op.spec.message))
            case core.YieldOp():
                pass
            case _:
                for result, value in zip(op.results, self._results(op), strict=True):
                    values[result] = named(value, result.name_hint)

    def _results(self, op: Operation) -> list[SSAValue]:
        code, values = self.code, self.values
        match op:
            case core.IndexOp():
                return [code.index(op.spec.value)]
            case core.ReadOp():
                return [code.converted(code.load(code.subscript(values[op.array], code.index(0))), op.result.type)]
            case core.AgreeOp():
                agreed = code.value("mpiopt_agree", i64, self.context, values[op.operands[0]], pure=False)
                return [code.converted(agreed, op.result.type)]
            case tile.StripOp():
                return [self.messages.strip(op)]
            case tile.RingOp():
                return [self.messages.ring(op)]
            case tile.TurnOp():
                return self.messages.turn(op)
            case tile.PassOp():
                return [self.messages.pass_on(op)]
            case tile.OutputOp():
                return [code.converted(self.arguments[op.spec.name], c_type(op.result.type))]
            case tile.ReserveOp():
                helper = "mpiopt_reserve" if op.spec.workspace else "mpiopt_cached"
                slot = next(self.messages.slots)
                return [code.value(helper, helper_type("void"), self.context, slot, op.spec.size, pure=False)]
            case tile.AllocOp() if op.operands:
                return [code.converted(values[op.operands[0]], c_type(op.result.type))]
            case tile.AllocOp():
                kind = array_type(op.result)
                local = emitc.ArrayType([max(self.messages.elements(kind).offset, 1)], in_memory(kind.element))
                # Zeroed only because gcc cannot see that a rank reads no more of it than was written.
                return [code.statement(emitc.VariableOp(local, "{0}")).result]
            case core.TableOp():
                table, pointer = table_global(op, self.functions.name("table"), code)
                self.globals.append(table)
                return [pointer]
        regions = [Region([self._block(block) for block in region.blocks]) for region in op.regions]
        copy = op.create(
            operands=[code.converted(values[operand], c_type(operand.type)) for operand in op.operands],
            result_types=[c_type(kind) for kind in op.result_types],
            properties=op.properties,
            attributes={name: text for name, text in op.attributes.items() if name == "mpiopt.comment"},
            regions=regions,
            location=op.location,
        )
        return list(code.insert(copy).results)

    def _block(self, block: Block) -> Block:
        is_one_phase = any(isinstance(op, tile.PollOp) for op in block.ops)  # the strips of a nest
        self.last_comment = self.last_comment if is_one_phase else ""
        with self.code.inside(Block(arg_types=map(c_type, block.arg_types))) as copy:
            self.values.update((old, named(new, old.name_hint)) for old, new in zip(block.args, copy.args, strict=True))
            outer = dict(self.messages.splits)
            self._lower(block)
            self.messages.splits = outer
        self.last_comment = self.last_comment if is_one_phase else ""
        return copy

    def _sweep(self, op: Sweep) -> None:
        code = self.code
        if isinstance(op, tile.NestOp) and not op.domain:
            return NestLoops(op, code, self.values, vectorize=False).emit()
        call = self.functions.calls[op]
        arguments = [*(self.values[value] for value in call.values), *map(code.index, call.indices)]
        typed = list(map(code.converted, arguments, call.function.function_type.inputs))
        code.statement(func.CallOp(call.function.sym_name.data, typed, []))
        return None

    def _settle(self, op: tile.SettleOp) -> None:
        code, pointer, count = self.code, helper_type("void"), len(op.operands) // 2
        buffers = [code.converted(self.values[operand], pointer) for operand in op.operands]
        code.comment("The loop swapped pointers: put the results where they belong.")
        halves = code.array(pointer, "from", buffers[:count]), code.array(pointer, "to", buffers[count:])
        code.call("mpiopt_settle", count, *halves, self.messages.bytes(array_type(op.operands[0])))
