"""Writing low-level IR: index arithmetic, loops, pointers and calls of the C helpers."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import reduce

from xdsl.dialects.builtin import IndexType, StringAttr, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from mpiopt.analysis.facts import Facts
from mpiopt.ir.dialects import arith, core, emitc, scf
from mpiopt.ir.dialects.core.builder import Builder, Op, Symbols
from mpiopt.ir.index import Atom, Condition, Index, IndexLike, maximum
from mpiopt.ir.xdsl_private import set_exact_name

INDEX = IndexType()
LONG_EXPRESSION = 40
"""In characters."""
Argument = SSAValue | Index | int | str
"""Of a helper: a value, an index expression, or a C constant's name."""


def in_memory(element: Attribute) -> Attribute:
    return i64 if element == INDEX else element


def pointer_to(element: Attribute, written: bool = True) -> emitc.PointerType:
    return emitc.PointerType(in_memory(element)) if written else emitc.const_pointer(in_memory(element))


def helper_type(name: str) -> emitc.PointerType:
    return emitc.PointerType(emitc.OpaqueType(name))


def named(value: SSAValue, name: str | None) -> SSAValue:
    """A value with a name gets a declaration of its own in the C."""
    if name and not value.name_hint and SSAValue.is_valid_name(name):
        set_exact_name(value, name)
    return value


