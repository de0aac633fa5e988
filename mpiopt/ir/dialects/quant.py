"""Quantised types. They are only read, so that the op which makes one can be refused where it stands."""

from xdsl.ir import Dialect, TypeAttribute
from xdsl.irdl import irdl_attr_definition

from mpiopt.ir.dialects._hlo import TextAttr


@irdl_attr_definition
class UniformType(TextAttr, TypeAttribute):
    name = "quant.uniform"


DIALECT = Dialect("quant", [], [UniformType])
