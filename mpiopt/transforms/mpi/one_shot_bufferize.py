"""Replace the tensors of per-rank functions by memrefs, and free each after its last use.

    %b = tensor.insert %x into %a[%i] : tensor<8xf32>

becomes, if nothing reads %a afterwards (and a copy first, if something does),

    memref.store %x, %a[%i] : memref<8xf32>

A buffer has one owner, the block that holds its tensor. Loops own what they carry, and a yield or a return hands a
buffer on. A function only borrows its arguments, and its caller frees its results.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from xdsl.dialects.builtin import MemRefType, TensorType, UnrankedTensorType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.traits import IsTerminator

from mpiopt.analysis.accesses import sibling_in
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import bufferization, func, linalg, memref, mpi
from mpiopt.ir.dialects._common import element_of, shape_of
from mpiopt.ir.passes import Pass
from mpiopt.transforms.mpi.explicit.code import Code, buffer_type, erase
from mpiopt.transforms.mpi.explicit.functions import free_if_local, functions, retype
from mpiopt.transforms.mpi.explicit.tensors import rule_for

_PASSING_ON = ("scf.for", "scf.while", "scf.if", "scf.index_switch", "scf.execute_region")


@dataclass(frozen=True)
class OneShotBufferize(Pass):
    """Replace the tensors of per-rank functions by memrefs, in place where that is safe."""

    name: ClassVar[str] = "one-shot-bufferize"
    needs_module: ClassVar[bool] = True

    bufferize_function_boundaries: bool = True

    def run(self, root: Operation) -> None:
        if not self.bufferize_function_boundaries:
            raise CompileError("one-shot-bufferize always converts function signatures", root)
        for function in functions(root):
            retype(function, lambda old: [buffer_type(old) if isinstance(old, TensorType) else old])
            tensors = {
                op: [_is_tensor(operand.type, op) for operand in op.operands]
                for op in function.walk()
                if any(_is_tensor(value.type, op) for value in (*op.operands, *op.results))
            }
            for block in function.body.blocks:
                _BlockBuffers(block, tensors).run()


def _is_tensor(value_type: Attribute, where: Operation) -> bool:
    if isinstance(value_type, UnrankedTensorType):
        raise CompileError(f"{value_type} has no buffer, because its rank is unknown", where)
    return isinstance(value_type, TensorType)


class _BlockBuffers:
    """Converts one block. `tensors` says, for each op that touches a tensor, which of its operands were tensors."""

    def __init__(self, block: Block, tensors: dict[Operation, list[bool]]) -> None:
        self.block, self.tensors = block, tensors
        self.position = {op: number for number, op in enumerate(block.ops)}
        self.last_user: dict[SSAValue, Operation] = {}
        """The buffers that this block owns."""
        self.dying: defaultdict[Operation, list[SSAValue]] = defaultdict(list)
        self.exposed: dict[SSAValue, None] = {}
        """Buffers that this block owned, and that the program now holds as memrefs."""
        self.blank: set[SSAValue] = set()

    def run(self) -> None:
        ops, borrowed = list(self.position), isinstance(self.block.parent_op(), func.FuncOp)
        for argument in self.block.args:
            if isinstance(argument.type, TensorType):
                buffer = Rewriter.replace_value_with_new_type(argument, buffer_type(argument.type))
                if not borrowed:
                    self._own(buffer, buffer, ops[0])
        for op in ops:
            after = op.next_op or op
            if op in self.tensors:
                self._convert(op)
            else:
                self._descend(op)
            for buffer in self.dying.pop(op, ()):
                if self.last_user.get(buffer) is op:
                    del self.last_user[buffer]
                    Code(after).free(buffer)
        for buffer in self.exposed:
            free_if_local(buffer)

    def _descend(self, op: Operation) -> None:
        for region in op.regions:
            for block in region.blocks:
                _BlockBuffers(block, self.tensors).run()

    def _own(self, buffer: SSAValue, tensor: SSAValue, at_least_until: Operation) -> None:
        """Keep `buffer` for as long as `tensor` is used."""
        last = at_least_until
        for use in tensor.uses:
            if (user := sibling_in(self.block, use.operation)) is None:
                raise _crosses_blocks(use.operation)
            last = max(last, user, key=lambda op: self.position.get(op, -1))
        self.last_user[buffer] = last
        self.dying[last].append(buffer)

    def _take(self, op: Operation, buffer: SSAValue) -> SSAValue:
        """A buffer that `op` may overwrite or keep: this one if nothing else needs it, and otherwise a copy."""
        uses = sum(operand is buffer for inner in op.walk() for operand in inner.operands)
        if self.last_user.get(buffer) is op and uses == 1:
            del self.last_user[buffer]
            self.blank.discard(buffer)
            return buffer
        code = Code(op)
        if buffer in self.blank:
            return code.allocate(code.extents(buffer), element_of(buffer.type), None, shape_of(buffer.type))
        return code.clone(buffer)

    def _convert(self, op: Operation) -> None:
        take = partial(self._take, op)
        if op.successors:
            raise _crosses_blocks(op)
        if op.name in _PASSING_ON or op.has_trait(IsTerminator) or isinstance(op, func.CallOp):
            if not isinstance(op, func.CallOp):
                pairs = zip(op.operands, self.tensors[op], strict=True)
                op.operands = [take(operand) if was_tensor else operand for operand, was_tensor in pairs]
            self._descend(op)
            for result in op.results:
                if isinstance(result.type, TensorType):
                    buffer = Rewriter.replace_value_with_new_type(result, buffer_type(result.type))
                    self._own(buffer, buffer, op)
        elif isinstance(op, linalg.StructuredOp | linalg.SoftmaxOp):
            self._convert_linalg(op)
        elif isinstance(op, bufferization.ToBufferOp):
            self._expose(op)
        elif isinstance(op, bufferization.ToTensorOp):
            self._finish(op, [self._wrap(op)])
        else:
            self._descend(op)
            results = rule_for(op)(Code(op), op, take)
            if op.name == "tensor.empty":
                self.blank.update(results)
            self._finish(op, results)

    def _finish(self, op: Operation, values: Iterable[SSAValue]) -> None:
        for result, value in zip(op.results, values, strict=True):
            if isinstance(result.type, TensorType) and not isinstance(value.owner, memref.GetGlobalOp):
                self._own(value, result, op)
            value.name_hint = value.name_hint or result.name_hint
            result.replace_all_uses_with(value)
        erase(op)

    def _convert_linalg(self, op: linalg.StructuredOp | linalg.SoftmaxOp) -> None:
        self._descend(op)
        operands, count = list(op.operands), len(op.results)
        for place in range(len(operands) - count, len(operands)):
            operands[place] = self._take(op, operands[place])
        regions = [op.detach_region(region) for region in op.regions]
        Code(op).emit(op.create(operands=operands, properties=op.properties, attributes=op.attributes, regions=regions))
        self._finish(op, operands[len(operands) - count :])

    def _expose(self, op: bufferization.ToBufferOp) -> None:
        """A memref that is only read, by ops that keep no hold on it, is the tensor's own buffer."""
        buffer = op.operands[0]
        users = [use.operation for use in op.memref.uses]
        holders = (isinstance(held, MemRefType | mpi.RequestType) for user in users for held in user.result_types)
        handed_on = any(user.has_trait(IsTerminator) or not sibling_in(self.block, user) for user in users)
        if op.read_only is None or handed_on or any(holders) or buffer.type != op.memref.type:
            buffer = self._take(op, buffer)
            self.exposed[buffer] = None
        elif buffer in self.last_user:
            self._own(buffer, op.memref, self.last_user[buffer])
        self._finish(op, [Code(op).cast(buffer, op.memref.type)])

    def _wrap(self, op: bufferization.ToTensorOp) -> SSAValue:
        """A tensor takes over a memref of this block that has no later use, and copies any other."""
        buffer = op.memref
        ours = buffer in self.exposed or (
            isinstance(buffer.owner, memref.AllocOp) and buffer.owner.parent is self.block
        )
        users = [sibling_in(self.block, use.operation) for use in buffer.uses]
        viewed = any(isinstance(held, MemRefType) for use in buffer.uses for held in use.operation.result_types)
        later = any(user is None or self.position.get(user, -1) > self.position[op] for user in users)
        if not ours or viewed or later or buffer.type != buffer_type(buffer.type):
            return Code(op).clone(buffer)
        self.exposed.pop(buffer, None)
        return buffer


def _crosses_blocks(op: Operation) -> CompileError:
    return CompileError("a tensor cannot pass from one block to another", op, hint="use scf instead of cf branches")
