"""lit's settings: `lit tests/filecheck` runs the RUN lines of each .mlir file here."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import lit.formats

config = globals()["config"]
config.name = "mpiopt"
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_format = lit.formats.ShTest()
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = (
    globals()["lit_config"].params.get("scratch") or f"{tempfile.gettempdir()}/mpiopt-lit-{os.getuid()}"
)
config.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
config.substitutions.append((r"\bFileCheck\b", "filecheck"))

# A test that needs one of these says so, as in `// REQUIRES: llvm`.
TOOLS = {"llvm": "mlir-opt-22", "clang": "clang-22", "cc": "cc", "mpi": "mpicc", "mpich": "mpicc.mpich"}
config.available_features.update(feature for feature, tool in TOOLS.items() if shutil.which(tool))
