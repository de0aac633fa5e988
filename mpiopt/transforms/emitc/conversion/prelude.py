"""Runs a conversion, and puts the includes and helpers that the result needs at the top of its module."""

import math
from collections.abc import Iterator, Mapping

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, FunctionType, ModuleOp
from xdsl.ir import Attribute, Operation

from mpiopt.ir.diagnostics import warn
from mpiopt.ir.dialects import emitc
from mpiopt.ir.symbols import symbols_in
from mpiopt.targets.helpers import definitions_for
from mpiopt.transforms.emitc.conversion import retype
from mpiopt.transforms.emitc.conversion.driver import Conversion, Rule


def convert(root: Operation, rules: Mapping[str, Rule], *, lower_to_cpp: bool = False, helpers: bool = False) -> None:
    """With `helpers`, the caller gives the C its includes and helpers, and the module gets none."""
    conversion = Conversion(root, {**retype.RULES, **rules}, lower_to_cpp=lower_to_cpp, helpers=helpers)
    conversion.run()
    _warn_of_namesakes(root, {callee.removeprefix("std::") for callee in conversion.callees})
    module = root.get_toplevel_object()
    if helpers or not isinstance(module, ModuleOp):
        return
    words = set(_c_words(root))
    includes, definitions = definitions_for(" ".join(words))
    includes += ["cmath"] * any(word.startswith("std::") for word in words)
    _prepend(module, [*map(emitc.IncludeOp, sorted(includes)), *map(emitc.VerbatimOp, definitions)])


def _warn_of_namesakes(root: Operation, callees: set[str]) -> None:
    for name, function in symbols_in(root).items():
        if name in callees and any(region.blocks for region in function.regions):
            warn(f"the C calls the library's {name}, whose place @{name} takes", function, hint="rename the function")


def _prepend(module: ModuleOp, prelude: list[Operation]) -> None:
    """What an earlier conversion has put there already moves up, as the new definitions may use it."""
    block = module.body.block
    wanted = {(op.name, *op.properties.values()) for op in prelude}
    for op in block.ops:
        if isinstance(op, emitc.IncludeOp | emitc.VerbatimOp) and (op.name, *op.properties.values()) in wanted:
            block.erase_op(op)
    if block.first_op is not None:
        block.insert_ops_before(prelude, block.first_op)


def _c_words(root: Operation) -> Iterator[str]:
    """The functions, macros and types that the printed C is going to mention."""
    attributes: set[Attribute] = set()
    for op in root.walk():
        if op.name.startswith("emitc."):
            attributes.update(op.result_types, op.operand_types, op.properties.values())
        if isinstance(op, emitc.CallOpaqueOp):
            yield f"{op.callee.data}("
        elif isinstance(op, emitc.LiteralOp):
            yield op.value.data
    for attribute in attributes:
        yield from _words_of(attribute)


def _words_of(attribute: Attribute) -> Iterator[str]:
    match attribute:
        case emitc.OpaqueType() | emitc.OpaqueAttr():
            yield attribute.value.data
        case emitc.PointerType() | emitc.LValueType() | emitc.ArrayType():
            yield from _words_of(attribute.parameters[-1])
        case FunctionType():
            yield from (word for type in (*attribute.inputs, *attribute.outputs) for word in _words_of(type))
        case FloatAttr() if not math.isfinite(attribute.value.data):
            yield "INFINITY"
        case DenseIntOrFPElementsAttr() if not all(map(math.isfinite, attribute.get_values())):
            yield "INFINITY"
        case _ if attribute in emitc.SCALAR_NAMES:
            yield emitc.SCALAR_NAMES[attribute]
