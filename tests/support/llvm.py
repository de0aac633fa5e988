"""The values that LLVM 22's sequential lowering gives a program: an oracle for the reference interpreter."""

import ctypes
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.rewriter import Rewriter

from mpiopt.ir.dialects import func
from mpiopt.ir.printer import print_module
from mpiopt.runner.cache import cached_file
from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter.core import dtype_of

TOOLS = ("mlir-opt-22", "mlir-translate-22", "clang-22")
needs_llvm = pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason=f"needs {', '.join(TOOLS)}")

_LOWERING = [
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"
    " allow-return-allocs-from-loops copy-before-write",
    "--convert-linalg-to-loops",
    "--memref-expand",
    "--expand-strided-metadata",
    "--affine-expand-index-ops",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-math-to-funcs=min-width-of-fpowi-exponent=64",
    "--convert-scf-to-cf",
    "--convert-math-to-llvm",
    "--convert-math-to-libm",
    "--arith-expand",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


def _pipe(command: Sequence[str], text: str) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert not done.returncode, done.stderr[:3000]
    return done.stdout


def _without_annotations(module: ModuleOp) -> ModuleOp:
    module = module.clone()
    for op in list(module.walk(reverse=True)):
        if op.dialect_name() == "shard":
            Rewriter.replace_op(op, [], op.operands[:1] if op.name == "shard.shard" else [None] * len(op.results))
    return module


def _as_tensor(type) -> str:
    return str(type) if isinstance(type, TensorType) else f"tensor<{type}>"


def _entry_point(function: func.FuncOp) -> str:
    """A caller that takes and gives only tensors, so that one calling convention serves."""
    name, (inputs, outputs) = function.sym_name.data, map(list, function.function_type.parameters)
    lines, arguments, results = [], [], []
    for i, type in enumerate(inputs):
        arguments.append(f"%a{i}" if isinstance(type, TensorType) else f"%s{i}")
        lines += [f"%s{i} = tensor.extract %a{i}[] : {_as_tensor(type)}"] * (not isinstance(type, TensorType))
    lines.append(f"%r:{len(outputs)} = func.call @{name}({', '.join(arguments)}) : {function.function_type}")
    for i, type in enumerate(outputs):
        results.append(f"%r#{i}" if isinstance(type, TensorType) else f"%t{i}")
        lines += [f"%t{i} = tensor.from_elements %r#{i} : {_as_tensor(type)}"] * (not isinstance(type, TensorType))
    parameters = ", ".join(f"%a{i}: {_as_tensor(type)}" for i, type in enumerate(inputs))
    types = ", ".join(map(_as_tensor, outputs))
    header = f"func.func @entry_{name}({parameters}) -> ({types}) attributes {{llvm.emit_c_interface}} {{"
    return "\n".join([header, *lines, f"return {', '.join(results)} : {types}", "}"])


def _rank(type) -> int:
    return type.get_num_dims() if isinstance(type, TensorType) else 0


def _descriptor(array: Array) -> Array:
    strides = np.cumprod([1, *array.shape[::-1]])[-2::-1]
    return np.array([array.ctypes.data, array.ctypes.data, 0, *array.shape, *strides], np.int64)


def _read(descriptor: Array, type) -> Array:
    dtype, (shape, strides) = dtype_of(type), descriptor[3:].reshape(2, -1).tolist()
    size = dtype.storage.itemsize
    length = 0 if 0 in shape else 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    flat = np.frombuffer(ctypes.string_at(int(descriptor[1] + descriptor[2] * size), length * size), dtype.storage)
    stored = np.lib.stride_tricks.as_strided(flat, shape, [stride * size for stride in strides]).copy()
    return np.asarray(stored & 1 != 0) if dtype.name == "bool" else dtype.decode(stored)


def lower_with_llvm(module: ModuleOp) -> dict[str, Callable[..., list[Array]]]:
    """Each public function of a module, as a Python function that takes and gives what the interpreter does.

    LLVM has no sequential lowering of `linalg.softmax`, `pack` and `unpack`, or of `tensor.gather` and `scatter`.
    """
    module = _without_annotations(module)
    functions = [op for op in module.ops if isinstance(op, func.FuncOp) and op.sym_visibility is None]
    printed = print_module(module).rstrip()
    text = "\n".join([printed[:-1], *map(_entry_point, functions), "}"])

    def build(path: Path) -> None:
        code = _pipe([TOOLS[1], "--mlir-to-llvmir"], _pipe([TOOLS[0], *_LOWERING], text))
        runtime = Path(shutil.which(TOOLS[0])).resolve().parents[1] / "lib" / "libmlir_c_runner_utils.so.22.1"
        link = [str(runtime), f"-Wl,-rpath,{runtime.parent}", "-lm", "-o", str(path)]
        _pipe([TOOLS[2], "-w", "-shared", "-fPIC", "-x", "ir", "-", "-x", "none", *link], code)

    library = ctypes.CDLL(str(cached_file("oracle.so", [text, *_LOWERING], build)))

    def caller(function: func.FuncOp) -> Callable[..., list[Array]]:
        inputs, outputs = function.function_type.parameters

        def call(*arguments) -> list[Array]:
            arrays = [dtype_of(type).encode(x).copy() for type, x in zip(inputs, arguments, strict=True)]
            ends = np.cumsum([3 + 2 * _rank(type) for type in outputs])
            descriptors = [np.zeros(ends[-1], np.int64), *map(_descriptor, arrays)]
            library[f"_mlir_ciface_entry_{function.sym_name.data}"](*(d.ctypes for d in descriptors))
            return list(map(_read, np.split(descriptors[0], ends[:-1]), outputs))

        return call

    return {function.sym_name.data: caller(function) for function in functions}
