"""Stage 6: from array values to memory."""

PASSES: tuple[str, ...] = ()
