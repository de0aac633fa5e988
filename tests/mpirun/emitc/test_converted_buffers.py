"""What the C for an mpi op does beyond passing a pointer: strided buffers, narrow elements, aliases and long counts."""

import operator
from functools import reduce
from itertools import count

import pytest
from support.conversion import STRICT, c_source

from mpiopt.runner.launch import environment, launched
from mpiopt.runner.toolchain import MPICH, find_toolchain, output_of

ON_NUMBERS = {"MPI_SUM": operator.add, "MPI_PROD": operator.mul, "MPI_MAX": max, "MPI_MIN": min}
ON_BITS = {"MPI_BAND": operator.and_, "MPI_BOR": operator.or_, "MPI_BXOR": operator.xor}
ON_TRUTHS = {
    "MPI_LAND": lambda a, b: bool(a and b),
    "MPI_LOR": lambda a, b: bool(a or b),
    "MPI_LXOR": lambda a, b: bool(a) != bool(b),
}
LENGTH = 70
"""Long enough for MPI to reduce with vector instructions, which is where narrow sums saturate."""


class Main:
    """The text of a `main` that fills buffers from tables with a row for each rank, and checks them likewise."""

    def __init__(self, ranks: int) -> None:
        self.ranks, self.serial, self.globals, self.lines = ranks, count(), [], []

    def add(self, text: str) -> str:
        name = f"%v{next(self.serial)}"
        self.lines.append(f"{name} = {text}")
        return name

    def row(self, element: str, rows: list[list]) -> tuple[str, str]:
        name, length = f"table{next(self.serial)}", len(rows[0])
        table, row = f"memref<{self.ranks}x{length}x{element}>", f"memref<{length}x{element}, strided<[1], offset: ?>>"
        rows = [[(bool if element == "i1" else float if "f" in element else int)(x) for x in each] for each in rows]
        self.globals.append(f'memref.global "private" constant @{name} : {table} = dense<{str(rows).lower()}>')
        whole = self.add(f"memref.get_global @{name} : {table}")
        return self.add(f"memref.subview {whole}[%me, 0] [1, {length}] [1, 1] : {table} to {row}"), row

    def buffer(self, element: str, length: int, stride: int, rows: list[list] | None = None) -> tuple[str, str]:
        type = f"memref<{length}x{element}, strided<[{stride}], offset: 3>>"
        name = self.add(f"memref.alloca() : {type}")
        if rows:
            source, source_type = self.row(element, rows)
            self.lines.append(f"memref.copy {source}, {name} : {source_type} to {type}")
        return name, type

    def expect(self, what: str, buffer: tuple[str, str], element: str, rows: list[list]) -> None:
        wanted, end = self.row(element, rows), self.add(f"arith.constant {len(rows[0])} : index")
        self.lines.append(f"scf.for %i = %c0 to {end} step %c1 {{")
        got, want = (self.add(f"memref.load {name}[%i] : {type}") for name, type in (buffer, wanted))
        same = self.add(f"arith.{'cmpf oeq' if 'f' in element else 'cmpi eq'}, {got}, {want} : {element}")
        self.lines.append(f'cf.assert {same}, "{what} on {buffer[1]}" }}')

    def __str__(self) -> str:
        body, tables = "\n".join(self.lines), "\n".join(self.globals)
        return f"""{tables}
            func.func @main() {{
              mpi.init
              %c0 = arith.constant 0 : index
              %c1 = arith.constant 1 : index
              %tag = arith.constant 5 : i32
              %world = mpi.comm_world : !mpi.comm
              %rank = mpi.comm_rank(%world) : i32
              %me = arith.index_cast %rank : i32 to index
              {body}
              mpi.finalize
              return
            }}"""


