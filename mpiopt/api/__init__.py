"""The Python API: compiling from text or from JAX, and calling a kernel from mpi4py. `mpiopt` exports its names."""
