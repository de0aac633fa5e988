"""The parts of the lowering of per-rank code, in which the program says what to communicate."""
