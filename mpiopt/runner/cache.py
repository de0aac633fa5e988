"""A cache of built files that any number of processes can share."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from mpiopt.runner.errors import RunError


def cache_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(os.environ.get("MPIOPT_CACHE") or Path(caches, "mpiopt")).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RunError(f"cannot make the cache {folder}: {error.strerror}", "set MPIOPT_CACHE to a folder") from None
    return folder


def cached_file(name: str, key: Sequence[str], make: Callable[[Path], object]) -> Path:
    """The file that `make` writes for this key. It appears by a rename, so nobody sees half of it."""
    path = cache_folder() / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:20] / name
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            make(draft := Path(scratch, name))
            draft.replace(path)
    return path
