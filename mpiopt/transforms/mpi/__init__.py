"""Stage 7: from abstract communication to MPI."""

PASSES: tuple[str, ...] = ()
