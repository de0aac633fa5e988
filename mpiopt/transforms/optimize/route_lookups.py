"""Sends each looked-up row straight from its owner, in place of combining every rank's mostly empty answers.

    %mine = compute [i, j] { when (key[i] is mine) { read %table[key[i], j] } else { 0 } }; combine %mine ("ori")

becomes

    %keys = compute [i] { key[i] }; lookup %table, %keys

so that a rank moves its own share of the rows, and not all of them. It applies where whole rows of a table are looked
up, as in an embedding, and the result is split along its first axis.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import reads_of, users_of
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core import ArrayType, array_type
from mpiopt.ir.dialects.core.builder import Builder, Symbols
from mpiopt.ir.record_ops import Nothing
from mpiopt.ir.xdsl_private import set_type
from mpiopt.transforms.kernel_pass import Form, KernelPass, replace_op, statements
from mpiopt.transforms.prologue import symbols_of
from mpiopt.transforms.simplify.bodies import bypass_if_a_copy, prune
from mpiopt.transforms.simplify.dead_code import remove_dead_code

SHORTEST_ROW = 32
"""In bytes. Shorter rows take less time to combine than to sort by their owners."""


@dataclass(frozen=True)
class RouteLookups(KernelPass):
    """Send the rows that a lookup finds only to the ranks that want them."""

    name = "route-lookups"
    earliest, latest = Form.PARTITIONED, Form.BOUND

    def rewrite(self, kernel: core.KernelOp) -> None:
        symbols = Symbols.of(kernel)
        for op in statements(kernel.body):
            if isinstance(op, core.CombineOp) and isinstance(answers := op.operands[0].owner, core.ComputeOp):
                read = next((read.op for read in reads_of(answers) if read.op.spec.owned), None)
                if read and _takes_whole_rows(answers, read) and _goes_to_the_owners_ranks(op, read):
                    _route(answers, read, op, Builder.at(symbols, op))
        remove_dead_code(kernel)


def _takes_whole_rows(answers: core.ComputeOp, read: core.ReadOp) -> bool:
    table = array_type(read.array)
    along_row = answers.domain[len(answers.domain) + 1 - len(table.shape) :]
    row = tuple(map(core.Span, read.spec.at[1:], table.shape[1:], table.layout[1:]))
    others = (symbols_of(op) for op in answers.body.walk() if op is not read)
    key_symbols = read.spec.at[0].symbols.union(*others)
    is_long = cost.nominal_volume(table.shape[1:]) * cost.element_bytes(table.element) >= SHORTEST_ROW
    is_plain = read.spec.owned == (0,) and not table.geometry.fetched and len(row) < len(answers.domain)
    return is_plain and is_long and along_row == row and key_symbols.isdisjoint(span.name for span in row)


def _goes_to_the_owners_ranks(combine: core.CombineOp, read: core.ReadOp) -> bool:
    held, wanted = array_type(read.array).layout[0], array_type(combine.result).layout[0]
    is_scattered = array_type(combine.operands[0]).layout[0] is None
    return bool(held and wanted and is_scattered and held.grid == wanted.grid and not wanted.width)


def _route(answers: core.ComputeOp, read: core.ReadOp, combine: core.CombineOp, builder: Builder) -> None:
    table, bits = array_type(read.array), array_type(combine.result)
    spans = answers.domain[: len(answers.domain) + 1 - len(table.shape)]
    keys = builder.insert(answers.clone())
    keys.spec = core.MapReduce(spans, (core.Output(tuple(span.index for span in spans)),))
    last = core.terminator(keys.body)
    last.operands = [Builder.at(builder.symbols, last).index(read.spec.at[0])]
    prune(keys.body)
    kind = ArrayType.of(IndexType(), [span.extent for span in spans])
    set_type(keys.result, kind.having(layout=tuple(span.split for span in spans)))
    rows = builder.insert(core.LookupOp(Nothing(), [read.array, keys.result], [ArrayType(table.element, bits.record)]))
    keys.result.name_hint, rows.result.name_hint = "keys", "looked_up"
    _read_instead(rows.result, combine.result, builder.symbols)


def _read_instead(rows: SSAValue, bits: SSAValue, symbols: Symbols) -> None:
    """The combined answers were a float's bits, which each reader turned back."""
    for user in (user for user in users_of(bits) if isinstance(user, core.ComputeOp)):
        for read in (read.op for read in reads_of(user) if read.array is bits):
            element = Builder.at(symbols, read).read(rows, read.spec.at)
            casts = [] if element.type == read.result.type else [use.operation for use in read.result.uses]
            for op in casts or [read]:
                replace_op(op, [element])
        prune(user.body)
        bypass_if_a_copy(user)
