"""Handlers for `scf`, `func` and `cf.assert`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from xdsl.ir import Operation, Region, SSAValue

from mpiopt.ir.diagnostics import CompileError, warn
from mpiopt.ir.dialects import arith, cf, func, scf
from mpiopt.ir.dialects._common import integers
from mpiopt.ir.index import at_least
from mpiopt.ir.xdsl_private import set_exact_name
from mpiopt.transforms.frontend.control_flow import branch, for_loop, while_loop
from mpiopt.transforms.frontend.element_loops import only_updates_elements, raise_loop
from mpiopt.transforms.frontend.importer import Handlers, Importer, Results, only_block

HANDLERS = Handlers()


def _arm(importer: Importer, region: Region) -> list[SSAValue]:
    return importer.run(region.block) if region.blocks else []


def _refuse_in_body(importer: Importer, op: Operation) -> None:
    if importer.point is not None:
        hint = "there, a loop must stand directly in the body, carry only scalars, and not use a running reduction"
        raise CompileError(f"this {op.name} cannot run inside the body of another op", op, hint=hint)


@HANDLERS.of(func.CallOp)
def _call(importer: Importer, op: func.CallOp) -> Results:
    arguments = importer.all(op.arguments)
    results = importer.call(op.callee.root_reference.data, arguments, op)
    for own, result in zip(op.results, results, strict=True):
        if own.name_hint and result not in arguments:  # the caller's name tells two calls apart
            set_exact_name(result, own.name_hint)
    return results


@HANDLERS.of(scf.ExecuteRegionOp)
def _execute_region(importer: Importer, op: scf.ExecuteRegionOp) -> Results:
    return importer.run(only_block(op))


@HANDLERS.of(scf.ForOp)
def _for(importer: Importer, op: scf.ForOp) -> Results:
    _refuse_in_body(importer, op)
    importer.require([at_least(importer.index(op.step), 1)], "the step of scf.for must be positive", op)
    if (raised := raise_loop(importer, op)) is not None:
        return raised
    if only_updates_elements(op):
        hint = "a loop is distributed if it is a map, a reduction, a scan or a scatter, with one insert for each tensor"
        warn("this loop runs one element at a time, on every rank", op, hint=hint)
    bounds, initial = importer.all((op.lb, op.ub, op.step)), importer.all(op.iter_args)
    return for_loop(importer, bounds, initial, partial(importer.run, op.body.block), op)


@HANDLERS.of(scf.WhileOp)
def _while(importer: Importer, op: scf.WhileOp) -> Results:
    _refuse_in_body(importer, op)
    before, after = (partial(importer.run, region.block) for region in op.regions)
    return while_loop(importer, importer.all(op.arguments), before, after, op)


@HANDLERS.of(scf.IfOp)
def _if(importer: Importer, op: scf.IfOp) -> Results:
    then, otherwise = (partial(_arm, importer, region) for region in op.regions)
    return branch(importer, importer[op.cond], then, otherwise, op)


@HANDLERS.of(scf.IndexSwitchOp)
def _index_switch(importer: Importer, op: scf.IndexSwitchOp) -> Results:
    builder, selector = importer.builder, importer[op.arg]

    def among(cases: Sequence[tuple[int, Region]]) -> Sequence[SSAValue]:
        if not cases:
            return _arm(importer, op.default_region)
        value, region = cases[len(cases) // 2]
        predicate = "eq" if len(cases) == 1 else "sge"
        flag = builder.insert(arith.CmpiOp(selector, builder.constant(value, selector.type), predicate)).result
        then = partial(_arm, importer, region) if len(cases) == 1 else partial(among, cases[len(cases) // 2 :])
        return branch(importer, flag, then, partial(among, cases[: len(cases) // 2]), op)

    return among(sorted(zip(integers(op.cases), op.case_regions, strict=True), key=lambda case: case[0]))


@HANDLERS.of(cf.AssertOp)
def _assert(importer: Importer, op: cf.AssertOp) -> Results:
    _refuse_in_body(importer, op)
    importer.require(importer.integers.conditions(importer[op.arg], importer.facts), op.msg.data, op)
    return ()
