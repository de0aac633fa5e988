"""Stage 2: algebra, and folding data movement into accesses."""

PASSES = ("normalize-core", "simplify-core")
