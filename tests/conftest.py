"""Settings for the whole suite."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

# Built kernels stay in the checkout between runs, and out of the user's own cache.
os.environ.setdefault("MPIOPT_CACHE", str(Path(__file__).parents[1] / "build" / "cache"))
