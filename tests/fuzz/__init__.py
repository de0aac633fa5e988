"""Random kernels, compared on real ranks with the reference interpreter. See docs/fuzzing.md."""
