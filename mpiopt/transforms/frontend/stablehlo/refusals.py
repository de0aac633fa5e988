"""What no kernel can hold is looked for first, so that the message names the op that the user would recognise."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from xdsl.dialects.builtin import ComplexType, LocationAttr, TensorType, TupleType
from xdsl.ir import Attribute, Operation

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import func
from mpiopt.ir.dialects._hlo import RETURN, TableOp
from mpiopt.ir.symbols import references
from mpiopt.transforms.frontend.importer import element_type
from mpiopt.transforms.frontend.stablehlo.lowering import Rules, rule_name, users_location

_NO_HOST = "a kernel runs without JAX: pass data as arguments and results, and leave out callbacks and prints"
_HINTS = {
    "stablehlo.fft": "there are no Fourier transforms: call an FFT library between two kernels",
    "stablehlo.rng": "draw random numbers with jax.random's default generator, or pass them in",
    "stablehlo.complex": "keep the real and the imaginary part in two arrays",
    "stablehlo.uniform": "quantised types are not supported: use integers, and scale them yourself",
    **dict.fromkeys(("stablehlo.infeed", "stablehlo.outfeed", "stablehlo.send", "stablehlo.recv"), _NO_HOST),
    **dict.fromkeys(("stablehlo.create_token", "stablehlo.after_all", "@xla_", "@tf."), _NO_HOST),
    **dict.fromkeys(("@Sharding", "@SPMD", "@xla.sdy"), "export with Shardy, which is JAX's default partitioner"),
    "@": "a kernel links no library of XLA's: write the step with jax.numpy, or call the library between two kernels",
    "chlo.": "give the text of jax.export, where this op is decomposed, instead of lower().as_text()",
}


def _reached(root: Operation, functions: Mapping[str, Operation]) -> Iterator[tuple[Operation, LocationAttr]]:
    """Each op that the function leads to, with the location to report it at."""
    pending, seen = [(root, root.location)], {root}
    while pending:
        op, location = pending.pop()
        yield op, location
        callees = [functions.get(reference.root_reference.data) for reference in references(op)]
        inner = [each for region in op.regions for block in region.blocks for each in block.ops]
        inner += [callee for callee in callees if isinstance(callee, func.FuncOp) and callee not in seen]
        seen.update(callee for callee in callees if callee)
        pending += [(each, users_location(each, location)) for each in reversed(inner)]


def _complaint(type: Attribute) -> tuple[str, str] | None:
    if isinstance(type, TupleType):
        return None
    if not isinstance(type, TensorType):
        return f"a value of the type {type}", _NO_HOST if "token" in type.name else "use tensors of a known rank"
    if isinstance(type.element_type, ComplexType):
        return "complex numbers", _HINTS["stablehlo.complex"]
    try:
        element_type(type, None)
    except CompileError:
        return f"elements of the type {type.element_type}", "use f64, f32, f16, bf16, bool, or integers of 8 to 64 bits"
    return None


def refuse_the_unsupported(main: func.FuncOp, functions: Mapping[str, Operation], rules: Rules) -> None:
    ops = [pair for pair in _reached(main, functions) if not isinstance(pair[0], func.FuncOp | func.ReturnOp)]
    for op, location in ops:
        name = rule_name(op) if isinstance(op, TableOp) else op.name
        if name not in rules and not isinstance(op, func.CallOp) and getattr(op, "FORM", None) is not RETURN:
            what = f"'stablehlo.custom_call' of {name}" if name[0] == "@" else f"'{name}'"
            hint = next((hint for start, hint in _HINTS.items() if name.startswith(start)), "")
            raise CompileError(f"{what} cannot be part of a kernel", location, hint=hint)
    # JAX moves constants away from the lines that they came from, and a call says less than the op inside it.
    complaints: dict[Attribute, tuple[str, str] | None] = {}
    for op, location in sorted(ops, key=lambda pair: pair[0].name in ("func.call", "stablehlo.constant")):
        for type in (*op.operand_types, *op.result_types):
            if complaint := complaints[type] if type in complaints else complaints.setdefault(type, _complaint(type)):
                raise CompileError(
                    f"'{op.name}' works on {complaint[0]}, which a kernel cannot hold", location, hint=complaint[1]
                )
