"""Turn kernel functions in upstream's dialects into the core.

    func.func @f(%x: tensor<?xf32> {mpiopt.shape = ["N"]}) -> tensor<?xf32> attributes {mpiopt.kernel} {
      %y = arith.addf %x, %x : tensor<?xf32>

    core.kernel (name="f", sizes=[N], ...) { ^bb0(%x: !core.array<f32 ([N])>):
      %y = core.compute (over i < N) { %0 = core.read %x ([i]) ... }

Calls are inlined, every extent gets an index expression, and each source op becomes about one core op.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from mpiopt.ir import notation
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import core, func, shard
from mpiopt.ir.passes import Pass
from mpiopt.ir.symbols import is_private, members, references, symbols_in
from mpiopt.transforms.frontend import linalg_ops, scalar_ops, scf_ops, shard_ops, tensor_ops
from mpiopt.transforms.frontend.importer import Importer
from mpiopt.transforms.frontend.kernel import build_kernel
from mpiopt.transforms.frontend.signature import KERNEL, LOCAL, check_attribute_names, read_signature
from mpiopt.transforms.general.lower_affine import LowerAffine

HANDLERS = scalar_ops.HANDLERS | tensor_ops.HANDLERS | linalg_ops.HANDLERS | scf_ops.HANDLERS | shard_ops.HANDLERS
_GRIDS = ("shard.grid", "sdy.mesh")


@dataclass(frozen=True)
class ImportKernel(Pass):
    """Turn kernel functions in upstream's dialects into the core."""

    name = "import-kernel"

    def run(self, root: Operation) -> None:
        # Run on a function in a nested pipeline, the pass still needs its callees and its grid.
        module = (root.parent_op() or root) if isinstance(root, func.FuncOp) else root
        symbols = symbols_in(module)
        is_export, main = _is_export(module), symbols.get("main")
        entries = [main] if is_export and isinstance(main, func.FuncOp) else _kernel_functions(module)
        functions = [function for function in entries if root in (module, function)]
        for symbol in symbols.values() if functions else ():
            if any(op.name in ("affine.for", "affine.if") for op in symbol.walk()):
                LowerAffine().run(symbol)
        kernels = [(_import_export if is_export else _import)(function, symbols) for function in functions]
        for function, kernel in zip(functions, kernels, strict=True):
            Rewriter.insert_op(kernel, InsertPoint.before(function))
        if functions:
            _erase_leftovers(module, functions)


def _is_export(module: Operation) -> bool:
    """Whether this is StableHLO. JAX's export of a function that only returns its arguments has no op of it."""
    dialects = (op.dialect_name() for op in module.walk())
    return "mhlo.num_partitions" in module.attributes or not {"stablehlo", "chlo", "sdy"}.isdisjoint(dialects)


def _import_export(function: func.FuncOp, symbols: Mapping[str, Operation]) -> core.KernelOp:
    from mpiopt.transforms.frontend.stablehlo.export import import_export

    return import_export(function, symbols)


def _kernel_functions(module: Operation) -> list[func.FuncOp]:
    """Those marked as kernels. In a module that marks none and is not per-rank code: the public ones on tensors."""
    functions = [op for op in members(module) if isinstance(op, func.FuncOp)]
    for function in functions:
        check_attribute_names(function.attributes, (KERNEL, LOCAL), function)
    if any(name in function.attributes for function in functions for name in (KERNEL, LOCAL)):
        return [op for op in functions if KERNEL in op.attributes and LOCAL not in op.attributes]
    if any(op.dialect_name() in ("mpi", "mpix", "memref", "core") for op in module.walk()):
        return []
    return [op for op in functions if not is_private(op) and not op.is_declaration and _is_on_tensors(op)]


def _is_on_tensors(function: func.FuncOp) -> bool:
    signature = function.function_type
    return any(isinstance(type, TensorType) for type in signature.inputs.data + signature.outputs.data)


def _import(function: func.FuncOp, symbols: Mapping[str, Operation]) -> core.KernelOp:
    if function.is_declaration:
        raise CompileError("a kernel needs a body", function)
    signature = read_signature(function)

    def body(importer: Importer, arguments: Sequence[SSAValue]) -> Sequence[SSAValue]:
        return importer.call(function.sym_name.data, arguments, function)

    def grid(importer: Importer) -> tuple[int | None, ...]:
        declared = [op for op in symbols.values() if isinstance(op, shard.GridOp)]
        chosen = importer.grid or (declared[0] if len(declared) == 1 else None)
        if isinstance(chosen, shard.GridOp) and 0 in chosen.sizes:
            raise CompileError("a kernel's grid needs at least one rank along each dimension", chosen)
        return chosen.sizes if isinstance(chosen, shard.GridOp) else (None,)

    kernel = build_kernel(function, signature, HANDLERS, symbols, body, grid)
    if signature.name != function.sym_name.data:
        kernel.spec = notation.replace(kernel.spec, source=function.sym_name.data)
    return kernel


def _erase_leftovers(module: Operation, imported: Sequence[Operation]) -> None:
    """Erase the imported functions, and the functions and grids that only they led to."""
    symbols = symbols_in(module)

    def reachable(roots: Sequence[Operation]) -> set[Operation]:
        found, pending = set(roots), list(roots)
        while pending:
            names = {r.root_reference.data for op in pending.pop().walk() for r in references(op)}
            new = {symbols[name] for name in names if name in symbols} - found
            found |= new
            pending += new
        return found

    absorbed = reachable(imported) | {op for op in symbols.values() if op.name in _GRIDS or is_private(op)}
    for op in absorbed - reachable([op for op in members(module) if op not in absorbed]):
        Rewriter.erase_op(op)