class Code(Builder):
    """Appends to one function. `bound` gives the value of each symbol."""

    def __init__(self, block: Block, facts: Facts) -> None:
        super().__init__(Symbols(()), block)
        self.facts = facts
        self.bound: dict[str, SSAValue] = {}
        self._comment = ""
        self._long: dict[Hashable, SSAValue] = {}

    def comment(self, text: str) -> None:
        """For the next statement."""
        self._comment = text

    def statement(self, op: Op) -> Op:
        if self._comment:
            op.attributes["mpiopt.comment"], self._comment = StringAttr(self._comment), ""
        return self.insert(op)

    # Indices

    def index(self, value: IndexLike) -> SSAValue:
        result = None
        for monomial, coefficient in Index.of(value).signed_terms():
            scale = coefficient if result is None else abs(coefficient)
            factors = [self.constant(scale, INDEX)] if scale != 1 or not monomial else []
            term = reduce(lambda a, b: self.arith("muli", a, b), [*factors, *map(self._atom, monomial)])
            result = term if result is None else self.arith("addi" if coefficient > 0 else "subi", result, term)
        return result or self.constant(0, INDEX)

    def _atom(self, atom: Atom) -> SSAValue:
        """A long expression is worked out once, where no symbol of it has a new value."""
        if len(atom.text) < LONG_EXPRESSION or not atom.function:
            return self._evaluate(atom)
        key = (atom, self.block, *(self.bound[name] for name in sorted(atom.symbols)))
        if key not in self._long:
            self._long[key] = self._evaluate(atom)
        return self._long[key]

    def _evaluate(self, atom: Atom) -> SSAValue:
        match atom.function, atom.arguments:
            case "", _:
                return self.bound[atom.text]
            case "select", (test, then, otherwise):
                return self.arith("select", self.holds([Condition(test)]), self.index(then), self.index(otherwise))
            case (("//" | "%"), (dividend, divisor)):
                # A divisor is 0 only where its axis is empty, and the result is then not used.
                safe = divisor if self.facts.ordered(1, divisor) else maximum(divisor, 1)
                if self.facts.ordered(0, dividend):
                    return self.arith("divsi" if atom.function == "//" else "remsi", *map(self.index, (dividend, safe)))
                return self.value("mpiopt_floordiv" if atom.function == "//" else "mpiopt_mod", INDEX, dividend, safe)
        return reduce(lambda a, b: self.arith(f"{atom.function}si", a, b), map(self.index, atom.arguments))

    def holds(self, conditions: Sequence[Condition]) -> SSAValue:
        unsettled = [c for c in conditions if c.slack.constant is None or c.slack.constant < 0]
        tests = [self._inequality(condition) for condition in unsettled or conditions[:1]]
        return reduce(lambda a, b: self.insert(emitc.LogicalAndOp(a, b)).result, tests)

    def _inequality(self, condition: Condition) -> SSAValue:
        slack = condition.slack
        larger = Index({monomial: c for monomial, c in slack.terms.items() if monomial and c > 0})
        smaller = larger - slack
        if larger.terms and smaller.constant is not None:
            return self.compare("sge", larger, smaller)
        left = smaller - smaller.offset
        return self.compare("slt", left, larger + 1 - smaller.offset)

    def compare(self, predicate: str, left: IndexLike, right: IndexLike) -> SSAValue:
        return self.insert(arith.CmpiOp(self.index(left), self.index(right), predicate)).result

    def bind(self, symbol: str, value: SSAValue) -> Index:
        self.bound[symbol] = named(value, symbol)
        return Index.symbol(symbol)

    def name(self, hint: str, value: SSAValue) -> Index:
        """A symbol of the loops' own. The prime keeps it apart from the kernel's, whatever those are called."""
        return self.bind(f"{hint}'", named(value, hint))

    def converted(self, value: SSAValue, kind: Attribute) -> SSAValue:
        """The same integer or pointer, with another of the types that C takes for it."""
        if value.type == kind:
            return value
        if {value.type, kind} == {INDEX, i64}:
            return self.arith("index_cast", value, to=kind)
        if isinstance(value.type, emitc.ArrayType):  # an array converts only to a pointer to its own elements
            decayed = self.insert(emitc.CastOp(value, emitc.PointerType(value.type.element_type))).result
            return self.converted(decayed, kind)
        return self.insert(emitc.CastOp(value, kind)).result

    # Calls

    def _call(self, callee: str, arguments: Sequence[Argument], types: list[Attribute], pure: bool) -> Operation:
        operands = [self.index(a) if isinstance(a, Index | int) else a for a in arguments if not isinstance(a, str)]
        positions = iter(range(len(operands)))
        spelt = [a if isinstance(a, str) else next(positions) for a in arguments]
        return emitc.CallOpaqueOp(
            callee, operands, types, args=spelt if len(spelt) > len(operands) else None, pure=pure
        )

    def call(self, callee: str, *arguments: Argument) -> None:
        self.statement(self._call(callee, arguments, [], pure=False))

    def value(self, callee: str, kind: Attribute, *arguments: Argument, pure: bool = True) -> SSAValue:
        op = self._call(callee, arguments, [kind], pure)
        return (self.insert(op) if pure else self.statement(op)).results[0]

    # Memory

    def variable(self, kind: Attribute, name: str | None, value: SSAValue | None = None) -> SSAValue:
        place = named(self.statement(emitc.VariableOp(kind)).result, name)
        if value:
            self.assign(place, value)
        return place

    def load(self, place: SSAValue) -> SSAValue:
        return self.insert(emitc.LoadOp(place)).result

    def assign(self, place: SSAValue, value: SSAValue) -> None:
        self.statement(emitc.AssignOp(place, value))

    def subscript(self, pointer: SSAValue, offset: SSAValue) -> SSAValue:
        return self.insert(emitc.SubscriptOp(pointer, [offset])).result

    def address(self, place: SSAValue) -> SSAValue:
        return self.insert(emitc.AddressOfOp(place)).result

    def array(self, kind: Attribute, name: str, values: Sequence[SSAValue]) -> SSAValue:
        array = self.variable(emitc.ArrayType([len(values)], kind), name)
        for position, value in enumerate(values):
            self.assign(self.subscript(array, self.index(position)), value)
        return array

    # Control. An op is inserted once its block is full, so code that goes outside it meanwhile lands in front.

    @contextmanager
    def loop(self, symbol: str, lo: IndexLike, hi: IndexLike, step: IndexLike = 1) -> Iterator[Index]:
        comment, self._comment = self._comment, ""
        with self.inside(Block(arg_types=[INDEX])) as body:
            yield self.bind(symbol, named(body.args[0], symbol.rstrip("'")))
            self.insert(scf.YieldOp())
        self.comment(comment)
        self.statement(scf.ForOp(self.index(lo), self.index(hi), self.index(step), [], body))

    def branch(self, conditions: Sequence[Condition], then: Block, otherwise: Block) -> Sequence[SSAValue]:
        types = [value.type for value in core.yielded(then)]
        return self.insert(scf.IfOp(self.holds(conditions), types, Region(then), Region(otherwise))).results

    def only_if(self, conditions: Sequence[Condition]) -> AbstractContextManager[None]:
        return self.provided(self.holds(conditions)) if conditions else nullcontext()

    @contextmanager
    def provided(self, test: SSAValue) -> Iterator[None]:
        with self.inside(Block()) as body:
            yield
            self.insert(scf.YieldOp())
        self.insert(scf.IfOp(test, [], Region(body)))
