"""Views of memory: which cells they share, and what the cells hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from math import prod

from xdsl.ir import Attribute

from mpiopt.analysis.findings import Doubt
from mpiopt.analysis.rehearsal.values import Number, Storage, Value, View, derived, digest, guess

FOLLOWED = 64
"""The most elements of a view that are followed one by one."""


def dense_strides(sizes: Sequence[Number]) -> tuple[int, ...]:
    return tuple(prod(size.value for size in sizes[axis + 1 :]) for axis in range(len(sizes)))


def allocate(element: Attribute, sizes: Sequence[Number], contents: Number) -> View:
    storage = Storage(contents, prod(size.value for size in sizes))
    return View(storage, element, 0, tuple(sizes), dense_strides(sizes), derived(0, sizes).doubt)


def cell_of(view: View, indices: Sequence[Number]) -> View:
    offset = view.offset + sum(index.value * stride for index, stride in zip(indices, view.strides, strict=True))
    return View(view.storage, view.element, offset, (), (), derived(0, indices, view.doubt).doubt)


def is_dense(view: View) -> bool:
    steps = zip(view.sizes, view.strides, dense_strides(view.sizes), strict=True)
    return all(size.value == 1 or stride == dense for size, stride, dense in steps)


def addresses(view: View) -> Iterator[int]:
    """The first FOLLOWED, in row-major order."""
    axes = zip(view.sizes, view.strides, strict=True)
    steps = [[index * stride for index in range(min(size.value, FOLLOWED))] for size, stride in axes]
    return (view.offset + sum(point) for point in islice(product(*steps), FOLLOWED))


def _contains(view: View, address: int) -> bool:
    rest = address - view.offset
    for stride, size in sorted(zip(view.strides, (size.value for size in view.sizes), strict=True), reverse=True):
        if size <= 0:
            return False
        if stride > 0 and rest > 0:
            rest -= min(rest // stride, size - 1) * stride
    return rest == 0


def overlap(a: View, b: View) -> bool:
    """Whether the views have a cell in common. It can miss one that is far into both."""
    if a.storage is not b.storage:
        return False
    if not a.sizes:
        return _contains(b, a.offset)
    return any(_contains(other, address) for one, other in ((a, b), (b, a)) for address in addresses(one))


def load(view: View, address: int) -> Value:
    storage = view.storage
    if address not in storage.cells or storage.blurred:
        return guess(view.element, storage.rest, address)
    value = storage.cells[address]
    return replace(value, doubt=view.doubt) if isinstance(value, Number) and view.doubt > value.doubt else value


def contents(view: View) -> list[Value] | None:
    return [load(view, address) for address in addresses(view)] if view.count.value <= FOLLOWED else None


def fingerprint(value: Value) -> Number:
    """Stands for a value, and for a view its contents."""
    if not isinstance(value, View):
        return value if isinstance(value, Number) else Number(0)
    held = contents(value) or [value.storage.rest, *value.storage.cells.values()]
    return digest(0, (item for item in held if isinstance(item, Number)))


def write(view: View, values: Sequence[Value]) -> None:
    view.storage.cells.update(zip(addresses(view), values, strict=False))


def scramble(view: View, source: Number) -> None:
    """Overwrite a view with something unknown that depends on `source`."""
    storage, count = view.storage, view.count.value
    if count >= storage.size:
        storage.rest, storage.cells = source, {}
    elif count <= FOLLOWED and view.doubt < Doubt.GUESSED:
        write(view, [guess(view.element, source, position) for position in range(count)])
    else:
        storage.rest, storage.cells = digest(0, [storage.rest, source]), {}


def copy(source: View, target: View) -> None:
    if (values := contents(source)) is None:
        scramble(target, fingerprint(source))
    else:
        write(target, values)
