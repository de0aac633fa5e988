"""What the readable style looks like."""

import subprocess
from textwrap import dedent

import pytest
from support.emitted import output_of
from xdsl.dialects.builtin import ModuleOp, StringAttr, f32, f64, i32, i64

from mpiopt.ir.diagnostics import CompileError
from mpiopt.ir.dialects import emitc
from mpiopt.ir.parser import parse_module
from mpiopt.ir.verifier import verify
from mpiopt.targets.cpp import c_identifier, c_string, emit_readable, function_signature

KERNEL = """
!in = !emitc.ptr<!emitc.opaque<"const double">>
!out = !emitc.ptr<f64>
!range = !emitc.opaque<"range">
emitc.func @smooth(%N: i64 {mpiopt.const}, %gamma: f64, %A: !in {mpiopt.restrict}, %B: !out {mpiopt.restrict},
                   %spare: i32) attributes {mpiopt.comment = "One sweep."} {
  %c1 = "emitc.constant"() <{value = 1 : i64}> : () -> i64
  %back = "emitc.constant"() <{value = -1 : i64}> : () -> i64
  %fifth = "emitc.constant"() <{value = 0.2 : f64}> : () -> f64
  %0 = emitc.call_opaque "owned"(%N) : (i64) -> !range
  %mine = "emitc.variable"() <{value = #emitc.opaque<"">}> : () -> !emitc.lvalue<!range>
  emitc.assign %0 : !range to %mine : <!range>
  %1 = "emitc.member"(%mine) <{member = "last"}> : (!emitc.lvalue<!range>) -> !emitc.lvalue<i64>
  %2 = emitc.load %1 : <i64>
  %unused = emitc.mul %N, %N : (i64, i64) -> i64
  %written = "emitc.variable"() <{value = 0 : i64}> : () -> !emitc.lvalue<i64>
  emitc.for %i = %c1 to %2 step %c1 : i64 {
    %3 = emitc.mul %i, %N : (i64, i64) -> i64
    %row = emitc.add %A, %3 : (!in, i64) -> !in
    %4 = emitc.add %i, %back : (i64, i64) -> i64
    %5 = emitc.subscript %row[%4] : (!in, i64) -> !emitc.lvalue<f64>
    %6 = emitc.load %5 : <f64>
    %7 = emitc.subscript %row[%i] : (!in, i64) -> !emitc.lvalue<!emitc.opaque<"const double">>
    %8 = emitc.load %7 : <!emitc.opaque<"const double">>
    %9 = emitc.cast %8 : !emitc.opaque<"const double"> to f64
    %10 = emitc.add %6, %9 : (f64, f64) -> f64
    %11 = emitc.mul %fifth, %10 : (f64, f64) -> f64
    %12 = emitc.subscript %B[%i] : (!out, i64) -> !emitc.lvalue<f64>
    %13 = emitc.load %12 : <f64>
    %14 = emitc.add %13, %11 : (f64, f64) -> f64
    emitc.assign %14 : f64 to %12 : <f64>
    emitc.assign %i : i64 to %written : <i64>
  } {mpiopt.comment = "Interior."}
  %15 = emitc.call_opaque "count"(%B) {mpiopt.pure} : (!out) -> i64
  emitc.for %i = %c1 to %15 step %N : i64 {
    %16 = emitc.cmp lt, %i, %N : (i64, i64) -> i1
    emitc.if %16 {
      %17 = emitc.call_opaque "first"(%gamma) : (f64) -> i32
    } else {
      %17 = emitc.cmp eq, %i, %N : (i64, i64) -> i1
      emitc.if %17 {
        %i_2 = emitc.add %i, %i : (i64, i64) -> i64
        %first = emitc.add %i_2, %c1 : (i64, i64) -> i64
        emitc.call_opaque "second"(%first) : (i64) -> ()
      } else {
      }
    }
  }
  emitc.return
}
"""


def parsed(text: str) -> ModuleOp:
    module = parse_module(text)
    verify(module)
    return module


def function_of(arguments, ops, name="f") -> ModuleOp:
    """`ops` makes the body from the arguments."""
    function = emitc.FuncOp(name, (arguments, []))
    function.body.block.add_ops([*ops(*function.body.block.args), emitc.ReturnOp()])
    return ModuleOp([function])


def test_a_kernel_reads_as_if_written_by_hand():
    assert emit_readable(parsed(KERNEL), "c") == dedent("""\
        /* One sweep. */
        void smooth(const int64_t N, double gamma_, const double *restrict A, double *restrict B, int32_t spare) {
          (void)spare;
          const range mine = owned(N);

          /* Interior. */
          for (int64_t i = 1; i < mine.last; i++) {
            const double *row = A + i * N;
            B[i] += 0.2 * (row[i - 1] + row[i]);
          }
          const int64_t i_end = count(B);
          for (int64_t i = 1; i < i_end; i += N) {
            if (i < N) {
              first(gamma_);
            } else if (i == N) {
              const int64_t i_2 = i + i;
              const int64_t first_2 = i_2 + 1;
              second(first_2);
            }
          }
        }
        """)


def test_cxx_differs_only_in_the_signature():
    module = parsed(KERNEL)
    signature = function_signature(module.body.block.first_op, "c++")
    assert signature == dedent("""\
        extern "C" void smooth(const int64_t N, double gamma_, const double *__restrict__ A, double *__restrict__ B,
                               int32_t spare)""")
    c_signature = function_signature(module.body.block.first_op, "c")
    assert emit_readable(module, "c++") == emit_readable(module, "c").replace(c_signature, signature)


