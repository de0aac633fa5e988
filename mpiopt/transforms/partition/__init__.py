"""Stages 3 and 4: a layout for each array, and the communication that follows from it."""

PASSES = ("sharding-propagation", "shard-partition", "bind-contract")
