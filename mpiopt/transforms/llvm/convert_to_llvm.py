"""Convert a module of per-rank code to the `llvm` dialect, for the MPI library that "MPI:Implementation" names.

    mpi.barrier(%world)

becomes, for MPICH (the default),

    %world = llvm.mlir.constant(1140850688 : i32) : i32
    %code = llvm.call @MPI_Barrier(%world) : (i32) -> i32

Structured control flow and affine ops are lowered on the way. An op of a dialect that has no rules stays, between
`unrealized_conversion_cast`s.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.dialects import llvm
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import cf, func, memref
from mpiopt.ir.dominance import reverse_postorder
from mpiopt.ir.passes import Pass
from mpiopt.transforms.general.convert_scf_to_cf import ConvertScfToCf
from mpiopt.transforms.general.lower_affine import LowerAffine
from mpiopt.transforms.llvm import calls, functions, memrefs, scalars
from mpiopt.transforms.llvm.lowering import EXTERNAL, Lowering
from mpiopt.transforms.llvm.prepare import expand_switch, prepare

_RULES = {**scalars.RULES, **memrefs.RULES, **functions.RULES, **calls.RULES}
_CONVERTED_DIALECTS = {name.partition(".")[0] for name in _RULES}
_BOOKKEEPING = (llvm.ExtractValueOp, llvm.ConstantOp)
"""A rule reads a whole descriptor and leaves what it does not need of these."""


@dataclass(frozen=True)
class ConvertToLLVM(Pass):
    """Convert the mpi, func, cf, scf, arith, math and memref dialects to the llvm dialect."""

    name: ClassVar[str] = "convert-to-llvm"
    needs_module: ClassVar[bool] = True

    def run(self, root: Operation) -> None:
        prepare(root)
        LowerAffine().run(root)
        ConvertScfToCf().run(root)
        for op in list(root.walk()):
            if isinstance(op, cf.SwitchOp):
                expand_switch(op)
        for module in [op for op in root.walk() if isinstance(op, ModuleOp)]:
            _convert_module(Lowering(module))


def _convert_module(low: Lowering) -> None:
    for op in list(low.module.body.ops):
        low.op = op
        if isinstance(op, func.FuncOp):
            new = _convert_function(low, op)
        elif isinstance(op, memref.GlobalOp):
            new = [memrefs.convert_global(low, op)]
        elif op.name in _RULES:
            raise CompileError(f"'{op.name}' must be in a function to be converted to LLVM", op)
        else:
            continue
        for each in new:
            each.location = op.location
        Rewriter.replace_op(op, new)


def _convert_function(low: Lowering, function: func.FuncOp) -> list[Operation]:
    signature, blocks = functions.signature(low, function), function.body.blocks
    reachable = list(reverse_postorder(function.body)) if blocks else []
    for block in set(blocks).difference(reachable):
        function.body.detach_block(block).drop_all_references()
    old_ops = [op for block in reachable for op in block.ops]
    old_arguments = [argument for block in reachable for argument in block.args]
    for old in old_arguments:
        block = old.block
        assert block.first_op is not None
        low.op, in_signature = block.first_op, block is reachable[0]
        types = functions.parameter_types(low, old.type) if in_signature else [low.type(old.type)]
        new = [block.insert_arg(each, len(block.args)) for each in types]
        _define(low, [old], [functions.from_parameters(low, old.type, iter(new)) if in_signature else new[0]])
    for op in old_ops:
        low.op = op
        _define(low, op.results, _RULES.get(op.name, _without_rule)(low, op))
    for op in reversed(old_ops):
        op.detach()
        op.erase(safe_erase=False)
    for old in old_arguments:
        old.block.erase_arg(old, safe_erase=False)
    for op in list(function.walk(reverse=True)):
        if isinstance(op, _BOOKKEEPING) and not op.results[0].first_use:
            Rewriter.erase_op(op)

    wrappers = (
        [functions.c_interface(low, function)] if blocks and "llvm.emit_c_interface" in function.attributes else []
    )
    body = Rewriter.move_region_contents_to_new_regions(function.body)
    return [llvm.FuncOp(function.sym_name, signature, EXTERNAL, body=body), *wrappers]


def _define(low: Lowering, olds: Sequence[SSAValue], news: Sequence[SSAValue]) -> None:
    for old, new in zip(olds, news, strict=True):
        new.name_hint = new.name_hint or old.name_hint
        low.values[old] = new


def _without_rule(low: Lowering, op: Operation) -> Sequence[SSAValue]:
    dialect = op.name.partition(".")[0]
    if dialect in _CONVERTED_DIALECTS or op.regions or dialect == "shard":
        hint = {"shard": "run convert-shard-to-mpi first", "linalg": "run convert-linalg-to-loops first"}.get(
            dialect, ""
        )
        raise CompileError(f"'{op.name}' has no conversion to LLVM", op, hint=hint)
    copy = low.emit(op.clone({old: low.bridge(low[old], old.type) for old in op.operands}))
    return [low.bridge(result, low.type(result.type)) for result in copy.results]
