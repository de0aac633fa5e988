"""Facts about the functions of a module and the buffers that pass through them."""

from collections.abc import Callable, Iterator

from xdsl.dialects.builtin import FunctionType, MemRefType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.traits import IsTerminator

from mpiopt.ir.dialects import func
from mpiopt.ir.symbols import lookup
from mpiopt.transforms.mpi.explicit.code import Code, ancestor_in


def functions(root: Operation) -> list[func.FuncOp]:
    return [op for op in root.walk() if isinstance(op, func.FuncOp)]


def callee_of(op: Operation) -> func.FuncOp | None:
    callee = lookup(op, op.callee.root_reference.data) if isinstance(op, func.CallOp) else None
    return callee if isinstance(callee, func.FuncOp) else None


def reached_from(start: Operation) -> Iterator[Operation]:
    """The ops in `start` and in the functions that it calls, however indirectly."""
    pending, seen = [start], {start}
    while pending:
        for op in pending.pop().walk():
            yield op
            if (callee := callee_of(op)) and callee not in seen:
                seen.add(callee)
                pending.append(callee)


def retype(function: func.FuncOp, convert: Callable[[Attribute], list[Attribute]]) -> None:
    """Map the types in a function's signature. Its body is the caller's business."""
    inputs, outputs = function.function_type.inputs, function.function_type.outputs
    function.function_type = FunctionType.from_lists(
        [new for old in inputs for new in convert(old)], [new for old in outputs for new in convert(old)]
    )


def free_if_local(buffer: SSAValue) -> None:
    """Free a new buffer at the end of its block, unless the program frees it or may keep it longer."""
    block = buffer.owner if isinstance(buffer.owner, Block) else buffer.owner.parent
    if block and block.last_op and not _escapes(buffer, block, set()):
        Code(block.last_op).free(buffer)


def _escapes(buffer: SSAValue, block: Block, seen: set[SSAValue]) -> bool:
    if buffer in seen:
        return False
    seen.add(buffer)
    for use in buffer.uses:
        user = use.operation
        stored = user.name == "memref.store" and use.index == 0
        if stored or user.name == "memref.dealloc" or user.has_trait(IsTerminator) or not ancestor_in(block, user):
            return True
        inner = [region.first_block for region in user.regions if region.first_block]
        views = [*user.results, *(argument for entry in inner for argument in entry.args)]
        if any(_escapes(view, block, seen) for view in views if isinstance(view.type, MemRefType)):
            return True
        entry = callee.body.first_block if (callee := callee_of(user)) else None
        if entry and _escapes(entry.args[use.index], entry, seen):
            return True
    return False
