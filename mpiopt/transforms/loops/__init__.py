"""Stage 8: from boxes of indices to loops and vectors."""

PASSES = ("select-gemms", "configure-helpers", "convert-tile-to-loops")
