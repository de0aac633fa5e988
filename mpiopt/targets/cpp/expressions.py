"""Types, attributes and expression ops as C text."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects import builtin
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr, SymbolRefAttr
from xdsl.ir import Attribute, Operation, SSAValue, TypeAttribute

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import emitc
from mpiopt.ir.dialects.emitc.symbols import StorageAccess
from mpiopt.ir.dialects.emitc.text import operand_index
from mpiopt.targets.cpp import literals
from mpiopt.targets.cpp.code import Code, Notation, Precedence, atom
from mpiopt.targets.cpp.conversions import NUMBERS

PLACES = (emitc.SubscriptOp, emitc.MemberOp, emitc.MemberOfPtrOp, emitc.DereferenceOp, StorageAccess)
"""The ops that name storage: their text is repeated at each use."""


class ExpressionWriter:
    def __init__(self, readable: bool) -> None:
        self.readable = readable
        self.notation = Notation(readable)
        self.codes: dict[SSAValue, Code] = {}
        """What stands for each value so far: its variable, or its whole expression."""
        self._type_names: dict[Attribute, str] = dict(emitc.SCALAR_NAMES)

    def type_name(self, type: Attribute, op: Operation) -> str:
        name = self._type_names.get(type)
        if name is None:
            name = self._type_names[type] = self._compound_type_name(type, op)
        return name

    def _compound_type_name(self, type: Attribute, op: Operation) -> str:
        match type:
            case emitc.OpaqueType():
                return type.value.data
            case emitc.LValueType():
                return self.type_name(type.value_type, op)
            case emitc.ArrayType():
                return self.type_name(type.element_type, op) + _extents(type)
            case emitc.PointerType() if not isinstance(type.pointee, emitc.ArrayType):
                pointee = self.type_name(type.pointee, op)
                return f"{pointee} *" if self.readable and not pointee.endswith("*") else f"{pointee}*"
            case builtin.TensorType() if emitc.is_supported(type):
                return f"Tensor<{', '.join([self.type_name(type.element_type, op), *map(str, type.get_shape())])}>"
            case builtin.TupleType() if emitc.is_supported(type):
                return self.tuple_name(type.types.data, op)
        raise CompileError(f"C has no type for {type}", op, hint="lower it to EmitC's types with --convert-to-emitc")

    def tuple_name(self, types: Sequence[Attribute], op: Operation) -> str:
        return f"std::tuple<{', '.join(self.type_name(type, op) for type in types)}>"

    def declarator(self, type: Attribute, name: str, op: Operation) -> str:
        """`type name`, with an array's extents after the name."""
        if isinstance(type, emitc.ArrayType):
            return self.declarator(type.element_type, name + _extents(type), op)
        return self.join(self.type_name(type, op), name)

    def join(self, type: str, name: str) -> str:
        return type + name if not name or (self.readable and type.endswith("*")) else f"{type} {name}"

    def value_type(self, value: SSAValue, op: Operation) -> str:
        """The type as it matters to arithmetic: a value is the same whether or not it was read through a `const`."""
        name = self.type_name(value.type, op)
        return name.removeprefix("const ") if name.removeprefix("const ") in NUMBERS else name

    def attribute(self, attribute: Attribute, op: Operation, type: Attribute | None = None) -> Code:
        """An attribute as a value of `type`, by default its own."""
        match attribute:
            case emitc.OpaqueAttr():
                return literals.opaque(attribute.value.data, self.type_name(type, op) if type else "", trusted=False)
            case IntegerAttr() | FloatAttr():
                return self._number(attribute.value.data, type or attribute.type, op)
            case DenseIntOrFPElementsAttr():
                element = type.element_type if isinstance(type, emitc.ArrayType) else attribute.get_element_type()
                return atom(self._elements(attribute, element, op), "")
            case SymbolRefAttr() if not attribute.nested_references.data:
                return atom(attribute.root_reference.data, "")
            case TypeAttribute():
                return atom(self.type_name(attribute, op), "")
        raise CompileError(f"C has no spelling for the attribute {attribute}", op, hint="write C text as #emitc.opaque")

    def _number(self, value: object, type: Attribute, op: Operation) -> Code:
        name = self.type_name(type, op)
        assert isinstance(value, int | float)
        if NUMBERS[name].floating:
            return literals.floating(value, name, self.readable)
        return literals.integer(int(value), name, self.readable)

    def _elements(self, dense: DenseIntOrFPElementsAttr, element: Attribute, op: Operation) -> str:
        self.type_name(element, op)  # Refuses complex numbers before they are read.
        items = [self._number(value, element, op).text for value in dense.get_values()]
        for extent in reversed(dense.get_shape()[1:] if self.readable and items else ()):
            items = [f"{{{', '.join(items[start : start + extent])}}}" for start in range(0, len(items), extent)]
        return f"{{{', '.join(items)}}}"

    def code(self, value: SSAValue, user: Operation) -> Code:
        code = self.codes.get(value)
        if code is None:
            raise CompileError(f"'{user.name}' uses a value that is not defined before it in C", user)
        return code

    def expression(self, op: Operation) -> Code:
        """The op's own text, from that of its operands."""
        operands = [self.code(operand, op) for operand in op.operands]
        type = self.value_type(op.results[0], op) if len(op.results) == 1 else ""
        notation = self.notation
        match op:
            case emitc.BinaryOp():
                return notation.binary(op.SYMBOL, operands[0], operands[1], type)
            case emitc.ConstantOp():
                return self.attribute(op.value, op, op.result.type)
            case emitc.LoadOp():
                return operands[0]
            case emitc.SubscriptOp():
                indices = "".join(f"[{notation.exactly(index).text}]" for index in operands[1:])
                return atom(operands[0].at_least(Precedence.CALL) + indices, type)
            case emitc.CmpOp():
                return notation.binary(emitc.PREDICATES[op.predicate_name], operands[0], operands[1], type)
            case emitc.UnaryOp():
                return notation.unary(op.SYMBOL, operands[0], type)
            case emitc.CastOp():
                return operands[0] if self.readable and _is_implicit(op) else notation.cast(operands[0], type)
            case emitc.ConditionalOp():
                return notation.conditional(*operands)
            case emitc.OpaqueCall():
                return atom(self._opaque_call(op, operands), type, Precedence.CALL)
            case emitc.LiteralOp():
                return literals.opaque(op.value.data, type, trusted=True)
            case emitc.MemberOp() | emitc.MemberOfPtrOp():
                return atom(self._member(operands[0], op.member.data, isinstance(op, emitc.MemberOfPtrOp)), type)
            case emitc.AddressOfOp() | emitc.DereferenceOp():
                return notation.prefix("&" if isinstance(op, emitc.AddressOfOp) else "*", operands[0], type)
            case emitc.ApplyOp():
                return notation.prefix(op.operator.data, operands[0], type)
            case StorageAccess():
                return atom(op.symbol.root_reference.data, type)
            case emitc.ExpressionOp():
                self.codes.update(zip(op.body.block.args, operands, strict=True))
                for part in op.body.block.ops:
                    if part.results:
                        self.codes[part.results[0]] = self.expression(part)
                return self.code(op.yielded, op)
        if op.name in ("emitc.call", "func.call"):
            callee = self.attribute(op.properties["callee"], op).text
            return atom(f"{callee}({', '.join(operand.text for operand in operands)})", type, Precedence.CALL)
        raise CompileError(f"'{op.name}' has no form in C", op, hint="lower it with --convert-to-emitc first")

    def _member(self, owner: Code, member: str, through_pointer: bool) -> str:
        if self.readable and not through_pointer and owner.operator == "*" and len(owner.operands) == 1:
            owner, through_pointer = owner.operands[0], True
        return f"{owner.at_least(Precedence.CALL)}{'->' if through_pointer else '.'}{member}"

    def _opaque_call(self, op: emitc.OpaqueCall, operands: list[Code]) -> str:
        callee, values = op.callee.data, list(op.operands)
        if isinstance(op, emitc.MemberCallOpaqueOp):
            callee = self._member(operands.pop(0), callee, isinstance(values.pop(0).type, emitc.PointerType))
        if op.template_args is not None:
            callee += f"<{', '.join(self.attribute(argument, op).text for argument in op.template_args)}>"
        arguments = [self._passing(op, value)(code) for value, code in zip(values, operands, strict=True)]
        if op.args is None:
            return f"{callee}({', '.join(argument.text for argument in arguments)})"
        # Upstream brackets the operators among reordered arguments.
        brackets = not self.readable and isinstance(op.parent_op(), emitc.ExpressionOp)
        texts = [
            self.attribute(entry, op).text
            if (index := operand_index(entry)) is None
            else arguments[index].at_least(Precedence.CALL if brackets else Precedence.UNKNOWN)
            for entry in op.args
        ]
        return f"{callee}({', '.join(texts)})"

    def _passing(self, op: emitc.OpaqueCall, value: SSAValue) -> Callable[[Code], Code]:
        """With overloads, templates or variable arguments, no prototype converts an argument to its type."""
        has_prototype = self.readable and op.template_args is None and not op.callee.data.endswith("printf")
        return (
            self.notation.exactly if has_prototype or isinstance(value.owner, emitc.LiteralOp) else self.notation.typed
        )


def _extents(array: emitc.ArrayType) -> str:
    return "".join(f"[{extent}]" for extent in array.shape)


def _is_implicit(cast: emitc.CastOp) -> bool:
    """Whether the cast only lets an array decay, or adds `const` to a pointer."""
    source, target = cast.source.type, cast.result.type
    if isinstance(source, emitc.PointerType) and isinstance(target, emitc.PointerType):
        return emitc.without_const(target.pointee) == source.pointee and not isinstance(
            cast.source.owner, emitc.ConstantOp
        )
    return isinstance(source, emitc.ArrayType)
