"""Keeps the library moving messages on while a long nest runs: most advance only inside an MPI call.

    start %plan; nest [lo <= i < hi, j < N]; wait %plan

becomes

    start %plan; for strip = lo to hi step rows { nest [strip <= i < min(strip + rows, hi), j < N]; poll %plan }; wait

A matrix product is cut along the index that it sums over, which costs it no packing. A loop over blocks polls
after each.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.hazards import Sweep
from mpiopt.ir.dialects import core, scf, tile
from mpiopt.ir.dialects.core.builder import Builder
from mpiopt.ir.index import Index, below, maximum, minimum
from mpiopt.ir.layout import Range
from mpiopt.ir.notation import replace
from mpiopt.ir.record_ops import Nothing
from mpiopt.transforms.buffer.boxes import restricted
from mpiopt.transforms.control_flow import counted_loop
from mpiopt.transforms.kernel_pass import KernelPass, blocks, erase, inner_blocks
from mpiopt.transforms.loops.schedule import Schedule
from mpiopt.transforms.mpi.workload import FEWEST_POINTS, Workload
from mpiopt.transforms.prologue import Prologue, symbols_of

GEMM_TERMS = 512
"""A whole number of the micro-kernel's panels, for every element type."""


@dataclass(frozen=True)
class PollRequests(KernelPass):
    """Poll the messages in flight between the strips of each long nest that hides them."""

    name = "poll-requests"

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue = Prologue(kernel)
        workload, cutter = Workload(prologue), _Cutter(prologue)
        for block in list(blocks(kernel.body)):
            flying: list[SSAValue] = []
            for op in list(block.ops):
                match op:
                    case tile.StartOp() | tile.PassOp():
                        flying.append(op.operands[0])
                    case tile.ReduceOp() | tile.AllreduceOp():
                        flying += op.results
                    case tile.WaitOp() | tile.FinishOp() if op.operands[0] in flying:
                        flying.remove(op.operands[0])
                    case tile.NestOp() if op.spec.ordered:
                        pass
                    case tile.NestOp() | tile.GemmOp() if flying and workload.points([op]) >= FEWEST_POINTS:
                        cutter.cut(op, flying)
                    case scf.ForOp() | scf.IfOp() if flying:
                        for loop in _innermost_loops_over_blocks(op):
                            builder = Builder.at(prologue.symbols, core.terminator(loop.body.block))
                            for request in flying:
                                builder.insert(tile.PollOp(Nothing(), [request]))
                        waited = {inner.operands[0] for inner in op.walk() if isinstance(inner, tile.WaitOp)}
                        flying = [request for request in flying if request not in waited]


def _innermost_loops_over_blocks(op: Operation) -> list[scf.ForOp]:
    """Their trips are strips already."""
    found = [loop for block in inner_blocks(op) for inner in block.ops for loop in _innermost_loops_over_blocks(inner)]
    if found or not isinstance(op, scf.ForOp):
        return found
    return [] if isinstance(op.step.owner, core.IndexOp) and op.step.owner.spec.value == 1 else [op]


class _Cutter:
    def __init__(self, prologue: Prologue) -> None:
        self.prologue = prologue
        self.lengths: dict[tile.Strip, Index] = {}

    def cut(self, sweep: Sweep, flying: list[SSAValue]) -> None:
        builder = Builder.at(self.prologue.symbols, sweep)
        if isinstance(sweep, tile.GemmOp):
            span, multiple = sweep.spec.domain[-1], GEMM_TERMS
        else:
            span = Schedule(sweep).loops[0]
            multiple = abs(sweep.spec.steps[sweep.domain.index(span)]) if sweep.spec.steps else 1
        assert span.part is not None
        others = tuple(other.part.length for other in sweep.spec.domain if other.part and other != span)
        length, lo, hi = self._length(tile.Strip(others, multiple)), span.part.lo, span.part.hi
        # A product that overwrites has a first strip even if it has no terms.
        overwrites = isinstance(sweep, tile.GemmOp) and sweep.spec.overwrites
        with counted_loop(builder, "strip", lo, maximum(hi, lo + 1) if overwrites else hi, length) as first:
            end = builder.let(builder.index(minimum(first + length, hi)), symbol=builder.symbols.fresh("strip_end"))
            strip = builder.insert(restricted(sweep, span.index, Range(first, end)))
            if isinstance(strip, tile.GemmOp) and overwrites:
                strip.spec = replace(strip.spec, unless=(below(lo, first),))
            for request in flying:
                builder.insert(tile.PollOp(Nothing(), [request]))
        erase(sweep)

    def _length(self, strip: tile.Strip) -> Index:
        if strip not in self.lengths:
            self.lengths[strip] = symbol = self.prologue.symbols.fresh("poll_every")
            length = self.prologue.hoist(tile.StripOp(strip, types=[IndexType()]))
            self.prologue.hoist(core.LetOp(core.Binding(symbol), [length.result]), symbols_of(length))
        return self.lengths[strip]
