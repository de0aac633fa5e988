"""One small C function for each distinct nest. Nests that differ only in their arrays and their box share it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import PurePath

from xdsl.dialects.builtin import ArrayAttr, FunctionType, StringAttr
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.analysis.facts import Facts
from mpiopt.analysis.hazards import Sweep
from mpiopt.ir import notation
from mpiopt.ir.diagnostics import position_of
from mpiopt.ir.dialects import func, tile
from mpiopt.ir.dialects.core import ArrayType, array_type, is_array
from mpiopt.ir.dialects.core.builder import Symbols, names_bound_by
from mpiopt.ir.index import Index
from mpiopt.ir.layout import Range
from mpiopt.ir.record_ops import RecordOp
from mpiopt.targets.contract import function_with
from mpiopt.transforms.kernel_pass import rewrite_records
from mpiopt.transforms.loops.code import INDEX, Code, helper_type, pointer_to
from mpiopt.transforms.loops.gemm_loops import emit_gemm
from mpiopt.transforms.loops.nest_loops import NestLoops, emit_nest
from mpiopt.transforms.loops.schedule import innermost_span
from mpiopt.transforms.loops.sheet_loops import SheetLoops, is_a_sheet
from mpiopt.transforms.simplify.bodies import constant_of, exact_properties


def source_line(op: Operation) -> str:
    """The input's own name is left out, so that the C does not depend on it. A file that it cites is named."""
    position, module = position_of(op), op.get_toplevel_object()
    home = position_of(module) if isinstance(module, Operation) else None
    if position and home and position.file == home.file:
        return f"line {position.line}"
    return f"{PurePath(position.file).name}:{position.line}" if position else ""


def c_type(kind: Attribute, written: bool = True) -> Attribute:
    if isinstance(kind, ArrayType):
        return helper_type("mpiopt_field") if kind.geometry.fetched == "halo" else pointer_to(kind.element, written)
    return helper_type("void") if isinstance(kind, tile.BytesType) else kind


@dataclass(frozen=True)
class Call:
    function: func.FuncOp
    values: Sequence[SSAValue]
    indices: Sequence[Index]


def _inputs(op: Operation) -> list[SSAValue]:
    """The values from outside: arrays first, and among them those written."""
    operands = (value for inner in op.walk() for value in inner.operands if not op.is_ancestor(value.owner))
    return sorted(dict.fromkeys(operands), key=lambda value: not is_array(value))


def _ends(op: Sweep) -> list[Index]:
    return [end for span in op.spec.domain if span.part for end in (span.part.lo, span.part.hi)]


def _shape_of(op: Sweep) -> Hashable:
    """What two nests must have in common to share a function."""
    numbers = {value: number for number, value in enumerate(_inputs(op))}
    key: list[Hashable] = [exact_properties(v.owner) if constant_of(v) is not None else None for v in numbers]
    key += [value.type for value in numbers]
    for inner in op.walk():
        numbers.update({result: len(numbers) + result.index for result in inner.results})
    for inner in op.walk():
        properties = () if inner is op else exact_properties(inner)
        key.append((inner.name, *map(numbers.get, inner.operands), *inner.result_types, properties))
    domain = tuple(notation.replace(span, part=None) for span in op.spec.domain)
    return *key, notation.replace(op.spec, domain=domain, label="")


