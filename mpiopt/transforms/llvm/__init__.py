"""Conversion to the llvm dialect."""

PASSES: tuple[str, ...] = ()
