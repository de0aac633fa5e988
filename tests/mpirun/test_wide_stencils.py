"""Stencils keep every bit when their rows are joined, their vectors run abreast and their halos are sent in place.

`STENCIL_SEEDS=100:200 pytest tests/mpirun/test_wide_stencils.py` tries other programs.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support.kernels import EXAMPLES, QUICK_FLAGS, cases, check, compiled
from support.stencils import random_stencil, stencil_along_rows, stencil_with_products

SEEDS = range(*map(int, os.environ.get("STENCIL_SEEDS", "0:16").split(":")))
SMALL_CACHES = ("-DMPIOPT_SHEET_BYTES=16384", "-DMPIOPT_CACHED_BYTES=0")
TARGETS = [("-march=native",), ("-march=native", "-DMPIOPT_VECTOR_BYTES=32"), ("-march=native",), ()]
OPTIONS = [
    {"tuning": ("tile_bytes=4096",)},
    {},
    {"tuning": ("tile_bytes=64", "halo_depth=12")},
    {"disable": ("tile-time",)},
    {"disable": ("block-registers",)},
]


MARKS = {
    "a sheet": "_store_in_rows(&",
    "a sheet across a tile's edge": "* j_to - ",
    "warming": "if (mpiopt_outgrows_cache(",
    "shuffles": "_load_near(&",
    "two values carried": "part_2[n]",
    "sends in place": "{\n    mpiopt_plan_buffer(",
}


@cache
def program_of(seed):
    flags = (*QUICK_FLAGS, *SMALL_CACHES, *TARGETS[seed % len(TARGETS)])
    return compiled(random_stencil(seed).text, f"stencil{seed}", cflags=flags, **OPTIONS[seed % len(OPTIONS)])


@pytest.mark.parametrize("first", SEEDS[::8])
def test_random_stencils_keep_every_bit(first):
    stencils = {seed: random_stencil(seed) for seed in range(first, first + 8)}
    check(*(cases(program_of(seed), each.sizes, each.grids, tolerance=0) for seed, each in stencils.items()))


@pytest.mark.parametrize("width", [64, 32, 16])
def test_fused_products_do_not_depend_on_where_a_tile_begins(width):
    program = compiled(stencil_with_products(), cflags=(f"-DMPIOPT_VECTOR_BYTES={width}",))
    assert "_now(" in program.source
    alone, *split = check(cases(program, [{"X": 47, "Y": 301, "steps": 3}], ranks=[1, 2, 3]), paranoid=False)
    for outcome in split:
        assert all(np.array_equal(outcome.outputs[name], values) for name, values in alone.outputs.items())


def test_the_seeds_reach_every_form():
    assert [form for form, mark in MARKS.items() if not any(mark in program_of(s).source for s in SEEDS)] == []


def test_shuffles_read_nothing_beyond_an_array():
    program = compiled(stencil_along_rows(1), cflags=(*QUICK_FLAGS, "-march=native"))
    assert "_load_near(&" in program.source
    check(
        cases(program, [{"X": 4, "Y": n, "steps": 2} for n in range(300, 430)], ranks=[1], tolerance=0), sanitize=True
    )


def test_a_large_halo_is_left_alone_until_it_has_been_sent():
    sizes = [{"N": 96, "TSTEPS": 6}, {"N": 61, "TSTEPS": 7}]
    tuning = ("tile_bytes=8192", "halo_depth=12", "front_rows=40")
    check(cases(EXAMPLES / "heat_3d.mlir", sizes, ranks=[2, 3], tolerance=0, tuning=tuning))


def test_a_short_loop_gets_a_shallow_halo():
    size, plane_bytes = 96, 96 * 96 * 8
    once, often = check(cases(EXAMPLES / "heat_3d.mlir", [{"N": size, "TSTEPS": t} for t in (1, 4)], ranks=[2]))
    # A is sent to the depth of the sweeps that follow. Of B only the border counts, and the first sweep overwrites it.
    assert (once.traffic[0].bytes_to, often.traffic[0].bytes_to) == (
        {1: (2 + 1) * plane_bytes},
        {1: (4 + 4 + 3) * plane_bytes},
    )


def test_a_large_result_is_streamed_around_its_border():
    path = Path(__file__).parents[1] / "filecheck/transforms/Inputs/nine_rows.mlir"
    programs = (compiled(path, cflags=(*QUICK_FLAGS, "-march=native"), disable=off) for off in ((), ("join-rows",)))
    check(*(cases(program, ranks=[1], tolerance=0) for program in programs))
