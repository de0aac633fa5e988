"""The report for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from mpiopt.ir.layout import describe_layout
from mpiopt.targets.explain import wording
from mpiopt.targets.explain.facts import Explained


def as_text(kernels: Sequence[Explained]) -> str:
    return "\n".join(map(_kernel, kernels))


def _kernel(kernel: Explained) -> str:
    facts = kernel.facts
    arrays = [(a.name, a.role, a.dtype, describe_layout(a.shape, a.layout)) for a in facts.arrays]
    sections = [f"{kernel.contract.symbol}, {wording.grid(kernel)}", table("Arrays", arrays)]
    if kernel.found is None:
        return "\n\n".join([*filter(None, sections), wording.PER_RANK]) + "\n"
    communication = [
        row
        for each in facts.communications
        for row in (
            (wording.where(each.source), wording.cause(each)),
            ("", f"{wording.call(each, kernel)}, {wording.amount(each)}, {wording.frequency(each, kernel)}"),
        )
    ]
    memory = [
        (block.place, f"{wording.plain(block.bytes)} bytes", ", then ".join(tenant.array for tenant in block.tenants))
        for block in facts.memory
    ]
    sections += [
        table("Communication, with the bytes that reach one rank", communication or [(wording.SILENT,)]),
        table("Memory of one rank, beside its arguments", memory or [("none",)]),
        f"  workspace_bytes = {kernel.contract.workspace_bytes}",
        table("Symbols", wording.glossary(kernel)),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def table(title: str, cells: Iterable[Sequence[str]]) -> str:
    # A name may hold anything, and a terminal obeys control characters.
    rows = [[cell if cell.isprintable() else repr(cell)[1:-1] for cell in row] for row in cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([title, *lines]) if rows else ""
