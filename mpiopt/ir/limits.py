"""Bounds on the input. Each lies far above real use, and turns a hang or a crash into a refusal."""

import sys

MIB = 1 << 20

FILE_BYTES = 64 * MIB
NESTING = 256
"""Regions within regions, and attributes or types within one another."""
CONSTANT_BYTES = 256 * MIB
"""All the `dense` constants of a module together, with splats written out."""
ALIAS_CHARACTERS = 64 * MIB
"""One alias, with the aliases in it written out."""
INTEGER_BITS = 4096
INLINED_OPS = 200_000
"""The ops that inlining may add to a module."""

_FRAMES_PER_LEVEL = 30


def reserve_stack() -> None:
    """Let recursive walks reach the bottom of IR that is nested as deeply as we allow."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), NESTING * _FRAMES_PER_LEVEL))
