"""Turns the entry function of an export into a kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation, SSAValue

from mpiopt.ir import notation
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import core, func, sdy
from mpiopt.ir.dialects._common import element_of
from mpiopt.ir.verifier import MALFORMED
from mpiopt.transforms.frontend.importer import Importer
from mpiopt.transforms.frontend.kernel import build_kernel
from mpiopt.transforms.frontend.stablehlo import (
    control,
    convolutions,
    elementwise,
    indexing,
    movement,
    reductions,
    sharding,
    sorting,
    windows,
)
from mpiopt.transforms.frontend.stablehlo.assertions import Assertions
from mpiopt.transforms.frontend.stablehlo.lowering import Lowering, Rules
from mpiopt.transforms.frontend.stablehlo.refusals import refuse_the_unsupported
from mpiopt.transforms.frontend.stablehlo.signature import Attributes, attributes_of, read_signature
from mpiopt.transforms.frontend.stablehlo.tensors import Tensor

_FAMILIES = (control, convolutions, elementwise, indexing, movement, reductions, sharding, sorting, windows)


def import_export(main: func.FuncOp, functions: Mapping[str, Operation]) -> core.KernelOp:
    assertions = Assertions()
    rules = Rules({name: rule for family in _FAMILIES for name, rule in family.RULES.items()})
    rules["@shape_assertion"] = assertions.rule
    refuse_the_unsupported(main, functions, rules)
    signature, donors = read_signature(main, functions)
    try:
        mesh = sdy.mesh_of(main)
    except MALFORMED as error:
        raise CompileError(f"'sdy.mesh' is malformed: {error}", main) from error

    def annotated(c: Lowering, x: Tensor, attributes: Attributes) -> Tensor:
        if attributes.get("mhlo.sharding", StringAttr("")) not in (StringAttr(""), StringAttr("{replicated}")):
            hint = "export with Shardy, which is JAX's default partitioner"
            raise CompileError("'mhlo.sharding' does not say which mesh axes split an array", main, hint=hint)
        if not isinstance(written := attributes.get("sdy.sharding"), sdy.ShardingAttr) or not x.shape:
            return x
        stored = c.stored(x.kind, c.array(x))
        return sharding.placed(c, stored, sharding.split_of(written.data, mesh, len(x.shape), main))

    def body(importer: Importer, arguments: Sequence[SSAValue]) -> list[SSAValue]:
        c = Lowering(importer, mesh, rules, functions)
        inputs = zip(arguments, main.args, attributes_of(main.arg_attrs, len(arguments)), strict=True)
        tensors = [annotated(c, c.stored(element_of(source.type), value), each) for value, source, each in inputs]
        results = c.call(main.sym_name.data, tensors)
        outputs = zip(results, attributes_of(main.res_attrs, len(results)), strict=True)
        return [c.array(annotated(c, result, each)) for result, each in outputs]

    kernel = build_kernel(main, signature, {}, functions, body, lambda _: (None,) * max(1, len(mesh.names)))
    kernel.spec = notation.replace(kernel.spec, source=main.sym_name.data)
    _match_donors(kernel, donors)
    assertions.drop_needless(kernel)
    return kernel


def _match_donors(kernel: core.KernelOp, donors: Sequence[str]) -> None:
    """JAX leaves a donation unmatched if a result's sharding is open. It takes the first result that can be it."""
    inputs = {p.name: (p, value.type) for p, value in zip(kernel.spec.inputs, kernel.body.args, strict=True)}
    outputs = list(kernel.spec.outputs)
    for donor, type in map(inputs.__getitem__, donors):
        for number, (output, value) in enumerate(zip(outputs, core.yielded(kernel.body), strict=True)):
            suits = (value.type, output.unsigned) == (type, donor.unsigned) and output.split in (None, donor.split)
            if suits and output.name not in inputs:
                outputs[number] = donor
                break
    kernel.spec = notation.replace(kernel.spec, outputs=tuple(outputs))
