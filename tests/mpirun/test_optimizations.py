"""The optimisations at sizes and settings that make them cut the work into many ragged pieces."""

from pathlib import Path

from support.kernels import EXAMPLES, cases, check, compiled

SWEEPS = Path(__file__).parent / "programs" / "sweeps.mlir"
SMALL_PIECES = ("tile_bytes=2048", "halo_depth=7", "front_rows=3", "register_rows=3", "block_bytes=1024")


def test_tiling_in_time_keeps_every_bit():
    steps = [(41, 9), (23, 4), (5, 7), (3, 1), (19, 0)]
    squares = [{"N": n, "TSTEPS": t} for n, t in steps]
    programs = {name: compiled(EXAMPLES / f"{name}.mlir", tuning=SMALL_PIECES) for name in ("jacobi_2d", "heat_3d")}
    assert all("deep halo" in program.source for program in programs.values())
    check(*(cases(program, squares, ranks=[1, 2, 3, 6], tolerance=0) for program in programs.values()))


def test_a_deep_halo_sends_fewer_messages():
    sizes = [{"N": 256, "TSTEPS": 16}]
    tiled, plain = check(
        cases(EXAMPLES / "jacobi_2d.mlir", sizes, ranks=[2]),
        cases(EXAMPLES / "jacobi_2d.mlir", sizes, ranks=[2], disable=("tile-time",)),
    )
    assert (tiled.traffic[0].messages_to, plain.traffic[0].messages_to) == ({1: 5}, {1: 32})


def test_loop_layouts():
    marks = {
        "masked": "vi32_mask_from_bools(&",
        "transposed": "mpiopt_transpose(4,",
        "crossed": "strip_end",
        "normal": "row_lo",
    }
    programs = {kernel: compiled(SWEEPS, kernel=kernel, tuning=SMALL_PIECES) for kernel in marks}
    assert [kernel for kernel, mark in marks.items() if mark not in programs[kernel].source] == []
    sizes = [{"M": 71, "N": 53}, {"M": 2, "N": 17}, {"M": 0, "N": 3}]
    check(*(cases(program, sizes, ranks=[1, 3]) for program in programs.values()))
