"""The `func` dialect: xDSL's ops, with the rest of upstream's syntax and checks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FlatSymbolRefAttrConstr,
    FunctionType,
    StringAttr,
    SymbolRefAttr,
)
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Attribute, Dialect, Region
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from mpiopt.ir.dialects._common import Value, require, require_types
from mpiopt.ir.symbols import lookup

__all__ = ["DIALECT", "CallOp", "FuncOp", "ReturnOp"]

_Entry = tuple[Attribute, dict[str, Attribute]]
"""The type and the attributes of an argument or a result."""


def _dictionaries(entries: Sequence[_Entry]) -> ArrayAttr[DictionaryAttr] | None:
    dictionaries = [attributes for _, attributes in entries]
    return ArrayAttr(map(DictionaryAttr, dictionaries)) if any(dictionaries) else None


class FuncOp(func.FuncOp):
    def verify_(self) -> None:
        super().verify_()
        public = self.sym_visibility in (None, StringAttr("public"))
        require(not (public and self.is_declaration), "a function without a body must be private")
        for attributes, types in zip(
            (self.arg_attrs, self.res_attrs), (self.function_type.inputs, self.function_type.outputs), strict=True
        ):
            require(
                attributes is None or len(attributes) == len(types), "needs one dictionary for each argument or result"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        named: list[Parser.Argument] = []

        def entry(type: Attribute) -> _Entry:
            return type, parser.parse_optional_attr_dict()

        def argument() -> _Entry:
            name = parser.parse_optional_argument()
            parsed, location = entry(name.type if name else parser.parse_type()), parser.parse_optional_location()
            if name:
                name.location = location
                named.append(name)
            return parsed

        visibility, name, start = parser.parse_optional_visibility_keyword(), parser.parse_symbol_name(), parser.pos
        inputs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
        if len(named) not in (0, len(inputs)):
            parser.raise_error("either all arguments have names, or none", start)
        outputs: list[_Entry] | None = []
        if parser.parse_optional_punctuation("->"):
            outputs = parser.parse_optional_comma_separated_list(
                parser.Delimiter.PAREN, lambda: entry(parser.parse_type())
            )
        outputs = [(parser.parse_type(), {})] if outputs is None else outputs
        attributes = parser.parse_optional_attr_dict_with_keyword(("sym_name", "function_type", "sym_visibility"))
        start, body = parser.pos, parser.parse_optional_region(named or None)
        if body is not None and not body.blocks:
            parser.raise_error("a function's body cannot be empty", start)
        types = [type for type, _ in inputs], [type for type, _ in outputs]
        op = cls(
            name.data,
            types,
            body or Region(),
            visibility,
            arg_attrs=_dictionaries(inputs),
            res_attrs=_dictionaries(outputs),
        )
        op.attributes |= attributes.data if attributes else {}
        return op

    def print(self, printer: Printer) -> None:
        if not self.is_declaration:
            super().print(printer)
            return

        def print_entry(entry: tuple[Attribute, DictionaryAttr]) -> None:
            printer.print_attribute(entry[0])
            printer.print_op_attributes(entry[1].data)

        def print_entries(types: Sequence[Attribute], attributes: ArrayAttr[DictionaryAttr] | None) -> None:
            printer.print_list(zip(types, attributes or [DictionaryAttr({})] * len(types), strict=True), print_entry)

        printer.print_string(f" {self.sym_visibility.data} " if self.sym_visibility else " ")
        printer.print_symbol_name(self.sym_name)
        with printer.in_parens():
            print_entries(self.function_type.inputs.data, self.arg_attrs)
        if outputs := self.function_type.outputs.data:
            bare = len(outputs) == 1 and self.res_attrs is None and not isinstance(outputs[0], FunctionType)
            with printer.delimited(" -> " if bare else " -> (", "" if bare else ")"):
                print_entries(outputs, self.res_attrs)
        printer.print_op_attributes(self.attributes, print_keyword=True)


@irdl_op_definition
class CallOp(IRDLOperation):
    name = "func.call"
    arguments = var_operand_def()
    callee = prop_def(FlatSymbolRefAttrConstr)
    res = var_result_def()
    assembly_format = "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, $res)"

    def __init__(
        self, callee: str | StringAttr | SymbolRefAttr, arguments: Sequence[Value], return_types: Sequence[Attribute]
    ) -> None:
        super().__init__(
            operands=[arguments], result_types=[return_types], properties={"callee": SymbolRefAttr.get(callee)}
        )

    def verify_(self) -> None:
        if not isinstance(callee := lookup(self, self.callee.root_reference.data), FuncOp):
            raise VerifyException(f"there is no function {self.callee}")
        require_types(f"the arguments of {self.callee}", self.operand_types, callee.function_type.inputs)
        require_types(f"the results of {self.callee}", self.result_types, callee.function_type.outputs)


DIALECT = Dialect("func", [FuncOp, CallOp, ReturnOp])
