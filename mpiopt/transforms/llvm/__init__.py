"""Conversion to the llvm dialect."""

PASSES: tuple[str, ...] = ("convert-to-llvm",)
