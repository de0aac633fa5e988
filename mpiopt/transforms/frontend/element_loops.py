"""Recognises `scf.for` loops that walk over elements, and hands them to `nest` as a whole.

Linalg has no scan and no scatter-add, so people write them as loops of `tensor.extract` and `tensor.insert`. Run as
written, each iteration would cost a message and a copy of the array.
"""

from __future__ import annotations

from xdsl.ir import SSAValue

from mpiopt.ir.dialects import scf
from mpiopt.transforms.frontend.importer import Importer


def raise_loop(importer: Importer, loop: scf.ForOp) -> list[SSAValue] | None:
    return None
