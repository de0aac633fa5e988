"""Rewrites that need loops or new blocks, done while those are still easy to write."""

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerType,
    MemRefType,
    NoneAttr,
    bf16,
    f16,
    f32,
    i32,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import arith, cf, index, memref, mpi
from mpiopt.ir.dialects._common import is_signless, shape_of
from mpiopt.transforms.mpi.explicit.code import Code, erase, inline, replace
from mpiopt.transforms.mpi.explicit.reductions import convert

_MAX_COUNT = 2**31 - 1


def is_contiguous(buffer: SSAValue) -> bool:
    """Whether the type says that the elements follow each other in row-major order."""
    array = buffer.type
    if not isinstance(array, MemRefType) or isinstance(array.layout, NoneAttr):
        return True
    expected = 1
    for size, stride in reversed(list(zip(array.get_shape(), array.get_strides() or (), strict=False))):
        if size != 1 and stride != expected:
            return False
        expected *= size
    return True


def prepare(root: Operation) -> None:
    for op in list(root.walk()):
        if isinstance(op, memref.CopyOp) and not all(map(is_contiguous, op.operands)):
            _copy(Code(op), *op.operands)
            erase(op)
        elif isinstance(op, memref.ReallocOp):
            replace(op, [_reallocated(Code(op), op)])
        elif isinstance(op, memref.ReshapeOp):
            replace(op, [Code(op).reshaped_by(op.operands[0], op.operands[1], op.result_types[0])])
        elif isinstance(op, memref.AllocaScopeOp):
            _bracket_stack(Code(op), op)
        elif isinstance(op, index.IndexOperation):
            replace(op, Code(op).emit(op.as_arith(op.operands)).results)
        elif isinstance(op, mpi.MessageOp):
            _check_count(Code(op), op.ref)
        elif isinstance(op, mpi.CollectiveOp):
            _stage(op)


def _copy(code: Code, source: SSAValue, target: SSAValue) -> None:
    with code.loops(code.extents(source)) as at:
        code.store(convert(code, code.load(source, at), mpi.element_type(target)), target, at)


def _reallocated(code: Code, op: memref.ReallocOp) -> SSAValue:
    old, *dynamic = op.operands
    shape = shape_of(op.result_types[0])
    new = code.allocate(dynamic or shape, mpi.element_type(old), None, shape)
    had, has = (code.value(code.extent(buffer, 0)) for buffer in (old, new))
    with code.loop(code.make(arith.MinSIOp(had, has))) as at:
        code.store(code.load(old, [at]), new, [at])
    code.free(old)
    return new


def _bracket_stack(code: Code, op: memref.AllocaScopeOp) -> None:
    top = code.make(llvm.CallIntrinsicOp("llvm.stacksave", [], [llvm.LLVMPointerType()]))
    results = inline(code, op.regions[0].block)
    code.emit(llvm.CallIntrinsicOp("llvm.stackrestore", [top], []))
    replace(op, results)


def _check_count(code: Code, buffer: SSAValue) -> None:
    fits = code.compare(code.product(code.extents(buffer)), "sle", _MAX_COUNT)
    code.require(fits, "too many elements for one MPI call")


def _reduced_as(element: Attribute) -> Attribute:
    """MPI has no 16-bit floats and no arithmetic on bool, and Open MPI 4.1 saturates sums of narrow integers."""
    if element in (f16, bf16):
        return f32
    return i32 if isinstance(element, IntegerType) and is_signless(element) and element.bitwidth < 32 else element


def _stage(op: mpi.CollectiveOp) -> None:
    """A collective works on a dense copy of a buffer that is strided, or whose elements MPI would reduce wrongly."""
    assert op.next_op is not None
    before, after, (send, receive) = Code(op), Code(op.next_op), op.operands[:2]
    if (element := mpi.element_type(send)) != mpi.element_type(receive):
        message = f"'{op.name}' cannot put {element} into {mpi.element_type(receive)}"
        raise CompileError(message, op, hint="give both buffers one element type")
    _check_count(before, receive if isinstance(op, mpi.ReducingOp) else send)
    wire = _reduced_as(element) if isinstance(op, mpi.ReducingOp) else element
    for position, buffer in enumerate((send, receive)):
        if wire != element or not is_contiguous(buffer):
            op.operands[position] = stage = before.allocate(before.extents(buffer), wire, "stage")
            if position == 0:
                _copy(before, buffer, stage)
            else:
                _copy(after, stage, buffer)
            after.free(stage)


def expand_switch(op: cf.SwitchOp) -> None:
    """A chain of comparisons, which LLVM turns back into a switch."""
    block, region = op.parent, op.parent_region()
    assert block is not None and region is not None and isinstance(op.flag.type, IntegerType | IndexType)
    values = op.case_values.get_values() if isinstance(op.case_values, DenseIntOrFPElementsAttr) else ()
    for value, target, arguments in zip(values, op.case_blocks, op.case_operand, strict=True):
        code, rest = Code(op), Block()
        matches = code.make(arith.CmpiOp(op.flag, code.value(int(value), op.flag.type), "eq"))
        code.emit(cf.ConditionalBranchOp(matches, target, arguments, rest, []))
        region.insert_block_after(rest, block)
        rest.add_op(block.detach_op(op))
        block = rest
    Code(op).emit(cf.BranchOp(op.default_block, *op.default_operands))
    erase(op)
