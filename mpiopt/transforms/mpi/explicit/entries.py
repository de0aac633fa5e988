"""Handing the functions of a module to the verifier's analyses, each kernel with what its contract says."""

from collections.abc import Collection, Iterator

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation

from mpiopt.analysis.calls import callee_of
from mpiopt.analysis.findings import Finding
from mpiopt.analysis.mpi_rules import narrow_reductions, stale_tails
from mpiopt.analysis.rehearsal.interpreter import Summaries
from mpiopt.analysis.rehearsal.scenarios import Entry
from mpiopt.analysis.rehearsal.verdict import faults_of
from mpiopt.ir.dialects import func, index
from mpiopt.ir.index import Index
from mpiopt.transforms.frontend.signature import LOCAL
from mpiopt.transforms.general.lower_affine import LowerAffine
from mpiopt.transforms.mpi.explicit.functions import functions
from mpiopt.transforms.mpi.explicit.tiles import read_local_kernel


def faults_of_functions(root: Operation, replicatable: Collection[str]) -> Iterator[Finding]:
    """A function that others call is checked as part of them, since they may finish what it starts."""
    yield from narrow_reductions(root)
    root, summaries = _in_plain_ops(root), Summaries()
    called = {
        callee for function in functions(root) for op in function.walk() if (callee := callee_of(op)) is not function
    }
    for function in functions(root):
        if LOCAL in function.attributes:
            entry = _kernel(function, replicatable)
            yield from stale_tails(entry)
        elif function not in called and not function.is_declaration:
            entry = Entry(function)
        else:
            continue
        if summaries[function].communicates:
            yield from faults_of(entry, summaries)


def _in_plain_ops(root: Operation) -> Operation:
    """`root`, or a copy in which `scf` and `arith` stand for `affine` and `index`."""
    if all(op.dialect_name() not in ("affine", "index") for op in root.walk()):
        return root
    copy = root.clone()
    for original, twin in zip(root.walk(), copy.walk(), strict=True):
        twin.location = original.location
    LowerAffine().run(copy)
    for op in [op for op in copy.walk() if isinstance(op, index.IndexOperation)]:
        assert op.parent is not None
        op.parent.insert_op_before(plain := op.as_arith(op.operands), op)
        op.results[0].replace_all_uses_with(plain.results[0])
        op.parent.erase_op(op)
    return copy


def _kernel(function: func.FuncOp, replicatable: Collection[str]) -> Entry:
    kernel = read_local_kernel(function, "", replicatable)
    by_name = {argument.name: argument for argument in kernel.contract.arguments}
    described = {value: by_name[name] for value, name in zip(function.args, kernel.parameters, strict=True)}
    tiles = {
        value: tuple(zip(argument.shape, argument.layout, strict=True))
        for value, argument in described.items()
        if isinstance(value.type, MemRefType)
    }
    sizes = {
        value: (Index.symbol(argument.name), next(iter(argument.layout), None))
        for value, argument in described.items()
        if argument.kind == "size"
    }
    return Entry(function, True, kernel.contract.grid, tiles, sizes)
