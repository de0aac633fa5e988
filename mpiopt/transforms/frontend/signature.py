"""Reads and checks the `mpiopt.*` attributes of a kernel function."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    IntegerAttr,
    IntegerType,
    Signedness,
    StringAttr,
    TensorType,
    UnitAttr,
)
from xdsl.ir import Attribute

from mpiopt.ir import notation
from mpiopt.ir.diagnostics import CompileError, Where, position_of
from mpiopt.ir.dialects import core, func
from mpiopt.ir.dialects._common import element_of, integers, shape_of
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import Index
from mpiopt.targets.contract import RESERVED
from mpiopt.transforms.frontend.importer import element_type
from mpiopt.transforms.frontend.kernel import Port, Signature, is_symbol

KERNEL, LOCAL = "mpiopt.kernel", "mpiopt.local"
_ON_PORTS = ("mpiopt.name", "mpiopt.shape", "mpiopt.replicatable", "mpiopt.cyclic")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def check_attribute_names(attributes: Mapping[str, Attribute], known: Collection[str], where: Where) -> None:
    for name in attributes:
        if name.startswith("mpiopt.") and name not in known:
            guess = get_close_matches(name, known, 1, cutoff=0.8)
            hint = f"did you mean '{guess[0]}'?" if guess else f"those that belong here are {', '.join(known)}"
            raise CompileError(f"unknown attribute '{name}'", where, hint=hint)


def read_signature(function: func.FuncOp) -> Signature:
    inputs: list[Port] = []
    unnamed: list[str] = []
    for argument, attributes in zip(
        function.args, _each(function.arg_attrs, len(function.args), function), strict=True
    ):
        where = position_of(argument.location) or function
        port = _port(argument.type, attributes, argument.name_hint or f"arg{argument.index}", where)
        if isinstance(argument.type, TensorType) and port.shape is None:
            names = [f"{port.name}_dim{axis}" for axis in range(argument.type.get_num_dims())]
            extents = list(zip(names, argument.type.get_shape(), strict=True))
            unnamed += [name for name, extent in extents if extent == DYNAMIC_INDEX]
            port = replace(
                port, shape=tuple(Index.symbol(n) if e == DYNAMIC_INDEX else Index.of(e) for n, e in extents)
            )
        inputs.append(port)
    types = function.function_type.outputs.data
    if not types:
        raise CompileError("a kernel needs a result", function, hint="return the tensors that it computes")
    outputs = [
        _port(type, attributes, f"out{number}" if len(types) > 1 else "out", function)
        for number, (type, attributes) in enumerate(
            zip(types, _each(function.res_attrs, len(types), function), strict=True)
        )
    ]
    # A default name that the user's own shapes mention is no longer ours to drop.
    mentioned = notation.symbols_in(tuple(port.shape for port in outputs))
    signature = Signature(
        _identifier(function.sym_name.data), inputs, outputs, [n for n in unnamed if n not in mentioned]
    )
    _check_names(signature)
    return _share_in_place(signature, types)


def _each(dictionaries: ArrayAttr[DictionaryAttr] | None, count: int, where: Where) -> list[Mapping[str, Attribute]]:
    if dictionaries is not None and len(dictionaries) != count:
        raise CompileError(f"expected {count} attribute dictionaries, not {len(dictionaries)}", where)
    return [{}] * count if dictionaries is None else [dictionary.data for dictionary in dictionaries]


def _identifier(name: str) -> str:
    return re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)


def _port(type: Attribute, attributes: Mapping[str, Attribute], default_name: str, where: Where) -> Port:
    check_attribute_names(attributes, _ON_PORTS, where)
    name = attributes.get("mpiopt.name", StringAttr(_identifier(default_name)))
    if not isinstance(name, StringAttr) or not _IDENTIFIER.fullmatch(name.data):
        raise CompileError(f"'mpiopt.name' must be a string that holds a C identifier, not {name}", where)
    if not isinstance(attributes.get("mpiopt.replicatable", UnitAttr()), UnitAttr):
        raise CompileError("'mpiopt.replicatable' takes no value", where, hint="write it bare, or leave it out")
    element = element_of(type)
    unsigned = isinstance(element, IntegerType) and element.signedness.data is Signedness.UNSIGNED
    parameter = core.Parameter(
        name.data, None, _cyclic(attributes, type, where), "mpiopt.replicatable" in attributes, unsigned
    )
    return Port(parameter, element_type(type, where), _shape(attributes, type, where), where)


def _per_axis(
    attributes: Mapping[str, Attribute], name: str, type: Attribute, where: Where
) -> Sequence[Attribute | int]:
    entries = attributes[name]
    if not isinstance(type, TensorType):
        raise CompileError(f"'{name}' belongs on a tensor, not on {type}", where)
    if not isinstance(entries, ArrayAttr | DenseArrayBase) or len(entries) != type.get_num_dims():
        raise CompileError(f"'{name}' must list one entry for each of the {type.get_num_dims()} axes of {type}", where)
    if isinstance(entries, DenseArrayBase):
        return integers(entries)
    return [entry.value.data if isinstance(entry, IntegerAttr) else entry for entry in entries]


def _cyclic(attributes: Mapping[str, Attribute], type: Attribute, where: Where) -> tuple[int, ...]:
    entries = _per_axis(attributes, "mpiopt.cyclic", type, where) if "mpiopt.cyclic" in attributes else ()
    widths = tuple(width for width in entries if isinstance(width, int) and width >= 0)
    if len(widths) != len(entries):
        raise CompileError("'mpiopt.cyclic' must list block widths", where, hint="write 0 for one contiguous block")
    return widths if any(widths) else ()


def _shape(attributes: Mapping[str, Attribute], type: Attribute, where: Where) -> Point | None:
    if "mpiopt.shape" not in attributes:
        return None
    shape = tuple(_extent(entry, where) for entry in _per_axis(attributes, "mpiopt.shape", type, where))
    for axis, (extent, static) in enumerate(zip(shape, shape_of(type), strict=True)):
        if static not in (DYNAMIC_INDEX, extent):
            hint = f"write {static} there, or '?' in the type"
            raise CompileError(f"'mpiopt.shape' gives {extent} for axis {axis} of {type}", where, hint=hint)
    return shape


def _extent(entry: Attribute | int, where: Where) -> Index:
    hint = 'an extent is a size such as "N", a count, or an expression such as "2 * N - 1"'
    try:
        text = entry.data if isinstance(entry, StringAttr) else str(entry)
        extent = notation.read(text, Index)
    except notation.NotationError as error:
        raise CompileError(f"in 'mpiopt.shape', {error}", where, hint=hint) from None
    if not all(_IDENTIFIER.fullmatch(name) and is_symbol(name) for name in extent.symbols):
        raise CompileError(f"'{text}' in 'mpiopt.shape' has a name that cannot be a size's", where, hint=hint)
    if extent.constant is not None and extent.constant < 0:
        raise CompileError(f"the extent {extent} in 'mpiopt.shape' is negative", where, hint=hint)
    return extent


def _check_names(signature: Signature) -> None:
    scalars = {port.name for port in signature.inputs if port.shape is None}
    arrays = {port.name for port in (*signature.inputs, *signature.outputs)} - scalars
    rename = "choose another with 'mpiopt.name'"
    for kind, ports in (("arguments", signature.inputs), ("results", signature.outputs)):
        seen: set[str] = set()
        for port in ports:
            if port.name in seen:
                raise CompileError(f"two {kind} are named '{port.name}'", port.where, hint=rename)
            seen.add(port.name)
            sizes = notation.symbols_in(port.shape)
            for name in sorted({port.name, *sizes}.intersection(RESERVED)):
                raise CompileError(
                    f"the name '{name}' is taken by the calling convention", port.where, hint="rename it"
                )
            for name in sorted(sizes & arrays):
                raise CompileError(f"'{name}' names both an array and a size", port.where, hint=rename)


def _share_in_place(signature: Signature, types: Sequence[Attribute]) -> Signature:
    """A result with an argument's name is the same array, so what is said of either holds for both."""
    inputs, outputs = {port.name: port for port in signature.inputs}, list(signature.outputs)
    for number, (result, type) in enumerate(zip(outputs, types, strict=True)):
        if (argument := inputs.get(result.name)) is None:
            continue
        first, second = argument.parameter, result.parameter
        same_elements = (argument.element, first.unsigned) == (result.element, second.unsigned)
        if argument.shape is None:
            difference = "is a scalar passed by value"
        elif not same_elements or len(argument.shape) != len(shape_of(type)):
            difference = "has another element type or rank"
        elif first.cyclic and second.cyclic and first.cyclic != second.cyclic:
            difference = "has other block widths"
        else:
            shared = notation.replace(
                first, cyclic=first.cyclic or second.cyclic, replicatable=first.replicatable or second.replicatable
            )
            inputs[result.name] = replace(argument, parameter=shared)
            outputs[number] = replace(result, parameter=shared)
            continue
        raise CompileError(
            f"the result '{result.name}' would update its namesake in place, but that argument {difference}",
            result.where,
            hint="give the result a name of its own with 'mpiopt.name'",
        )
    return replace(signature, inputs=list(inputs.values()), outputs=outputs)
