"""Programs that users bring, written in JAX. `GALLERY` lists them by name, for tests and benchmarks.

python -m gallery softmax > softmax.mlir        # with examples/ on PYTHONPATH
"""

from gallery import block_cyclic, machine_learning, models, science, twins
from gallery.registry import GALLERY, Entry

__all__ = ["GALLERY", "Entry", "block_cyclic", "machine_learning", "models", "science", "twins"]