def test_gotos_copy_block_arguments_at_once_and_keep_earlier_loads(tmp_path):
    module = parsed("""
    emitc.func @main() -> i32 {
      %0 = "emitc.constant"() <{value = 0 : i32}> : () -> i32
      %1 = "emitc.constant"() <{value = 1 : i32}> : () -> i32
      %5 = "emitc.constant"() <{value = 5 : i32}> : () -> i32
      %cell = "emitc.variable"() <{value = 7 : i32}> : () -> !emitc.lvalue<i32>
      %2 = emitc.load %cell : <i32>
      cf.br ^loop(%0, %1, %0 : i32, i32, i32)
    ^done:
      emitc.verbatim "printf(\\"%d %d\\", {}, {});" args %sum, %b : i32, i32
      emitc.assign %0 : i32 to %cell : <i32>
      %7 = emitc.add %2, %sum : (i32, i32) -> i32
      emitc.verbatim "printf(\\" %d\\", {});" args %7 : i32
      emitc.return %0 : i32
    ^loop(%a: i32, %b: i32, %n: i32):
      %sum = emitc.add %a, %b : (i32, i32) -> i32
      emitc.assign %sum : i32 to %cell : <i32>
      %3 = emitc.add %a, %b : (i32, i32) -> i32
      %4 = emitc.add %n, %1 : (i32, i32) -> i32
      %6 = emitc.cmp lt, %n, %5 : (i32, i32) -> i1
      cf.cond_br %6, ^loop(%b, %3, %4 : i32, i32, i32), ^done
    }""")
    assert output_of(emit_readable(module, "c"), "c", tmp_path, "-Wall", "-Wextra", "-Werror") == ["13 8 20"]


@pytest.mark.parametrize(
    ("value", "type", "text"),
    [
        (0.2, f64, "0.2"),
        (0.1, f32, "0.1f"),
        (1, f32, "1.0f"),
        (1e-8, f32, "1e-8f"),
        (1e300, f64, "1e300"),
        (-0.0, f64, "-0.0"),
        (float("-inf"), f32, "-INFINITY"),
        (-(2**63), i64, "INT64_MIN"),
        ("MPI_SUCCESS", i32, "MPI_SUCCESS"),
    ],
)
def test_constants_are_short(value, type, text):
    constant = emitc.ConstantOp(value, type)
    module = function_of([], lambda: [constant, emitc.CallOpaqueOp("use", [constant])])
    assert f"  use({text});" in emit_readable(module, "c")


def test_a_long_chain_is_cut_and_wrapped():
    def chain(x):
        ops = [emitc.MulOp(x, x)]
        for _ in range(3000):
            ops.append(emitc.SubOp(x, ops[-1]))
        return [*ops, emitc.CallOpaqueOp("use", [ops[-1]])]

    text = emit_readable(function_of([f64], chain), "c")
    assert text.count("-") == 3000
    assert max(map(len, text.splitlines())) <= 120


def test_comments_and_strings_cannot_break_out(tmp_path):
    nasty = '*/ abort(); /* ??/\n"\\ \u202e é \x01' + "7 %s ???= \\"

    def body():
        call = emitc.CallOpaqueOp("fputs", args=[c_string(nasty), "stdout"])
        call.attributes["mpiopt.comment"] = StringAttr(nasty * 9)
        return [call]

    source = emit_readable(function_of([], body), "c") + "int main(void) { f(); }\n"
    assert output_of(source, "c", tmp_path, "-std=c11", "-Wall", "-Werror") == nasty.splitlines()


def test_names_that_c_owns_are_changed():
    names = [
        "N",
        "row",
        "y1",
        "new",
        "I",
        "MPI_Send",
        "mpiopt_min",
        "vf32",
        "2d",
        "p['wq']",
        "_Bool",
        "a.b",
        "size_t",
        "",
    ]
    changed = ["N", "row", "y1_", "new_", "I_", "my_MPI_Send", "my_mpiopt_min", "my_vf32", "my_2d", "p_wq_", "Bool"]
    assert [c_identifier(name) for name in names] == [*changed, "a_b", "size_t_", "unnamed"]
    assert all(c_identifier(c_identifier(name)) == c_identifier(name) for name in names)


def test_no_macro_of_the_c_library_survives_as_a_name():
    headers = ["assert", "complex", "float", "limits", "math", "stdbool", "stdint", "stdio", "stdlib", "string"]
    includes = "".join(f"#include <{name}.h>\n" for name in headers)
    listing = subprocess.run(
        ["cc", "-x", "c", "-std=c11", "-dM", "-E", "-"], input=includes, text=True, capture_output=True
    )
    macros = {line.split()[1] for line in listing.stdout.splitlines()}
    variables = {c_identifier(name) for name in macros if name.isidentifier() and not name.startswith("_")}
    assert len(variables) > 100
    assert not variables & macros


def test_c_refuses_what_only_cxx_has():
    module = function_of([], lambda: [emitc.CallOpaqueOp("g", template_args=[i32])])
    assert "g<int32_t>();" in emit_readable(module, "c++")
    with pytest.raises(CompileError, match="C has no templates"):
        emit_readable(module, "c")
