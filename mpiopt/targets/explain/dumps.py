"""The schedule and the buffer assignment of a kernel in memory, as `--dump-to` writes them."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Operation, SSAValue

from mpiopt.analysis.phases import COMPUTE, POST, SET_UP, WAIT, phase_of
from mpiopt.ir.dialects import arith, core, scf, tile
from mpiopt.targets.contract import contract_of
from mpiopt.targets.explain import wording
from mpiopt.targets.explain.collect import collect
from mpiopt.targets.explain.facts import Explained
from mpiopt.targets.explain.text import table

_VERBS = {COMPUTE: "run", POST: "post", WAIT: "wait for", SET_UP: "plan"}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def describe(module: Operation) -> dict[str, str]:
    """The text of each file, by its name. There is none unless a kernel is in memory."""
    kernels = [
        (op, Explained(contract, collect(op, contract, blocking=False)))
        for op in module.walk()
        if isinstance(op, core.KernelOp) and (contract := contract_of(op)) and not core.yielded(op.body)
    ]
    files = {
        "schedule.txt": [_schedule(kernel, explained) for kernel, explained in kernels],
        "buffers.txt": [_buffers(explained) for _, explained in kernels],
    }
    return {name: "\n".join(texts) for name, texts in files.items() if texts}


def _schedule(kernel: core.KernelOp, explained: Explained) -> str:
    """The loops, nests and messages in the order in which one rank runs them."""
    lines = list(_block(kernel.body, "  "))
    width = max((len(source) for source, _ in lines), default=0)
    heading = f"{explained.contract.symbol}, {wording.grid(explained)}. Indices are global, and ranges half-open."
    return "\n".join([heading, "", *(f"{source:{width}}{text}" for source, text in lines)]) + "\n"


def _block(block: Block, indent: str) -> Iterator[tuple[str, str]]:
    for op in block.ops:
        if phase := phase_of(op):
            verb = "poll" if isinstance(op, tile.PollOp) else _VERBS[phase.kind]
            yield phase.source, f"{indent}{verb} {phase.title}{_details(op)}"
        elif isinstance(op, core.OwnOp):
            yield "", f"{indent}own {op.spec.first}..{op.spec.end} of {op.spec.extent}"
        elif isinstance(op, core.LetOp) and isinstance(op.operands[0].owner, Operation):
            yield "", f"{indent}let {op.spec.symbol} = {_value(op.operands[0])}"
        elif not isinstance(op, core.DomainOp):
            for heading, region in zip(_headings(op), op.regions, strict=False):
                if inner := [line for each in region.blocks for line in _block(each, f"{indent}  ")]:
                    yield from (("", f"{indent}{heading}:"), *inner)


def _headings(op: Operation) -> list[str]:
    match op:
        case scf.ForOp():
            counter, step = _value(op.body.block.args[0]), _value(op.step)
            return [f"for {counter} in {_value(op.lb)}..{_value(op.ub)}" + f" by {step}" * (step != "1")]
        case scf.IfOp():
            return [f"if {_value(op.cond)}", "else"]
        case scf.WhileOp():
            return ["while", "do"]
    return [op.name] * len(op.regions)


def _value(value: SSAValue) -> str:
    match owner := value.owner:
        case core.IndexOp():
            return str(owner.spec.value)
        case core.AgreeOp():
            return f"the least over the ranks of {_value(owner.operands[0])}"
        case arith.ConstantOp(value=IntegerAttr() as constant):
            return str(constant.value.data)
        case arith.CmpiOp():
            return f"{_value(owner.lhs)} {_RELATIONS[owner.mnemonic.lstrip('su')]} {_value(owner.rhs)}"
        case tile.StripOp():
            return "as many indices as fit between two polls"
        case Block():
            names = [str(use.operation.spec.symbol) for use in value.uses if isinstance(use.operation, core.LetOp)]
            return min(names, default=value.name_hint or "_")
    return f"<{value.name_hint or owner.name}>"


def _details(op: Operation) -> str:
    if not isinstance(op, tile.NestOp | tile.GemmOp):
        return ""
    spans = op.spec.domain
    ranges = [f"{s.index} in {s.part.lo}..{s.part.hi}" if s.part else f"{s.index} in 0..{s.extent}" for s in spans]
    if isinstance(op, tile.GemmOp):
        return f" [{', '.join(ranges)}], by the matrix micro-kernel"
    for number, step in enumerate(op.spec.steps):
        ranges[number] += f" by {step}" * (step != 1)
    return f" [{', '.join(ranges)}]" + ", streaming" * op.spec.streams


def _buffers(explained: Explained) -> str:
    """Each block of memory, and which array it holds in each phase."""
    facts = explained.facts
    blocks = [(f"#{number}", block.place, f"{block.bytes} bytes") for number, block in enumerate(facts.memory)]
    lives = [("", "phase", *(name for name, _, _ in blocks))]
    for now, phase in enumerate(facts.phases):
        held = (" ".join(t.array for t in block.tenants if t.first <= now <= t.last) or "." for block in facts.memory)
        lives.append((wording.where(phase.source), phase.title, *held))
    sections = [
        f"{explained.contract.symbol}, {wording.grid(explained)}",
        table("The caller's tiles", [(a.name, a.role) for a in facts.arrays if a.role != "temporary"]),
        table("Blocks of one rank", blocks or [("none",)]),
        f"  workspace_bytes = {explained.contract.workspace_bytes}",
        table("What each block holds", lives if blocks else []),
        table("Symbols", wording.glossary(explained)),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"
