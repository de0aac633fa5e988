"""A compiler from programs over whole arrays to readable C that calls MPI."""
