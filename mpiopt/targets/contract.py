"""The `<kernel>_mpi` calling convention: argument order, LOCAL and GLOBAL sizes, the entry point and the manifest."""

from __future__ import annotations

import re
from collections.abc import Sequence

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    IndexType,
    IntegerType,
    StringAttr,
    UnitAttr,
    bf16,
    f16,
    f32,
    f64,
    i1,
    i64,
)
from xdsl.ir import Attribute, Operation

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import core, emitc, func
from mpiopt.ir.index import ZERO, Index
from mpiopt.ir.layout import Layout, Split
from mpiopt.ir.notation import Record, replace
from mpiopt.ir.record_ops import RecordAttr
from mpiopt.ir.xdsl_private import set_exact_name

FORMAT = 1
RESERVED = ("comm", "workspace", "workspace_size")
ATTRIBUTE = "mpiopt.contract"

_ELEMENTS: dict[str, Attribute] = {"f64": f64, "f32": f32, "f16": f16, "bf16": bf16, "bool": i1}
_ELEMENTS |= {f"i{width}": IntegerType(width) for width in (8, 16, 32, 64)}


class Argument(Record):
    name: str
    kind: str
    """One of "array", "size" and "scalar"."""
    dtype: str
    shape: tuple[Index, ...] = ()
    layout: Layout = ()
    """For an array its layout; for a LOCAL size, the one split of the axes that have it."""
    read: bool = True
    written: bool = False


