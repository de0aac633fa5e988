"""Passes that serve any IR, under upstream's names."""

PASSES = ("canonicalize",)
