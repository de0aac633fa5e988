"""From text to a verified module in which everything has a location."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

from xdsl.context import Context
from xdsl.dialects.builtin import (
    FileLineColLoc,
    IntAttr,
    LocationAttr,
    ModuleOp,
    NameLoc,
    StringAttr,
    UnknownLoc,
    UnregisteredOp,
)
from xdsl.ir import AttributeInvT, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import ParseError, VerifyException
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from mpiopt.ir import limits
from mpiopt.ir.attribute_parser import AttributeParser
from mpiopt.ir.context import dialect_names, load_dialect, make_context
from mpiopt.ir.diagnostics import CompileError, Position, position_of, suggestion
from mpiopt.ir.verifier import MALFORMED, verify
from mpiopt.ir.wording import reword
from mpiopt.ir.xdsl_private import set_exact_name

_int_attr = lru_cache(maxsize=256)(IntAttr)
_RESULTS = re.compile(r"(?:%[^=]*=\s*)?")
_KEYWORD = re.compile(r"'\w+'")
_OLD_MESH_NAME = re.compile(r"'[!#]?mesh\.")
_OLD_MESH_HINT = (
    "LLVM 22 renamed the 'mesh' dialect to 'shard': write shard.grid for mesh.mesh, grid_axes for mesh_axes, "
    "and shard.NAME for mesh.NAME"
)


def parse_module(text: str, filename: str = "<stdin>", allow_unregistered: bool = False) -> ModuleOp:
    """Parse and verify. An op's location is its `loc(...)` if that names a line, and else its place in `text`."""
    limits.reserve_stack()
    lines = _Lines(text, filename)
    try:
        parser = _ModuleParser(make_context(allow_unregistered), lines)
        module = parser.parse_file()
    except ParseError as error:
        hint = _OLD_MESH_HINT if _OLD_MESH_NAME.search(error.msg) else ""
        raise CompileError(reword(error.msg), lines.position(error.span.start), hint=hint) from error
    # What the verifier finds is wrong in this text, and not in the program that the text's own locations point to.
    verify(module)
    for owner, location in parser.written_locations:
        owner.location = location
    return module


class _Lines:
    def __init__(self, text: str, filename: str) -> None:
        self.text, self.filename = text, filename
        self._file = StringAttr(filename)
        self._starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def position(self, offset: int) -> Position:
        line = bisect_right(self._starts, offset)
        return Position(self.filename, line, offset - self._starts[line - 1] + 1)

    def location(self, offset: int) -> FileLineColLoc:
        position = self.position(offset)
        return FileLineColLoc(self._file, _int_attr(position.line), _int_attr(position.column))


