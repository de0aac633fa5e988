"""Stage 7: from abstract communication to MPI."""

PASSES: tuple[str, ...] = (
    "convert-linalg-to-loops",
    "convert-shard-to-mpi",
    "one-shot-bufferize",
    "shard-simplify",
)
