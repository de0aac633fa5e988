"""Named things and the ops that refer to them: functions, globals, classes, fields and files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
)
from xdsl.dialects.utils import parse_func_op_like, print_func_op_like
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator, Pure, SymbolOpInterface, SymbolTable

from mpiopt.ir import symbols
from mpiopt.ir.dialects.emitc import base, types
from mpiopt.ir.dialects.emitc.base import EmitCOp, Value, print_spaced
from mpiopt.ir.dialects.emitc.memory import (
    Initializer,
    initializer_attr,
    parse_initializer,
    print_initializer,
    verify_initializer,
)
from mpiopt.ir.dialects.emitc.regions import ValueTerminator
from mpiopt.ir.dialects.emitc.text import Call
from mpiopt.ir.dialects.emitc.types import ArrayType, LValueType

CLASS_KINDS = ("class", "struct", "union")


def lookup(user: Operation, symbol: SymbolRefAttr) -> Operation | None:
    """What `symbol` means at `user`. As in C++, a method also sees the names outside its class."""
    found = None if symbol.nested_references.data else symbols.lookup(user, symbol.root_reference.data)
    scope = user.parent_op()
    while found is None and scope is not None and not symbols.is_symbol_table(scope):
        scope = scope.parent_op()
    return lookup(scope, symbol) if found is None and isinstance(scope, ClassOp) else found


@irdl_op_definition
class FuncOp(EmitCOp):
    name = "emitc.func"
    sym_name = prop_def(StringAttr)
    function_type = prop_def(FunctionType)
    specifiers = opt_prop_def(ArrayAttr[StringAttr])
    arg_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    res_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    body = region_def()
    traits = traits_def(IsolatedFromAbove(), SymbolOpInterface())

    def __init__(
        self,
        name: str,
        function_type: FunctionType | tuple[Sequence[Attribute], Sequence[Attribute]],
        body: Region | Block | None = None,
        *,
        specifiers: Sequence[str] = (),
        arg_attrs: Sequence[Mapping[str, Attribute] | DictionaryAttr] | None = None,
        visibility: str | None = None,
    ) -> None:
        """By default the body is one empty block with the arguments. An empty `Region()` makes a declaration."""
        if not isinstance(function_type, FunctionType):
            function_type = FunctionType.from_lists(*function_type)
        body = Block(arg_types=function_type.inputs) if body is None else body
        dictionaries = [
            entry if isinstance(entry, DictionaryAttr) else DictionaryAttr(entry) for entry in arg_attrs or ()
        ]
        super().__init__(
            regions=[body if isinstance(body, Region) else Region(body)],
            attributes={"sym_visibility": StringAttr(visibility) if visibility else None},
            properties={
                "sym_name": StringAttr(name),
                "function_type": function_type,
                "specifiers": ArrayAttr(map(StringAttr, specifiers)) if specifiers else None,
                "arg_attrs": ArrayAttr(dictionaries) if any(entry.data for entry in dictionaries) else None,
            },
        )

    def verify_(self) -> None:
        inputs, outputs = self.function_type.inputs.data, self.function_type.outputs.data
        self.require(not any(isinstance(type, LValueType) for type in inputs), "cannot take an lvalue")
        self.require(len(outputs) <= 1, f"can return one value at most, not {len(outputs)}")
        self.require(not any(isinstance(type, ArrayType) for type in outputs), "cannot return an array")
        self.require(self.arg_attrs is None or len(self.arg_attrs) == len(inputs), "needs arg_attrs for each argument")
        if self.body.blocks:
            self.require(self.body.blocks[0].arg_types == inputs, "has a body whose arguments differ from its type")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        visibility = parser.parse_optional_visibility_keyword()
        name, inputs, outputs, body, extra, arg_attrs, res_attrs = parse_func_op_like(
            parser, reserved_attr_names=("sym_name", "function_type")
        )
        attributes = dict(extra.data if extra else {}) | ({"sym_visibility": visibility} if visibility else {})
        signature = FunctionType.from_lists(inputs, outputs)
        return cls.assemble(
            attributes,
            (),
            (),
            [body],
            sym_name=StringAttr(name),
            function_type=signature,
            arg_attrs=arg_attrs,
            res_attrs=res_attrs,
        )

    def print(self, printer: Printer) -> None:
        if isinstance(visibility := self.attributes.get("sym_visibility"), StringAttr):
            print_spaced(printer, visibility.data)
        # xDSL prints no argument attributes in a declaration's signature, so there they stay in the dictionary.
        in_signature = ("arg_attrs", "res_attrs") if self.body.blocks else ("res_attrs",)
        print_func_op_like(
            printer,
            self.sym_name,
            self.function_type,
            self.body,
            self.properties | self.attributes,
            arg_attrs=self.arg_attrs,
            res_attrs=self.res_attrs,
            reserved_attr_names=("sym_name", "function_type", "sym_visibility", *in_signature),
            print_empty_outputs=False,
        )


@irdl_op_definition
class ReturnOp(ValueTerminator):
    name = "emitc.return"
    traits = traits_def(IsTerminator(), Pure())

    def verify_(self) -> None:
        function = self.parent_op()
        self.require(isinstance(function, FuncOp), "belongs directly in an emitc.func")
        assert isinstance(function, FuncOp)
        outputs = function.function_type.outputs.data
        expected = outputs[0] if outputs else "nothing"
        self.require(tuple(self.operand_types) == outputs, f"must return {expected} from @{function.sym_name.data}")


@irdl_op_definition
class CallOp(Call):
    name = "emitc.call"
    callee = prop_def(SymbolRefAttr)
    arg_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    res_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])

    def __init__(
        self, callee: str | SymbolRefAttr, operands: Sequence[Value] = (), result_types: Sequence[Attribute] = ()
    ) -> None:
        symbol = SymbolRefAttr(callee) if isinstance(callee, str) else callee
        super().__init__(operands=[operands], result_types=[result_types], properties={"callee": symbol})

    def verify_(self) -> None:
        function = lookup(self, self.callee)
        self.require(isinstance(function, FuncOp), f"calls {self.callee}, which is not an emitc.func")
        assert isinstance(function, FuncOp)
        signature = FunctionType.from_lists(self.operand_types, self.result_types)
        expected = function.function_type
        self.require(signature == expected, f"has the type {signature}, but {self.callee} has {expected}")


@irdl_op_definition
class DeclareFuncOp(EmitCOp):
    """The prototype of a function that is defined elsewhere in the module."""

    name = "emitc.declare_func"
    sym_name = prop_def(SymbolRefAttr)

    def __init__(self, function: str) -> None:
        super().__init__(properties={"sym_name": SymbolRefAttr(function)})

    def verify_(self) -> None:
        self.require(isinstance(lookup(self, self.sym_name), FuncOp), f"names {self.sym_name}, which is no emitc.func")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        function = base.parse_symbol(parser)
        return cls.assemble(parser.parse_optional_attr_dict(), sym_name=function)

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.sym_name)
        self.print_attributes(printer, "sym_name")


class Storage(EmitCOp):
    """A global or a field: `@name : type = initial value`."""

    sym_name = prop_def(StringAttr)
    type = prop_def()
    initial_value = opt_prop_def()
    traits = traits_def(SymbolOpInterface())

    def __init__(self, name: str, type: Attribute, value: Initializer | None = None, **flags: UnitAttr | None) -> None:
        initial_value = None if value is None else initializer_attr(value, type)
        super().__init__(
            properties={"sym_name": StringAttr(name), "type": type, "initial_value": initial_value, **flags}
        )

    def verify_(self) -> None:
        self.require(types.is_supported(self.type), f"needs a type that C can spell, not {self.type}")
        if self.initial_value is not None:
            verify_initializer(self, self.initial_value, self.type)

    @classmethod
    def parse_definition(cls, parser: Parser, **flags: Attribute | None) -> Self:
        name = parser.parse_symbol_name()
        type = base.parse_colon_type(parser)
        value = parse_initializer(parser, type) if parser.parse_optional_punctuation("=") else None
        return cls.assemble(parser.parse_optional_attr_dict(), sym_name=name, type=type, initial_value=value, **flags)

    def print(self, printer: Printer) -> None:
        print_spaced(printer, SymbolRefAttr(self.sym_name), ":", self.type)
        if self.initial_value is not None:
            printer.print_string(" = ")
            print_initializer(printer, self.initial_value)
        self.print_attributes(printer, *self.properties)


@irdl_op_definition
class GlobalOp(Storage):
    name = "emitc.global"
    extern_specifier = opt_prop_def(UnitAttr)
    static_specifier = opt_prop_def(UnitAttr)
    const_specifier = opt_prop_def(UnitAttr)

    def __init__(
        self, name: str, type: Attribute, value: Initializer | None = None, *, specifiers: Sequence[str] = ()
    ) -> None:
        """`specifiers` are any of `extern`, `static` and `const`."""
        super().__init__(name, type, value, **{f"{word}_specifier": UnitAttr() for word in specifiers})

    @property
    def specifiers(self) -> list[str]:
        return [word for word in _GLOBAL_SPECIFIERS if f"{word}_specifier" in self.properties]

    def verify_(self) -> None:
        super().verify_()
        self.require(not (self.extern_specifier and self.static_specifier), "cannot be both extern and static")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        flags = {f"{word}_specifier": base.unit_if(parser.parse_optional_keyword(word)) for word in _GLOBAL_SPECIFIERS}
        return cls.parse_definition(parser, **flags)

    def print(self, printer: Printer) -> None:
        print_spaced(printer, *self.specifiers)
        super().print(printer)


_GLOBAL_SPECIFIERS = ("extern", "static", "const")


@irdl_op_definition
class FieldOp(Storage):
    name = "emitc.field"

    def verify_(self) -> None:
        self.require(isinstance(self.parent_op(), ClassOp), "belongs directly in an emitc.class")
        super().verify_()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.parse_definition(parser)


class StorageAccess(EmitCOp):
    """The name of a global or a field, which is the op's one property."""

    result = result_def()
    traits = traits_def(Pure())

    @classmethod
    def symbol_property(cls) -> str:
        (name,) = cls.get_irdl_definition().properties
        return name

    @property
    def symbol(self) -> SymbolRefAttr:
        symbol = self.properties[self.symbol_property()]
        assert isinstance(symbol, SymbolRefAttr)
        return symbol

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = {cls.symbol_property(): base.parse_symbol(parser)}
        type = base.parse_colon_type(parser)
        return cls.assemble(parser.parse_optional_attr_dict(), (), [type], **properties)

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.symbol, ":", self.result.type)
        self.print_attributes(printer, self.symbol_property())


