"""Finding faults in per-rank functions by rehearsing them: running a few ranks, at compile time, on small sizes.

Ranks, sizes, addresses and requests are computed exactly. Data is not: whatever is unknown is guessed, by a hash of
what it was computed from, so ranks guess alike just where they would compute alike. A fault that is reached without
resting on a guess has a witness, and `verdict` says which of those are errors.
"""
