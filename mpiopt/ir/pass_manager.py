"""Runs passes in order, verifies what they leave, and lets observers watch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Protocol, runtime_checkable

from xdsl.ir import Operation

from mpiopt.ir.diagnostics import CompileError, Diagnostic
from mpiopt.ir.passes import Pass
from mpiopt.ir.symbols import members
from mpiopt.ir.verifier import verify


@runtime_checkable
class Composite(Protocol):
    """A pass that only runs others. Observers see each of those, and the IR is verified after the last."""

    def passes(self) -> Sequence[Pass]: ...


@dataclass(frozen=True)
class Nested:
    """`func.func(a,b)`: steps to run on each op of that name directly inside the root, or on each op for `any`."""

    anchor: str
    steps: tuple["Step", ...]


Step = Pass | Nested
Observer = Callable[[Pass, Operation], AbstractContextManager[None]]
"""Entered before a pass runs on an op, and left after it."""


class InternalError(Exception):
    """A fault of ours, not of the input: the stage `culprit` raised the `__cause__`, or left invalid IR."""

    def __init__(self, culprit: str, message: str, diagnostic: Diagnostic | None = None) -> None:
        super().__init__(f"internal error in {culprit}: {message}")
        self.diagnostic = diagnostic


@contextmanager
def blame(culprit: str) -> Iterator[None]:
    """Turn any exception but a refusal into an `InternalError`."""
    try:
        yield
    except (CompileError, InternalError):
        raise
    except Exception as error:
        raise InternalError(culprit, f"{type(error).__name__}: {error}") from error


def run_passes(
    root: Operation, steps: Sequence[Step], observers: Sequence[Observer] = (), verify_each: bool = False
) -> None:
    """Run `steps` and verify after each; with `verify_each`, also after each pass inside a composite one."""
    for step in steps:
        if isinstance(step, Nested):
            for on_root, group in groupby(step.steps, lambda inner: isinstance(inner, Pass) and inner.needs_module):
                anchors = [op for op in members(root) if op.regions and step.anchor in (op.name, "any")]
                inner_steps = list(group)
                for op in [root] if on_root else anchors:
                    run_passes(op, inner_steps, observers, verify_each)
            continue
        for leaf in _leaves(step):
            with ExitStack() as watching:
                for observer in observers:
                    watching.enter_context(observer(leaf, root))
                with blame(f"pass '{leaf.name}'"):
                    leaf.run(root)
            if verify_each and leaf is not step:
                _verify_after(leaf, root)
        _verify_after(step, root)


def _leaves(step: Pass) -> Iterator[Pass]:
    if isinstance(step, Composite):
        with blame(f"pass '{step.name}'"):
            parts = step.passes()
        for part in parts:
            yield from _leaves(part)
    else:
        yield step


def _verify_after(step: Pass, root: Operation) -> None:
    try:
        verify(root)
    except CompileError as error:
        raise InternalError(f"pass '{step.name}'", "it left invalid IR", error.diagnostic) from error
