"""Give each `mpiopt.local` function the entry point that the calling convention asks for.

    func.func @scale(%x: memref<?xf64>) attributes {mpiopt.local} { %world = mpi.comm_world ... }

becomes

    func.func private @scale_local(%comm: !mpi.comm {mpiopt.world}, %x: memref<?xf64>) { ... }
    func.func @scale_mpi(%x: !emitc.ptr<f64>, %x_dim0: i64, %comm, %workspace, %workspace_size) {
      ... call @scale_local(%duplicate_of_comm, %tile)
    }

Every function that the kernel calls and that speaks of the world or the grid gets the communicator in the same way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    MemRefType,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    UnrealizedConversionCastOp,
    i1,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue

from mpiopt.analysis.calls import callee_of, reached_from
from mpiopt.ir import index as symbolic
from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import arith, emitc, func, mpi, mpix, shard
from mpiopt.ir.layout import Split
from mpiopt.ir.passes import Pass
from mpiopt.ir.symbols import symbols_in
from mpiopt.targets.contract import entry_function, workspace_function
from mpiopt.targets.cpp import c_string
from mpiopt.transforms.frontend.signature import KERNEL, LOCAL
from mpiopt.transforms.mpi.explicit.code import INDEX, Code, Index, buffer_type, replace
from mpiopt.transforms.mpi.explicit.functions import WORLD, end_of_life, functions, given_world
from mpiopt.transforms.mpi.explicit.grid import KERNEL_GRID
from mpiopt.transforms.mpi.explicit.tiles import LocalKernel, read_local_kernel

_CONTEXT = emitc.PointerType(emitc.OpaqueType("mpiopt_context"))
_COMM = emitc.OpaqueType("MPI_Comm")
_STRING = emitc.PointerType(emitc.OpaqueType("const char"))


@dataclass(frozen=True)
class WrapLocalKernels(Pass):
    """Give each mpiopt.local function a NAME_mpi entry point."""

    name: ClassVar[str] = "wrap-local-kernels"
    needs_module: ClassVar[bool] = True

    stem: str = ""
    """The symbol's stem, if not the function's name."""
    replicatable: tuple[str, ...] = ()
    """More arrays that are whole on every rank."""

    def run(self, root: Operation) -> None:
        marked = [function for function in functions(root) if LOCAL in function.attributes]
        if self.stem and len(marked) > 1:
            raise CompileError(f"several kernels cannot all be named '{self.stem}'", marked[1])
        kernels = [read_local_kernel(function, self.stem, self.replicatable) for function in marked]
        _pass_world_down(root, marked)
        for op in dict.fromkeys(op for function in marked for op in reached_from(function)):
            if isinstance(op, mpi.CommSplitOp) and mpix.group_of(op) is None:
                _free_at_end(op.newcomm)
        for kernel in kernels:
            _make_private(root, kernel.function, f"{kernel.contract.stem}_local")
            workspace = workspace_function(kernel.contract)
            workspace.body.block.add_op(end := func.ReturnOp())
            end.operands = [Code(end).value(0, i64)]
            for function in (workspace, _Entry(kernel).build()):
                _claim(root, function.sym_name.data, kernel.function)
                function.location = kernel.function.location
                assert kernel.function.parent is not None
                kernel.function.parent.insert_op_after(function, kernel.function)


def _free_at_end(comm: SSAValue) -> None:
    """The `mpi` dialect cannot free a communicator, and a kernel is called many times."""
    if end := end_of_life(comm):
        code = Code(end)
        handle = code.make(UnrealizedConversionCastOp.get([comm], [_COMM]))
        code.emit(emitc.CallOpaqueOp("mpiopt_free_split", [handle]))


def _claim(module: Operation, name: str, claimant: Operation) -> None:
    if name in symbols_in(module):
        raise CompileError(f"the kernel needs the symbol @{name}, which is taken", claimant, hint="rename one of them")


def _make_private(module: Operation, function: func.FuncOp, name: str) -> None:
    _claim(module, name, function)
    for call in [op for op in module.walk() if callee_of(op) is function]:
        call.properties["callee"] = SymbolRefAttr(name)
    function.sym_name, function.sym_visibility = StringAttr(name), StringAttr("private")
    for mark in (LOCAL, KERNEL, KERNEL_GRID):
        function.attributes.pop(mark, None)
    world = [DictionaryAttr({WORLD: UnitAttr()})] * (given_world(function) is not None)
    function.arg_attrs = ArrayAttr([*world, *[DictionaryAttr({})] * (len(function.args) - len(world))])
    function.res_attrs = None


def _pass_world_down(module: Operation, kernels: Sequence[func.FuncOp]) -> None:
    reached = dict.fromkeys(op for kernel in kernels for op in reached_from(kernel) if isinstance(op, func.FuncOp))
    needy = [f for f in reached if any(isinstance(op, mpi.CommWorldOp | shard.GridUser) for op in reached_from(f))]
    for function in needy:
        others = function.arg_attrs or [DictionaryAttr({})] * len(function.args)
        world = function.body.blocks[0].insert_arg(mpi.CommType(), 0)
        world.name_hint = "comm"
        function.arg_attrs = ArrayAttr([DictionaryAttr({WORLD: UnitAttr()}), *others])
        function.function_type = FunctionType.from_lists(
            function.body.blocks[0].arg_types, function.function_type.outputs.data
        )
        for op in list(function.walk()):
            if isinstance(op, mpi.CommWorldOp):
                replace(op, [world])
    for call in [op for op in module.walk() if callee_of(op) in needy]:
        call.operands = [given_world(call) or Code(call).make(mpi.CommWorldOp()), *call.operands]


class _Entry:
    """Writes `NAME_mpi`: enter the context, work out each tile's extents, and call the function."""

    def __init__(self, kernel: LocalKernel) -> None:
        self.kernel, self.function = kernel, entry_function(kernel.contract)
        end = func.ReturnOp()
        end.location = kernel.function.location
        self.function.body.block.add_op(end)
        self.code = Code(end)
        *given, comm, workspace, workspace_size = self.function.args
        self.arguments = {argument.name: argument for argument in kernel.contract.arguments}
        self.given = dict(zip(self.arguments, given, strict=True))
        self.global_sizes: dict[str, Index] = {}
        grid_rank = self.code.int32(len(kernel.contract.grid))
        enter = [self._text(kernel.contract.symbol), comm, grid_rank, workspace, workspace_size]
        self.context = self.code.make(emitc.CallOpaqueOp("mpiopt_enter", enter, [_CONTEXT]), "ctx")

    def build(self) -> func.FuncOp:
        code, body = self.code, self.kernel.function
        for dimension, size in enumerate(self.kernel.contract.grid):
            if size is not None:
                actual = code.index(self._ask("mpiopt_grid_dimension", i64, code.int32(dimension)))
                self._require(code.compare(actual, "eq", size), f"needs {size} ranks along grid dimension {dimension}")
        world = [self._ask("mpiopt_world", _COMM)] if given_world(body) else []
        operands = [code.make(UnrealizedConversionCastOp.get([comm], [mpi.CommType()]), "world") for comm in world]
        types = body.function_type.inputs.data[len(world) :]
        operands += [self._operand(name, kind) for name, kind in zip(self.kernel.parameters, types, strict=True)]
        call = code.emit(func.CallOp(body.sym_name.data, operands, body.function_type.outputs.data))
        for name, result in zip(self.kernel.results, call.results, strict=True):
            code.store(result, self._operand(name, MemRefType(result.type, [])), [])
        return self.function

    def _text(self, text: str) -> SSAValue:
        return self.code.make(emitc.LiteralOp(c_string(text), _STRING))

    def _ask(self, helper: str, result: Attribute, *arguments: SSAValue) -> SSAValue:
        return self.code.make(emitc.CallOpaqueOp(helper, [self.context, *arguments], [result]))

    def _require(self, condition: Index, message: str) -> None:
        if condition != 1:
            operands = [self.context, self.code.value(condition, i1), self._text(message)]
            self.code.emit(emitc.CallOpaqueOp("mpiopt_require", operands))

    def _operand(self, name: str, kind: Attribute) -> SSAValue:
        code, value, argument = self.code, self.given[name], self.arguments[name]
        if not isinstance(kind, MemRefType):
            return code.value(value) if kind == INDEX else self._as(value, kind)
        pointer = self._as(value, emitc.PointerType(i64 if kind.element_type == INDEX else kind.element_type))
        axes = zip(kind.get_shape(), argument.shape, argument.layout, strict=True)
        extents = [self._tile_extent(name, extent, split) for static, extent, split in axes if static == DYNAMIC_INDEX]
        parts = [pointer, *(code.value(extent, i64) for extent in extents)]
        return code.cast(code.make(UnrealizedConversionCastOp.get(parts, [buffer_type(kind)])), kind)

    def _as(self, value: SSAValue, kind: Attribute) -> SSAValue:
        return value if value.type == kind else self.code.make(emitc.CastOp(value, kind))

    def _tile_extent(self, array: str, extent: symbolic.Index, split: Split | None) -> Index:
        code = self.code
        is_local = extent.name is not None and bool(self.arguments[extent.name].layout)
        size = code.index(self.given[str(extent)]) if is_local else self._evaluate(extent)
        if extent.name is None:
            self._require(code.compare(size, "sge", 0), f"the extent {extent} of {array} is negative")
        if is_local or split is None:
            return size
        sizes = [code.value(number, i64) for number in ([size, split.width] if split.width else [size])]
        over = map(code.int32, (len(split.grid), *split.grid))
        owned = self._ask(
            "mpiopt_cyclic" if split.width else "mpiopt_block", emitc.OpaqueType("mpiopt_split"), *sizes, *over
        )
        return code.make(emitc.CallOpaqueOp("mpiopt_tile_extent", [owned], [i64]), f"{array}_extent")

    def _evaluate(self, expression: symbolic.Index) -> Index:
        """An extent's GLOBAL value."""
        terms = (self.code.product([*map(self._atom, atoms), factor]) for atoms, factor in expression.signed_terms())
        zero: Index = 0
        return reduce(self.code.add, terms, zero)

    def _atom(self, atom: symbolic.Atom) -> Index:
        code = self.code
        if not atom.function:
            return self._global_size(atom.text)
        values = code.values(map(self._evaluate, atom.arguments))
        if atom.function == "select":
            return code.select(code.compare(values[0], "sge", 0), values[1], values[2])
        if atom.function in ("min", "max"):
            choose = arith.MinSIOp if atom.function == "min" else arith.MaxSIOp
            return reduce(lambda a, b: code.make(choose(a, b)), values)
        quotient = code.make(arith.FloorDivSIOp(values[0], values[1]))
        return quotient if atom.function == "//" else code.sub(values[0], code.mul(quotient, values[1]))

    def _global_size(self, name: str) -> Index:
        if name not in self.global_sizes:
            size: SSAValue = self.given[name]
            for split in filter(None, self.arguments[name].layout):
                axes = self.code.value(sum(1 << dimension for dimension in split.grid), i64)
                size = self._ask("mpiopt_global_size", i64, size, axes)
                size.name_hint = f"global_{name}"
            self.global_sizes[name] = self.code.index(size)
        return self.global_sizes[name]
