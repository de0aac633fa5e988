"""Evaluates a `core.kernel` one point at a time, as its ops are documented. Every read is checked against its array."""

import itertools
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from xdsl.ir import Block

from mpiopt.ir.dialects import arith, core
from mpiopt.ir.dialects.core.builder import identity
from mpiopt.runner.interpreter.core import Interpreter, constant, dtype_of


class RequirementFailed(Exception):
    pass


@cache
def _code(text: str):
    return compile(text, "<index>", "eval")


class CoreInterpreter(Interpreter):
    def __init__(self, module, sizes: Mapping[str, int]) -> None:
        super().__init__(module)
        self.names = dict(sizes)

    def number(self, index) -> int:
        return eval(_code(str(index)), {}, self.names)

    def holds(self, conditions) -> bool:
        return all(self.number(condition.slack) >= 0 for condition in conditions)

    def place(self, at) -> tuple[int, ...]:
        return tuple(map(self.number, at))

    def blank(self, result, fill=0):
        type = result.type
        return np.full([max(0, extent) for extent in self.place(type.shape)], dtype_of(type.element).cast(fill))

    def points(self, domain, backwards=()):
        ranges = [range(self.number(span.extent))[:: -1 if span.index in backwards else 1] for span in domain]
        for point in itertools.product(*ranges):
            self.names.update(zip((span.name for span in domain), point, strict=True))
            yield point

    def execute(self, ops) -> None:
        for op in ops:
            if op.dialect_name() != "core":
                super().execute([op])
                continue
            results = getattr(self, "_" + op.name.removeprefix("core."))(op, *(self.values[v] for v in op.operands))
            self.values.update(zip(op.results, map(np.asarray, results or ()), strict=True))

    def _index(self, op):
        return [np.int64(self.number(op.spec.value))]

    def _let(self, op, value):
        self.names[str(op.spec.symbol)] = int(value)

    def _require(self, op):
        if not self.holds(op.spec.conditions):
            raise RequirementFailed(op.spec.message)

    def _read(self, op, array):
        at = self.place(op.spec.at)
        assert all(0 <= i < n for i, n in zip(at, array.shape, strict=True)), f"{op} reads {at} of {array.shape}"
        return [array[at]]

    def _when(self, op):
        return self.run(op.body if self.holds(op.spec.conditions) else op.otherwise)

    def _table(self, op):
        return [constant(op.values)]

    def _place(self, op, array):
        return [array]

    def _compute(self, op):
        outputs = list(zip(op.spec.outputs, op.results, core.yielded(op.body), strict=True))
        arrays = [self.blank(r, identity(o.combine, r.type.element) if o.combine else 0) for o, r, _ in outputs]
        for _ in self.points(op.domain):
            for (output, _, scalar), array, value in zip(outputs, arrays, self.run(op.body), strict=True):
                at = self.place(output.at)
                if not output.combine:
                    array[at] = value
                elif all(0 <= i < n for i, n in zip(at, array.shape, strict=True)):
                    array[at] = self._combined(output.combine, scalar.type, array[at], value)
        return arrays

    def _combined(self, name, type, *values):
        combiner = _combiner(name, type)
        self.values.update(zip(combiner.operands, map(np.asarray, values), strict=True))
        self.execute([combiner])
        return self.values[combiner.result]

    def _fold(self, op, *initial):
        state, scans = [array.copy() for array in initial], [self.blank(result) for result in op.results]
        parallel = [span.index for span in op.domain if span.index not in op.spec.along]
        for point in self.points(op.domain, op.spec.along if op.spec.reverse else ()):
            at = self.place(parallel)
            values = self.run(op.body, [np.asarray(array[at]) for array in state])
            for array, scan, value in zip(state, scans, values, strict=True):
                array[at] = value
                if op.spec.scan:
                    scan[point] = value
        return scans if op.spec.scan else state


@cache
def _combiner(name, type):
    kind = next(op for op in arith.DIALECT.operations if op.name == f"arith.{name}")
    return kind(*Block(arg_types=[type, type]).args)


def evaluate_kernel(module, kernel: core.KernelOp, sizes: Mapping[str, int], arguments: Sequence) -> list[np.ndarray]:
    with np.errstate(all="ignore"):
        return CoreInterpreter(module, sizes).run(kernel.body, [np.asarray(argument) for argument in arguments])
