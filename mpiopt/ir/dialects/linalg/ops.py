"""The linalg ops whose body is written out, and the few that are no single loop nest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    I64,
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    IndexType,
    IntegerAttr,
    StringAttr,
    TensorType,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    SameVariadicOperandSize,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoMemoryEffect
from xdsl.utils.exceptions import VerifyException

from mpiopt.ir.dialects._common import (
    BracketedEnum,
    element_of,
    i64_array,
    integers,
    parse_arrow_types,
    print_arrow_types,
    print_attributes,
    require,
    require_types,
    shape_of,
    shapes_agree,
    with_attributes,
)
from mpiopt.ir.dialects.linalg.structured import (
    IteratorType,
    OperandEffects,
    StructuredOp,
    YieldOp,
    parse_operands,
    print_operands,
    projection,
)


@irdl_attr_definition
class IteratorTypeAttr(BracketedEnum[IteratorType]):
    name = "linalg.iterator_type"
    CASES = IteratorType


@irdl_op_definition
class GenericOp(StructuredOp):
    name = "linalg.generic"
    inputs = var_operand_def()
    outputs = var_operand_def()
    indexing_maps = prop_def(ArrayAttr[AffineMapAttr])
    iterator_types = prop_def(ArrayAttr[IteratorTypeAttr])
    doc = opt_prop_def(StringAttr)
    library_call = opt_prop_def(StringAttr)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def __init__(
        self,
        inputs: Sequence[SSAValue],
        outputs: Sequence[SSAValue],
        body: Region,
        indexing_maps: Sequence[AffineMapAttr],
        iterator_types: Sequence[IteratorTypeAttr],
        result_types: Sequence[Attribute] = (),
    ) -> None:
        super().__init__(
            operands=[inputs, outputs],
            result_types=[result_types],
            properties={"indexing_maps": ArrayAttr(indexing_maps), "iterator_types": ArrayAttr(iterator_types)},
            regions=[body],
        )

    def output_count(self) -> int:
        return len(self.outputs)

    def maps(self) -> Sequence[AffineMap]:
        return [map.data for map in self.indexing_maps]

    def iterators(self) -> Sequence[IteratorType]:
        return [kind.data for kind in self.iterator_types]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, traits = parser.pos, parser.parse_attribute()
        if not isinstance(traits, DictionaryAttr) or not isinstance(
            kinds := traits.data.get("iterator_types"), ArrayAttr
        ):
            parser.raise_error("expected a dictionary with 'indexing_maps' and 'iterator_types'", start)
        attributes = dict(traits.data)
        spelt = {StringAttr(kind.value): IteratorTypeAttr(kind) for kind in IteratorType}
        iterators = [spelt.get(kind) if isinstance(kind, StringAttr) else kind for kind in kinds]
        if None in iterators:
            parser.raise_error('an iterator type is "parallel" or "reduction"', start)
        attributes["iterator_types"] = ArrayAttr(kind for kind in iterators if kind is not None)
        attributes |= parser.parse_optional_attr_dict()
        operands = [parse_operands(parser, "ins"), parse_operands(parser, "outs")]
        if parser.parse_optional_keyword("attrs"):
            parser.parse_punctuation("=")
            attributes |= parser.parse_optional_attr_dict()
        body = parser.parse_region()
        op = cls.build(operands=operands, result_types=[parse_arrow_types(parser)], regions=[body])
        return with_attributes(op, attributes)

    def print(self, printer: Printer) -> None:
        traits = self.properties | {"iterator_types": ArrayAttr(StringAttr(kind.value) for kind in self.iterators())}
        printer.print_op_attributes(dict(sorted(traits.items())), reserved_attr_names=("operandSegmentSizes",))
        print_operands(printer, self.inputs, self.outputs)
        if self.attributes:
            printer.print_string(" attrs =")
            printer.print_op_attributes(self.attributes)
        printer.print_string(" ")
        printer.print_region(self.body)
        print_arrow_types(printer, self.result_types)


class _InferredResults(StructuredOp):
    """The syntax `{ payload }? ins(...) outs(...) (AXES = [...])? (arguments) { body }`, less what an op omits."""

    AXES: ClassVar[str] = ""
    HAS_BODY: ClassVar[bool] = False

    @property
    def axes(self) -> tuple[int, ...]:
        array = self.properties[self.AXES]
        assert isinstance(array, DenseArrayBase)
        return integers(array)

    @staticmethod
    def payload_operands(arguments: Sequence[SSAValue]) -> Sequence[SSAValue]:
        """Which of the body's arguments the op of the short form takes."""
        return arguments[:-1]

    def require_axes(self, rank: int) -> None:
        axes = self.axes
        valid = len(set(axes)) == len(axes) and all(0 <= axis < rank for axis in axes)
        require(valid, f"'{self.AXES}' must list distinct axes below {rank}, not {list(axes)}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        payload = _parse_payload(parser) if cls.HAS_BODY else None
        start = parser.pos
        ins, outs = parse_operands(parser, "ins"), parse_operands(parser, "outs")
        attributes: dict[str, Attribute] = {}
        if cls.AXES:
            parser.parse_keyword(cls.AXES)
            parser.parse_punctuation("=")
            attributes[cls.AXES] = i64_array(
                parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
            )
        attributes |= parser.parse_optional_attr_dict()
        if not outs or not (ins or cls.HAS_BODY):
            parser.raise_error("expected 'ins(...) outs(...)'", start)
        if cls.HAS_BODY and payload is None:
            body = parser.parse_region(
                parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: _parse_argument(parser))
            )
        else:
            body = Region(block := Block(arg_types=[element_of(value.type) for value in (*ins, *outs)]))
            result: SSAValue = block.args[0]
            if payload is not None:
                kind, entries = payload
                op = kind.create(operands=cls.payload_operands(block.args), result_types=[block.args[-1].type])
                block.add_op(with_attributes(op, entries))
                result = op.results[0]
            block.add_op(YieldOp(result))
        results = [output.type for output in outs if isinstance(output.type, TensorType)]
        return with_attributes(cls.create(operands=[*ins, *outs], result_types=results, regions=[body]), attributes)

    def _payload(self) -> Operation | None:
        """The body's one op, if the short form says all that there is to say about it."""
        match list(self.body.block.ops):
            case [op, end] if op.results == tuple(end.operands) and len(op.results) == 1 and not op.regions:
                return op if list(op.operands) == list(self.payload_operands(self.body.block.args)) else None
        return None

    def print(self, printer: Printer) -> None:
        if payload := self._payload():
            printer.print_string(f" {{ {payload.name}")
            defined = payload.get_irdl_definition().properties if isinstance(payload, IRDLOperation) else {}
            defaults = [name for name, each in defined.items() if payload.properties.get(name) == each.default_value]
            print_attributes(printer, payload, *defaults)
            printer.print_string(" }")
        print_operands(printer, self.ins, self.outs)
        if self.AXES:
            printer.print_string(f" {self.AXES} = {list(self.axes)}")
        printer.print_op_attributes(self.attributes)
        if self.HAS_BODY and payload is None:
            with printer.delimited(" (", ") "):
                printer.print_list(self.body.block.args, printer.print_block_argument)
            printer.print_region(self.body, print_entry_block_args=False)


