"""A nest that only transposes, as calls of the helper that does so in registers and by cache blocks."""

from contextlib import ExitStack

from xdsl.ir import SSAValue

from mpiopt.analysis import cost
from mpiopt.ir import notation
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.transforms.loops.addresses import pointer_at, stride_along
from mpiopt.transforms.loops.code import Code
from mpiopt.transforms.loops.schedule import Touch, is_contiguous, looked_up_axes


def emit_transpose(nest: tile.NestOp, code: Code, values: dict[SSAValue, SSAValue]) -> bool:
    """False, with nothing emitted, if the nest does anything else."""
    read, output = core.yielded(nest.body)[0].owner, nest.spec.outputs[0]
    if not isinstance(read, core.ReadOp) or len(nest.body.ops) != 2 or len(nest.operands) > 1 or output.combine:
        return False
    if nest.spec.ordered:
        return False
    source, target = Touch(read.array, read.spec.at), Touch(nest.operands[0], output.at)
    parts = {span.name: part for span, part in zip(nest.domain, nest.box, strict=True)}
    long = [span.name for span in nest.domain if cost.nominal_extent(span.extent) >= 8]
    columns, rows = (next((name for name in long if is_contiguous(t.at, name)), None) for t in (source, target))
    if not rows or not columns or rows == columns or any(looked_up_axes(array_type(t.array)) for t in (source, target)):
        return False
    from_row, to_row = stride_along(source, rows), stride_along(target, columns)
    if from_row is None or to_row is None or (from_row.symbols | to_row.symbols) & parts.keys():
        return False

    def corner(touch: Touch) -> SSAValue:
        at = notation.substitute(touch.at, {name: parts[name].lo for name in (rows, columns)})
        return pointer_at(code, values[touch.array], array_type(touch.array), at, touch is target)

    with ExitStack() as loops:
        for name, part in parts.items():
            if name not in (rows, columns):
                loops.enter_context(code.loop(name, part.lo, part.hi))
        sizes = cost.element_bytes(read.result.type), parts[rows].length, parts[columns].length
        code.call("mpiopt_transpose", *sizes, corner(source), from_row, corner(target), to_row)
    return True
