"""Stage 8: from boxes of indices to loops and vectors."""

PASSES = (
    "stage-windows",
    "select-gemms",
    "describe-kernel",
    "mark-phases",
    "configure-helpers",
    "convert-tile-to-loops",
    "stream-memory",
    "block-registers",
    "collapse-loops",
    "join-rows",
    "interleave-vectors",
)