def _parse_argument(parser: Parser) -> Parser.Argument:
    argument = parser.parse_argument()
    argument.location = argument.location or parser.parse_optional_location()
    return argument


def _parse_payload(parser: Parser) -> tuple[type[IRDLOperation], dict[str, Attribute]] | None:
    if not parser.parse_optional_punctuation("{"):
        return None
    start, name = parser.pos, parser.parse_identifier_or_str_literal()
    kind = parser.ctx.get_optional_op(name)
    if kind is None or not issubclass(kind, IRDLOperation):
        parser.raise_error(f"unknown op '{name}'", start)
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation("}")
    return kind, attributes


@irdl_op_definition
class MapOp(_InferredResults):
    name = "linalg.map"
    HAS_BODY: ClassVar[bool] = True
    inputs = var_operand_def()
    init = operand_def()

    def maps(self) -> Sequence[AffineMap]:
        return [AffineMap.identity(len(shape_of(self.init.type)))] * len(self.operands)


@irdl_op_definition
class ReduceOp(_InferredResults):
    name = "linalg.reduce"
    AXES: ClassVar[str] = "dimensions"
    HAS_BODY: ClassVar[bool] = True
    inputs = var_operand_def()
    inits = var_operand_def()
    dimensions = prop_def(DenseArrayBase.constr(i64))
    irdl_options = (SameVariadicOperandSize(),)

    @staticmethod
    def payload_operands(arguments: Sequence[SSAValue]) -> Sequence[SSAValue]:
        return [arguments[-1], *arguments[:-1]]

    def output_count(self) -> int:
        return len(self.inits)

    def maps(self) -> Sequence[AffineMap]:
        rank = len(shape_of(self.inputs[0].type))
        kept = projection(rank, [axis for axis in range(rank) if axis not in self.axes])
        return [AffineMap.identity(rank)] * len(self.inputs) + [kept] * len(self.inits)

    def verify_(self) -> None:
        require(self.inputs, "needs an input")
        self.require_axes(len(shape_of(self.inputs[0].type)))
        require(list(self.axes) == sorted(self.axes), "'dimensions' must be in increasing order")
        super().verify_()


