"""Convert the `func` dialect, and the `cf` ops between a function's blocks, to EmitC.

    func.func private @f(%A: memref<?xf32>) -> (i32, f32)

    typedef struct { int32_t field0; float field1; } return_i32_f32;
    static return_i32_f32 f(float *A, int64_t A_size0)

A function that is called before its definition gets a prototype, and a `main` that returns nothing returns 0.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, StringAttr, SymbolRefAttr, i32
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.ir.dialects import emitc
from mpiopt.ir.passes import Pass
from mpiopt.ir.symbols import is_private
from mpiopt.targets.cpp import c_string
from mpiopt.transforms.emitc.conversion.driver import Conversion, Rule, definition_of, property_of, refuse
from mpiopt.transforms.emitc.conversion.prelude import convert
from mpiopt.transforms.emitc.conversion.types import UnsupportedTypeError

INLINE = "mpiopt.inline"
_CONST_CHAR_POINTER = emitc.PointerType(emitc.OpaqueType("const char"))


@dataclass(frozen=True)
class ConvertFuncToEmitC(Pass):
    """Convert functions, calls and returns to EmitC."""

    name = "convert-func-to-emitc"
    needs_module = True
    lower_to_cpp: bool = True
    """The result is valid in both languages."""

    def run(self, root: Operation) -> None:
        convert(root, RULES, lower_to_cpp=self.lower_to_cpp)


def _function(c: Conversion, op: Operation) -> None:
    signature = property_of(op, "function_type", FunctionType)
    if any(isinstance(type, emitc.LValueType) for type in signature.inputs):
        raise UnsupportedTypeError("C cannot pass an lvalue, only a pointer to it")
    c.declared.add(op)
    outputs = _return_types(c, op)
    body = c.convert_region(op.regions[0], retype=True)
    specifiers = ["static"] * is_private(op)
    if not body.blocks:
        specifiers = ["extern"]
    elif specifiers and INLINE in op.attributes:
        specifiers.append("inline")
    arg_attrs: list[DictionaryAttr] = []
    if isinstance(given := op.properties.get("arg_attrs"), ArrayAttr):
        for attributes, type in zip(given, signature.inputs, strict=True):
            arg_attrs += [attributes, *[DictionaryAttr({})] * (len(c.c_types(type)) - 1)]
    name, inputs = property_of(op, "sym_name", StringAttr).data, c.types(signature.inputs)
    c.emit(emitc.FuncOp(name, (inputs, outputs), body, specifiers=specifiers, arg_attrs=arg_attrs or None))


def _return_types(c: Conversion, function: Operation) -> list[Attribute]:
    """None or one: several results are the fields of a struct."""
    fields = c.types(property_of(function, "function_type", FunctionType).outputs)
    if any(isinstance(field, emitc.ArrayType) for field in fields):
        raise UnsupportedTypeError("C cannot return an array")
    if not fields and property_of(function, "sym_name", StringAttr).data == "main":
        return [i32]
    if len(fields) < 2:
        return fields
    name = "_".join(["return", *re.findall(r"[A-Za-z0-9]+", " ".join(map(str, fields)).replace("emitc", ""))])
    name = name.replace("opaque_", "")
    if name not in c.declared:
        c.declared.add(name)
        members = " ".join(f"{_spelling(field)} field{number};" for number, field in enumerate(fields))
        with c.inside(c.file_scope):
            c.emit(emitc.VerbatimOp(f"typedef struct {{ {members} }} {name};"))
    return [emitc.OpaqueType(name)]


def _spelling(type: Attribute) -> str:
    match type:
        case emitc.PointerType():
            return f"{_spelling(type.pointee)}*"
        case emitc.OpaqueType():
            return type.value.data
    if type not in emitc.SCALAR_NAMES:
        raise UnsupportedTypeError(f"a {type} cannot be one of several results")
    return emitc.SCALAR_NAMES[type]


def _fields(c: Conversion, struct: SSAValue, types: Sequence[Attribute]) -> list[SSAValue]:
    return [c.pure(emitc.MemberOp(struct, f"field{number}", type)) for number, type in enumerate(types)]


def _return(c: Conversion, op: Operation) -> None:
    function = op.parent_op()
    assert function is not None
    values, types = c.values(op.operands), _return_types(c, function)
    if len(values) > 1:
        struct = c.variable(types[0], "results")
        for field, value in zip(_fields(c, struct, [value.type for value in values]), values, strict=True):
            c.assign(field, value)
        values = [c.load(struct)]
    elif types and not values:
        values = [c.integer(0, i32)]
    c.emit(emitc.ReturnOp(*values))


def _call(c: Conversion, op: Operation) -> Sequence[SSAValue]:
    reference = property_of(op, "callee", SymbolRefAttr)
    callee = definition_of(op, reference)
    types = _return_types(c, callee)
    if callee not in c.declared:
        c.declared.add(callee)
        with c.inside(c.file_scope):
            c.emit(emitc.DeclareFuncOp(reference.root_reference.data))
    call = c.emit(emitc.CallOp(reference, c.values(op.operands), types))
    if len(fields := c.types(op.result_types)) < 2:
        return call.results
    struct = c.variable(types[0], "results")
    c.assign(struct, call.results[0])
    return [c.load(field) for field in _fields(c, struct, fields)]


def _assert(c: Conversion, op: Operation) -> None:
    message = c.literal(c_string(property_of(op, "msg", StringAttr).data), _CONST_CHAR_POINTER)
    c.perform("mpiopt_assert", [c.value(op.operands[0]), message])


RULES: dict[str, Rule] = {
    "func": refuse,
    "func.func": _function,
    "func.return": _return,
    "func.call": _call,
    "cf.assert": _assert,
}
