"""The conversion driver: one walk that builds new IR beside the old, and then swaps it in.

A rule sees an op of the old IR, which stays whole until the end, and asks for the C values that stand for its operands.
An op with no rule is copied, with an `unrealized_conversion_cast` wherever it meets a value whose type has changed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeVar

from xdsl.dialects.builtin import SymbolRefAttr, UnrealizedConversionCastOp
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import emitc
from mpiopt.ir.symbols import lookup
from mpiopt.ir.xdsl_private import set_exact_name
from mpiopt.transforms.emitc.conversion.builder import Builder
from mpiopt.transforms.emitc.conversion.order import ProgramOrder, dominance_order
from mpiopt.transforms.emitc.conversion.types import UnsupportedTypeError, c_types, part_names

Rule = Callable[["Conversion", Operation], SSAValue | Sequence[SSAValue] | None]
"""Emits an op's C. It returns the C values of all results in a row, or None if it has defined them itself."""

COMMENT = "mpiopt.comment"
_Attribute = TypeVar("_Attribute", bound=Attribute)


@dataclass(eq=False)
class Home:
    """The C variables that hold a value which changes, and the IR value that is in them at the point reached."""

    variables: list[SSAValue]
    occupant: SSAValue | None = None


class Conversion(Builder):
    def __init__(
        self, root: Operation, rules: Mapping[str, Rule], *, lower_to_cpp: bool = False, helpers: bool = False
    ) -> None:
        """`rules` are found by an op's name, or else by its dialect's."""
        super().__init__()
        self.root = root
        self.lower_to_cpp = lower_to_cpp
        self.helpers = helpers
        self.c_types = cache(c_types)
        self.homes: dict[SSAValue, Home] = {}
        self.destinations: dict[SSAValue, Home] = {}
        """Where the terminator of its block is going to put a value."""
        self.blocks: dict[Block, Block] = {}
        self.retyped_blocks: set[Block] = set()
        self.extra_blocks: dict[Block, list[Block]] = {}
        """New blocks to follow the conversion of an old one."""
        self.declared: set[Operation | str] = set()
        """The symbols of the old IR, and the names of types, that the C has declared so far."""
        self.file_scope = Block()
        """Where a declaration goes that must precede the function being converted."""
        self._rules = rules
        self._parts: dict[SSAValue, Sequence[SSAValue]] = {}
        self._copies: dict[SSAValue, SSAValue] = {}

    @cached_property
    def order(self) -> ProgramOrder:
        return ProgramOrder(self.root)

    def run(self) -> None:
        regions = [self.convert_region(region, retype=False) for region in self.root.regions]
        for old, new in zip(self.root.regions, regions, strict=True):
            for block in list(old.blocks):
                old.detach_block(block).drop_all_references()
            new.move_blocks(old)
        self.remove_unused()

    # Values

    def parts(self, old: SSAValue) -> Sequence[SSAValue]:
        """The C values that stand for `old` here. What lives in a variable is loaded afresh for each use."""
        if old in self._parts:
            return self._parts[old]
        if old in self.homes:
            return [self.load(variable) for variable in self.homes[old].variables]
        return self._bridge([self._copies.get(old, old)], self.c_types(old.type))

    def value(self, old: SSAValue) -> SSAValue:
        (value,) = self.parts(old)
        return value

    def values(self, olds: Iterable[SSAValue]) -> list[SSAValue]:
        return [part for old in olds for part in self.parts(old)]

    def types(self, olds: Iterable[Attribute]) -> list[Attribute]:
        return [part for old in olds for part in self.c_types(old)]

    def define(self, olds: Iterable[SSAValue], parts: Sequence[SSAValue]) -> None:
        """Hand out `parts` to `olds`, as many to each as its type needs."""
        start = 0
        for old in olds:
            own = self._parts[old] = parts[start : start + len(self.c_types(old.type))]
            start += len(own)
            self.homes.pop(old, None)
            if old.name_hint:
                for part, name in zip(own, part_names(old.name_hint, old.type), strict=True):
                    set_exact_name(part, part.name_hint or name)

    def settle(self, olds: Iterable[SSAValue], homes: Iterable[Home]) -> None:
        """From here on each of `olds` is read from its home."""
        for old, home in zip(olds, homes, strict=True):
            self._parts.pop(old, None)
            self.homes[old], home.occupant = home, old

    def _as_it_was(self, old: SSAValue) -> SSAValue:
        if old in self._parts or old in self.homes:
            return self._bridge(self.parts(old), [old.type])[0]
        return self._copies.get(old, old)

    def _bridge(self, values: Sequence[SSAValue], types: Sequence[Attribute]) -> Sequence[SSAValue]:
        if [value.type for value in values] == list(types):
            return values
        cast: Operation = UnrealizedConversionCastOp.get(values, types)
        self.pure(cast)
        return cast.results

    # Ops

    def convert(self, op: Operation) -> None:
        outer, self.location = self.location, op.location
        rule = self._rules.get(op.name) or self._rules.get(op.name.partition(".")[0]) or Conversion.copy
        before = self.block.last_op
        try:
            if (results := rule(self, op)) is not None:
                self.define(op.results, [results] if isinstance(results, SSAValue) else results)
        except UnsupportedTypeError as error:
            raise CompileError(f"cannot convert '{op.name}' to EmitC: {error}", op) from None
        if (last := self.block.last_op) is not None and last is not before:
            if op.attributes:
                self._pass_on_attributes(op, before, last)
            if not self.helpers and not any(result.uses for result in op.results):
                self.removable.pop(last, None)  # Dead code that the user wrote is not ours to drop.
        for result in op.results:
            if result in self.destinations:
                self._assign_early(result)
        self.location = outer

    def copy(self, op: Operation) -> None:
        """The rule for an op that stays."""
        regions = [self.convert_region(region, retype=False) for region in op.regions]
        copy = self.rebuild(op, list(map(self._as_it_was, op.operands)), op.result_types, regions)
        self._keep(op.results, copy.results)

    def rebuild(
        self, op: Operation, operands: Sequence[SSAValue], types: Sequence[Attribute], regions: Sequence[Region] = ()
    ) -> Operation:
        successors = [self.blocks[block] for block in op.successors]
        return self.emit(
            op.create(
                operands=operands,
                result_types=types,
                properties=dict(op.properties),
                attributes=dict(op.attributes),
                successors=successors,
                regions=regions,
            )
        )

    def inline(self, block: Block) -> Operation:
        """Convert the ops of `block` into the current one, but for its terminator, which is returned."""
        *ops, terminator = block.ops
        for op in ops:
            self.convert(op)
        return terminator

    def convert_region(self, region: Region, *, retype: bool) -> Region:
        """`retype` says whether the arguments of its blocks get C types."""
        for old in region.blocks:
            new = self.blocks[old] = Block(arg_types=self.types(old.arg_types) if retype else old.arg_types)
            new.name_hint = old.name_hint
            if retype:
                self.retyped_blocks.add(old)
                self.define(old.args, new.args)
            else:
                self._keep(old.args, new.args)
            for argument, namesake in zip(old.args, new.args, strict=False):
                namesake.location = argument.location
        outer = self.file_scope
        for old in dominance_order(region):
            if region.parent is not None and region.parent.name in ("builtin.module", "emitc.file"):
                self.file_scope = self.blocks[old]
            with self.inside(self.blocks[old]):
                for op in old.ops:
                    self.convert(op)
        self.file_scope = outer
        return Region(new for old in region.blocks for new in (self.blocks[old], *self.extra_blocks.get(old, ())))

    def _keep(self, olds: Sequence[SSAValue], copies: Sequence[SSAValue]) -> None:
        for old, copy in zip(olds, copies, strict=True):
            self._copies[old] = copy
            set_exact_name(copy, old.name_hint)

    def _assign_early(self, result: OpResult) -> None:
        """Compute a value straight into the variable that it is bound for, if the value there now is dead."""
        home = self.destinations[result]
        if result in self._parts and self.order.is_dead_after(home.occupant, result.op):
            parts = self._parts[result]
            if all(part.owner is self.block.last_op and not isinstance(part.owner, emitc.ConstantOp) for part in parts):
                for variable, part in zip(home.variables, parts, strict=True):
                    self.assign(variable, part)
                self.settle([result], [home])

    def _pass_on_attributes(self, op: Operation, before: Operation | None, last: Operation) -> None:
        """The last new op does the old one's job and gets its attributes, but a comment goes on the first statement."""
        last.attributes.update({name: value for name, value in op.attributes.items() if name not in last.attributes})
        if COMMENT in op.attributes and op.parent_op() is not self.root:
            first = before.next_op if before else self.block.first_op
            while first is not last and isinstance(first, emitc.CExpression):
                first = first.next_op
            assert first is not None
            first.attributes[COMMENT] = last.attributes.pop(COMMENT)
            self.removable.pop(first, None)  # The comment may be about more than this op.


def property_of(op: Operation, name: str, kind: type[_Attribute]) -> _Attribute:
    attribute = op.get_attr_or_prop(name)
    assert isinstance(attribute, kind), f"the verifier let '{op.name}' pass without its {name}"
    return attribute


def definition_of(user: Operation, reference: SymbolRefAttr) -> Operation:
    definition = lookup(user, reference.root_reference.data)
    assert definition is not None, f"the verifier let {reference} pass undefined"
    return definition


def refuse(conversion: Conversion, op: Operation) -> None:
    """The rule for the ops of a converted dialect that have no other."""
    raise CompileError(f"'{op.name}' has no conversion to EmitC", op, hint="lower it to simpler ops first")
