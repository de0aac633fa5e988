"""Turn each function into a class, whose fields are its arguments and whose one method is its body.

emitc.func @f(%a: i32) {                    emitc.class @fClass {
  use(%a)                           ->        emitc.field @fieldName0 : i32
}                                             emitc.func @"operator()"() { %a = get_field @fieldName0; use(%a) }
                                            }

A function that is called or declared elsewhere in the module stays as it is, since its callers need it.
"""

from dataclasses import dataclass

from xdsl.ir import Operation

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import emitc
from mpiopt.ir.passes import Pass
from mpiopt.ir.symbols import references, symbol_name


@dataclass(frozen=True)
class WrapEmitCFuncInClass(Pass):
    """Turn each function into a class with its arguments as fields."""

    name = "wrap-emitc-func-in-class"

    func_name: str = "operator()"

    def run(self, root: Operation) -> None:
        ops = list(root.walk())
        referenced = {reference.root_reference.data for op in ops for reference in references(op)}
        taken = set(map(symbol_name, ops))
        for op in ops[1:]:
            if not isinstance(op, emitc.FuncOp) or isinstance(op.parent_op(), emitc.ClassOp):
                continue
            if op.body.blocks and op.sym_name.data not in referenced:
                class_name = f"{op.sym_name.data}Class"
                if class_name in taken:
                    raise CompileError(
                        f"this function's class would be @{class_name}, which exists", op, hint="rename one"
                    )
                self._wrap(op, class_name)

    def _wrap(self, function: emitc.FuncOp, class_name: str) -> None:
        entry = function.body.blocks[0]
        members: list[Operation] = []
        for index, argument in reversed(list(enumerate(entry.args))):
            field = emitc.FieldOp(f"fieldName{index}", argument.type)
            field.attributes.update(function.arg_attrs.data[index].data if function.arg_attrs else {})
            access = emitc.GetFieldOp(field.sym_name.data, argument.type)
            field.location = access.location = function.location
            assert entry.first_op is not None
            entry.insert_op_before(access, entry.first_op)
            argument.replace_all_uses_with(access.result)
            entry.erase_arg(argument)
            members.insert(0, field)
        signature = ((), function.function_type.outputs.data)
        method = emitc.FuncOp(self.func_name, signature, function.detach_region(function.body))
        wrapper = emitc.ClassOp(class_name, [*members, method])
        method.location = wrapper.location = function.location
        assert function.parent is not None
        function.parent.insert_op_before(wrapper, function)
        function.parent.erase_op(function)
