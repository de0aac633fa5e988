"""Gives every array value a buffer, and turns each op into a nest that writes it.

    %r = scf.for iter_args(%u = %A) { %next = compute { read %u[i - 1] + read %u[i + 1] }; yield %next }

becomes

    %spare = tile.alloc
    %r, %idle = scf.for iter_args(%u = %A, %v = %spare) { tile.nest %v { read %u[i - 1] + ... }; yield %v, %u }
    tile.settle %r, %A

A result goes straight to the buffer where it is wanted in the end if that is free, else over an operand that dies
there, else into any free buffer of its type. A loop never copies: it carries spare buffers and swaps pointers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.ir import Attribute, Block, Operation, SSAValue

from mpiopt.analysis.control import Loop, blocks_of, slots_of
from mpiopt.ir.dialects import core, scf, tile
from mpiopt.ir.dialects.core import array_type, is_array
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.record_ops import Nothing
from mpiopt.ir.xdsl_private import set_exact_name, set_type
from mpiopt.transforms.buffer import nests
from mpiopt.transforms.buffer.liveness import (
    arrays_used,
    computed_as,
    deaths_in,
    overwritable,
    overwritable_by_pieces,
    tile_behind,
    wishes_in,
)
from mpiopt.transforms.buffer.swaps import finish_control
from mpiopt.transforms.kernel_pass import Form, KernelPass
from mpiopt.transforms.prologue import Prologue
from mpiopt.transforms.simplify.bodies import output_of


@dataclass(frozen=True)
class AssignBuffers(KernelPass):
    """Give every array a buffer, in place where it can be, and turn each op into a loop nest."""

    name = "assign-buffers"
    earliest = Form.BOUND

    def rewrite(self, kernel: core.KernelOp) -> None:
        if core.yielded(kernel.body):
            _Assignment(kernel).run()


class _Assignment:
    def __init__(self, kernel: core.KernelOp) -> None:
        self.kernel, self.prologue = kernel, Prologue(kernel)
        self.buffers: dict[SSAValue, SSAValue] = {}
        self.busy: set[SSAValue] = set()
        self.constant: set[SSAValue] = set()
        self.temporaries: dict[Attribute, list[SSAValue]] = defaultdict(list)
        self.cleared: set[SSAValue] = set()
        self.forced: dict[SSAValue, SSAValue] = {}
        self.wishes: Mapping[SSAValue, SSAValue] = {}
        self.finished: list[Operation] = []
        self.wanted: set[SSAValue] = set()
        self.control: list[Operation] = []
        """Loops and branches, inner ones first. They keep their results until every user has been rewritten."""

    def run(self) -> None:
        interface, body = self.kernel.spec, self.kernel.body
        inputs = zip(interface.inputs, body.args, strict=True)
        named: dict[str, SSAValue] = {parameter.name: argument for parameter, argument in inputs if is_array(argument)}
        arguments, results = list(named.values()), core.yielded(body)
        for argument in arguments:
            self._adopt(argument)
        for parameter, value in zip(interface.outputs, results, strict=True):
            if parameter.name not in named:
                output = self.prologue.hoist(tile.OutputOp(parameter, types=[self._stored(value)]))
                named[parameter.name] = output.result
        for name, buffer in named.items():
            set_exact_name(buffer, name if SSAValue.is_valid_name(name) else None)
        targets = [named[parameter.name] for parameter in interface.outputs]
        self.constant.update(set(arguments) - set(targets))
        self._block(body, arguments, dict(zip(results, targets, strict=True)))
        self._move([self.buffers[value] for value in results], targets, core.terminator(body))
        core.terminator(body).operands = []
        for op in reversed(self.finished):
            assert op.parent is not None
            op.parent.erase_op(op, safe_erase=False)
        for op in self.control:
            finish_control(op, self.wanted, self.prologue)

    # Buffers

    def _stored(self, array: SSAValue) -> core.ArrayType:
        op, kind = array.owner, array_type(array)
        window = op.spec.needs[0] if isinstance(op, core.FetchOp) and kind.geometry.fetched == "window" else ()
        return nests.stored(kind, self.prologue, window)

    def _adopt(self, array: SSAValue) -> None:
        """Let a value be its own buffer."""
        set_type(array, self._stored(array))
        self.buffers[array] = array
        self.busy.add(array)

    def _take(self, kind: Attribute, name: str | None, wish: SSAValue | None = None) -> SSAValue:
        wished = [wish] if wish and wish.type == kind else []
        buffer = next((free for free in (*wished, *self.temporaries[kind]) if free not in self.busy), None)
        if buffer is None:
            buffer = self.prologue.hoist(tile.AllocOp(Nothing(), types=[kind])).result
            buffer.name_hint = name or "temporary"
            self.temporaries[kind].append(buffer)
        self.busy.add(buffer)
        return buffer

    def _place(self, array: SSAValue, reusable: Sequence[SSAValue] = ()) -> SSAValue:
        """Choose the buffer of a new value. `reusable` are dying values that it may overwrite."""
        wish = self.wishes.get(array)
        over = [self.buffers[value] for value in reusable if self.buffers[value] not in self.constant]
        if array in self.forced:
            buffer = self.forced[array]
        elif over and (wish is None or wish in self.busy):
            buffer = wish if wish in over else over[0]
        else:
            buffer = self._take(self._stored(array), array.name_hint, wish)
        self.buffers[array] = buffer
        return buffer

    def _private(
        self, array: SSAValue, dying: list[SSAValue], user: Operation, wish: SSAValue | None, name: str | None = None
    ) -> SSAValue:
        """A buffer with the contents of `array` that `user` may overwrite. One that is taken over leaves `dying`."""
        buffer = self.buffers[array]
        if array in dying and buffer not in self.constant:
            dying.remove(array)
            return buffer
        private = self._take(buffer.type, name or array.name_hint, wish)
        nests.copy(self._builder(user), buffer, private)
        return private

    def _move(self, sources: Sequence[SSAValue], targets: Sequence[SSAValue], before: Operation) -> None:
        """A parallel copy."""
        self.busy.update(sources, targets)
        pending = {target: source for source, target in zip(sources, targets, strict=True) if source is not target}
        while pending:
            target = next((target for target in pending if target not in pending.values()), None)
            if target is None:
                blocked = next(iter(pending))
                saved = self._take(blocked.type, "saved")
                nests.copy(self._builder(before), blocked, saved)
                pending = {to: saved if source is blocked else source for to, source in pending.items()}
            else:
                nests.copy(self._builder(before), pending.pop(target), target)

    def _builder(self, op: Operation) -> Builder:
        return Builder.at(self.prologue.symbols, op)

    # Statements

    def _block(self, block: Block, owned: Iterable[SSAValue], wanted: Mapping[SSAValue, SSAValue]) -> list[SSAValue]:
        """Rewrites all but the terminator, and gives the arrays that die there.

        Values in `owned`, and those made here, free their buffers as they die.
        """
        deaths = deaths_in(block, owned)
        outer, self.wishes = self.wishes, wishes_in(block, deaths, wanted)
        self.busy.difference_update(self.buffers[array] for array in deaths[None])
        for op in [op for op in block.ops if op.next_op and not isinstance(op, tile.AllocOp | tile.OutputOp)]:
            dying, results = deaths[op], [result for result in op.results if is_array(result)]
            survivors = {result for result in results if result not in dying}
            self._statement(op, [array for array in dying if array not in results])
            self.busy.difference_update(self.buffers[array] for array in dying)
            self.busy.update(self.buffers[result] for result in survivors if tile_behind(result) is result)
        self.wishes = outer
        return deaths[block.last_op]

    def _statement(self, op: Operation, dying: list[SSAValue]) -> None:
        match op:
            case core.ComputeOp():
                self._compute(op, dying)
            case core.FoldOp():
                self._fold(op, dying)
            case core.FetchOp():
                self._fetch(op)
            case core.CombineOp():
                self._combine(op, dying)
            case core.LookupOp():
                buffers = [*(self.buffers[operand] for operand in op.operands), self._place(op.result)]
                self._builder(op).insert(tile.LookupOp(Nothing(), buffers))
                self.finished.append(op)
            case core.BlocksOp():
                self._blocks(op, dying)
            case scf.IfOp():
                self._branch(op, dying)
            case scf.ForOp() | scf.WhileOp():
                self._loop(op, dying)
            case core.TableOp():
                self._adopt(op.result)
                self.constant.add(op.result)
            case core.ReadOp():
                op.operands = [self.buffers[op.array]]

    def _emit(self, op: core.DomainOp[Any], outputs: Sequence[core.Output], buffers: Sequence[SSAValue]) -> None:
        self._builder(op).insert(nests.nest_of(op, outputs, buffers, self.prologue))
        self.finished.append(op)

    def _read_buffers(self, op: Operation) -> None:
        for read in op.walk():
            if isinstance(read, core.ReadOp):
                read.operands = [self.buffers[read.array]]

    def _compute(self, op: core.ComputeOp, dying: list[SSAValue]) -> None:
        buffers: list[SSAValue] = []
        for result in op.results:
            reusable = [array for array in overwritable(result, dying) if self.buffers[array] not in buffers]
            buffers.append(self._place(result, reusable))
        for output, result, buffer in zip(op.spec.outputs, op.results, buffers, strict=True):
            if output.combine and result not in self.cleared:
                nests.clear(self._builder(op), buffer, self._stored(result).held, output)
        self._read_buffers(op)
        self._emit(op, op.spec.outputs, buffers)

    def _fold(self, op: core.FoldOp, dying: list[SSAValue]) -> None:
        """The accumulators live in buffers over the parallel indices, which the nest reads and writes at every step."""
        read = set(arrays_used(op.body))
        dying = [array for array in dying if array not in read]
        pairs = list(zip(op.operands, op.results, strict=True))
        carries = [self._private(start, dying, op, self.wishes.get(result)) for start, result in pairs]
        scans = [self._place(result) for result in op.results] if op.spec.scan else []
        self.buffers.update(zip(op.results, scans or carries, strict=True))
        self._read_buffers(op)
        point = tuple(span.index for span in op.domain)
        parallel = tuple(index for index in point if index not in op.spec.along)
        assert op.body.first_op is not None
        inside = self._builder(op.body.first_op)
        for accumulator, carry in zip(op.body.args, carries, strict=True):
            accumulator.replace_all_uses_with(inside.read(carry, parallel))
            op.body.erase_arg(accumulator)
        core.terminator(op.body).operands = core.yielded(op.body) * (1 + op.spec.scan)

        def hand_over(step: str) -> None:
            for span in op.domain:
                if op.spec.relay and span.split and span.index in op.spec.along:
                    for carry in carries:
                        self._builder(op).insert(tile.RelayOp(tile.Handover(step, span.split, span.extent), [carry]))

        hand_over("receive")
        self._emit(op, [core.Output(parallel)] * len(carries) + [core.Output(point)] * len(scans), carries + scans)
        hand_over("send")
        if scans:
            self.busy.difference_update(carries)
        else:
            hand_over("share")

    def _fetch(self, op: core.FetchOp) -> None:
        source = self.buffers[op.operands[0]]
        if tile_behind(op.result) is op.result:
            self._builder(op).insert(tile.TransferOp(op.spec, [source, self._place(op.result)]))
        else:
            halo = self._builder(op).insert(core.FetchOp(op.spec, [source], [self._stored(op.result)]))
            self.buffers[op.result] = halo.result
        self.finished.append(op)

    def _combine(self, op: core.CombineOp, dying: list[SSAValue]) -> None:
        if array_type(op.operands[0]).layout == array_type(op.result).layout:
            pairs = zip(op.operands, op.results, strict=True)
            buffers = [self._private(partial, dying, op, self.wishes.get(result)) for partial, result in pairs]
            self.buffers.update(zip(op.results, buffers, strict=True))
        else:
            buffers = [self.buffers[op.operands[0]], self._place(op.result)]
        self._builder(op).insert((tile.AllreduceOp if len(op.results) > 1 else tile.ReduceOp)(op.spec, buffers))
        self.finished.append(op)

    def _blocks(self, op: core.BlocksOp, dying: list[SSAValue]) -> None:
        for piece, whole in zip(core.yielded(op.body), op.results, strict=True):
            taken = {self.buffers.get(result) for result in op.results}
            reusable = [array for array in overwritable_by_pieces(whole, dying) if self.buffers[array] not in taken]
            self.forced[piece] = self._place(whole, reusable)
        for piece, whole in zip(core.yielded(op.body), op.results, strict=True):
            if piece.type == whole.type:  # a reduction over the blocks, which starts once
                source = computed_as(piece)
                if source not in self.cleared and output_of(source).combine:
                    nests.clear(self._builder(op), self.forced[piece], self._stored(whole).held, output_of(source))
                self.cleared.add(source)
        self._block(op.body, [], {})
        core.terminator(op.body).operands = []
        self.control.append(op)

    def _branch(self, op: scf.IfOp, dying: list[SSAValue]) -> None:
        """The second block leaves its results where the first did."""
        slots = [slot for slot in slots_of(op) if is_array(slot.result)]
        before, targets = set(self.busy), [self.wishes.get(slot.result) for slot in slots]
        for number, block in enumerate(blocks_of(op)):
            self.busy = set(before)
            senders = [slot.senders[number] for slot in slots]
            last = self._block(block, dying, {s.value: to for s, to in zip(senders, targets, strict=True) if to})
            if number == 0:
                targets = [self._private(s.value, last, s.op, to) for s, to in zip(senders, targets, strict=True)]
            else:
                self._move(
                    [self.buffers[s.value] for s in senders], list(filter(None, targets)), core.terminator(block)
                )
            for sender, target in zip(senders, filter(None, targets), strict=True):
                sender.set(target)
        self.busy = before
        self.buffers.update(zip((slot.result for slot in slots), filter(None, targets), strict=True))
        self.control.append(op)

    def _loop(self, op: Loop, dying: list[SSAValue]) -> None:
        slots, blocks = [slot for slot in slots_of(op) if is_array(slot.result)], blocks_of(op)
        needed_inside = {array for block in blocks for array in arrays_used(block)}
        dying = [array for array in dying if array not in needed_inside]
        for slot in slots:
            start, name = slot.senders[0], slot.arguments[-1].name_hint
            self.buffers[slot.result] = self._private(start.value, dying, op, self.wishes.get(slot.result), name)
            start.set(self.buffers[slot.result])
            for argument in slot.arguments:
                self._adopt(argument)
        before = set(self.busy)
        for test in blocks[:-1]:
            self._block(test, [], {})
        carried = [slot.arguments[-1] for slot in slots]
        following = [slot.senders[1] for slot in slots]
        last = self._block(blocks[-1], carried, {s.value: to for s, to in zip(following, carried, strict=True)})
        for sender, argument in zip(following, carried, strict=True):
            sender.set(self._private(sender.value, last, sender.op, argument))
        self.busy = before
        self.wanted.update(slot.result for slot in slots if slot.result.uses)
        self.control.append(op)
