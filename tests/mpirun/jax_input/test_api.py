"""The Python API, and what an export's names, donations and refusals turn into."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.kernels import EXAMPLES, cases, check, run

import mpiopt
from mpiopt import CompileError, Spec
from mpiopt.runner import launch
from mpiopt.runner.toolchain import find_toolchain

jax = pytest.importorskip("jax", reason="needs the extra 'jax'")
jnp, P = jax.numpy, jax.P

ROWS = Spec("N, M", "f32", P("x"))


def arguments_of(kernel):
    return {argument["name"]: argument for argument in kernel.manifest["arguments"]}


def test_a_user_calls_saved_kernels_from_mpi4py(tmp_path):
    def smooth(u, weight):
        u = u.at[1:-1].set(weight * (u[:-2] + u[2:]))
        return {"u": u, "total": u.sum()}

    kernels = (
        mpiopt.from_jax(smooth, Spec("N, M", "f64", P("x")), Spec("", "f64"), donate=["u"]),
        mpiopt.from_jax(lambda x: (2 * x, x > 0), Spec("2 * n", "bf16", P("x")), name="scale"),
    )
    command = [sys.executable, Path(__file__).with_name("user_program.py"), *(k.save(tmp_path) for k in kernels)]
    toolchain, log = find_toolchain(), tmp_path / "log"
    command[1:1] = ["-m", "mpi4py"]
    with launch.launched(toolchain, 3, list(map(str, command)), launch.environment(toolchain, 3), log) as process:
        status = process.wait(60)
    assert (status, log.read_text().count("done")) == (0, 3), log.read_text()


def test_the_commands_do_not_import_the_api():
    code = "import sys, mpiopt.cli; assert not {'jax', 'mpi4py', 'mpiopt.api'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_compile_takes_a_file_and_options():
    kernel = mpiopt.compile(EXAMPLES / "softmax_f32.mlir", name="rows", opt_level=0)
    assert kernel.symbol == "rows_mpi"
    assert "void rows_mpi(" in kernel.source
    assert "rows_mpi_workspace_bytes" in kernel.header


def test_names_come_from_parameters_keys_and_dimensions():
    def layer(x, p, unused, comm):
        return {"x": x * p["gain"][0], "parts": [x + comm, p["bias"]]}

    tree = {"gain": [Spec("M")], "bias": Spec("M", "u8", P("x"))}
    kernel = mpiopt.from_jax(layer, ROWS, tree, Spec("3"), Spec())
    assert kernel.manifest["inputs"] == ["x", "p_bias", "p_gain_0", "unused", "comm_"]
    assert kernel.manifest["outputs"] == ["parts_0", "parts_1", "x_out"]
    arguments = arguments_of(kernel)
    assert (arguments["x_out"]["shape"], arguments["parts_1"]["dtype"]) == (["N", "M"], "u8")
    assert (arguments["comm_"]["kind"], arguments["x"]["written"]) == ("scalar", False)
    assert kernel.manifest["distribution"]["arrays"]["unused"] == {"replicated": True}


def test_a_donated_argument_goes_to_the_result_of_its_name_or_shape():
    by_key = mpiopt.from_jax(lambda b, a: {"a": a + b, "b": a - b}, ROWS, ROWS, results=P("x"), donate=["a", "b"])
    assert by_key.manifest["outputs"] == ["a", "b"]
    by_shape = mpiopt.from_jax(lambda x: (x.T, -x), ROWS, donate=["x"])
    assert by_shape.manifest["outputs"] == ["out0", "x"]


def test_the_least_sizes_are_found_and_checked():
    text = mpiopt.export_jax(lambda a: a[3:] - a[:-3], ROWS)
    (bound,) = set(re.findall(r"constraint (\w+ >= \d+)", text))
    assert bound in ("N >= 3", "N >= 4")
    check(cases(text, [{"N": 4, "M": 2}], ranks=[3]))
    (too_small,) = cases(text, [{"N": 9, "M": 2}], ranks=[1])
    too_small.problem.scalars["M"] = 0
    assert "the export requires M >= 1" in str(run([too_small])[0])


def test_plain_exports_in_every_spelling():
    def ranked(x):
        return jax.lax.top_k(jax.lax.erf(x) @ x.T, 2), jnp.cumsum(jnp.sinh(x), 0)

    argument = jax.ShapeDtypeStruct((5, 3), jnp.float32)
    lowered, exported = jax.jit(ranked).lower(argument), jax.export.export(jax.jit(ranked))(argument)
    generic = lowered.compiler_ir().operation.get_asm(print_generic_op_form=True, enable_debug_info=True)
    texts = lowered.as_text(), generic, exported.mlir_module()
    check(*(cases(text, ranks=[2], reference=lambda x: jax.tree.leaves(ranked(x))) for text in texts))
    assert mpiopt.compile(exported).manifest["inputs"] == ["x"]


def test_divisibility_by_the_mesh_is_not_required():
    mesh = jax.sharding.AbstractMesh((4,), ("x",))
    shape = jax.export.symbolic_shape("N", constraints=["mod(N, 4) == 0"])
    argument = jax.ShapeDtypeStruct(shape, jnp.float32, sharding=jax.NamedSharding(mesh, P("x")))
    check(cases(jax.export.export(jax.jit(lambda x: x / x.sum()))(argument).mlir_module(), [{"N": 7}], ranks=[3]))


REFUSALS = {
    "'stablehlo.fft' cannot": lambda x: jnp.fft.fft(x).real,
    "works on complex numbers": lambda x: x.astype(jnp.complex64).T,
    "'stablehlo.custom_call' of @lapack": lambda x: jnp.linalg.cholesky(x),
    "works on elements of the type f8E5M2": lambda x: (x.astype(jnp.float8_e5m2) * 2).astype(x.dtype),
}


@pytest.mark.parametrize(("message", "function"), REFUSALS.items())
def test_a_refusal_names_the_op_and_the_python_line(message, function):
    with pytest.raises(CompileError, match=message) as caught:
        mpiopt.from_jax(function, Spec("4, 4"))
    position = caught.value.diagnostic.position
    assert (position.file, position.line) == (__file__, function.__code__.co_firstlineno)
