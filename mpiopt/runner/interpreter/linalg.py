"""The `linalg` dialect. A named op is read through the maps and the body that define it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Block, Operation, OpResult, SSAValue

from mpiopt.ir.dialects import linalg
from mpiopt.runner.dtypes import Array
from mpiopt.runner.interpreter.core import Interpreter, Rule, dtype_of, integer, integers
from mpiopt.runner.interpreter.nest import Body, Nest, takes_lanes

_COMBINERS = {
    *(f"arith.{name}f" for name in ("add", "mul", "maximum", "minimum", "maxnum", "minnum")),
    *(f"arith.{name}i" for name in ("add", "mul", "and", "or", "xor", "maxs", "mins", "maxu", "minu")),
}
_SUMS_OF_PRODUCTS = {("arith.addf", "arith.mulf"), ("arith.addi", "arith.muli")}


def _combination(accumulator: SSAValue, yielded: SSAValue) -> tuple[Operation, SSAValue] | None:
    """The op and the term of an update `accumulator COMBINER term`, in which nothing else sees the accumulator."""
    if isinstance(yielded, OpResult) and yielded.op.name in _COMBINERS and yielded.has_one_use():
        operands = yielded.op.operands
        if accumulator in operands and accumulator.has_one_use():
            return yielded.op, operands[operands[0] is accumulator]
    return None


def _body(
    interpreter: Interpreter, block: Block, wanted: Sequence[SSAValue], without: Sequence[Operation] = ()
) -> Body:
    ops = [op for op in block.ops if op is not block.last_op and op not in without]

    def body(elements: list[Array], point: Sequence[Array]) -> list[Array]:
        outer, interpreter.point = interpreter.point, point
        interpreter.values.update(zip(block.args, elements, strict=True))
        interpreter.execute(ops)
        interpreter.point = outer
        return [interpreter.values[value] for value in wanted]

    return body


def _structured(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    assert isinstance(op, linalg.StructuredOp)
    nest, block = Nest(interpreter, op, [map.results for map in op.maps()], operands), op.body.block
    yielded, lanes = list(block.ops)[-1].operands, takes_lanes(interpreter, block)
    updates = list(filter(None, map(_combination, block.args[nest.inputs :], yielded)))
    if not (lanes and nest.ordered and nest.only_accumulates and len(updates) == len(yielded)):
        return nest.map(_body(interpreter, block, yielded), lanes=lanes)
    match updates:
        case [(add, OpResult(op=multiply) as term)] if (
            (add.name, multiply.name) in _SUMS_OF_PRODUCTS
            and not interpreter.sums_in_order
            and term.has_one_use()
            and multiply.parent is block
            and dtype_of(term.type).name != "bool"
            and all(len(other.operands) <= 1 and not other.regions for other in set(block.ops) - {add, multiply})
        ):
            return nest.contract(_body(interpreter, block, multiply.operands, [add, multiply]))
    combiners, terms = zip(*updates, strict=True)
    return nest.accumulate([combiner.name for combiner in combiners], _body(interpreter, block, terms, combiners))


def _softmax(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    x, axis = operands[0].astype(np.float64), integer(op, "dimension")
    x -= x.max(axis, keepdims=True, initial=-np.inf)
    np.exp(x, out=x)
    x /= x.sum(axis, keepdims=True)
    return [x]


def _positions(op: Operation, plain: Array, packed: Array) -> list[Array]:
    """For each element of a packed tensor, its index along each axis of the plain one."""
    index = np.indices(packed.shape, sparse=True)
    outer = integers(op.get_attr_or_prop("outer_dims_perm")) or list(range(plain.ndim))
    positions: list[Array] = [index[outer.index(axis)] for axis in range(plain.ndim)]
    for inner, axis in enumerate(integers(op.get_attr_or_prop("inner_dims_pos")), plain.ndim):
        positions[axis] = positions[axis] * packed.shape[inner] + index[inner]
    return positions


def _pack(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    plain, positions = operands[0], _positions(op, *operands[:2])
    beyond = [max(0, at.max(initial=-1) + 1 - extent) for at, extent in zip(positions, plain.shape, strict=True)]
    if any(beyond):
        interpreter.require(integers(op.get_attr_or_prop("operandSegmentSizes"))[2] > 0, op, "needs a padding value")
        plain = np.pad(plain, [(0, amount) for amount in beyond], constant_values=operands[2])
    return [plain[*positions]]


def _unpack(interpreter: Interpreter, op: Operation, operands: Sequence[Array]) -> list[Array]:
    packed, plain = operands[:2]
    positions = _positions(op, plain, packed)
    padded = np.empty([at.max(initial=-1) + 1 for at in positions], packed.dtype)
    padded[*positions] = packed
    return [padded[tuple(map(slice, plain.shape))]]


RULES: dict[str, Rule] = {
    **{kind.name: _structured for kind in linalg.DIALECT.operations if issubclass(kind, linalg.StructuredOp)},
    "linalg.index": lambda interpreter, op, operands: [interpreter.point[integer(op, "dim")]],
    "linalg.pack": _pack,
    "linalg.unpack": _unpack,
    "linalg.softmax": _softmax,
}