def reductions(main: Main) -> None:
    for number, element in enumerate(("i1", "i8", "i16", "i64", "f16", "bf16", "f64")):
        is_float, bits = "f" in element, int(element.lstrip("bfi"))

        def wrap(x: int, is_float: bool = is_float, bits: int = bits) -> int:
            return x if is_float else x % 2 if bits == 1 else (x + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)

        scale = 1 if is_float else 2 ** max(bits - 3, 0) + 1 if 1 < bits < 64 else 1
        rows = [
            [wrap(((i >> rank) * 5 + rank) % 7 * scale - 3) for i in range(LENGTH * main.ranks)]
            for rank in range(main.ranks)
        ]
        stride = 1 + number % 2
        send, receive = main.buffer(element, len(rows[0]), stride, rows), main.buffer(element, LENGTH, 3 - stride)
        for kind, combine in (ON_NUMBERS | ({} if is_float else ON_BITS | ON_TRUTHS)).items():
            total = [wrap(reduce(combine, column)) for column in zip(*rows, strict=True)]
            main.lines.append(
                f"mpi.reduce_scatter_block({send[0]}, {receive[0]}, {kind}, %world) : {send[1]}, {receive[1]}"
            )
            main.expect(kind, receive, element, [total[rank * LENGTH :][:LENGTH] for rank in range(main.ranks)])
        alias = main.add(f"memref.cast {send[0]} : {send[1]} to {send[1]}")
        main.lines.append(f"mpi.allreduce({alias}, {send[0]}, MPI_SUM, %world) : {send[1]}, {send[1]}")
        main.expect(
            "a sum in place", send, element, [[wrap(sum(column)) for column in zip(*rows, strict=True)]] * main.ranks
        )


def transfers(main: Main) -> None:
    rows = [[10 * rank + i for i in range(6)] for rank in range(main.ranks)]
    send, everything = main.buffer("f32", 6, 2, rows), main.buffer("f32", 6 * main.ranks, 3)
    main.lines.append(f"mpi.allgather({send[0]}, {everything[0]}, %world) : {send[1]}, {everything[1]}")
    main.expect("allgather", everything, "f32", [reduce(operator.add, rows)] * main.ranks)

    ring, type = main.row("i32", [[(rank + 1) % main.ranks, (rank - 1) % main.ranks] for rank in range(main.ranks)])
    after, before = (main.add(f"memref.load {ring}[%c{side}] : {type}") for side in (0, 1))
    turned = "memref<2x3xf32, strided<[2, 4], offset: 3>>"
    matrix = main.add(
        f"memref.reinterpret_cast {send[0]} to offset: [3], sizes: [2, 3], strides: [2, 4] : {send[1]} to {turned}"
    )
    receive = main.buffer("f32", 6, 5)
    request = main.add(f"mpi.isend({matrix}, %tag, {after}, %world) : {turned}, i32, i32 -> !mpi.request")
    main.lines.append(f"mpi.recv({receive[0]}, %tag, {before}, %world) : {receive[1]}, i32, i32")
    main.lines.append(f"mpi.wait({request}) : !mpi.request")
    main.expect(
        "a transpose", receive, "f32", [rows[rank - 1][::2] + rows[rank - 1][1::2] for rank in range(main.ranks)]
    )

    pairs = main.buffer("i32", 2, 1, [[-rank, rank] for rank in range(main.ranks)])
    main.lines.append(f"mpi.allreduce({pairs[0]}, {pairs[0]}, MPI_MINLOC, %world) : {pairs[1]}, {pairs[1]}")
    main.expect("MPI_MINLOC", pairs, "i32", [[1 - main.ranks, main.ranks - 1]] * main.ranks)


def launch(main: Main, folder) -> tuple[int, str]:
    toolchain, program, log = find_toolchain(), folder / "main", folder / "log"
    (folder / "main.c").write_text(c_source(str(main), "kernel"))
    sanitizer = ["-fsanitize=undefined", "-fno-sanitize-recover=all"]
    output_of([*toolchain.compiler.command, *STRICT, *sanitizer, folder / "main.c", "-o", program])
    with launched(toolchain, main.ranks, [str(program)], environment(toolchain, main.ranks), log) as job:
        return job.wait(120), log.read_text()


@pytest.fixture
def main() -> Main:
    return Main(2 if find_toolchain().compiler.family == MPICH else 3)  # MPICH spins on more ranks than cores.


def test_strided_and_narrow_buffers(main, tmp_path):
    reductions(main)
    transfers(main)
    status, output = launch(main, tmp_path)
    assert status == 0, output


def test_a_count_past_an_int_ends_the_job(main, tmp_path):
    small, type = main.buffer("i8", 1, 1)
    huge = "memref<4294967297xi8>"  # Truncated, it would pass for one element.
    view = main.add(
        f"memref.reinterpret_cast {small} to offset: [0], sizes: [4294967297], strides: [1] : {type} to {huge}"
    )
    main.lines.append(f"mpi.allreduce({view}, {view}, MPI_BOR, %world) : {huge}, {huge}")
    status, output = launch(main, tmp_path)
    assert status != 0
    assert "4294967297 elements are too many" in output