class Contract(Record):
    stem: str
    kernel: str
    """The name of the source function."""
    grid: tuple[int | None, ...]
    arguments: tuple[Argument, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    workspace_bytes: Index = ZERO
    libraries: tuple[str, ...] = ("m",)

    @property
    def symbol(self) -> str:
        return f"{self.stem}_mpi"

    @property
    def values(self) -> list[Argument]:
        """The sizes and the scalars."""
        return [argument for argument in self.arguments if argument.kind != "array"]


def make_contract(
    interface: core.Interface, inputs: Sequence[Attribute], outputs: Sequence[Attribute], where: Operation
) -> Contract:
    """The contract of a kernel whose inputs and outputs have these types: scalars, or arrays with their layouts."""
    stem = re.sub(r"\W", "_", interface.name, flags=re.ASCII)
    if not re.match("[A-Za-z]", stem) or stem.startswith(("MPI_", "PMPI_")):
        raise CompileError(f"'{interface.name}' cannot begin a C symbol", where, hint="choose another with --name")
    arguments = {p.name: _argument(p, kind, where) for p, kind in zip(interface.inputs, inputs, strict=True)}
    for parameter, kind in zip(interface.outputs, outputs, strict=True):
        updated = arguments.get(parameter.name) or replace(_argument(parameter, kind, where), read=False)
        arguments[parameter.name] = replace(updated, written=True)
    arrays = [argument for argument in arguments.values() if argument.kind == "array"]
    for size in interface.sizes:
        splits = {split for a in arrays for extent, split in zip(a.shape, a.layout, strict=True) if extent == size}
        local = tuple(splits) if len(splits) == 1 and None not in splits else ()
        arguments[str(size)] = Argument(str(size), "size", "i64", layout=local)
    for name in arguments.keys() & RESERVED:
        raise CompileError(f"the name '{name}' is reserved for the kernel's own arguments", where, hint="rename it")
    ordered = sorted(arguments.values(), key=lambda argument: (argument.kind != "array", argument.name.encode()))
    read, written = (tuple(parameter.name for parameter in side) for side in (interface.inputs, interface.outputs))
    return Contract(stem, interface.source or interface.name, interface.grid, tuple(ordered), read, written)


def _argument(parameter: core.Parameter, kind: Attribute, where: Operation) -> Argument:
    element = kind.element if isinstance(kind, core.ArrayType) else kind
    dtype = "i64" if element == IndexType() else next((n for n, known in _ELEMENTS.items() if known == element), None)
    if dtype is None:
        hint = "use f64, f32, f16, bf16, i1, index or an integer of 8 to 64 bits"
        raise CompileError(f"'{parameter.name}' has the type {element}, which C callers cannot pass", where, hint=hint)
    dtype = dtype.replace("i", "u") if parameter.unsigned else dtype
    if isinstance(kind, core.ArrayType):
        return Argument(parameter.name, "array", dtype, kind.shape, kind.layout)
    return Argument(parameter.name, "scalar", dtype)


def contract_of(op: Operation) -> Contract | None:
    attribute = op.attributes.get(ATTRIBUTE)
    return attribute.data if isinstance(attribute, RecordAttr) and isinstance(attribute.data, Contract) else None


def set_contract(op: Operation, contract: Contract) -> None:
    op.attributes[ATTRIBUTE] = RecordAttr(contract)


def _c_type(argument: Argument) -> Attribute:
    unsigned = argument.dtype.startswith("u")
    element = emitc.OpaqueType(f"uint{argument.dtype[1:]}_t") if unsigned else _ELEMENTS[argument.dtype]
    if argument.kind != "array":
        return element
    if unsigned and not argument.written:
        return emitc.PointerType(emitc.OpaqueType(f"const uint{argument.dtype[1:]}_t"))
    return emitc.PointerType(element) if argument.written else emitc.const_pointer(element)


def function_with(
    name: str, parameters: Sequence[tuple[str, Attribute]], results: Sequence[Attribute] = (), private: bool = False
) -> func.FuncOp:
    """An empty function whose pointers to numbers are `restrict`, and whose values are `const` in a public one."""
    function = func.FuncOp(name, ([kind for _, kind in parameters], results), visibility="private" if private else None)
    attributes = []
    for (parameter, kind), argument in zip(parameters, function.body.block.args, strict=True):
        set_exact_name(argument, re.sub(r"\W", "_", parameter, flags=re.ASCII))
        marks: dict[str, Attribute] = {} if private else {"mpiopt.name": StringAttr(parameter)}
        if isinstance(kind, emitc.PointerType):
            marks |= {} if "mpiopt_" in str(kind) else {"mpiopt.restrict": UnitAttr()}
        elif not private and parameter != "comm":
            marks["mpiopt.const"] = UnitAttr()
        attributes.append(DictionaryAttr(marks))
    function.arg_attrs = ArrayAttr(attributes)
    return function


_COMM = ("comm", emitc.OpaqueType("MPI_Fint"))


def entry_function(contract: Contract) -> func.FuncOp:
    """`NAME_mpi` with an empty body. Its arguments are the contract's, then comm, workspace and workspace_size."""
    own = [_COMM, ("workspace", emitc.PointerType(emitc.OpaqueType("uint8_t"))), ("workspace_size", i64)]
    function = function_with(contract.symbol, [*((a.name, _c_type(a)) for a in contract.arguments), *own])
    set_contract(function, contract)
    return function


def workspace_function(contract: Contract) -> func.FuncOp:
    """`NAME_mpi_workspace_bytes` with an empty body. Its arguments are the contract's values, then comm."""
    parameters = [*((argument.name, _c_type(argument)) for argument in contract.values), _COMM]
    return function_with(f"{contract.symbol}_workspace_bytes", parameters, [i64])


def manifest_of(contract: Contract, signature: str) -> dict[str, object]:
    arrays = {a.name: _distribution(a.layout) for a in contract.arguments if a.kind == "array"}
    return {
        "format": FORMAT,
        "kernel": contract.kernel,
        "symbol": contract.symbol,
        "signature": signature,
        "arguments": list(map(_described, contract.arguments)),
        "inputs": list(contract.inputs),
        "outputs": list(contract.outputs),
        "distribution": {"grid": list(contract.grid), "arrays": arrays},
        "workspace_bytes": str(contract.workspace_bytes),
        "libraries": list(contract.libraries),
    }


def _described(argument: Argument) -> dict[str, object]:
    shape = [str(extent) if extent.constant is None else extent.constant for extent in argument.shape]
    entry: dict[str, object] = {"name": argument.name, "kind": argument.kind, "dtype": argument.dtype, "shape": shape}
    entry["written"] = argument.written
    if argument.kind == "array":
        entry["read"] = argument.read
    elif argument.kind == "size":
        entry["scope"] = "LOCAL" if argument.layout else "GLOBAL"
    return entry


def _distribution(layout: Layout) -> dict[str, object]:
    return {"axes": list(map(_axis, layout))} if any(layout) else {"replicated": True}


def _axis(split: Split | None) -> dict[str, object]:
    if split is None:
        return {"grid_dim": None}
    scheme = {"scheme": "block_cyclic", "block_size": split.width} if split.width else {"scheme": "block"}
    return {"grid_dim": split.grid[0] if len(split.grid) == 1 else list(split.grid), **scheme}
