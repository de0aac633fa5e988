"""Builds whole per-rank programs, through C or through LLVM, and runs them on real ranks."""

import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects.dlti import MapAttr

from mpiopt.ir.parser import parse_module
from mpiopt.ir.printer import print_module
from mpiopt.ir.verifier import verify
from mpiopt.runner.launch import environment, launched
from mpiopt.runner.toolchain import MPICH, Toolchain, find_toolchain, output_of
from mpiopt.targets.cpp import emit_readable
from mpiopt.targets.helpers import helpers_for
from mpiopt.transforms import find_pass

PROGRAMS = Path(__file__).parents[1] / "mpirun" / "programs"
_WRAPPED = ("aligned_alloc", "malloc", "free", "MPI_Comm_create_group", "MPI_Comm_split")
_C_FLAGS = ("-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


def toolchain_named(mpicc: str) -> Toolchain:
    if not shutil.which(mpicc):
        pytest.skip(f"needs {mpicc}")
    return find_toolchain(mpicc)


def llvm_ir(text: str, implementation: str = "MPICH", *, lower: bool = False) -> str:
    if not (shutil.which("mlir-translate-22") and shutil.which("clang-22")):
        pytest.skip("needs mlir-translate-22 and clang-22")
    module = _lowered(text) if lower else parse_module(text)
    module.attributes["dlti.map"] = MapAttr({"MPI:Implementation": implementation})
    find_pass("convert-to-llvm")().run(module)
    printed = print_module(module)
    verify(parse_module(printed))
    done = subprocess.run(["mlir-translate-22", "--mlir-to-llvmir"], input=printed, capture_output=True, text=True)
    assert not done.returncode, done.stderr[:3000]
    return done.stdout


def _lowered(text: str):
    module = parse_module(text, "program.mlir")
    verify(module)
    find_pass("lower-per-rank-code")().run(module)
    verify(module)
    return module


def build(text: str, route: str, toolchain: Toolchain, folder: Path, *extra: str | Path) -> Path:
    """An executable, by the route "c" or "llvm". In C every send is synchronous, so no buffering hides a deadlock."""
    program, mpicc = folder / "program", toolchain.compiler.command
    if route == "llvm":
        source, compiled = folder / "program.ll", folder / "program.o"
        source.write_text(llvm_ir(text, "MPICH" if toolchain.compiler.family == MPICH else "OpenMPI", lower=True))
        output_of(["clang-22", "-w", "-fPIC", "-c", source, "-o", compiled])
        output_of([*mpicc, compiled, *extra, "-lm", "-o", program])
        return program
    module = _lowered(text)
    find_pass("convert-to-emitc")(lower_to_cpp=False, helpers=True).run(module)
    code = emit_readable(module, "c")
    includes, helpers = helpers_for(code)
    (source := folder / "program.c").write_text("".join(f"#include <{name}>\n" for name in includes) + helpers + code)
    output_of([*mpicc, *_C_FLAGS, "-DMPI_Send=MPI_Ssend", source, *extra, "-lm", "-o", program])
    return program


def launch(program: Path, toolchain: Toolchain, ranks: int) -> tuple[int, str]:
    """The exit status and all that was printed."""
    variables = environment(toolchain, ranks) | {"ASAN_OPTIONS": "detect_leaks=0", "STREAMS": str(program.parent)}
    log = program.with_suffix(".log")
    with launched(toolchain, ranks, [str(program)], variables, log) as job:
        return job.wait(120), log.read_text()


def _parts(array_type: str) -> tuple[str, list[str], str]:
    kind, _, rest = array_type.rstrip(">").partition("<")
    *extents, element = rest.replace("index", "inde_").split("x")
    return kind, extents, element.replace("inde_", "index")


def _conversion(name: str, value: str, given: str, wanted: str) -> str:
    if given == wanted:
        return f"%{name} = arith.select %true, {value}, {value} : {given}"
    if "index" in (given, wanted):
        first, second = ("fptosi", "index_cast") if given == "f64" else ("index_cast", "sitofp")
        return f"%{name}_ = arith.{first} {value} : {given} to i64\n%{name} = arith.{second} %{name}_ : i64 to {wanted}"
    if given == "f64":
        op = "truncf" if "f" in wanted else "fptoui" if wanted == "i1" else "fptosi"
    else:
        op = "extf" if "f" in given else "uitofp" if given == "i1" else "sitofp"
    return f"%{name} = arith.{op} {value} : {given} to {wanted}"


def _each_element(array: str, memref: str, statement: str) -> str:
    """Loops over a memref. In `statement`, AT stands for the element."""
    rank = len(_parts(memref)[1])
    loops = "".join(
        f"%n{axis} = memref.dim {array}, %c{axis} : {memref}\nscf.for %i{axis} = %c0 to %n{axis} step %c1 {{\n"
        for axis in range(rank)
    )
    at = f"{array}[{', '.join(f'%i{axis}' for axis in range(rank))}] : {memref}"
    return loops + statement.replace("AT", at) + "\n}" * rank


_CONSTANTS = "\n".join(["%true = arith.constant true", *(f"%c{n} = arith.constant {n} : index" for n in range(5))])
_TAKE = "func.call @take() : () -> f64"


def _reader(name: str, memref: str) -> str:
    _, extents, element = _parts(memref)
    sizes = [f"e{axis}" for axis, extent in enumerate(extents) if extent == "?"]
    lines = [f"%r{size} = {_TAKE}\n" + _conversion(size, f"%r{size}", "f64", "index") for size in sizes]
    lines.append(f"%a = memref.alloc({', '.join('%' + size for size in sizes)}) : {memref}")
    lines.append(
        _each_element("%a", memref, f"%r = {_TAKE}\n{_conversion('v', '%r', 'f64', element)}\nmemref.store %v, AT")
    )
    return (
        f"func.func private @{name}() -> {memref} {{\n{_CONSTANTS}\n" + "\n".join(lines) + f"\nreturn %a : {memref}\n}}"
    )


def _writer(name: str, memref: str) -> str:
    _, extents, element = _parts(memref)
    give = "func.call @give({}) : (f64) -> ()".format
    lines = [
        f"%e{axis} = memref.dim %a, %c{axis} : {memref}\n{_conversion(f'r{axis}', f'%e{axis}', 'index', 'f64')}\n"
        + give(f"%r{axis}")
        for axis in range(len(extents))
    ]
    lines.append(
        _each_element("%a", memref, f"%v = memref.load AT\n{_conversion('r', '%v', element, 'f64')}\n{give('%r')}")
    )
    return f"func.func private @{name}(%a: {memref}) {{\n{_CONSTANTS}\n" + "\n".join(lines) + "\nreturn\n}"


@dataclass
class Step:
    """Ops that make %y from %x, each rank's %x, and the %y that each should get (None where it is undefined)."""

    ops: str
    given: str
    made: str
    inputs: Sequence[np.ndarray]
    expected: Sequence[np.ndarray | None]


@dataclass
class Script:
    """A program that goes through its steps twice."""

    preamble: str
    steps: list[Step] = field(default_factory=list)

    def text(self) -> str:
        types = dict.fromkeys(t.replace("tensor", "memref") for step in self.steps for t in (step.given, step.made))
        number = {memref: n for n, memref in enumerate(types)}
        helpers: dict[str, str] = {}
        functions = []
        for n, step in enumerate(self.steps):
            given, made = (t.replace("tensor", "memref") for t in (step.given, step.made))
            read, write = f"read{number[given]}", f"write{number[made]}"
            helpers |= {read: _reader(read, given), write: _writer(write, made)}
            lines = [_CONSTANTS, f"%{'x' if given == step.given else 'raw'} = func.call @{read}() : () -> {given}"]
            if given != step.given:
                lines.append(f"%x = bufferization.to_tensor %raw restrict : {given} to {step.given}")
            lines.append(step.ops)
            if made != step.made:
                lines.append(f"%out = bufferization.to_buffer %y read_only : {step.made} to {made}")
            lines.append(f"func.call @{write}(%{'y' if made == step.made else 'out'}) : ({made}) -> ()")
            lines.append(f"memref.dealloc %{'x' if given == step.given else 'raw'} : {given}")
            functions.append(f"func.func private @step{n}() {{\n" + "\n".join(lines) + "\nreturn\n}")
        calls = "\n".join(f"func.call @step{n}() : () -> ()" for n in range(len(self.steps)))
        count = "func.call @give_counts() : () -> ()"
        twice = f"scf.for %round = %c0 to %c2 step %c1 {{\n{calls}\n{count}\n}}"
        main = f"mpi.init\n{_CONSTANTS}\n{twice}\nmpi.finalize\nreturn"
        declared = ["func.func private " + f for f in ("@take() -> f64", "@give(f64)", "@give_counts()")]
        return "\n".join([self.preamble, *declared, *helpers.values(), *functions, f"func.func @main() {{\n{main}\n}}"])

    def check(self, route: str, toolchain: Toolchain, folder: Path) -> int:
        """Every step is right on every rank, and the second round keeps no more memory or communicators than the first.

        Gives the most communicators that a rank made.
        """
        ranks = len(self.steps[0].inputs)
        wraps = [f"-Wl,--wrap={name}" for name in _WRAPPED]
        program = build(self.text(), route, toolchain, folder, PROGRAMS / "streams.c", *wraps)
        for rank in range(ranks):
            numbers: list[float] = []
            for step in self.steps * 2:
                extents = zip(_parts(step.given)[1], step.inputs[rank].shape, strict=True)
                numbers += [*(size for extent, size in extents if extent == "?"), *step.inputs[rank].ravel()]
            np.array(numbers, float).tofile(folder / f"{rank}.in")
        status, output = launch(program, toolchain, ranks)
        assert status == 0, output[:3000]
        return max(self._compare(rank, np.fromfile(folder / f"{rank}.out").tolist()) for rank in range(ranks))

    def _compare(self, rank: int, numbers: list[float]) -> int:
        stream, counts = iter(numbers), []
        for _ in range(2):
            for step in self.steps:
                shape = [int(next(stream)) for _ in _parts(step.made)[1]]
                got = np.reshape([next(stream) for _ in range(int(np.prod(shape)))], shape)
                if (wanted := step.expected[rank]) is not None:
                    where, wanted = f"rank {rank}: {step.ops}", np.asarray(wanted, float)
                    np.testing.assert_allclose(got, wanted, rtol=1e-12, err_msg=where, strict=True)
                    assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all(), where
            counts.append((next(stream), next(stream)))
        assert counts[0] == counts[1], f"rank {rank} leaks: (blocks, communicators) went {counts}"
        return int(counts[0][1])
