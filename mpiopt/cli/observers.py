"""Ways to watch passes run: print the IR, save it, and time each pass."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from xdsl.ir import Operation

from mpiopt.cli.outputs import STDERR, Output, write_outputs
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.pass_manager import blame
from mpiopt.ir.passes import Pass

_LAST_NORMALISATION, _FIRST_LOWERING = "simplify-core", "convert-tile-to-loops"


@dataclass
class IrPrinter:
    show: Callable[[Operation], str]
    before: bool
    after: bool

    @contextmanager
    def __call__(self, step: Pass, root: Operation) -> Iterator[None]:
        if self.before:
            self._print("Before", step, root)
        yield
        if self.after:
            self._print("After", step, root)

    def _print(self, when: str, step: Pass, root: Operation) -> None:
        title = f"// -----// IR Dump {when} {type(step).__name__} ({step.name}) //----- //"
        write_outputs([Output(STDERR, f"{title}\n{self.show(root)}\n")])


@dataclass
class IrDumper:
    """Writes `00-input.mlir`, `01-first-pass.mlir` and so on, each a whole module, and the landmarks of a kernel."""

    show: Callable[[Operation], str]
    folder: Path
    count: int = 0

    @contextmanager
    def __call__(self, step: Pass, root: Operation) -> Iterator[None]:
        if not self.count:
            self._dump("input", root)
        if step.name == _FIRST_LOWERING:
            self._describe(root)
        yield
        self._dump(step.name, root)
        if step.name == _LAST_NORMALISATION:
            self._write("before-optimisation.mlir", self.show(root))

    def _describe(self, root: Operation) -> None:
        from mpiopt.targets.explain.dumps import describe

        self._write("after-optimisation.mlir", self.show(root))
        with blame("--dump-to"):
            for name, text in describe(root).items():
                self._write(name, text)

    def _write(self, name: str, text: str) -> None:
        write_outputs([Output(str(self.folder / name), text)])

    def _dump(self, name: str, root: Operation) -> None:
        while (parent := root.parent_op()) is not None:
            root = parent
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CompileError(f"cannot make the folder '{self.folder}': {error.strerror}") from None
        self._write(f"{self.count:02}-{name}.mlir", self.show(root))
        self.count += 1


@dataclass
class Timer:
    seconds: dict[str, float] = field(default_factory=dict)
    runs: Counter[str] = field(default_factory=Counter)

    @contextmanager
    def measure(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - start
            self.runs[name] += 1

    def report(self) -> str:
        total = sum(self.seconds.values())
        rows = [
            f"{seconds:9.4f} {seconds / total:6.1%} {self.runs[name]:5}  {name}\n"
            for name, seconds in self.seconds.items()
        ]
        return f"Execution time report\n  seconds  share  runs  name\n{''.join(rows)}{total:9.4f} {'':12}  total\n"
