"""Show that the gallery's attention needs memory linear in the length of the sequence.

    python -m benchmarks.attention_memory [LENGTH...]

It measures by how much the peak resident memory of a rank grows, from a tiny call to one at each length. That counts
the arguments, the workspace, the cached blocks and MPI's buffers. The status is 1 if it outgrows the length.
"""

import tempfile
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import click
from gallery import GALLERY

import mpiopt
from benchmarks.arena import Arena, Server
from benchmarks.command import refusing
from benchmarks.servers.protocol import Job

HEAD = {"B": 1, "H": 1, "E": 64}
_TINY = 64
_SMALL_PAGES = (("GLIBC_TUNABLES", ""), ("NUMPY_MADVISE_HUGEPAGE", "0"))  # huge ones would round a peak by 2 MiB
_SLACK = 1.25  # on the growth from one length to the next. Storing the scores would take 2 where the length doubles.


def growth_by_length(name: str, lengths: list[int], ranks: int = 2) -> dict[int, int]:
    """The bytes of the rank that grew most."""
    with closing(Arena(ranks)) as arena, tempfile.TemporaryDirectory() as folder:
        source: Path = mpiopt.compile(GALLERY[name].text()).save(folder)
        session = arena[Server("attention", ranks, variables=_SMALL_PAGES)]
        session.ask("prepare", name, Job(HEAD, {}, source))
        before, *peaks = (session.ask("run", name, length) for length in (_TINY, *lengths))
    grown = (max(now - then for now, then in zip(peak, before, strict=True)) for peak in peaks)
    return dict(zip(lengths, grown, strict=True))


@click.command(help=__doc__)
@click.argument("lengths", nargs=-1, type=click.IntRange(_TINY + 1), metavar="[LENGTH...]")
@refusing()
def main(lengths: tuple[int, ...]) -> None:
    ranks, ordered, is_linear = 2, sorted(set(lengths or (4096, 8192, 16384))), True
    click.echo(f"One head of {HEAD['E']} features on {ranks} ranks, in MiB a rank")
    click.echo(f"{'':17}{'length':>7}{'measured':>10}{'its scores in f32':>19}")
    for name in ("sdpa", "causal_attention"):
        grown = growth_by_length(name, ordered, ranks)
        for length, size in grown.items():
            click.echo(f"{name:17}{length:7}{size / 2**20:10.1f}{4 * length * length / ranks / 2**20:19.0f}")
        is_linear &= all(grown[long] / long <= _SLACK * grown[short] / short for short, long in pairwise(ordered))
    click.echo("linear" if is_linear else "NOT LINEAR")
    raise SystemExit(not is_linear)


if __name__ == "__main__":
    main()
