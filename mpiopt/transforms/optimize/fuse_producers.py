"""Computes a map where it is used, instead of storing it.

    %square = compute [i] { read %x[i] * read %x[i] }
    %sum    = compute [i] [Output([], combine="addf")] { read %square[i] }

becomes

    %sum    = compute [i] [Output([], combine="addf")] { read %x[i] * read %x[i] }

A map with several users is recomputed in each where that moves fewer bytes than storing it, at little arithmetic.
Outside loops a chain of stencils becomes one wide stencil, with one exchange; inside, tiling in time does better.
"""

from dataclasses import dataclass
from typing import Any

from xdsl.ir import SSAValue

from mpiopt.analysis import cost
from mpiopt.analysis.accesses import arrays_read, is_injective, reads_of, statement_of, users_of, variables_of
from mpiopt.analysis.control import loop_depth
from mpiopt.analysis.facts import Facts
from mpiopt.ir.dialects import core
from mpiopt.ir.dialects.core.builder import Builder, Symbols
from mpiopt.transforms.kernel_pass import Form, KernelPass, erase, statements
from mpiopt.transforms.simplify.bodies import Copier, producing_map, rebuild
from mpiopt.transforms.simplify.dead_code import remove_dead_code

LARGEST_BODY = 256
"""In ops."""
CHEAP = 8
"""The most arithmetic that is worth repeating to save a store and a load."""
FEW_USERS = 4
"""For more than these, it must be cheaper still."""
WIDEST_STENCIL = 48
"""The most arithmetic of a producer, times the neighbours at which its user needs it."""


@dataclass(frozen=True)
class FuseProducers(KernelPass):
    """Inline maps into their users where that saves memory traffic."""

    name = "fuse-producers"
    latest = Form.WHOLE

    def rewrite(self, kernel: core.KernelOp) -> None:
        for _ in range(3):  # fusing the users of a stencil can leave it with a single one
            if not self._sweep(kernel):
                break

    def _sweep(self, kernel: core.KernelOp) -> bool:
        symbols, facts = Symbols.of(kernel), Facts.of(kernel)
        inlined: set[SSAValue] = set()
        for op in statements(kernel.body):
            if not isinstance(op, core.DomainOp):
                continue
            producers = [array for array in arrays_read(op) if array in inlined]
            if producers:
                rebuild(op, Copier(Builder.at(symbols, op), facts, lambda array, _: array in inlined))
                for array in producers:
                    if not array.uses and isinstance(array.owner, core.ComputeOp):
                        erase(array.owner)
            if len(op.results) == 1 and producing_map(op.result) and _is_worth_inlining(op):
                inlined.add(op.result)
        remove_dead_code(kernel)
        return bool(inlined)


def _is_worth_inlining(op: core.DomainOp[Any]) -> bool:
    array, users = op.result, users_of(op.result)
    if not all(isinstance(use.operation, core.ReadOp) and statement_of(use.operation).regions for use in array.uses):
        return False
    consumers = [user for user in users if isinstance(user, core.DomainOp) and user.parent is op.parent]
    if len(consumers) < len(users) or any(cost.size(op) + cost.size(user) > LARGEST_BODY for user in consumers):
        return False
    repeats = WIDEST_STENCIL // max(cost.work(op), 1) if len(consumers) == 1 and not loop_depth(op) else 1
    if not all(_reads_few_times(user, op, max(repeats, 1)) for user in consumers):
        return False
    if len(consumers) <= 1:
        return True
    operands = set(arrays_read(op))
    reloaded = sum(cost.nominal_bytes(operand) for user in consumers for operand in operands - set(arrays_read(user)))
    saved = sum(map(cost.nominal_bytes, operands)) + len(consumers) * cost.nominal_bytes(array)
    return cost.work(op) * max(len(consumers), FEW_USERS) <= CHEAP * FEW_USERS and reloaded < saved


def _reads_few_times(user: core.DomainOp[Any], producer: core.DomainOp[Any], most: int) -> bool:
    """Whether `user` reads each element at most so often, and then only as a neighbour."""
    accesses = {read.at for read in reads_of(user) if read.array is producer.result}
    centres = {tuple(index - index.offset for index in at) for at in accesses}
    if len(accesses) > most or len(centres) != 1 or cost.is_contraction(user):
        return False
    (at,) = centres
    if not is_injective(at, user.domain, variables_of(user)):
        return False
    # Through a transpose or a lookup, each of the producer's operands would have to be fetched instead of its result.
    order = [number for index in at for number, span in enumerate(user.domain) if span.name in index.symbols]
    direct = order == sorted(order) and all(index.symbols.isdisjoint(_lookups(user)) for index in at)
    return direct or len(arrays_read(producer)) <= 1


def _lookups(op: core.DomainOp[Any]) -> set[str]:
    return variables_of(op).keys() - {span.name for span in op.domain}
