"""A loop nest over operands that affine maps index: the meaning of every structured `linalg` op.

It runs box by box, each in one NumPy step. An array of a box has an axis for each loop, of length 1 where it does
not vary. No output element sees its updates out of order, except in `accumulate`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from xdsl.ir import Block, Operation
from xdsl.ir.affine import AffineDimExpr, AffineExpr

from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter import arith
from mpiopt.runner.interpreter.affine import value_of
from mpiopt.runner.interpreter.core import Interpreter, dtype_of, is_tensor

Box = tuple[range, ...]
Access = Sequence[AffineExpr]
Body = Callable[[list[Array], Sequence[Array]], Sequence[Array]]
"""Takes an element of each operand and the indices of the loops, and gives an element of each output."""

_BOX_POINTS = 1 << 18
_FACTOR_ELEMENTS = 1 << 25


def _tree(function: arith.Function, terms: Array, axes: Sequence[int]) -> Array:
    """Reduce some axes to length 1 by halving them, for any function that is associative and commutative."""
    for axis in axes:
        terms = np.moveaxis(terms, axis, 0)
        while (count := len(terms)) > 1:
            halves = np.asarray(function(terms[: count // 2], terms[count - count // 2 :]))
            terms = np.concatenate([halves, terms[count // 2 : count // 2 + 1]]) if count % 2 else halves
        terms = np.moveaxis(terms, 0, axis)
    return terms


def _sum_in_order(start: Array, terms: Array, axes: Sequence[int]) -> Array:
    rows = np.moveaxis(terms, axes, range(-len(axes), 0)).reshape(start.size, -1)
    return np.cumsum(np.hstack([start.reshape(-1, 1), rows]), axis=1)[:, -1].reshape(start.shape)


def view_of(array: Array, axes: Sequence[slice | None]) -> Array:
    """A view even of an array with no axes, where plain indexing would give a copy."""
    return array[tuple(axes)] if axes else array


def _loops_of(access: Access) -> list[int]:
    return [index.position for index in access if isinstance(index, AffineDimExpr)]


def takes_lanes(interpreter: Interpreter, block: Block) -> bool:
    """Whether a body can run for many points at once, which it cannot if it computes a tensor for each."""
    return all(
        takes_lanes(interpreter, interpreter.body_of(op.get_attr_or_prop("callee")))
        if op.name == "func.call"
        else not ((op.operands or op.regions) and any(map(is_tensor, op.results)))
        for op in block.walk()
    )


class Nest:
    def __init__(self, interpreter: Interpreter, op: Operation, accesses: Sequence[Access], operands: Sequence[Array]):
        self.interpreter, self.op, self.accesses = interpreter, op, accesses
        self.inputs = len(operands) - len(op.results)
        self.dtypes = [dtype_of(result.type, op) for result in op.results]
        self.operands = [*operands[: self.inputs], *map(np.array, operands[self.inputs :])]
        extents: dict[int, int] = {}
        for access, operand in zip(accesses, operands, strict=True):
            for index, extent in zip(access, operand.shape, strict=True):
                if isinstance(index, AffineDimExpr):
                    known = extents.setdefault(index.position, extent)
                    interpreter.require(known == extent, op, f"has both {known} and {extent} as the extent of a loop")
        self.box = tuple(range(extents[loop]) for loop in range(len(extents)))
        stores = accesses[self.inputs :]
        self.parallel = [loop for loop in range(len(extents)) if all(loop in _loops_of(store) for store in stores)]
        self.ordered = [loop for loop in range(len(extents)) if loop not in self.parallel]

    @property
    def only_accumulates(self) -> bool:
        """Whether the ordered loops stay on one element of each output."""
        stores = self.accesses[self.inputs :]
        return not any(index.used_dims() & set(self.ordered) for store in stores for index in store)

    def map(self, body: Body, *, lanes: bool = True) -> list[Array]:
        """Run a body at every point: the parallel loops at once if `lanes`, and the others in order."""
        stepped = self.ordered if lanes else range(len(self.box))
        for block in self._split(self.box, lambda box: math.prod(len(box[i]) for i in self.parallel) > _BOX_POINTS):
            steps = ([range(i, i + 1) for i in run] if loop in stepped else [run] for loop, run in enumerate(block))
            for box in itertools.product(*steps):
                elements, point = self._read_all(box), self._point(box)
                if not lanes:
                    elements, point = ([x.reshape(()) for x in arrays] for arrays in (elements, point))
                # A result can be a view of another output, which an earlier store would change.
                results = [np.array(x) if len(self.dtypes) > 1 else x for x in body(elements, point)]
                for number, result in enumerate(results):
                    self._write(self.inputs + number, box, self.dtypes[number].cast(result))
        return self.operands[self.inputs :]

    def accumulate(self, combiners: Sequence[str], terms: Body) -> list[Array]:
        """Combine a term from every point into each output, in any order. Floats are rounded once, at the end."""
        self._widen()
        for box in self._split(self.box, lambda box: math.prod(map(len, box)) > _BOX_POINTS):
            elements = self._read_all(box)
            for number, (combiner, term) in enumerate(zip(combiners, terms(elements, self._point(box)), strict=True)):
                function, old = arith.FUNCTIONS[combiner], elements[self.inputs + number]
                every = np.broadcast_to(term.astype(old.dtype), [*map(len, box)])
                if combiner == "arith.addf" and self.interpreter.sums_in_order:
                    new = _sum_in_order(old, every, self.ordered)
                else:
                    new = np.asarray(function(old, _tree(function, every, self.ordered)))
                self._write(self.inputs + number, box, new)
        return self.operands[self.inputs :]

    def contract(self, factors: Body) -> list[Array]:
        """Add the product of two factors from every point to the one output, without forming all the products."""
        self._widen()

        def too_large(box: Box) -> bool:
            loops = (set().union(*(index.used_dims() for index in access)) for access in self.accesses)
            return any(math.prod(len(box[loop]) for loop in used) > _FACTOR_ELEMENTS for used in loops)

        for box in self._split(self.box, too_large):
            elements = self._read_all(box)
            old, arguments, varying = elements[-1], list[Array | list[int]](), set[int]()
            for factor in factors(elements, self._point(box)):
                loops = [loop for loop, extent in enumerate(factor.shape) if extent > 1]
                arguments += [factor.squeeze().astype(old.dtype), loops]
                varying.update(loops)
            repeats = math.prod(len(box[loop]) for loop in self.ordered if loop not in varying)
            total = np.einsum(*arguments, [loop for loop in self.parallel if loop in varying], optimize=True)
            shape = [len(run) if loop in varying and loop in self.parallel else 1 for loop, run in enumerate(box)]
            self._write(self.inputs, box, old + np.reshape(total, shape) * np.asarray(repeats).astype(old.dtype))
        return self.operands[self.inputs :]

    def _widen(self) -> None:
        wide = np.float32 if self.interpreter.sums_in_order else np.float64
        for number, dtype in enumerate(self.dtypes, self.inputs):
            if dtype.is_float:
                self.operands[number] = self.operands[number].astype(np.promote_types(dtype.numpy, wide))

    def _split(self, box: Box, too_large: Callable[[Box], bool]) -> Iterator[Box]:
        if not all(box):
            return
        if not too_large(box):
            yield box
            return
        loop = next(loop for loop in (*self.parallel, *self.ordered) if len(box[loop]) > 1)
        middle = len(box[loop]) // 2
        for half in (box[loop][:middle], box[loop][middle:]):
            yield from self._split((*box[:loop], half, *box[loop + 1 :]), too_large)

    @staticmethod
    def _point(box: Box) -> list[Array]:
        return list(np.ix_(*(np.arange(run.start, run.stop) for run in box)))

    def _read_all(self, box: Box) -> list[Array]:
        return [self._read(number, box) for number in range(len(self.operands))]

    def _read(self, number: int, box: Box) -> Array:
        view = self._view(number, box)
        return self.operands[number][self._indices(number, box)] if view is None else view

    def _write(self, number: int, box: Box, values: Array) -> None:
        view = self._view(number, box)
        if view is None:
            self.operands[number][self._indices(number, box)] = values
        else:
            view[...] = values

    def _view(self, number: int, box: Box) -> Array | None:
        """An operand's part of a box, if its access only permutes some of the loops."""
        loops = _loops_of(self.accesses[number])
        if len(set(loops)) < len(self.accesses[number]):
            return None
        part = view_of(self.operands[number], [slice(box[loop].start, box[loop].stop) for loop in loops])
        in_order = part.transpose(sorted(range(len(loops)), key=loops.__getitem__))
        return view_of(in_order, [slice(None) if loop in loops else None for loop in range(len(box))])

    def _indices(self, number: int, box: Box) -> tuple[Array, ...]:
        point = self._point(box)
        indices = [value_of(index, point) for index in self.accesses[number]]
        for index, extent in zip(indices, self.operands[number].shape, strict=True):
            self.interpreter.require(index.min() >= 0 and index.max() < extent, self.op, "indexes out of bounds")
        return tuple(np.array(index, ndmin=len(box)) for index in indices)
