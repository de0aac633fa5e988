"""Annotations of the `shard` dialect, which say where data lives and change no value."""

from mpiopt.runner.interpreter.core import Rule

RULES: dict[str, Rule] = {
    "shard.sharding": lambda interpreter, op, operands: [0],
    "shard.get_sharding": lambda interpreter, op, operands: [0],
    "shard.shard": lambda interpreter, op, operands: operands[:1],
}
