"""Finds memory for every buffer, and works out the manifest's `workspace_bytes`.

    %e = tile.alloc : array<f32 ([M, N])>

becomes

    %bytes = tile.reserve (4 * M * N, workspace=True)
    %e     = tile.alloc %bytes : array<f32 ([M, N])>

Buffers that are never in use at the same time share their bytes. A size that the caller can work out from the kernel's
arguments goes in the workspace, any other in a cached block that only grows, and a small fixed one on the stack.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from xdsl.ir import Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import sibling_in
from mpiopt.ir.dialects import core, tile
from mpiopt.ir.dialects.core import array_type
from mpiopt.ir.index import ZERO, Atom, Index, ceil_div, maximum, product, total
from mpiopt.ir.notation import replace
from mpiopt.targets.contract import contract_of, set_contract
from mpiopt.transforms.kernel_pass import Form, KernelPass, erase, statements
from mpiopt.transforms.prologue import Prologue

ON_THE_STACK = 256
"""The most bytes of a buffer that is a local variable."""


@dataclass(frozen=True)
class AssignWorkspace(KernelPass):
    """Lay the buffers out in the workspace, sharing bytes among those whose lives do not overlap."""

    name = "assign-workspace"
    earliest = Form.IN_MEMORY

    def rewrite(self, kernel: core.KernelOp) -> None:
        prologue, contract = Prologue(kernel), contract_of(kernel)
        assert contract is not None
        sizes = _Sizes(kernel, prologue, {argument.name for argument in contract.values})
        position = {inner: number for number, op in enumerate(kernel.body.ops) for inner in op.walk()}
        allocs = [op for op in statements(kernel.body) if isinstance(op, tile.AllocOp) and not op.operands]
        for alloc in allocs:
            if not alloc.result.uses:
                erase(alloc)
        lives = {op: [position[user] for user in _users(op.result)] for op in allocs if op.parent}
        slots: list[_Slot] = []
        for alloc in sorted(lives, key=lambda op: min(lives[op])):
            size, known = sizes.of(alloc)
            if size.constant is not None and size.constant <= ON_THE_STACK and _has_fixed_size(alloc):
                continue
            free = [slot for slot in slots if slot.workspace == known and slot.last < min(lives[alloc])]
            free = [slot for slot in free if known or slot.size == size]
            if free:
                slot = min(free, key=lambda slot: (slot.size != size, abs(cost.nominal(slot.size - size))))
            else:
                slots.append(slot := _Slot(known))
            slot.size = maximum(slot.size, size) if slot.allocs else size
            slot.last = max(lives[alloc])
            slot.allocs.append(alloc)
        for slot in slots:
            _reserve(slot, prologue)
        reserved = [op.spec.size for op in kernel.body.ops if isinstance(op, tile.ReserveOp) and op.spec.workspace]
        set_contract(kernel, replace(contract, workspace_bytes=total(map(_padded, reserved))))


def _padded(size: Index) -> Index:
    """As `mpiopt_padded` in the helpers."""
    return ceil_div(size, 64) * 64 + 320


def _has_fixed_size(alloc: tile.AllocOp) -> bool:
    return all(held.length.constant is not None for held in array_type(alloc.result).held)


@dataclass
class _Slot:
    workspace: bool
    size: Index = ZERO
    last: int = -1
    allocs: list[tile.AllocOp] = field(default_factory=list)


def _reserve(slot: _Slot, prologue: Prologue) -> None:
    reserve = tile.ReserveOp(tile.Reservation(slot.size, slot.workspace), types=[tile.BytesType()])
    # As far out as its size is known: the workspace is handed out once in a call, and every buffer must see it.
    block = prologue.block_of(slot.size.symbols)
    if len(slot.allocs) > 1 or slot.allocs[0].parent is not block:
        reserve.result.name_hint = "shared" if len(slot.allocs) > 1 else f"{slot.allocs[0].result.name_hint}_bytes"
    holders = {sibling_in(block, alloc) for alloc in slot.allocs}
    block.insert_op_before(reserve, next(op for op in block.ops if op in holders))
    for alloc in slot.allocs:
        alloc.operands = [reserve.result]


def _users(buffer: SSAValue) -> set[Operation]:
    """The ops that touch a buffer, also through a plan that it is part of."""
    users = {use.operation for use in buffer.uses}
    plans = {op.operands[0].owner if isinstance(op, tile.ConnectOp) else op for op in users}
    through = {
        use.operation for op in plans if isinstance(op, tile.PlanOp) for value in op.results for use in value.uses
    }
    return {op for op in users if not isinstance(op, tile.PlanOp)} | through


class _Sizes:
    """Sizes in terms of what the caller passes."""

    def __init__(self, kernel: core.KernelOp, prologue: Prologue, passed: set[str]) -> None:
        self.prologue, self.facts, self.passed = prologue, prologue.facts(), passed
        ops = list(statements(kernel.body))
        local = {size.split: size.local for op in ops if isinstance(op, core.GlobalSizesOp) for size in op.spec.sizes}
        owners = [op.spec for op in ops if isinstance(op, core.OwnOp)]
        self.exact = {
            str(o.end): o.first + local[o.split] for o in owners if o.split in local and o.extent == o.split.parent
        }
        self.at_most = {str(o.end): o.first + o.extent for o in owners} | self.exact
        self.ceilings = {
            str(op.spec.symbol): op.spec.within.hi - 1
            for op in ops
            if isinstance(op, core.LetOp) and op.spec.within and isinstance(op.operands[0].owner, core.AgreeOp)
        }

    def of(self, alloc: tile.AllocOp) -> tuple[Index, bool]:
        """The bytes to reserve, and whether the caller can work them out."""
        kind = array_type(alloc.result)
        lengths = [held.length for held in kind.held]
        is_halo = any(isinstance(use.operation, tile.PlanOp) for use in alloc.result.uses)
        # A halo is small beside its tile, so it may be bounded by whole extents. A tile may not.
        bounds = [self._bound(length, self.at_most if is_halo else self.exact) for length in lengths]
        known = None not in bounds
        factors = [bound for bound in bounds if bound] if known else lengths
        return product(self.facts.simplify(maximum(f, 0)) for f in factors) * cost.element_bytes(kind.element), known

    def _bound(self, length: Index, counts: dict[str, Index]) -> Index | None:
        """An upper bound on `length` in the kernel's arguments."""
        length = self.prologue.expanded(length).substitute(counts)
        if length.symbols <= self.passed:
            return length
        for monomial, coefficient in length.terms.items():
            for atom in monomial if coefficient > 0 else ():
                for ceiling in self._ceilings(atom) if not atom.symbols <= self.passed else ():
                    rest = length - Index({monomial: coefficient})
                    others = Index({tuple(a for a in monomial if a is not atom): coefficient})
                    if self.facts.ordered(0, others) and (bound := self._bound(rest + others * ceiling, counts)):
                        return bound
        return None

    def _ceilings(self, atom: Atom) -> list[Index]:
        if atom.function == "min":
            return list(atom.arguments)
        return [self.ceilings[atom.text]] if atom.text in self.ceilings else []
