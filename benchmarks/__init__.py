"""Generated kernels against their rivals: `make bench`, and `python -m benchmarks.gallery`."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"

sys.path.append(str(EXAMPLES))  # for the gallery
