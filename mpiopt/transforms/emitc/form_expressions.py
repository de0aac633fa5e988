"""Group C operators into `emitc.expression` ops, which print without variables for their parts.

%p = emitc.mul %a, %b                       %s = emitc.expression %a, %b, %c {
%s = emitc.add %p, %c               ->        %p = emitc.mul %a, %b
                                              %s = emitc.add %p, %c
                                              emitc.yield %s
                                            }

Only a value without effects is folded into its user, so loads and calls keep their order, and none becomes conditional.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import is_side_effect_free

from mpiopt.ir import xdsl_private
from mpiopt.ir.dialects import emitc
from mpiopt.ir.passes import Pass

_DEEPEST = 48
"""C promises only 63 levels of brackets in an expression."""


@dataclass(frozen=True)
class FormExpressions(Pass):
    """Group C operators into expressions."""

    name = "form-expressions"

    def run(self, root: Operation) -> None:
        owners = [op for op in root.walk() if op.regions and not isinstance(op, emitc.ExpressionOp)]
        for block in [block for op in owners for region in op.regions for block in region.blocks]:
            for group in _groups(block):
                _enclose(group)


def _is_operator(op: Operation) -> bool:
    """Whether the op computes one value. Places and literals stay outside, where LLVM 22 wants them."""
    if not isinstance(op, emitc.CExpression | emitc.ExpressionOp) or len(op.results) != 1:
        return False
    if isinstance(op, emitc.ConstantOp):
        is_braced = isinstance(op.value, emitc.OpaqueAttr) and op.value.value.data.startswith("{")
        return not is_braced and not isinstance(op.value, DenseIntOrFPElementsAttr)
    return not isinstance(op, emitc.LiteralOp) and not isinstance(
        op.results[0].type, emitc.LValueType | emitc.ArrayType
    )


def _can_fold(op: Operation) -> bool:
    is_kept = bool(op.attributes) or (isinstance(op, emitc.ExpressionOp) and op.do_not_inline is not None)
    return op.results[0].has_one_use() and not is_kept and is_side_effect_free(op)


def _printed_once(op: Operation) -> list[SSAValue]:
    """The operands, without those whose text an expression would repeat."""
    if not isinstance(op, emitc.ExpressionOp):
        return list(op.operands)
    return [
        operand for operand, argument in zip(op.operands, op.body.block.args, strict=True) if argument.has_one_use()
    ]


def _groups(block: Block) -> list[list[Operation]]:
    """The ops of each expression to be, with the one that gives its value last."""
    groups: dict[Operation | Block, list[Operation]] = {}
    depths: dict[Operation | Block, int] = {}
    for op in filter(_is_operator, block.ops):
        producers = (operand.owner for operand in _printed_once(op))
        folded = [
            each for each in producers if each in groups and depths[each] < _DEEPEST and _can_fold(groups[each][-1])
        ]
        own_depth = len(op.body.ops) - 1 if isinstance(op, emitc.ExpressionOp) else 1
        depths[op] = own_depth + max((depths[producer] for producer in folded), default=0)
        groups[op] = [*(part for producer in folded for part in groups.pop(producer)), op]
    return list(groups.values())


def _enclose(group: list[Operation]) -> None:
    last = group[-1]
    if len(group) == 1 and isinstance(last, emitc.ExpressionOp):
        return
    block, successor = last.parent, last.next_op
    assert block is not None
    uses = list(last.results[0].uses)
    parts: list[Operation] = []
    for op in group:
        block.detach_op(op)
        result = _dissolve(op, parts)
    expression = emitc.ExpressionOp.enclosing(parts, result)
    expression.location = last.location
    xdsl_private.set_exact_name(expression.result, last.results[0].name_hint)
    result.name_hint = None
    if isinstance(last, emitc.ExpressionOp):
        expression.properties, expression.attributes = last.properties, last.attributes
    elif comment := last.attributes.pop("mpiopt.comment", None):
        expression.attributes["mpiopt.comment"] = comment
    for use in uses:
        use.operation.operands[use.index] = expression.result
    if successor is None:
        block.add_op(expression)
    else:
        block.insert_op_before(expression, successor)


def _dissolve(op: Operation, parts: list[Operation]) -> SSAValue:
    """Append the op, or the contents of an expression, to `parts`. Return the value that it computes."""
    if not isinstance(op, emitc.ExpressionOp):
        parts.append(op)
        return op.results[0]
    for argument, operand in zip(op.body.block.args, op.operands, strict=True):
        argument.replace_all_uses_with(operand)
    value = op.yielded
    parts += (op.body.block.detach_op(part) for part in list(op.body.ops)[:-1])
    op.result.replace_all_uses_with(value)
    op.erase()
    return value
