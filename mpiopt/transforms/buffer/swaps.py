"""What becomes of loops and branches once their arrays are buffers.

A branch yields no arrays, since both blocks write the same buffers. A loop carries only the buffers that it swaps, with
the spares that they are swapped for. A `blocks` becomes plain loops.
"""

from collections import defaultdict
from collections.abc import Collection

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis.control import BLOCKS, Loop, blocks_of, slots_of
from mpiopt.ir.dialects import core, scf, tile
from mpiopt.ir.dialects.core import is_array
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import minimum
from mpiopt.ir.record_ops import Nothing, RecordAttr
from mpiopt.ir.xdsl_private import set_type
from mpiopt.transforms.control_flow import add_slots, drop_slots
from mpiopt.transforms.kernel_pass import erase
from mpiopt.transforms.prologue import Prologue


def finish_control(op: Operation, wanted: Collection[SSAValue], prologue: Prologue) -> None:
    """`wanted` are the results of loops that are used afterwards."""
    if isinstance(op, core.BlocksOp):
        _unfold_blocks(op, prologue)
    elif isinstance(op, Loop):
        _carry_spares(op, wanted, prologue)
    else:
        drop_slots(op, [result.index for result in op.results if is_array(result)])


def _carry_spares(loop: Loop, wanted: Collection[SSAValue], prologue: Prologue) -> None:
    fixed, settled = [], []
    for position, slot in enumerate(slots_of(loop)):
        start, following = (sender.value for sender in slot.senders)
        if is_array(slot.result) and following is slot.arguments[-1]:
            fixed.append(position)
            for argument in slot.arguments:
                argument.replace_all_uses_with(start)
        elif is_array(slot.result):
            set_type(slot.result, start.type)
            for argument in slot.arguments:
                argument.name_hint = argument.name_hint or f"{start.name_hint}_now"
        if position not in fixed:
            settled.append(slot.result in wanted)
    loop = drop_slots(loop, fixed)

    swapped = [slot for slot in slots_of(loop) if is_array(slot.result)]
    carried, following_values = [slot.arguments[-1] for slot in swapped], [slot.senders[1].value for slot in swapped]
    spares = [buffer for buffer in following_values if buffer not in carried]
    idle = [argument for argument in carried if argument not in following_values]
    loop = add_slots(loop, spares)
    for spare, slot in zip(spares, slots_of(loop)[len(settled) :], strict=True):
        for block, argument in zip(blocks_of(loop), slot.arguments, strict=True):
            for op in (op for op in block.walk() if spare in op.operands):
                op.operands = [argument if operand is spare else operand for operand in op.operands]
        released = next(buffer for buffer in idle if buffer.type == spare.type)
        idle.remove(released)
        slot.senders[1].set(released)

    moves = defaultdict(list)
    for slot, is_wanted in zip(slots_of(loop), settled, strict=False):
        if is_wanted:
            moves[slot.result.type].append(slot)
    assert loop.next_op is not None
    builder = Builder.at(prologue.symbols, loop.next_op)
    builder.location = loop.location
    for slots in moves.values():
        builder.insert(tile.SettleOp(Nothing(), [*(s.result for s in slots), *(s.senders[0].value for s in slots)]))


def _unfold_blocks(op: core.BlocksOp, prologue: Prologue) -> None:
    builder = Builder.at(prologue.symbols, op)
    for stripe in op.spec.stripes:
        whole = prologue.owned(stripe.span.split, stripe.span.extent)
        lo, hi, step = map(builder.index, (whole.lo, whole.hi, stripe.size))
        body = Block([scf.YieldOp()], arg_types=[IndexType()])
        builder.insert(scf.ForOp(lo, hi, step, [], body)).attributes[BLOCKS] = RecordAttr(stripe)
        builder.block, builder.before = body, body.last_op
        builder.let(body.args[0], symbol=stripe.lo)
        if stripe.size != 1:
            builder.let(builder.index(minimum(stripe.lo + stripe.size, whole.hi)), symbol=stripe.hi)
    for inner in list(op.body.ops)[:-1]:
        builder.insert(op.body.detach_op(inner))
    erase(op)
