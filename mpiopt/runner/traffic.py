"""What one rank's MPI calls moved, as probe.c reports it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field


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
