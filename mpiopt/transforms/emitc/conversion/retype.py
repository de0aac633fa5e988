"""Rules that every conversion has: EmitC ops, branches and casts that are already there get C types too."""

from collections.abc import Sequence

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    FunctionType,
    IndexType,
    IntegerAttr,
    IntegerType,
    TensorType,
    bf16,
    f32,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue, TypeAttribute

from mpiopt.ir.dialects import cf, emitc
from mpiopt.transforms.emitc.conversion import scalars
from mpiopt.transforms.emitc.conversion.driver import Conversion, Rule
from mpiopt.transforms.emitc.conversion.types import UnsupportedTypeError, c_type

_INITIALIZERS = ("value", "initial_value")


def c_initializer(value: Attribute) -> Attribute:
    """A constant, or an array of them, in the C type of its elements."""
    match value:
        case IntegerAttr() if (type := c_type(value.type)) != value.type:
            assert isinstance(type, IntegerType)
            return IntegerAttr(value.value.data, type)
        case FloatAttr() if value.type == bf16:
            return emitc.OpaqueAttr(scalars.bf16_literal(value.value.data))
        case DenseIntOrFPElementsAttr() if value.get_element_type() == bf16:
            return emitc.OpaqueAttr(f"{{{', '.join(map(scalars.bf16_literal, value.get_values()))}}}")
        case DenseIntOrFPElementsAttr() if (type := c_type(value.get_element_type())) != value.get_element_type():
            assert isinstance(type, IntegerType)
            return DenseIntOrFPElementsAttr.from_list(TensorType(type, value.get_shape()), value.get_values())
    return value


def _c_property(name: str, value: Attribute) -> Attribute:
    match value:
        case FunctionType():
            return FunctionType.from_lists(list(map(c_type, value.inputs)), list(map(c_type, value.outputs)))
        case TypeAttribute():
            return c_type(value)
        case ArrayAttr() if name == "template_args":
            return ArrayAttr(_c_property(name, argument) for argument in value)
    return value


def _emitc_op(c: Conversion, op: Operation) -> Sequence[SSAValue]:
    operands = c.values(op.operands)
    regions = [c.convert_region(region, retype=True) for region in op.regions]
    new = c.rebuild(op, operands, c.types(op.result_types), regions)
    new.properties = {name: _c_property(name, value) for name, value in op.properties.items()}
    if (new.result_types, new.properties.get("type")) != (op.result_types, op.properties.get("type")):
        new.properties |= {name: c_initializer(op.properties[name]) for name in _INITIALIZERS if name in op.properties}
    return new.results


def _arithmetic(c: Conversion, op: Operation) -> SSAValue | Sequence[SSAValue]:
    """C would compute on the bits of a bf16, so these go through float."""
    (type,) = op.result_types
    if bf16 not in (*op.operand_types, type):
        return _emitc_op(c, op)
    operands = [scalars.widened(c, value) for value in c.values(op.operands)]
    if type != bf16:
        return c.rebuild(op, operands, [c_type(type)]).results
    exact = operands[0] if isinstance(op, emitc.CastOp) else c.rebuild(op, operands, [f32]).results[0]
    return scalars.rounded(c, exact, bf16)


def _return(c: Conversion, op: Operation) -> None:
    """A function that a nested pipeline runs on keeps its signature."""
    if op.parent_op() is c.root:
        c.copy(op)
    else:
        _emitc_op(c, op)


def _do(c: Conversion, op: Operation) -> None:
    """The condition's region has room for its expression only, so that gets its operands before the loop."""
    body, condition = (c.convert_region(region, retype=True) for region in op.regions)
    for early in list(condition.ops)[:-2]:
        c.block.add_op(condition.block.detach_op(early))
    c.rebuild(op, (), (), [body, condition])


def _unrealized_cast(c: Conversion, op: Operation) -> Sequence[SSAValue] | None:
    """A cast that an earlier conversion left is gone once both of its sides have the same C types."""
    try:
        sources, targets = c.types(op.operand_types), c.types(op.result_types)
    except UnsupportedTypeError:
        c.copy(op)
        return None
    if sources == targets:
        return c.values(op.operands)
    integers = IntegerType | IndexType | emitc.SizeType | emitc.SignedSizeType | emitc.PtrDiffType
    if len(sources) == len(targets) == 1 and all(isinstance(type, integers) for type in sources + targets):
        return [c.cast(c.value(op.operands[0]), targets[0])]
    c.copy(op)
    return None


Edge = tuple[SSAValue | None, Block, Sequence[SSAValue]]


def edges(c: Conversion, branch: Operation) -> list[Edge]:
    """The ways out of a `cf` terminator: a C condition, the block and its arguments. The last has no condition."""
    arguments = list(branch.operands[branch.name != "cf.br" :])
    targets = []
    for block in branch.successors:
        targets.append((block, arguments[: len(block.args)]))
        del arguments[: len(block.args)]
    conditions: list[SSAValue] = []
    if branch.name == "cf.cond_br":
        conditions = [c.value(branch.operands[0])]
    elif isinstance(cases := branch.properties.get("case_values"), DenseIntOrFPElementsAttr):
        conditions = [c.compare("eq", c.value(branch.operands[0]), case) for case in cases.get_values()]
        targets.append(targets.pop(0))
    return [(condition, *target) for condition, target in zip([*conditions, None], targets, strict=True)]


def _branch(c: Conversion, op: Operation) -> None:
    """The emitter prints `cf.br` and `cf.cond_br` as gotos. A switch becomes a chain of them."""
    if op.parent not in c.retyped_blocks:
        return c.copy(op)
    ways = [(condition, c.blocks[block], c.values(arguments)) for condition, block, arguments in edges(c, op)]
    _, otherwise, rest = ways.pop()
    branch: Operation = cf.BranchOp(otherwise, *rest)
    while ways:
        condition, block, arguments = ways.pop()
        assert condition is not None
        branch = cf.ConditionalBranchOp(condition, block, arguments, otherwise, rest)
        if ways:
            otherwise, rest = Block([branch]), []
            c.extra_blocks.setdefault(op.parent, []).append(otherwise)
    c.emit(branch)
    return None


RULES: dict[str, Rule] = {
    "emitc": _emitc_op,
    **{f"emitc.{name}": _arithmetic for name in ("add", "sub", "mul", "div", "unary_minus", "cmp", "cast")},
    "emitc.return": _return,
    "emitc.do": _do,
    "builtin.unrealized_conversion_cast": _unrealized_cast,
    **dict.fromkeys(("cf.br", "cf.cond_br", "cf.switch"), _branch),
}
