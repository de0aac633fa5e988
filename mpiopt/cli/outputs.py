"""Writing several outputs so that all of the files change or none does."""

import errno
import os
import secrets
import signal
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from mpiopt.ir.diagnostics import CompileError

STDOUT, STDERR = "-", "/dev/stderr"
_DESCRIPTORS = {STDOUT: 1, "/dev/stdout": 1, "/dev/fd/1": 1, STDERR: 2, "/dev/fd/2": 2}
_INTERRUPTS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


@dataclass(frozen=True)
class Output:
    path: str
    text: str

    @property
    def data(self) -> bytes:
        return self.text.encode(errors="replace")


def is_stdout(path: str) -> bool:
    return _DESCRIPTORS.get(path) == 1


def is_stream(path: str) -> bool:
    """Whether `path` is a pipe, a terminal or another device, which is written to and cannot be replaced."""
    if path in _DESCRIPTORS or path.startswith(("/dev/fd/", "/proc/self/fd/")):
        return True
    try:
        mode = os.stat(path).st_mode
    except (OSError, ValueError):
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def write_outputs(outputs: Sequence[Output]) -> None:
    """Write each file beside its target, then the streams, and only then rename the files into place."""
    with ExitStack() as cleanup:
        cleanup.enter_context(_unwinding_on_termination())
        staged = [(output, *_stage(output, cleanup)) for output in outputs if not is_stream(output.path)]
        for output in outputs:
            if is_stream(output.path):
                _write_stream(output)
        with _interrupts_held():
            for output, draft, target in staged:
                with _refusing(output):
                    draft.replace(target)


def _stage(output: Output, cleanup: ExitStack) -> tuple[Path, Path]:
    """Write a draft, and return it with the file to replace, which for a symbolic link is the one it points to."""
    with _refusing(output):
        target = Path(os.path.realpath(output.path))
        if target.is_dir() or output.path.endswith(os.sep):
            raise OSError(errno.EISDIR, "it is a folder")
        if target.is_symlink():
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
        draft = target.with_name(f".mpiopt-{secrets.token_hex(6)}.tmp")
        cleanup.callback(_discard, draft)
        with draft.open("xb") as file:
            if target.exists():
                os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode))
            file.write(output.data)
            file.flush()
            os.fsync(file.fileno())
    return draft, target


def _discard(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()


def _write_stream(output: Output) -> None:
    # A reader that has seen enough, such as `head`, is no error.
    with _refusing(output), suppress(BrokenPipeError):
        if output.path in _DESCRIPTORS:
            stream = (sys.stdout if is_stdout(output.path) else sys.stderr).buffer
            try:
                stream.write(output.data)
                stream.flush()
            except OSError:
                # Python flushes again as it exits, and would complain of the same failure.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
                raise
        else:
            with open(output.path, "ab") as device:
                device.write(output.data)


@contextmanager
def _refusing(output: Output) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = "to stdout" if is_stdout(output.path) else f"'{output.path}'"
        reason = "its folder does not exist" if error.errno == errno.ENOENT else error.strerror
        raise CompileError(f"cannot write {name}: {reason}") from None


@contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """Let a build system's SIGTERM remove the drafts, as Ctrl-C does."""

    def unwind(number: int, _frame: object) -> NoReturn:
        raise SystemExit(128 + number)

    previous = signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
