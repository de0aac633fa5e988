"""Stage 1: from linalg, tensor and StableHLO to the core."""

PASSES: tuple[str, ...] = ("import-kernel",)