@irdl_op_definition
class GetGlobalOp(StorageAccess):
    name = "emitc.get_global"
    global_name = prop_def(SymbolRefAttr, prop_name="name")

    def __init__(self, name: str, type: Attribute) -> None:
        """`type` is the global's own; the result is an lvalue of it, or the array."""
        super().__init__(result_types=[types.place_type(type)], properties={"name": SymbolRefAttr(name)})

    def verify_(self) -> None:
        target = lookup(self, self.symbol)
        self.require(isinstance(target, GlobalOp), f"names {self.symbol}, which is no emitc.global")
        assert isinstance(target, GlobalOp)
        expected = types.place_type(target.type)
        self.require(self.result.type == expected, f"of {self.symbol} gives {expected}, not {self.result.type}")


@irdl_op_definition
class GetFieldOp(StorageAccess):
    name = "emitc.get_field"
    field_name = prop_def(SymbolRefAttr)

    def __init__(self, name: str, type: Attribute) -> None:
        super().__init__(result_types=[type], properties={"field_name": SymbolRefAttr(name)})

    def verify_(self) -> None:
        target = lookup(self, self.symbol)
        self.require(isinstance(target, FieldOp), f"names {self.symbol}, which is no field of a class around it")
        assert isinstance(target, FieldOp)
        self.require(self.result.type == target.type, f"of {self.symbol} gives {target.type}, not {self.result.type}")