@irdl_op_definition
class TransposeOp(_InferredResults):
    name = "linalg.transpose"
    AXES: ClassVar[str] = "permutation"
    input = operand_def()
    init = operand_def()
    permutation = prop_def(DenseArrayBase.constr(i64))

    def maps(self) -> Sequence[AffineMap]:
        rank = len(self.axes)
        return [projection(rank, [self.axes.index(axis) for axis in range(rank)]), AffineMap.identity(rank)]

    def verify_(self) -> None:
        self.require_axes(len(self.axes))
        super().verify_()


@irdl_op_definition
class BroadcastOp(_InferredResults):
    name = "linalg.broadcast"
    AXES: ClassVar[str] = "dimensions"
    input = operand_def()
    init = operand_def()
    dimensions = prop_def(DenseArrayBase.constr(i64))

    def maps(self) -> Sequence[AffineMap]:
        rank = len(shape_of(self.init.type))
        return [projection(rank, [axis for axis in range(rank) if axis not in self.axes]), AffineMap.identity(rank)]

    def verify_(self) -> None:
        self.require_axes(len(shape_of(self.init.type)))
        super().verify_()


@irdl_op_definition
class IndexOp(IRDLOperation):
    name = "linalg.index"
    dim = prop_def(IntegerAttr[I64])
    result = result_def(IndexType)
    traits = traits_def(NoMemoryEffect())
    assembly_format = "$dim attr-dict `:` type($result)"

    def __init__(self, dim: int) -> None:
        super().__init__(properties={"dim": IntegerAttr(dim, i64)}, result_types=[IndexType()])

    def verify_(self) -> None:
        if not isinstance(nest := self.parent_op(), StructuredOp):
            raise VerifyException("must be directly in the body of a linalg op")
        loops = len(nest.iterators())
        require(0 <= self.dim.value.data < loops, f"there is no loop {self.dim.value.data} in a nest of {loops}")


@irdl_op_definition
class SoftmaxOp(IRDLOperation):
    name = "linalg.softmax"
    input = operand_def()
    output = operand_def()
    dimension = prop_def(IntegerAttr[I64])
    res = var_result_def(TensorType)
    traits = traits_def(OperandEffects())
    assembly_format = (
        "attr-dict `dimension` `(` $dimension `)` `ins` `(` $input `:` type($input) `)`"
        " `outs` `(` $output `:` type($output) `)` (`->` type($res)^)?"
    )

    def verify_(self) -> None:
        require(shapes_agree(self.input.type, self.output.type), "the input and the output must have one shape")
        axis = self.dimension.value.data
        require(0 <= axis < len(shape_of(self.input.type)), f"{self.input.type} has no axis {axis}")
        require_types("the results", self.result_types, [self.output.type] * isinstance(self.output.type, TensorType))
