"""The `stablehlo` dialect, by its definition. A region runs on whole arrays, one lane for each element."""

from mpiopt.runner.interpreter.stablehlo import collectives, control, elementwise, movement, reductions

RULES = collectives.RULES | control.RULES | elementwise.RULES | movement.RULES | reductions.RULES
