"""What the passes over `core.kernel` share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import core
from mpiopt.ir.notation import Record
from mpiopt.ir.passes import Pass
from mpiopt.ir.record_ops import RecordAttr, RecordOp
from mpiopt.ir.xdsl_private import set_type
from mpiopt.targets.contract import contract_of

PARTITIONED = "mpiopt.partitioned"
"""Marks a kernel from `shard-partition` until it has a contract. Its ops may not show it, if they send nothing."""


class Form(IntEnum):
    """How far a kernel has come."""

    WHOLE = 0
    PARTITIONED = 1
    BOUND = 2
    IN_MEMORY = 3

    @staticmethod
    def of(kernel: core.KernelOp) -> Form:
        if contract_of(kernel) is None:
            return Form.PARTITIONED if PARTITIONED in kernel.attributes else Form.WHOLE
        return Form.BOUND if core.yielded(kernel.body) else Form.IN_MEMORY


_LEADS_TO = {Form.PARTITIONED: "shard-partition", Form.BOUND: "bind-contract", Form.IN_MEMORY: "assign-buffers"}


@dataclass(frozen=True)
class KernelPass(Pass):
    """A pass that rewrites each kernel by itself. It refuses one whose form it would misread."""

    earliest: ClassVar[Form] = Form.WHOLE
    latest: ClassVar[Form] = Form.IN_MEMORY

    def run(self, root: Operation) -> None:
        for kernel in kernels_in(root):
            self._check_form(kernel)
            self.rewrite(kernel)

    def _check_form(self, kernel: core.KernelOp) -> None:
        form = Form.of(kernel)
        if form < self.earliest:
            missing = " ".join(f"--{name}" for later, name in _LEADS_TO.items() if form < later <= self.earliest)
            raise CompileError(f"this kernel is not ready for '{self.name}'", kernel, hint=f"run {missing} first")
        if form > self.latest:
            passed = _LEADS_TO[Form(self.latest + 1)]
            hint = "start from earlier IR, or name only the passes that are still to come"
            raise CompileError(f"this kernel is past '{passed}', too late for '{self.name}'", kernel, hint=hint)

    @abstractmethod
    def rewrite(self, kernel: core.KernelOp) -> None: ...


def kernels_in(root: Operation) -> list[core.KernelOp]:
    if isinstance(root, core.KernelOp):
        return [root]
    return [
        op for region in root.regions for block in region.blocks for op in block.ops if isinstance(op, core.KernelOp)
    ]


def inner_blocks(op: Operation) -> list[Block]:
    """The blocks of a loop or a branch. The body of an op over a domain is part of that op, and is not one."""
    return [] if isinstance(op, core.DomainOp) else [block for region in op.regions for block in region.blocks]


def statements(block: Block) -> Iterator[Operation]:
    """The ops of a block and of the loops and branches in it, in order. The current one may be erased."""
    for op in list(block.ops):
        nested = inner_blocks(op)
        yield op
        for inner in nested:
            yield from statements(inner)


def blocks(block: Block) -> Iterator[Block]:
    """A block, after those of the loops and branches in it."""
    for op in list(block.ops):
        for inner in inner_blocks(op):
            yield from blocks(inner)
    yield block


def detached(op: Operation) -> Operation:
    assert op.parent is not None
    return op.parent.detach_op(op)


erase = Rewriter.erase_op


def move_before(ops: Iterable[Operation], anchor: Operation) -> None:
    assert anchor.parent is not None
    for op in ops:
        anchor.parent.insert_op_before(detached(op), anchor)


def replace_op(op: Operation, values: list[SSAValue] | tuple[SSAValue, ...]) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    erase(op)


def rewrite_records(root: Operation, rewrite: Callable[[Record], Record]) -> None:
    """Rewrite the record of every op and of every array type in `root`, other than a kernel's interface."""
    for op in root.walk():
        if isinstance(op, RecordOp) and not isinstance(op, core.KernelOp):
            op.spec = rewrite(op.spec)
        for value in (*op.results, *(a for region in op.regions for block in region.blocks for a in block.args)):
            if isinstance(kind := value.type, core.ArrayType):
                set_type(value, core.ArrayType(kind.element, RecordAttr(rewrite(kind.geometry))))