class Functions:
    def __init__(self, ops: Sequence[Sweep], symbols: Symbols, facts: Facts, taken: set[str], vectorize: bool) -> None:
        self.symbols, self.facts, self.taken, self.vectorize = symbols, facts, taken, vectorize
        self.calls: dict[Operation, Call] = {}
        self.functions: list[func.FuncOp] = []
        self._end_names: dict[str, Index] = {}
        self._numbers: dict[str, Iterator[int]] = {}
        groups = defaultdict(list)
        for op in ops:
            groups[_shape_of(op)].append(op)
        for group in groups.values():
            self._outline(group)

    def _outline(self, group: list[Sweep]) -> None:
        first = group[0]
        names = [f"{span.name}_{end}" for span in first.spec.domain for end in ("lo", "hi")]
        differing = [len(set(ends)) > 1 for ends in zip(*map(_ends, group), strict=True)]
        ends = [
            self._end(name) if differs else end
            for name, differs, end in zip(names, differing, _ends(first), strict=True)
        ]
        model = first.clone()
        parts = map(Range, ends[::2], ends[1::2])
        domain = tuple(notation.replace(span, part=part) for span, part in zip(first.spec.domain, parts, strict=True))
        model.spec = notation.replace(first.spec, domain=domain)
        if isinstance(model, tile.NestOp):
            _drop_single_trips(model)

        inputs = [value for value in _inputs(model) if constant_of(value) is None]
        own = [str(end) for end, differs in zip(ends, differing, strict=True) if differs]
        shared = sorted(_free_symbols(model) - set(own), key=_first_before_end)
        written = model.operands[:1] if isinstance(model, tile.GemmOp) else model.operands
        parameters = [(value.name_hint or "value", c_type(value.type, value in written)) for value in inputs]
        parameters += [(name, INDEX) for name in (*shared, *own)]
        function = function_with(self.name(first.spec.label), parameters, private=True)
        function.location = first.location
        if first.spec.label not in ("clear", "copy") and source_line(first):
            function.attributes["mpiopt.comment"] = StringAttr(source_line(first))

        code, arguments = Code(function.body.block, self.facts), function.body.block.args
        code.location = first.location
        code.bound = dict(zip((*shared, *own), arguments[len(inputs) :], strict=True))
        values: dict[SSAValue, SSAValue] = dict(zip(inputs, arguments, strict=False))
        for value in _inputs(model):
            if value not in values and isinstance(value.owner, Operation):
                values[value] = code.insert(value.owner.clone()).results[0]
        if isinstance(model, tile.GemmOp):
            emit_gemm(model, code, values)
        else:
            emit_nest(model, code, values, self.vectorize, SheetLoops if is_a_sheet(model) else NestLoops)
        code.insert(func.ReturnOp())
        model.erase()

        unused = [position for position, argument in enumerate(arguments) if not argument.uses]
        self.functions.append(_without_arguments(function, unused))
        for op in group:
            passed = [value for value in _inputs(op) if constant_of(value) is None]
            indices = [
                *map(Index.symbol, shared),
                *(e for e, differs in zip(_ends(op), differing, strict=True) if differs),
            ]
            self.calls[op] = Call(
                function,
                [value for position, value in enumerate(passed) if position not in unused],
                [index for position, index in enumerate(indices, len(passed)) if position not in unused],
            )

    def _end(self, name: str) -> Index:
        if name not in self._end_names:
            self._end_names[name] = self.symbols.fresh(name)
        return self._end_names[name]

    def name(self, label: str) -> str:
        stem = "".join(c if c.isascii() and c.isalnum() else "_" for c in label)
        numbers = self._numbers.setdefault(stem, count(1))
        name = next(name for n in numbers if (name := stem + f"_{n}" * (n > 1)) not in self.taken)
        self.taken.add(name)
        return name


def _drop_single_trips(nest: tile.NestOp) -> None:
    """An outer index with one value needs no loop."""
    if nest.spec.ordered or not nest.domain:
        return
    steps, inner = dict(zip(nest.domain, nest.spec.steps, strict=False)), innermost_span(nest)
    outer = (span for span in nest.domain if span != inner and steps.get(span, 1) == 1)
    single = {span.name: span.part.lo for span in outer if span.part and span.part.length == 1}
    kept = tuple(span for span in nest.domain if span.name not in single)
    if single:
        nest.spec = notation.replace(nest.spec, domain=kept, steps=nest.spec.steps and tuple(map(steps.get, kept)))
        rewrite_records(nest, lambda record: notation.substitute(record, single))


def _first_before_end(name: str) -> tuple[bool, str]:
    return not name[0].isupper(), name.replace("first", "en").replace("lo", "h")


def _free_symbols(op: Sweep) -> set[str]:
    records = [inner.spec for inner in op.walk() if isinstance(inner, RecordOp)]
    arrays = [array_type(value).held for value in _inputs(op) if is_array(value)]
    own = {span.name for span in op.spec.domain} | names_bound_by(op.walk())
    return set(notation.symbols_in([records, arrays]) - own)


def _without_arguments(function: func.FuncOp, positions: list[int]) -> func.FuncOp:
    block = function.body.block
    for position in reversed(positions):
        block.erase_arg(block.args[position])
    assert function.arg_attrs is not None
    function.arg_attrs = ArrayAttr(
        marks for position, marks in enumerate(function.arg_attrs) if position not in positions
    )
    function.function_type = FunctionType.from_lists(block.arg_types, [])
    return function
