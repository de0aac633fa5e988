"""Fixes the kernel's signature, and makes its size symbols mean what the caller passes.

A LOCAL size `N` becomes this rank's extent, and its GLOBAL one becomes `N_global`, which costs a collective. So where
no op looks across an axis or asks for a position along it, the split is dropped and the rank simply works on `N`
elements:

    compute [Span(j, N, split=columns)] { read %x[j] * float(N) }

becomes

    global_sizes [N_global]
    compute [Span(j, N)] { read %x[j] * float(N_global) }
"""

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from mpiopt.analysis.accesses import guarded_ops
from mpiopt.ir import notation
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import array_type, is_array
from mpiopt.ir.dialects.core.builder import Symbols
from mpiopt.ir.index import Index
from mpiopt.ir.layout import Split
from mpiopt.ir.notation import Record, replace
from mpiopt.ir.record_ops import RecordOp
from mpiopt.targets.contract import contract_of, make_contract, set_contract
from mpiopt.transforms.kernel_pass import PARTITIONED, Form, KernelPass, kernels_in, rewrite_records, statements
from mpiopt.transforms.prologue import symbols_of


@dataclass(frozen=True)
class BindContract(KernelPass):
    """Fix the C signature, and tell LOCAL sizes from GLOBAL ones."""

    name = "bind-contract"
    earliest = Form.PARTITIONED

    stem: str = ""

    def run(self, root: Operation) -> None:
        kernels = kernels_in(root)
        if self.stem and len(kernels) > 1:
            raise CompileError("--name names one kernel, but the module has several", kernels[1], hint="rename them")
        super().run(root)

    def rewrite(self, kernel: core.KernelOp) -> None:
        if contract_of(kernel):
            return
        interface = kernel.spec
        named = replace(interface, name=self.stem or interface.name, source=interface.source or interface.name)
        contract = make_contract(named, kernel.body.arg_types, [v.type for v in core.yielded(kernel.body)], kernel)
        set_contract(kernel, contract)
        del kernel.attributes[PARTITIONED]
        symbols = Symbols.of(kernel)
        local = {argument.name: split for argument in contract.values for split in argument.layout if split}
        renamed = {name: symbols.fresh(f"{name}_global") for name in local}
        private = {notation.substitute(s, renamed): Index.symbol(n) for n, s in local.items() if _is_private(kernel, s)}
        rewrite_records(kernel, lambda record: _unsplit(notation.substitute(record, renamed), private))

        used = {name for op in kernel.body.walk() for name in symbols_of(op)}
        used |= notation.symbols_in([array_type(arg).geometry for arg in kernel.body.args if is_array(arg)])
        sizes = tuple(
            core.GlobalSize(symbol, Index.symbol(name), notation.substitute(local[name], renamed))
            for name, symbol in renamed.items()
            if str(symbol) in used
        )
        if sizes:
            assert kernel.body.first_op is not None
            op = core.GlobalSizesOp(core.GlobalSizes(sizes))
            op.location = kernel.location
            kernel.body.insert_op_before(op, kernel.body.first_op)


def _unsplit(record: Record, private: dict[Split, Index]) -> Record:
    if isinstance(record, core.Geometry) and record.layout:
        shape = tuple(private.get(s, n) if s else n for s, n in zip(record.layout, record.shape, strict=True))
        return replace(
            record, shape=shape, layout=tuple(None if split in private else split for split in record.layout)
        )
    if isinstance(record, core.Iteration):
        domain = (core.Span(s.index, private[s.split]) if s.split and s.split in private else s for s in record.domain)
        return replace(record, domain=tuple(domain))
    return record


def _is_private(kernel: core.KernelOp, split: Split) -> bool:
    """Whether a rank's work along this split is the same wherever its part of the axis lies."""
    return all(_ignores_position(op, split) for op in statements(kernel.body))


def _ignores_position(op: Operation, split: Split) -> bool:
    arrays = [array_type(value) for value in (*op.operands, *op.results) if is_array(value)]
    axes = [extent for array in arrays for extent, s in zip(array.shape, array.layout, strict=True) if s == split]
    if any(extent != split.parent for extent in axes):
        return False
    if isinstance(op, core.FetchOp):
        return not axes and all(reach.split != split for need in op.spec.needs for reach in need)
    if isinstance(op, core.CombineOp):
        return (split in arrays[0].layout) == (split in arrays[1].layout)
    if isinstance(op, core.OwnOp):
        return op.spec.split != split
    if not isinstance(op, core.DomainOp):
        return True
    spans = [span for span in op.domain if span.split == split]
    if any(span.extent != split.parent or span.index in getattr(op.spec, "along", ()) for span in spans):
        return False
    indices, names = [span.index for span in spans], {span.name for span in spans}
    accesses: list[tuple[tuple[Index, ...], SSAValue]] = [
        (output.at, result) for output, result in zip(getattr(op.spec, "outputs", ()), op.results, strict=False)
    ]
    for inner, _ in guarded_ops(op.body):
        if isinstance(inner, core.ReadOp):
            accesses.append((inner.spec.at, inner.array))
        elif isinstance(inner, RecordOp) and notation.symbols_in(inner.spec) & names:
            return False
    return all(
        index in indices if theirs == split else index.symbols.isdisjoint(names)
        for at, array in accesses
        for index, theirs in zip(at, array_type(array).layout, strict=True)
    )
