"""Records the macros that configure the C helpers. Each is only a default, which the user's `-D` overrides."""

from dataclasses import dataclass

from xdsl.dialects.builtin import DictionaryAttr, StringAttr
from xdsl.ir import Operation

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import emitc
from mpiopt.ir.notation import replace
from mpiopt.ir.passes import Pass
from mpiopt.targets.contract import contract_of, set_contract
from mpiopt.targets.kernel_file import DEFINES

VECTOR_BYTES = {"native": None, "avx512": 64, "avx2": 32, "neon": 16, "generic": 16}
"""For "native", the C compiler's target decides."""


@dataclass(frozen=True)
class ConfigureHelpers(Pass):
    """Choose the vector width, BLAS and blocking collectives in the C helpers."""

    name = "configure-helpers"

    cpu: str = "native"
    blas: bool = False
    blocking: bool = False

    def run(self, root: Operation) -> None:
        if self.cpu not in VECTOR_BYTES:
            raise CompileError(f"unknown CPU '{self.cpu}'", hint=f"choose one of {', '.join(VECTOR_BYTES)}")
        callees = {op.callee.data for op in root.walk() if isinstance(op, emitc.CallOpaqueOp)} if self.blas else set()
        blas = any(callee.startswith("mpiopt_gemm") for callee in callees)
        macros = {"VECTOR_BYTES": VECTOR_BYTES[self.cpu], "BLAS": blas, "BLOCKING_COLLECTIVES": self.blocking}
        if defines := {f"MPIOPT_{name}": StringAttr(str(int(value))) for name, value in macros.items() if value}:
            root.attributes[DEFINES] = DictionaryAttr(defines)
        for op in root.walk() if blas else ():
            if contract := contract_of(op):
                set_contract(op, replace(contract, libraries=(*contract.libraries, "blas")))
