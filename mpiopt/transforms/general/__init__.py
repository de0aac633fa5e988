"""Passes that serve any IR, under upstream's names."""

PASSES = (
    "canonicalize",
    "cse",
    "inline",
    "symbol-dce",
    "lower-affine",
    "convert-scf-to-cf",
    "reconcile-unrealized-casts",
)
