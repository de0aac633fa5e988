"""Settings for the whole suite."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

# Built kernels stay in the checkout between runs, and out of the user's own cache.
os.environ.setdefault("MPIOPT_CACHE", str(Path(__file__).parents[1] / "build" / "cache"))

# JAX's own result for a shard_map needs a device for each point of the mesh.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "6")
os.environ.setdefault("JAX_PLATFORMS", "cpu")
