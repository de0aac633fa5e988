"""Stage 7: from abstract communication to MPI."""

PASSES = (
    "convert-linalg-to-loops",
    "convert-shard-to-mpi",
    "lower-per-rank-code",
    "one-shot-bufferize",
    "shard-simplify",
    "wrap-local-kernels",
    "plan-messages",
    "verify-mpi",
    "ring-gathers",
    "ring-scatters",
    "buffer-sends",
    "overlap-communication",
    "overlap-reductions",
    "persist-requests",
    "partition-sends",
    "pipeline-blocks",
    "poll-requests",
    "charge-points",
)
