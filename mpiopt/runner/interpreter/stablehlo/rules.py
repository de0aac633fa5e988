"""What the rules share."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import Block, Operation

from mpiopt.ir.dialects._common import shape_of
from mpiopt.ir.dialects._hlo import TableOp
from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter.core import Interpreter, Rule, dtype_of

Operands = Sequence[Array]
Results = Array | Sequence[ArrayLike]
TableRule = Callable[[Interpreter, TableOp, Operands], Results]


class Rules(dict[str, Rule]):
    def __init__(self, dialect: str = "stablehlo") -> None:
        super().__init__()
        self._dialect = dialect

    def of(self, *mnemonics: str) -> Callable[[TableRule], TableRule]:
        """Registers a rule, which may give a single result bare."""

        def register(rule: TableRule) -> TableRule:
            def adapted(interpreter: Interpreter, op: Operation, operands: Operands) -> Sequence[ArrayLike]:
                assert isinstance(op, TableOp)
                results = rule(interpreter, op, operands)
                return [results] if isinstance(results, np.ndarray | np.generic) else results

            self.update({f"{self._dialect}.{mnemonic}": adapted for mnemonic in mnemonics})
            return rule

        return register


def lists(op: TableOp, dynamic: Operands, *names: str) -> list[list[int]]:
    """Lists that an op has as attributes, and its dynamic twin as operands."""
    return [x.ravel().tolist() for x in dynamic] if dynamic else [list(op.integers(name)) for name in names]


def result_shape(op: TableOp, dynamic: Operands) -> list[int]:
    return list(map(int, dynamic[0]) if dynamic else shape_of(op.results[0].type))


def apply(interpreter: Interpreter, region: Block, arguments: Sequence[ArrayLike]) -> list[Array]:
    """A region on every lane of its arguments."""
    typed = [dtype_of(type).cast(value) for type, value in zip(region.arg_types, arguments, strict=True)]
    shape = np.broadcast(*typed).shape
    return [np.broadcast_to(result, shape) for result in interpreter.run(region, typed)]