class Scope(EmitCOp):
    """A symbol table of one block with no terminator."""

    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), NoTerminator(), SymbolTable())

    @classmethod
    def parse_body(cls, parser: Parser, **properties: Attribute | None) -> Self:
        attributes = base.parse_keyword_attributes(parser)
        body = parser.parse_region()
        if not body.blocks:
            body.add_block(Block())
        return cls.assemble(attributes, (), (), [body], **properties)

    def print_body(self, printer: Printer) -> None:
        self.print_attributes(printer, *self.properties, keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body)


@irdl_op_definition
class FileOp(Scope):
    name = "emitc.file"
    id = prop_def(StringAttr)

    def __init__(self, id: str, ops: Sequence[Operation] = ()) -> None:
        super().__init__(regions=[Region(Block(ops))], properties={"id": StringAttr(id)})

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.parse_body(parser, id=base.parse_string(parser))

    def print(self, printer: Printer) -> None:
        print_spaced(printer, self.id)
        self.print_body(printer)


@irdl_op_definition
class ClassOp(Scope):
    name = "emitc.class"
    sym_name = prop_def(StringAttr)
    final_specifier = opt_prop_def(UnitAttr)
    class_type = opt_prop_def(StringAttr)
    traits = traits_def(SymbolOpInterface())

    def __init__(self, name: str, ops: Sequence[Operation]) -> None:
        super().__init__(regions=[Region(Block(ops))], properties={"sym_name": StringAttr(name)})

    @property
    def kind(self) -> str:
        return self.class_type.data if self.class_type else "class"

    def verify_(self) -> None:
        self.require(self.kind in CLASS_KINDS, "is a class, a struct or a union")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        final = parser.parse_optional_keyword("final")
        kind = next(filter(parser.parse_optional_keyword, CLASS_KINDS), "class")
        final = final or parser.parse_optional_keyword("final")
        name = parser.parse_symbol_name()
        class_type = None if kind == "class" else StringAttr(kind)  # so that LLVM 22 can read a plain class
        return cls.parse_body(parser, sym_name=name, final_specifier=base.unit_if(final), class_type=class_type)

    def print(self, printer: Printer) -> None:
        words = (self.kind if self.class_type else "", "final" if self.final_specifier else "")
        print_spaced(printer, *words, SymbolRefAttr(self.sym_name))
        self.print_body(printer)
