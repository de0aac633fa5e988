"""What a pass is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from xdsl.ir import Operation


@dataclass(frozen=True)
class Pass(ABC):
    """A rewrite of the IR. A subclass is a frozen dataclass whose fields are its options.

    The field `some_option` is spelt `some-option` in a pipeline. The docstring's first line is the pass's summary.
    """

    name: ClassVar[str]
    needs_module: ClassVar[bool] = False
    """If so, then in a nested pipeline the pass runs once, on the op around the anchors."""

    @abstractmethod
    def run(self, root: Operation) -> None:
        """Rewrite what is nested in `root`: the module, or in a nested pipeline the op that anchors it."""
