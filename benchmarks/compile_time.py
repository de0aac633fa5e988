"""How the compiler's time and memory grow with the length of a program.

    python -m benchmarks.compile_time [FAMILY...]

Each family repeats a few ops. It is compiled to C by the command, at one length and at ten times that.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from mpiopt.runner.report import table

MATRIX, VECTOR = "tensor<?x?xf32>", "tensor<?xf32>"
Step = Callable[[int, str, str], list[str]]
"""The ops that make one value from the one before, given a number for their own names."""


def elementwise(n: int, old: str, new: str) -> list[str]:
    return [f"%t{n} = arith.mulf {old}, %x : {MATRIX}", f"{new} = arith.addf %t{n}, {old} : {MATRIX}"]


def stencils(n: int, old: str, new: str) -> list[str]:
    return [
        f"%up{n} = tensor.extract_slice {old}[0, 0] [%inner, %n] [1, 1] : {MATRIX} to {MATRIX}",
        f"%down{n} = tensor.extract_slice {old}[2, 0] [%inner, %n] [1, 1] : {MATRIX} to {MATRIX}",
        f"%sum{n} = arith.addf %up{n}, %down{n} : {MATRIX}",
        f"{new} = tensor.insert_slice %sum{n} into {old}[1, 0] [%inner, %n] [1, 1] : {MATRIX} into {MATRIX}",
    ]


def reductions(n: int, old: str, new: str) -> list[str]:
    return [
        f"%sum{n} = linalg.reduce {{arith.addf}} ins({old} : {MATRIX}) outs(%zeros : {VECTOR}) dimensions = [0]",
        f"%wide{n} = linalg.broadcast ins(%sum{n} : {VECTOR}) outs({old} : {MATRIX}) dimensions = [0]",
        f"{new} = arith.subf {old}, %wide{n} : {MATRIX}",
    ]


def layers(n: int, old: str, new: str) -> list[str]:
    return [
        f"%start{n} = linalg.fill ins(%zero : f32) outs({old} : {MATRIX}) -> {MATRIX}",
        f"%product{n} = linalg.matmul ins({old}, %x : {MATRIX}, {MATRIX}) outs(%start{n} : {MATRIX}) -> {MATRIX}",
        f"%active{n} = math.tanh %product{n} : {MATRIX}",
        f"{new} = arith.addf %active{n}, {old} : {MATRIX}",
    ]


def time_loops(n: int, old: str, new: str) -> list[str]:
    return [
        f"{new} = scf.for %step{n} = %c0 to %steps step %c1 iter_args(%now{n} = {old}) -> {MATRIX} {{",
        *stencils(n, f"%now{n}", f"%next{n}"),
        f"scf.yield %next{n} : {MATRIX} }}",
    ]


def _chain(step: Step, ops: int) -> Iterator[str]:
    count = ops // len(step(0, "", ""))
    for n in range(count):
        yield from step(n, f"%v{n}", "%last" if n == count - 1 else f"%v{n + 1}")


def kernel(step: Step, ops: int) -> str:
    body = "\n".join(_chain(step, ops))
    return f"""shard.grid @grid(shape = ?)
func.func @long(%x: {MATRIX} {{mpiopt.shape = ["N", "N"]}}, %steps: index) -> {MATRIX} attributes {{mpiopt.kernel}} {{
%rows = shard.sharding @grid split_axes = [[0]] : !shard.sharding
%v0 = shard.shard %x to %rows : {MATRIX}
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c2 = arith.constant 2 : index
%zero = arith.constant 0.0 : f32
%n = tensor.dim %x, %c0 : {MATRIX}
%inner = arith.subi %n, %c2 : index
%zeros = tensor.splat %zero[%n] : {VECTOR}
{body}
return %last : {MATRIX}
}}"""


def messages(n: int, old: str, new: str) -> list[str]:
    return [
        f"memref.store {old}, %mine[%c0] : memref<1xf32>",
        "mpi.allreduce(%mine, %all, MPI_SUM, %world) : memref<1xf32>, memref<1xf32>",
        f"%got{n} = memref.load %all[%c0] : memref<1xf32>",
        f"{new} = arith.subf %got{n}, {old} : f32",
    ]


def per_rank(ops: int) -> str:
    body = "\n".join(_chain(messages, ops))
    return f"""func.func @long(%v0: f32, %mine: memref<1xf32>, %all: memref<1xf32>) -> f32 {{
%world = mpi.comm_world : !mpi.comm
%c0 = arith.constant 0 : index
{body}
return %last : f32
}}"""


FAMILIES: dict[str, Callable[[int], str]] = {
    **{
        step.__name__: lambda ops, step=step: kernel(step, ops)
        for step in (elementwise, stencils, reductions, layers, time_loops)
    },
    "per_rank": per_rank,
}


def measure(text: str) -> tuple[float, float]:
    """The processor seconds and the peak MiB of one compilation."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "long.mlir")
        source.write_text(text)
        command = [Path(sys.executable).with_name("mpiopt"), source, "--emit=c", "-o", source.with_suffix(".c")]
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        raise click.ClickException("the compiler failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


@click.command(help=__doc__)
@click.argument("families", nargs=-1, type=click.Choice(list(FAMILIES)), metavar="[FAMILY...]")
@click.option("--ops", default=2000, type=click.IntRange(10), show_default=True, help="The shorter length.")
def main(families: tuple[str, ...], ops: int) -> None:
    rows: list[list[object]] = [["", f"{ops} ops", f"{10 * ops} ops", "time", "MiB", "MiB", "memory"]]
    for name in families or FAMILIES:
        (short, little), (long, much) = (measure(FAMILIES[name](count)) for count in (ops, 10 * ops))
        times = [f"{short:.1f} s", f"{long:.1f} s", f"{long / short:.1f}x"]
        rows.append([name, *times, f"{little:.0f}", f"{much:.0f}", f"{much / little:.1f}x"])
    print(*table(rows, left=1), sep="\n")


if __name__ == "__main__":
    main()
