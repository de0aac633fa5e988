"""Generated kernels against hand-written ones: `make bench`."""