class _ModuleParser(AttributeParser):
    def __init__(self, context: Context, lines: _Lines) -> None:
        super().__init__(context, lines.text, lines.filename)
        self.written_locations: list[tuple[Operation | BlockArgument, LocationAttr]] = []
        self._lines = lines
        self._op_name_offset = 0
        self._first_use: dict[str, Span] = {}

    def parse_file(self) -> ModuleOp:
        ops: list[Operation] = []
        while (kind := self.token.kind) is not MLIRTokenKind.EOF:
            with self._blaming(self.pos):
                if kind in (MLIRTokenKind.HASH_IDENT, MLIRTokenKind.EXCLAMATION_IDENT):
                    self.parse_alias_definition()
                elif kind is MLIRTokenKind.FILE_METADATA_BEGIN:
                    self.parse_file_metadata()
                else:
                    ops.append(self.expect(self.parse_optional_operation, "expected an operation"))
        for name in self.forward_ssa_references:
            self.raise_error(f"%{name} is not defined here", self._first_use.get(name))
        if len(ops) == 1 and isinstance(ops[0], ModuleOp):
            return ops[0]
        module = ModuleOp(ops)
        module.location = self._lines.location(0)
        return module

    @contextmanager
    def _blaming(self, start: int) -> Iterator[None]:
        """Give a place in the text to whatever goes wrong in what begins at `start`."""
        try:
            yield
        except ParseError as error:
            # What is missing at the end of a line is missed there, unless it is a keyword, which may open the next.
            gap = self.text[self.scanner.previous_end : self.pos]
            if error.span is self.token.span and self.pos > start and "\n" in gap and not _KEYWORD.search(error.msg):
                self.raise_error(error.msg, self.scanner.previous_end)
            raise
        except CompileError as error:
            error.locate(self._lines.position(start))
            raise
        except VerifyException as error:
            self.raise_error(str(error), start)
        except RecursionError:
            self.raise_error("this is nested too deeply", start)
        except MALFORMED as error:
            span = Span(start, start, self.lexer.input)
            raise ParseError(span, f"this is malformed: {str(error) or type(error).__name__}") from error

    def parse_operation(self) -> Operation:
        results = _RESULTS.match(self.text, self.pos)
        self._op_name_offset = offset = results.end() if results else self.pos
        with self._blaming(offset):
            op = super().parse_operation()
        here = self._lines.location(offset)
        if position_of(op.location) is not None:
            self.written_locations.append((op, op.location))
        elif isinstance(op.location, NameLoc):
            self.written_locations.append((op, NameLoc(op.location.desc, here)))
        op.location = here
        return op

    def op_named(self, name: str) -> type[Operation]:
        offset = self._op_name_offset
        try:
            op_type = super().op_named(name)
        except ParseError:
            self.raise_error(_unknown_op_message(name), offset)
        if issubclass(op_type, UnregisteredOp) and not self.text.startswith('"', offset):
            self.raise_error(_unknown_op_message(name), offset)
        return op_type

    def define(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        super().define(name, values, span)
        if len(values) == 1 and SSAValue.is_valid_name(name):
            set_exact_name(values[0], name)

    def resolve_operand(self, operand: UnresolvedOperand, type: AttributeInvT) -> SSAValue[AttributeInvT]:
        name = operand.operand_name
        if name not in self.ssa_values and name not in self.forward_ssa_references:
            self._first_use[name] = operand.span
        return super().resolve_operand(operand, type)

    def parse_optional_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region | None:
        """As xDSL's, but without copying every name in scope, which is quadratic."""
        if not self.parse_optional_punctuation("{"):
            return None
        outer_blocks, self.blocks = self.blocks, {}
        outer_references, self.forward_block_references = self.forward_block_references, {}
        outer_values = len(self.ssa_values)
        region = Region()
        with self.nested():
            if arguments and self.token.kind is MLIRTokenKind.CARET_IDENT:
                self.raise_error("the first block takes no label, since its arguments are named already")
            if self.token.kind is not MLIRTokenKind.CARET_IDENT and (arguments is not None or self.token.text != "}"):
                self._parse_block_into(region, Block(), arguments or ())
            while self.token.kind is MLIRTokenKind.CARET_IDENT:
                self._parse_block_into(region, *self._parse_block_label())
        if not self.parse_optional_punctuation("}"):
            at_end = self.token.kind is MLIRTokenKind.EOF
            self.raise_error("expected an operation or '}'", self.scanner.previous_end if at_end else self.pos)
        for name, [use, *_] in self.forward_block_references.items():
            self.raise_error(f"this region has no block ^{name}", use)
        while len(self.ssa_values) > outer_values:
            self.ssa_values.popitem()
        self.blocks, self.forward_block_references = outer_blocks, outer_references
        return region

    def _parse_block_label(self) -> tuple[Block, list[Parser.Argument]]:
        label = self.token.span
        block = self.parse_successor()
        if self.forward_block_references.pop(label.text[1:], None) is None:
            self.raise_error(f"the block {label.text} is defined twice", label)
        arguments = self.parse_optional_comma_separated_list(self.Delimiter.PAREN, self._parse_block_argument)
        self.parse_punctuation(":", " after a block's label")
        return block, arguments or []

    def _parse_block_argument(self) -> Parser.Argument:
        argument = self.parse_argument()
        argument.location = self.parse_optional_location()
        return argument

    def _parse_block_into(self, region: Region, block: Block, arguments: Sequence[Parser.Argument]) -> None:
        for argument in arguments:
            value = block.insert_arg(argument.type, len(block.args), self._lines.location(argument.name.start))
            self.define(argument.name.text[1:], (value,), argument.name)
            if argument.location is not None and not isinstance(argument.location, UnknownLoc):
                self.written_locations.append((value, argument.location))
        while (op := self.parse_optional_operation()) is not None:
            block.add_op(op)
        region.add_block(block)

    def parse_optional_successor(self) -> Block | None:
        if self.token.kind is not MLIRTokenKind.CARET_IDENT:
            return None
        label = self.take().span
        name = label.text[1:]
        if name not in self.blocks:
            block = Block()
            if Block.is_valid_name(name) and not name.startswith("bb"):
                block.name_hint = name
            self.blocks[name] = block, None
            self.forward_block_references[name] = [label]
        return self.blocks[name][0]


def _unknown_op_message(name: str) -> str:
    dialect, dot, _ = name.partition(".")
    known = dialect_names()
    if dot and dialect not in known:
        advice = suggestion(dialect, known) or " (--allow-unregistered-dialect accepts its ops in the generic form)"
        return f"unknown operation '{name}'" + (f": there is no dialect '{dialect}'{advice}" * (dialect != "mesh"))
    searched = [dialect] if dot else ["builtin", "func", "arith", "math", "scf"]
    ops = {
        op.name if dot else op.name.partition(".")[2]: op.name for d in searched for op in load_dialect(d).operations
    }
    return f"unknown operation '{name}'{suggestion(name, ops)}"
