"""Contractions that reach the micro-kernel in each way, against the interpreter on real ranks."""

import pytest
from support.kernels import cases, check, compiled

from mpiopt.ir.parser import parse_module
from mpiopt.targets import kernel_file
from mpiopt.transforms.pipeline import KernelPipeline


def contraction(name: str, formula: str, left: str, right: str, scaled: bool = False) -> str:
    """An einsum whose indices are letters. The first is split over the ranks, and `h` has 3 values."""
    a, b, c = formula.replace("->", ",").split(",")
    indices = list(dict.fromkeys(c + a + b))
    sizes = {"b": 5, "s": 7, "h": 3, "e": 6, "n": 21}
    maps = ", ".join(f"affine_map<({', '.join(indices)}) -> ({', '.join(axes)})>" for axes in (a, b, c))
    kinds = ", ".join('"parallel"' if index in c else '"reduction"' for index in indices)
    types = [
        f"tensor<{''.join(f'{sizes[index]}x' for index in axes)}{element}>"
        for axes, element in ((a, left), (b, right), (c, "f32"))
    ]
    body = [f"%w{x} = arith.extf %{x} : bf16 to f32" for x, element in (("x", left), ("y", right)) if element == "bf16"]
    x, y = "%wx" if left == "bf16" else "%x", "%wy" if right == "bf16" else "%y"
    if scaled:
        body, x = [*body, f"%twice = arith.addf {x}, {x} : f32"], "%twice"
    return f"""
    shard.grid @grid(shape = ?)
    func.func @{name}(%a: {types[0]}, %b: {types[1]} {{mpiopt.replicatable}}) -> {types[2]} {{
      %whole = shard.sharding @grid split_axes = [[]] : !shard.sharding
      %weights = shard.shard %b to %whole : {types[1]}
      %zeros = arith.constant dense<0.0> : {types[2]}
      %c = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
          ins(%a, %weights : {types[0]}, {types[1]}) outs(%zeros : {types[2]}) {{
      ^bb0(%x: {left}, %y: {right}, %sum: f32):
        {" ".join(body)}
        %term = arith.mulf {x}, {y} : f32
        %next = arith.addf %sum, %term : f32
        linalg.yield %next : f32
      }} -> {types[2]}
      return %c : {types[2]}
    }}"""


CONVOLUTION = """
shard.grid @grid(shape = ?)
func.func @padded(%x: tensor<2x9x101x2xf32>, %w: tensor<3x3x2x5xf32> {mpiopt.replicatable})
    -> tensor<2x9x101x5xf32> {
  %rows = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %whole = shard.sharding @grid split_axes = [[]] : !shard.sharding
  %image = shard.shard %x to %rows : tensor<2x9x101x2xf32>
  %weights = shard.shard %w to %whole : tensor<3x3x2x5xf32>
  %zero = arith.constant 0.0 : f32
  %wide = tensor.pad %image low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%b: index, %i: index, %j: index, %c: index):
    tensor.yield %zero : f32
  } : tensor<2x9x101x2xf32> to tensor<2x11x103x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x9x101x5xf32>
  %y = linalg.conv_2d_nhwc_hwcf ins(%wide, %weights : tensor<2x11x103x2xf32>, tensor<3x3x2x5xf32>)
      outs(%zeros : tensor<2x9x101x5xf32>) -> tensor<2x9x101x5xf32>
  %result = shard.shard %y to %rows : tensor<2x9x101x5xf32>
  return %result : tensor<2x9x101x5xf32>
}"""

# Each program, with a piece of its C.
PROGRAMS = {
    "merged": (
        contraction("merged", "bshe,hen->bsn", "f32", "bf16"),
        "mpiopt_gemm_f32_bf16((end - first) * 7, 21, 18,",
    ),
    "columns": (contraction("columns", "se,hne->shn", "bf16", "f32"), "mpiopt_gemm_bf16_f32(end - first, 63, 6,"),
    "apart": (contraction("apart", "bhse,nhe->bsn", "bf16", "bf16"), "mpiopt_gemm_bf16(7, 21, 6,"),
    "scaled": (contraction("scaled", "bse,en->bsn", "bf16", "f32", scaled=True), "mpiopt_gemm_f32("),
    "padded": (CONVOLUTION, ", 5, 18, staged, 18, 1,"),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_call(name):
    source, call = PROGRAMS[name]
    module = parse_module(source, name)
    KernelPipeline().run(module)
    assert call in " ".join(kernel_file.source(module, "c").split())


def test_values():
    check(*(cases(compiled(source, name), [{}], (1, 3)) for name, (source, _) in PROGRAMS.items()))
