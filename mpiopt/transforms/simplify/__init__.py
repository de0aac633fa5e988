"""Stage 2: algebra, and folding data movement into accesses."""

PASSES: tuple[str, ...] = ()
