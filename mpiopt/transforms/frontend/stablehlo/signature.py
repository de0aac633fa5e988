"""A kernel's signature, from the names, shapes, shardings and donations that an export leaves scattered about."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from keyword import iskeyword

from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr, DictionaryAttr, IntegerAttr, NameLoc, StringAttr, i1
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.ir import notation
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import core, func
from mpiopt.ir.dialects._common import element_of, shape_of
from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.ir.dialects.core.builder import Point
from mpiopt.ir.index import Index
from mpiopt.targets.contract import RESERVED
from mpiopt.transforms.frontend.importer import element_type
from mpiopt.transforms.frontend.kernel import Port, Signature, is_symbol
from mpiopt.transforms.frontend.stablehlo.tensors import is_unsigned

Attributes = Mapping[str, Attribute]

_SPECIFICATIONS = re.compile(r"specifications: (.*?)\. Obtained dimension variables")
_SHAPE = re.compile(r"\.shape = \(((?:[^()]|\([^()]*\))*)\)")


def attributes_of(dictionaries: ArrayAttr[DictionaryAttr] | None, count: int) -> list[Attributes]:
    listed: list[Attributes] = [dictionary.data for dictionary in dictionaries or ()]
    return (listed + [{}] * count)[:count]


def _identifier(path: str) -> str:
    """`p['layers'][0].w` becomes `p_layers_0_w`."""
    return re.sub(r"^(?=\d)", "_", "_".join(re.findall(r"\w+", path, flags=re.ASCII)))


def _kernel_name(main: func.FuncOp) -> str:
    module = main.parent_op()
    name = module and (module.properties.get("sym_name") or module.attributes.get("sym_name"))
    if not isinstance(name, StringAttr) or main.sym_name.data != "main":
        return _identifier(main.sym_name.data) or "kernel"
    return _identifier(name.data.removeprefix("jit_").strip("_")) or "kernel"


def _argument_names(main: func.FuncOp, functions: Mapping[str, Operation]) -> list[str]:
    """They exist only as locations, which in a symbolic export are on the function that `main` calls."""
    aliases: dict[SSAValue, SSAValue] = {}
    for op in main.body.ops:
        if isinstance(op, func.CallOp) and op.callee.root_reference.data == "_wrapped_jax_export_main":
            callee = functions.get(op.callee.root_reference.data)
            aliases |= zip(op.operands, callee.args if isinstance(callee, func.FuncOp) else (), strict=False)
    names = []
    for argument in main.args:
        location = getattr(aliases.get(argument, argument), "location", None)
        written = location.desc.data if isinstance(location, NameLoc) else argument.name_hint
        names.append(_identifier(written or "") or f"arg{argument.index}")
    return names


def _specified_shapes(main: func.FuncOp) -> Iterator[Point]:
    """The symbolic shapes as the user wrote them. The shape assertions quote them, and nothing else has them."""
    messages = (op.word("error_message") for op in main.body.ops if isinstance(op, TableOp))
    quoted = next(filter(None, map(_SPECIFICATIONS.search, messages)), None)
    for extents in _SHAPE.findall(quoted[1] if quoted else ""):
        powers_written_out = re.sub(r"(\w+)\^(\d)", lambda power: "*".join([power[1]] * int(power[2])), extents)
        text = re.sub(r"floordiv\(([^(),]*),([^(),]*)\)", r"((\1) // (\2))", powers_written_out)
        text = re.sub(r"mod\(([^(),]*),([^(),]*)\)", r"((\1) % (\2))", text)
        try:
            shape = notation.read(f"[{text}]", tuple[Index, ...])
        except notation.NotationError:
            return
        if not all(is_symbol(name) and name not in RESERVED for name in notation.symbols_in(shape)):
            return
        if notation.symbols_in(shape):
            yield shape


def _shapes(main: func.FuncOp, names: Sequence[str]) -> tuple[list[Point], list[str]]:
    """The shape of each argument, and the sizes that had to be given default names."""
    declared = [shape_of(argument.type) for argument in main.args]
    dynamic, specified = [shape for shape in declared if DYNAMIC_INDEX in shape], list(_specified_shapes(main))
    outlines = [tuple(DYNAMIC_INDEX if e.constant is None else e.constant for e in shape) for shape in specified]
    if outlines == dynamic:
        return [specified.pop(0) if DYNAMIC_INDEX in shape else tuple(map(Index.of, shape)) for shape in declared], []
    shapes = [
        tuple(Index.symbol(f"{name}_dim{axis}") if e == DYNAMIC_INDEX else Index.of(e) for axis, e in enumerate(shape))
        for name, shape in zip(names, declared, strict=True)
    ]
    return shapes, [extent.name for shape in shapes for extent in shape if extent.name]


def _result_name(attributes: Attributes, number: int, count: int) -> str:
    """By its dictionary key or field, or else `out`, or `out0`, `out1`."""
    info = attributes.get("jax.result_info")
    path = info.data.removeprefix("result") if isinstance(info, StringAttr) else ""
    if re.fullmatch(r"(\[\d+\])*", path):
        return f"out{number}" if count > 1 else "out"
    return _identifier(re.sub(r"^\[(\d+)\]", r"out\1", path)) or f"out{number}"


def _is_donated(attributes: Attributes) -> bool:
    return "tf.aliasing_output" in attributes or attributes.get("jax.buffer_donor") == IntegerAttr(1, i1)


def read_signature(main: func.FuncOp, functions: Mapping[str, Operation]) -> tuple[Signature, list[str]]:
    """The signature, and the donated arrays that no result is matched with yet."""
    types = main.function_type.outputs.data
    if not types:
        raise CompileError("a kernel needs a result", main, hint="return the arrays that it computes")
    names, on_arguments = _argument_names(main, functions), attributes_of(main.arg_attrs, len(main.args))
    shapes, unnamed = _shapes(main, names)
    taken = {*RESERVED, *notation.symbols_in(tuple(shapes))}

    def unique(name: str, suffix: str) -> str:
        while name in taken or iskeyword(name):
            name += suffix
        taken.add(name)
        return name

    def port(name: str, type: Attribute, shape: Point | None, attributes: Attributes) -> Port:
        unsigned = is_unsigned(element_of(type)) and element_of(type) != i1
        parameter = core.Parameter(name, replicatable="mpiopt.replicatable" in attributes, unsigned=unsigned)
        return Port(parameter, element_type(type, main), shape, main)

    arguments = zip(names, main.args, shapes, on_arguments, strict=True)
    inputs = [port(unique(name, "_"), value.type, shape or None, each) for name, value, shape, each in arguments]
    donors = {
        port.name: (argument.type, attributes.get("tf.aliasing_output"))
        for port, argument, attributes in zip(inputs, main.args, on_arguments, strict=True)
        if port.shape and _is_donated(attributes)
    }
    on_results = attributes_of(main.res_attrs, len(types))
    keys = [_result_name(each, n, len(types)) for n, each in enumerate(on_results)]
    # JAX pairs donations with results by position. A key that names a donated argument says better what is meant.
    updates = {n: key for n, key in enumerate(keys) if key in donors and donors[key][0] == types[n]}
    for name, (_, alias) in donors.items():
        if isinstance(alias, IntegerAttr) and name not in updates.values() and alias.value.data < len(types):
            updates.setdefault(alias.value.data, name)
    outputs = [port(updates.get(n) or unique(key, "_out"), types[n], None, on_results[n]) for n, key in enumerate(keys)]
    unmatched = [name for name in donors if name not in updates.values()]
    return Signature(_kernel_name(main), inputs, outputs, unnamed), unmatched
