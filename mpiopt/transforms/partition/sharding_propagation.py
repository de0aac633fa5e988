"""Gives every array a layout, and every op a split of its indices.

    %x: array<f32 ([M, N])>, split = [[], [0]]
    %top = compute [Span(i, M), Span(j, N)] ... : array<f32 ([M])>

becomes

    %x: array<f32 ([M, N], layout=[None, Split([0], N)])>
    %top = compute [Span(i, M), Span(j, N, split=Split([0], N))] ... : array<f32 ([M], layout=[None])>

Annotations spread forwards and backwards, through loops, and conflicts are settled by the bytes moved. Afterwards a
map's result has the layout of its indices, and the receivers of a carried value share one layout.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from xdsl.ir import Operation, SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import reads_of, variables_of
from mpiopt.analysis.control import Operand, loop_depth, slots_of
from mpiopt.analysis.facts import Facts
from mpiopt.ir.diagnostics import CompileError, suggestion, warn
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import array_type, is_array
from mpiopt.ir.dialects.core.builder import Symbols
from mpiopt.ir.index import ZERO, Index
from mpiopt.ir.layout import Layout, Range
from mpiopt.ir.notation import replace
from mpiopt.ir.xdsl_private import set_type
from mpiopt.transforms.kernel_pass import KernelPass, kernels_in, statements
from mpiopt.transforms.partition.graph import Home, Link, Machine, Node, first_axis
from mpiopt.transforms.partition.search import Search, alternatives
from mpiopt.transforms.stages import reach_core

TRIPS = 16
"""How often a loop is taken to run."""
MEMORY = 0.05
"""What holding an element costs, in bytes moved."""


@dataclass(frozen=True)
class ShardingPropagation(KernelPass):
    """Give every array a layout, from the annotations or with `auto` by the least communication."""

    name = "sharding-propagation"
    needs_module = True

    auto: bool = False
    replicatable: tuple[str, ...] = ()

    def run(self, root: Operation) -> None:
        module = reach_core(root)
        kernels = kernels_in(module)
        known = [parameter.name for kernel in kernels for parameter in kernel.spec.inputs + kernel.spec.outputs]
        for name in self.replicatable if kernels else ():
            if name not in known:
                warn(f"no kernel has an array '{name}' to make replicatable{suggestion(name, known)}", kernels[0])
        super().run(module)

    def rewrite(self, kernel: core.KernelOp) -> None:
        if is_propagated(kernel):
            return
        _extend_allowlist(kernel, self.replicatable)
        graph = _Graph(kernel)
        search = Search(graph.nodes, graph.machine)
        free = sorted((node for node in graph.parameters if not node.grid), key=lambda node: not node.must_split)
        seeds = [(node, first_axis(node.domain)) for node in free if node.must_split or not self.auto]
        if self.auto:
            seeds = _best_seeds(search, free, seeds)
        search.settle(seeds)
        graph.annotate()


def is_propagated(kernel: core.KernelOp) -> bool:
    return all(array_type(value).geometry.layout is not None for value in core.yielded(kernel.body))


def _best_seeds(search: Search, free: list[Node], seeds: list[tuple[Node, Layout]]) -> list[tuple[Node, Layout]]:
    """Greedily, the choices for the largest parameters that lower the total cost."""
    best, fixed = search.settle(seeds), 0
    for node in sorted(free, key=lambda node: -cost.nominal_volume(span.extent for span in node.domain))[:6]:
        trials = [[*seeds[:fixed], (node, layout), *seeds[fixed:]] for layout in alternatives(node, search.machine)]
        total, number = min((search.settle(trial), number) for number, trial in enumerate(trials))
        if total < 0.99 * best:
            best, seeds, fixed = total, trials[number], fixed + 1
    return seeds


def _extend_allowlist(kernel: core.KernelOp, names: tuple[str, ...]) -> None:
    interface = kernel.spec
    allowed = {*names, *(p.name for p in interface.inputs + interface.outputs if p.replicatable)}
    inputs, outputs = (
        tuple(replace(parameter, replicatable=parameter.name in allowed) for parameter in parameters)
        for parameters in (interface.inputs, interface.outputs)
    )
    kernel.spec = replace(interface, inputs=inputs, outputs=outputs)


def _always_split(kernel: core.KernelOp) -> frozenset[str]:
    ports = zip(kernel.spec.inputs + kernel.spec.outputs, (*kernel.body.args, *core.yielded(kernel.body)), strict=True)
    split: set[str] = set()
    whole: set[str] = set()
    for parameter, value in ports:
        if is_array(value) and parameter.split:
            for grid, extent in zip(parameter.split, array_type(value).shape, strict=True):
                (split if grid else whole).update(extent.symbols)
    return frozenset(split - whole)


class _Graph:
    def __init__(self, kernel: core.KernelOp) -> None:
        self.kernel, self.machine = kernel, Machine(kernel.spec.grid, _always_split(kernel))
        self.symbols, self.facts = Symbols.of(kernel), Facts.of(kernel)
        self.scope = frozenset(map(str, kernel.spec.sizes))
        self.nodes: list[Node] = []
        self.parameters: list[Node] = []
        self.homes: dict[SSAValue, Home] = {}
        self.ops: dict[core.DomainOp[Any], Node] = {}
        self.outputs: list[Node] = []
        self.moved: dict[Hashable, dict[tuple[Layout, Layout], float]] = {}

        results = {parameter.name: parameter for parameter in kernel.spec.outputs}
        inputs = {}
        for parameter, argument in zip(kernel.spec.inputs, kernel.body.args, strict=True):
            if is_array(argument):
                twin = results.get(parameter.name, parameter)
                merged = replace(parameter, split=parameter.split or twin.split, cyclic=parameter.cyclic or twin.cyclic)
                inputs[parameter.name] = self._parameter(merged, argument)
                self._house(inputs[parameter.name], argument)
        pending = [sending for op in statements(kernel.body) for sending in self._add(op)]
        for parameter, value in zip(kernel.spec.outputs, core.yielded(kernel.body), strict=True):
            self.outputs.append(inputs.get(parameter.name) or self._parameter(parameter, value))
            pending.append((self.outputs[-1], value, 1))
        for port, value, weight in pending:
            self._link(port, value, tuple(span.index for span in port.domain), weight, hands_over=True)

    def _port(self, array: SSAValue) -> Node:
        shape = array_type(array).shape
        node = Node(tuple(map(core.Span, self.symbols.indices(len(shape)), shape)), self.scope, work=MEMORY)
        self.nodes.append(node)
        return node

    def _house(self, port: Node, *arrays: SSAValue) -> Node:
        self.homes.update(dict.fromkeys(arrays, Home(port, tuple(range(len(port.domain))))))
        return port

    def _parameter(self, parameter: core.Parameter, array: SSAValue) -> Node:
        node = self._port(array)
        node.widths = parameter.cyclic or (0,) * len(node.domain)
        node.must_split = not parameter.replicatable and any(span.extent != 1 for span in node.domain)
        node.grid = parameter.split
        if not node.grid and any(node.widths):
            dimensions = iter(range(len(self.machine.grid)))
            node.grid = tuple(
                tuple(d for d in [next(dimensions, None)] if d is not None) if w else () for w in node.widths
            )
        if node.grid and node.must_split and not any(node.grid):
            where = array.owner if isinstance(array.owner, Operation) else getattr(array, "location", None)
            raise CompileError(
                f"'{parameter.name}' would be whole on every rank, but it is not on the replication allowlist",
                where or self.kernel,
                hint=f"split one of its axes, mark it mpiopt.replicatable, or pass --replicatable {parameter.name}",
            )
        self.parameters.append(node)
        return node

    def _link(self, user: Node, array: SSAValue, at: tuple[Index, ...], weight: float, **details: Any) -> None:
        details.setdefault("bounds", {span.name: Range(ZERO, span.extent) for span in user.domain})
        link = Link(user, self.homes[array], array, at, facts=self.facts, weight=weight, **details)
        link.moved = self.moved.setdefault(link.form, link.moved)
        for node in {user, link.home.node}:
            node.links.append(link)

    def _add(self, op: Operation) -> list[tuple[Node, SSAValue, float]]:
        """Adds the nodes of one statement, and returns the values sent to its ports, which may come later."""
        weight = TRIPS ** loop_depth(op)
        if isinstance(op, core.LetOp) and op.parent is self.kernel.body and len(self.scope) < 64:
            self.scope |= op.spec.symbol.symbols
        elif isinstance(op, core.DomainOp):
            self._add_computation(op, weight)
        elif isinstance(op, core.TableOp):
            self._house(self._port(op.result), op.result).grid = ((),) * len(array_type(op.result).shape)
        elif isinstance(op, core.PlaceOp):
            port = self._house(self._port(op.result), op.result)
            port.grid = op.spec.split
            return [(port, op.operands[0], weight)]
        sent = []
        for slot in slots_of(op):
            if is_array(slot.result):
                port = self._house(self._port(slot.result), *slot.receivers)
                sent += [(port, sender.value, TRIPS ** loop_depth(sender.op)) for sender in slot.senders]
        return sent

    def _add_computation(self, op: core.DomainOp[Any], weight: float) -> None:
        node = self.ops[op] = Node(op.domain, self.scope, work=weight * min(1 + cost.work(op), 8) / 4)
        self.nodes.append(node)
        for read in reads_of(op):
            self._link(node, read.array, read.at, weight, bounds=read.bounds)
        position = {span.index: axis for axis, span in enumerate(op.domain)}
        if isinstance(op, core.FoldOp):
            along = [position[index] for index in op.spec.along]
            node.ordered, node.whole = frozenset(along[:1]), frozenset(along[1:])
            parallel = tuple(index for index in position if index not in op.spec.along)
            for start, result in zip(op.operands, op.results, strict=True):
                self._link(node, start, parallel, weight)
                self.homes[result] = Home(node, tuple(position[i] for i in (position if op.spec.scan else parallel)))
            return
        if not isinstance(op, core.ComputeOp):
            raise CompileError(f"'{op.name}' cannot be partitioned as it stands", op, hint="run --normalize-core first")
        for output, result in zip(op.spec.outputs, op.results, strict=True):
            if output.combine:
                self._house(self._port(result), result)
                self._link(node, result, output.at, weight, bounds=variables_of(op), reduces=True)
            else:
                self.homes[result] = Home(node, tuple(position[index] for index in output.at))

    def annotate(self) -> None:
        for array, home in self.homes.items():
            set_type(array, array_type(array).having(layout=home.layout(home.node.choice or ())))
        for op, node in self.ops.items():
            domain = tuple(replace(span, split=split) for span, split in zip(op.domain, node.choice or (), strict=True))
            op.spec = replace(op.spec, domain=domain)
        # A value reaches a loop, a branch or the caller through a placement, whose type records the layout there.
        returned = core.terminator(self.kernel.body)
        for position, node in enumerate(self.outputs):
            _send_as(Operand(returned, position), node.choice or ())
        for slot in (slot for op in statements(self.kernel.body) for slot in slots_of(op) if is_array(slot.result)):
            for sender in slot.senders:
                _send_as(sender, array_type(slot.result).layout)


def _send_as(sender: Operand, layout: Layout) -> None:
    value, block = sender.value, sender.op.parent
    if block and array_type(value).layout != layout:
        grid = tuple(split.grid if split else () for split in layout)
        place = core.PlaceOp(core.Placement(grid), [value], [array_type(value).having(layout=layout)])
        place.location = value.owner.location if isinstance(value.owner, Operation) else sender.op.location
        block.insert_op_before(place, sender.op)
        sender.set(place.result)
