"""The file that `mpiopt-run --tune` writes, and that `--tuning` applies."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mpiopt.ir.diagnostics import suggestion
from mpiopt.ir.pipeline_parser import PipelineError
from mpiopt.transforms.pipeline import OPTIONAL, TUNABLE

FORMAT = 1
_LARGEST_FILE, _LARGEST_VALUE = 1 << 20, (1 << 31) - 1


@dataclass(frozen=True)
class Tuning:
    options: Mapping[str, int] = field(default_factory=dict)
    disable: tuple[str, ...] = ()

    @property
    def settings(self) -> tuple[str, ...]:
        """The options as the kernel pipeline takes them."""
        return tuple(f"{name}={value}" for name, value in sorted(self.options.items()))

    def __str__(self) -> str:
        return ", ".join([*self.settings, *(f"without {name}" for name in self.disable)]) or "the defaults"

    def to_json(self, measured: Mapping[str, object]) -> str:
        """`measured` is for people: it says where the choice came from."""
        chosen = {"options": dict(sorted(self.options.items())), "disable": sorted(self.disable)}
        return json.dumps({"format": FORMAT, **chosen, "measured": measured}, indent=2) + "\n"


def read_tuning(path: str) -> Tuning:
    try:
        with Path(path).open("rb") as file:
            return _understood(json.loads(file.read(_LARGEST_FILE)))
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        problem = f"is not JSON: {error}"
    except ValueError as error:
        problem = str(error)
    raise PipelineError(f"the tuning file '{path}' {problem}")


def _understood(document: object) -> Tuning:
    if not isinstance(document, dict) or "format" not in document:
        raise ValueError('has no "format": make one with mpiopt-run --tune')
    if type(document["format"]) is not int or document["format"] != FORMAT:
        raise ValueError(f"has format {json.dumps(document['format'])}, and this mpiopt reads {FORMAT}: tune again")
    _require_known("key", document, ("format", "options", "disable", "measured"))
    options, disable = document.get("options", {}), document.get("disable", [])
    if not isinstance(options, dict):
        raise ValueError('needs an object for "options"')
    if not isinstance(disable, list) or not all(isinstance(name, str) for name in disable):
        raise ValueError('needs a list of passes for "disable"')
    _require_known("option", options, TUNABLE)
    _require_known("optional pass", disable, OPTIONAL)
    for name, value in options.items():
        if type(value) is not int or not 0 < value <= _LARGEST_VALUE:
            raise ValueError(f"sets {name} to {json.dumps(value)}: it must be an integer from 1 to {_LARGEST_VALUE}")
    return Tuning(options, tuple(disable))


def _require_known(what: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            advice = suggestion(name, list(known)) or f"; there are {', '.join(known)}"
            raise ValueError(f"names the unknown {what} {name!r}{advice}")
