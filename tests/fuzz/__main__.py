"""`PYTHONPATH=tests python -m fuzz`: runs batches of random kernels, and saves those that fail."""

import gc
import sys
import time
from pathlib import Path

import click

from fuzz.harness import FLAGS, Batch
from fuzz.programs import LARGEST_BATCH, draw_plans, write


@click.command()
@click.option("--seed", default=1, help="The seed of the first batch; each further batch takes the next.")
@click.option("--batches", default=1, help="How many launches to make.")
@click.option("--size", default=50, type=click.IntRange(1, LARGEST_BATCH), help="The kernels in each.")
@click.option("--cflags", default="", help="More flags for the C compiler, such as -O3.")
@click.option("--sanitize", is_flag=True, help="Build with the address and undefined-behaviour sanitizers.")
@click.option("--shrink/--no-shrink", default=True, help="Make each failing kernel smaller before it is saved.")
@click.option("--folder", default="build/fuzz", type=Path, help="Where failing kernels go.")
def main(seed: int, batches: int, size: int, cflags: str, sanitize: bool, shrink: bool, folder: Path) -> None:
    """Compare random kernels on 1 to 8 ranks, at -O0 and -O2, with the reference interpreter."""
    gc.set_threshold(200_000, 50, 100)
    batch, failures = Batch([*FLAGS, *cflags.split()], sanitize), 0
    for number in range(seed, seed + batches):
        start = time.monotonic()
        kernels = [write(plan, f"k{plan.seed}") for plan in draw_plans(number, size)]
        faults = batch.faults(kernels)
        failures += len(faults)
        for fault in faults:
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / f"{fault.kernel.name}.mlir"
            path.write_text(str(batch.shrunk(fault) if shrink else fault))
            print(f"{path}: -O{fault.opt_level} {' '.join(fault.report.split())[:200]}")
        print(
            f"seed {number}: {len(kernels)} kernels, {len(faults)} faults, {time.monotonic() - start:.0f} s", flush=True
        )
    sys.exit(failures > 0)


main()
