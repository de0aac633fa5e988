"""Facts about the functions of a module and the buffers that pass through them."""

from collections.abc import Callable

from xdsl.dialects.builtin import FunctionType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.traits import IsTerminator

from mpiopt.analysis.accesses import sibling_in
from mpiopt.analysis.calls import callee_of
from mpiopt.ir.dialects import func, mpi
from mpiopt.transforms.mpi.explicit.code import Code

WORLD = "mpiopt.world"
"""Marks the argument, always a function's first, that stands for `mpi.comm_world` in it."""


def given_world(op: Operation | None) -> SSAValue | None:
    """The argument that stands for `mpi.comm_world` in the function around `op`, if there is one."""
    while op is not None and not isinstance(op, func.FuncOp):
        op = op.parent_op()
    return op.args[0] if op and op.arg_attrs and WORLD in op.arg_attrs.data[0].data else None


def functions(root: Operation) -> list[func.FuncOp]:
    return [op for op in root.walk() if isinstance(op, func.FuncOp)]


def retype(function: func.FuncOp, convert: Callable[[Attribute], list[Attribute]]) -> None:
    """Map the types in a function's signature. Its body is the caller's business."""
    inputs, outputs = function.function_type.inputs, function.function_type.outputs
    function.function_type = FunctionType.from_lists(
        [new for old in inputs for new in convert(old)], [new for old in outputs for new in convert(old)]
    )


def free_if_local(buffer: SSAValue) -> None:
    """Free a new buffer at the end of its block, unless the program frees it or may keep it longer."""
    if end := end_of_life(buffer):
        Code(end).free(buffer)


def end_of_life(resource: SSAValue) -> Operation | None:
    """The terminator of the block that makes a buffer or a communicator, if nothing frees it or may keep it longer."""
    block = resource.owner if isinstance(resource.owner, Block) else resource.owner.parent
    return block.last_op if block and not _escapes(resource, block, set()) else None


def _escapes(buffer: SSAValue, block: Block, seen: set[SSAValue]) -> bool:
    if buffer in seen:
        return False
    seen.add(buffer)
    for use in buffer.uses:
        user = use.operation
        stored = user.name == "memref.store" and use.index == 0
        freed = user.name in ("memref.dealloc", "memref.realloc")
        if stored or freed or user.has_trait(IsTerminator) or not sibling_in(block, user):
            return True
        inner = [region.first_block for region in user.regions if region.first_block]
        holders = (type(buffer.type), mpi.RequestType)
        results = () if user.name == "mpi.comm_split" else user.results
        views = [*results, *(argument for entry in inner for argument in entry.args)]
        if any(_escapes(view, block, seen) for view in views if isinstance(view.type, holders)):
            return True
        entry = callee.body.first_block if (callee := callee_of(user)) else None
        if entry and _escapes(entry.args[use.index], entry, seen):
            return True
    return False
