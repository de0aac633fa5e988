"""Writes passes.md and dialects.md from the code. `make docs` runs it."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

from mpiopt.cli.opt_job import spell_option
from mpiopt.ir.context import dialect_names, load_dialect
from mpiopt.ir.pipeline_parser import option_defaults
from mpiopt.transforms import find_pass, pass_modules
from mpiopt.transforms.pipeline import OPTIONAL, KernelPipeline

OWN_DIALECTS = ("core", "tile", "mpix")
NOTICE = "`make docs` writes this page from the code."


def markdown(docstring: str) -> str:
    """Indented paragraphs become fenced code."""
    paragraphs = groupby(docstring.split("\n\n"), lambda paragraph: paragraph.startswith("    "))
    texts = ((is_code, "\n\n".join(run)) for is_code, run in paragraphs)
    return "\n\n".join(f"```\n{textwrap.dedent(text)}\n```" if is_code else text for is_code, text in texts)


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def field_notes(kind: type) -> dict[str, str]:
    """The string after each field of a dataclass."""
    (definition,) = ast.parse(inspect.getsource(kind)).body
    return {
        field.target.id.replace("_", "-"): text.value.value
        for field, text in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr) and isinstance(text.value, ast.Constant)
    }


def describe_pass(name: str) -> Iterator[str]:
    kind = find_pass(name)
    yield f"### {name}"
    yield markdown(inspect.getdoc(kind))
    sketch = inspect.getdoc(sys.modules[kind.__module__]).partition("\n\n")[2]
    if sketch:
        yield markdown(sketch)
    notes = field_notes(kind)
    defaults = {option: spell_option(default) for option, default in option_defaults(kind).items()}
    rows = [f"| `{key}` | {value and f'`{value}`'} | {cell(notes.get(key, ''))} |" for key, value in defaults.items()]
    if rows:
        yield "\n".join(["| option | default | meaning |", "|---|---|---|", *rows])


def passes() -> Iterator[str]:
    yield f"# Passes\n\n{NOTICE} [Commands](commands.md#running-passes) says how to run a pass and set its options."
    yield "## The kernel pipeline\n\n`-O0` leaves out the passes in italics."
    stages = (stage.name for stage in KernelPipeline().passes())
    yield textwrap.fill(
        ", ".join(f"*[{name}](#{name})*" if name in OPTIONAL else f"[{name}](#{name})" for name in stages) + ".",
        120,
        break_on_hyphens=False,
    )
    yield from describe_pass(KernelPipeline.name)
    in_folders = [name for name in pass_modules() if name != KernelPipeline.name]
    for folder, names in groupby(in_folders, lambda name: pass_modules()[name].rpartition(".")[0]):
        yield f"## {folder.rpartition('.')[2]}"
        for name in names:
            yield from describe_pass(name)


def first_paragraph(kind: type) -> str:
    return cell(inspect.cleandoc(vars(kind).get("CALL") or kind.__doc__ or "").partition("\n\n")[0])


def dialects() -> Iterator[str]:
    yield f"# Dialects\n\n{NOTICE} [The input language](input.md) says which ops a kernel may hold."
    yield "## Dialects of mpiopt's own"
    for name in OWN_DIALECTS:
        operations = sorted(load_dialect(name).operations, key=lambda op: op.name)
        yield f"### {name}"
        yield markdown(inspect.getdoc(sys.modules[operations[0].__module__]))
        yield "\n".join(
            ["| op | meaning |", "|---|---|", *(f"| `{op.name}` | {first_paragraph(op)} |" for op in operations)]
        )
    yield "## Upstream's dialects\n\nThese ops are parsed and printed as MLIR, StableHLO and Shardy spell them."
    rows = ["| dialect | ops |", "|---|---|"]
    for name in (name for name in dialect_names() if name not in OWN_DIALECTS):
        names = sorted(re.sub(rf"^{name}\.", "", op.name) for op in load_dialect(name).operations)
        rows.append(f"| `{name}` | {', '.join(f'`{op}`' for op in names) or 'only types and attributes'} |")
    yield "\n".join(rows)


def pages() -> dict[Path, str]:
    folder = Path(__file__).parent
    return {folder / f"{page.__name__}.md": "\n\n".join(page()) + "\n" for page in (passes, dialects)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
