"""The Python side of probe.c: what a rank's MPI calls move, and which of them it is in."""

from __future__ import annotations

import ctypes
import mmap
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

_WHERE_BYTES, _LABEL_OFFSET = 256, 64
_Observer = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int, ctypes.c_int64, ctypes.c_int64)


@dataclass
class Traffic:
    """One call of a kernel on one rank. A persistent request counts under its `_init` call each time that it starts."""

    calls: Counter[str] = field(default_factory=Counter)
    sent_by_call: Counter[str] = field(default_factory=Counter)
    messages_to: Counter[int] = field(default_factory=Counter)
    """Point-to-point messages that hold data, by destination."""
    bytes_to: Counter[int] = field(default_factory=Counter)
    received: int = 0

    def record(self, call: str, peer: int, sent: int, received: int) -> None:
        """An event with no name continues the last call, and a collective has a negative peer."""
        self.received += received
        if call:
            self.calls[call] += 1
        if sent:
            self.sent_by_call[call] += sent
            if peer >= 0:
                self.messages_to[peer] += 1
                self.bytes_to[peer] += sent

    @property
    def sent(self) -> int:
        return self.sent_by_call.total()

    @property
    def messages(self) -> int:
        return self.messages_to.total()


class Probe:
    """Keeps the name of the rank's current MPI call in a mapped file, where it can be read after a hang or a crash."""

    def __init__(self, where: Path, *, synchronous: bool) -> None:
        where.write_bytes(b"preparing the call".ljust(_WHERE_BYTES, b"\0"))
        with where.open("r+b") as file:
            self._where = (ctypes.c_char * _WHERE_BYTES).from_buffer(mmap.mmap(file.fileno(), _WHERE_BYTES))
        self._synchronous = synchronous

    @contextmanager
    def watching(self, library: Path, label: str, traffic: Traffic | None) -> Iterator[None]:
        """Watch a call of a kernel that was built with the probe. Counting its traffic slows it."""
        observer = traffic and _Observer(lambda call, *moved: traffic.record(call.decode(), *moved))
        attach = ctypes.CDLL(str(library)).mpiopt_probe
        attach(self._where, observer, self._synchronous)
        self._where.raw = bytes(_LABEL_OFFSET) + label.encode() + bytes(1)
        yield
        self._where.value = b"returned from the kernel"
        attach(self._where, None, False)


def whereabouts(where: Path) -> str:
    """What the rank that keeps this file is doing."""
    if not where.exists():
        return "starting"
    text, label = (where.read_bytes()[start:].split(b"\0")[0].decode() for start in (0, _LABEL_OFFSET))
    return (f"in {text}" if text.startswith("MPI_") else text or "in the kernel, outside MPI") + label
