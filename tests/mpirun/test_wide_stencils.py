"""Stencils keep every bit when their rows are joined, their vectors run abreast and their halos are sent in place.

`STENCIL_SEEDS=100:200 pytest tests/mpirun/test_wide_stencils.py` tries other programs.
"""

import os
from functools import cache

import pytest
from support.kernels import QUICK_FLAGS, cases, check, compiled
from support.stencils import random_stencil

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


def test_the_seeds_reach_every_form():
    assert [form for form, mark in MARKS.items() if not any(mark in program_of(s).source for s in SEEDS)] == []
