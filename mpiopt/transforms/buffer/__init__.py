"""Stage 6: from array values to memory."""

PASSES = ("assign-buffers", "split-guards", "assign-workspace")
