"""Stage 8: from boxes of indices to loops and vectors."""

PASSES: tuple[str, ...] = ()
