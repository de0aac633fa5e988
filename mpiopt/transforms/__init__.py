"""The passes: one in each file, in a folder for each stage.

A folder lists its passes in `PASSES`. The pass `some-name` is the `Pass` subclass of that name in the folder's
`some_name.py`, which is imported only when the pass is asked for.
"""

STAGES = ("general", "frontend", "simplify", "partition", "optimize", "buffer", "mpi", "loops", "emitc", "llvm")
