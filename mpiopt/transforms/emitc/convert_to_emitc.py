"""Convert every dialect that has a conversion to EmitC, in one walk.

func.func @twice(%n: index) -> index {        emitc.func @twice(%n: i64) -> i64 {
  %r = arith.addi %n, %n : index                %r = add %n, %n : (i64, i64) -> i64
  return %r : index                             return %r : i64
}                                             }
"""

from dataclasses import dataclass
from importlib import import_module

from xdsl.ir import Operation

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.passes import Pass
from mpiopt.transforms.emitc.conversion.driver import Rule
from mpiopt.transforms.emitc.conversion.prelude import convert

_CONVERTED_WITH = {
    **{dialect: dialect for dialect in ("arith", "func", "math", "memref", "mpi", "mpix", "scf")},
    "cf": "func",
    "index": "arith",
    "ub": "arith",
}


@dataclass(frozen=True)
class ConvertToEmitC(Pass):
    """Convert the func, cf, scf, arith, index, math, memref and mpi dialects to EmitC."""

    name = "convert-to-emitc"
    needs_module = True
    filter_dialects: tuple[str, ...] = ()
    """Convert only these."""
    lower_to_cpp: bool = True
    """Call `std::exp` rather than `expf`. All else is valid in both languages."""
    helpers: bool = False
    """For kernels: index arithmetic cannot overflow, and the C file's writer adds the includes and helpers."""

    def run(self, root: Operation) -> None:
        for dialect in self.filter_dialects:
            if dialect not in _CONVERTED_WITH:
                hint = f"filter-dialects takes {', '.join(sorted(_CONVERTED_WITH))}"
                raise CompileError(f"the dialect '{dialect}' has no conversion to EmitC", root, hint=hint)
        present = {op.name.partition(".")[0] for op in root.walk()}
        rules: dict[str, Rule] = {}
        for dialect in present.intersection(self.filter_dialects or _CONVERTED_WITH):
            rules |= import_module(f"{__package__}.convert_{_CONVERTED_WITH[dialect]}_to_emitc").RULES
        convert(root, rules, lower_to_cpp=self.lower_to_cpp, helpers=self.helpers)
