"""Removing the statements, and the results of statements, that nothing uses."""

from xdsl.ir import Block, Operation

from mpiopt.ir import notation
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core.builder import bound_by
from mpiopt.ir.record_ops import RecordOp
from mpiopt.transforms.kernel_pass import erase, inner_blocks
from mpiopt.transforms.simplify.bodies import prune


def remove_dead_code(kernel: core.KernelOp) -> None:
    wanted = {name for arg in kernel.body.args if core.is_array(arg) for name in _symbols_of_type(arg.type)}
    _sweep(kernel.body, wanted)


def _symbols_of_type(kind: object) -> frozenset[str]:
    return notation.symbols_in(kind.geometry) if isinstance(kind, core.ArrayType) else frozenset()


def _sweep(block: Block, wanted: set[str]) -> None:
    for op in reversed(list(block.ops)):
        if _is_dead(op, wanted):
            erase(op)
            continue
        if isinstance(op, core.ComputeOp) and not all(result.uses for result in op.results):
            op = _with_used_results(op)
        wanted.update(*map(_symbols_of_type, op.result_types))
        for inner in inner_blocks(op):
            _sweep(inner, wanted)
        if isinstance(op, RecordOp):
            wanted.update(*(notation.symbols_in(inner.spec) for inner in op.walk() if isinstance(inner, RecordOp)))


def _is_dead(op: Operation, wanted: set[str]) -> bool:
    if not op.results and bound_by(op):
        return wanted.isdisjoint(map(str, bound_by(op)))
    if any(result.uses for result in op.results) or op.next_op is None:
        return False
    return not any(isinstance(inner, core.RequireOp) for inner in op.walk())


def _with_used_results(op: core.ComputeOp) -> core.ComputeOp:
    used = [result for result in op.results if result.uses]
    values = core.yielded(op.body)
    core.terminator(op.body).operands = [values[result.index] for result in used]
    spec = core.MapReduce(op.domain, tuple(op.spec.outputs[result.index] for result in used))
    smaller = core.ComputeOp(spec, types=[result.type for result in used], blocks=[op.regions[0].detach_block(0)])
    smaller.location = op.location
    assert op.parent is not None
    op.parent.insert_op_before(smaller, op)
    for old, new in zip(used, smaller.results, strict=True):
        old.replace_all_uses_with(new)
    erase(op)
    prune(smaller.body)
    return smaller
