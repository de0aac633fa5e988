"""Small kernels, each of which gives one pass for communication something to do."""

_PRELUDE = """
#id = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>
!matrix = tensor<?x?xf64>
!vector = tensor<?xf64>

func.func private @product(%a: !matrix, %b: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %m = tensor.dim %a, %c0 : !matrix
  %n = tensor.dim %b, %c1 : !matrix
  %zeros = tensor.splat %zero[%m, %n] : !matrix
  %product = linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  return %product : !matrix
}

// a[i - 1] + a[i + 1] along the rows, with zeros beyond the ends
func.func private @neighbours(%a: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %m = tensor.dim %a, %c0 : !matrix
  %n = tensor.dim %a, %c1 : !matrix
  %padded = tensor.pad %a low[1, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f64
  } : !matrix to !matrix
  %above = tensor.extract_slice %padded[0, 0] [%m, %n] [1, 1] : !matrix to !matrix
  %below = tensor.extract_slice %padded[2, 0] [%m, %n] [1, 1] : !matrix to !matrix
  %sum = arith.addf %above, %below : !matrix
  return %sum : !matrix
}
""" + "".join(
    f"""
func.func private @column_{name}(%a: !matrix) -> !vector {{
  %c1 = arith.constant 1 : index
  %start = arith.constant {start} : f64
  %n = tensor.dim %a, %c1 : !matrix
  %starts = tensor.splat %start[%n] : !vector
  %result = linalg.reduce {{ arith.{combine} }} ins(%a : !matrix) outs(%starts : !vector) dimensions = [0]
  return %result : !vector
}}
"""
    for name, combine, start in (("sums", "addf", "0.0"), ("maxima", "maximumf", "0xFFF0000000000000"))
)


def kernel(name: str, inputs: str, outputs: str, body: str, grid: str = "?") -> str:
    """`inputs` and `outputs` are words such as `x:M0,K`: an array, and each axis' size and grid dimensions."""

    def described(word: str) -> tuple[str, str, str, str]:
        array, axes = word.split(":")
        sizes = ", ".join(f'"{axis[0]}"' for axis in axes.split(","))
        splits = ", ".join(f"[{', '.join(axis[1:])}]" for axis in axes.split(","))
        whole = "" if any(map(str.isdigit, axes)) else ", mpiopt.replicatable"
        marks = f'{{mpiopt.name = "{array}", mpiopt.shape = [{sizes}]{whole}}}'
        return array, "!matrix" if "," in axes else "!vector", marks, f"split_axes = [{splits}] : !shard.sharding"

    ins, outs = ([described(word) for word in words.split()] for words in (inputs, outputs))
    return "\n".join(
        [
            f"shard.grid @grid(shape = {grid}){_PRELUDE}",
            f"func.func @{name}({', '.join(f'%{array}_in: {kind} {marks}' for array, kind, marks, _ in ins)})",
            f"    -> ({', '.join(f'{kind} {marks}' for _, kind, marks, _ in outs)}) attributes {{mpiopt.kernel}} {{",
            *(f"%{array}_layout = shard.sharding @grid {layout}" for array, _, _, layout in ins + outs),
            *(f"%{array} = shard.shard %{array}_in to %{array}_layout : {kind}" for array, kind, _, _ in ins),
            body,
            *(f"%{array}_out = shard.shard %{array} to %{array}_layout : {kind}" for array, kind, _, _ in outs),
            f"return {', '.join(f'%{out[0]}_out' for out in outs)} : {', '.join(out[1] for out in outs)}\n}}",
        ]
    )


def product(result: str, left: str, right: str) -> str:
    return f"%{result} = func.call @product(%{left}, %{right}) : (!matrix, !matrix) -> !matrix\n"


def neighbours(result: str, array: str) -> str:
    return f"%{result} = func.call @neighbours(%{array}) : (!matrix) -> !matrix\n"


def columns(result: str, what: str, array: str) -> str:
    return f"%{result} = func.call @column_{what}(%{array}) : (!matrix) -> !vector\n"


def placed(result: str, array: str, axes: str) -> str:
    return (
        f"%{result}_layout = shard.sharding @grid split_axes = {axes} : !shard.sharding\n"
        f"%{result} = shard.shard %{array} to %{result}_layout : !matrix\n"
    )


def repeated(result: str, start: str, trips: int, body: str) -> str:
    """`body` makes %next from %now."""
    return (
        f"%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n%trips = arith.constant {trips} : index\n"
        f"%{result} = scf.for %t = %c0 to %trips step %c1 iter_args(%now = %{start}) -> !matrix {{\n"
        f"{body}scf.yield %next : !matrix\n}}"
    )


GATHER_ROWS = kernel("gather_rows", "x:M0,K w:K,N0", "y:M,N0", product("y", "x", "w"))
GATHER_TERMS = kernel("gather_terms", "x:M0,K w:K0,N", "y:M0,N", product("y", "x", "w"))
SUMMA = kernel("summa", "x:M0,K1 w:K0,N1", "y:M0,N1", product("y", "x", "w"), "?x?")
SCATTER_ROWS = kernel("scatter_rows", "x:M,K0 w:K0,N", "y:M0,N", product("y", "x", "w"))
SCATTER_COLUMNS = kernel("scatter_columns", "x:M,K0 w:K0,N", "y:M,N0", product("y", "x", "w"))

LAYERS = kernel(
    "layers",
    "x:M0,D up:D,H0 down:H0,D",
    "y:M0,D",
    repeated(
        "y",
        "x",
        2,
        placed("whole", "now", "[[], []]")
        + product("wide", "whole", "up")
        + placed("hidden", "wide", "[[], [0]]")
        + product("narrow", "hidden", "down")
        + placed("next", "narrow", "[[0], []]"),
    ),
)
"""Both kinds of ring, in a loop."""

SQUARES = kernel(
    "squares",
    "x:N,N0 w:N0,N",
    "y:N,N0",
    product("once", "x", "w") + placed("kept", "once", "[[], [0]]") + product("y", "kept", "w"),
)
"""Every buffer fits every value, so results take over those of operands."""

ALL_PAIRS = kernel(
    "all_pairs",
    "x:N0 mass:N0",
    "pull:N0",
    """
    %c0 = arith.constant 0 : index
    %zero = arith.constant 0.0 : f64
    %n = tensor.dim %x, %c0 : !vector
    %zeros = tensor.splat %zero[%n] : !vector
    %pull = linalg.generic {indexing_maps = [#row, #column, #column, #row], iterator_types = ["parallel", "reduction"]}
        ins(%x, %x, %mass : !vector, !vector, !vector) outs(%zeros : !vector) {
    ^bb0(%here: f64, %there: f64, %weight: f64, %sum: f64):
      %apart = arith.subf %there, %here : f64
      %distance = math.absf %apart : f64
      %term = arith.mulf %weight, %distance : f64
      %more = arith.addf %sum, %term : f64
      linalg.yield %more : f64
    } -> !vector""",
)

TWO_HALOS = kernel("two_halos", "u:M0,N v:M0,K", "p:M0,N q:M0,K", neighbours("p", "u") + neighbours("q", "v"))
HALO_LOOP = kernel("halo_loop", "u:M0,N1", "v:M0,N1", repeated("v", "u", 4, neighbours("next", "now")), "?x?")

TWO_SUMS = kernel(
    "two_sums",
    "a:M0,N b:M0,K",
    "s:N t:K",
    columns("sums", "sums", "a") + "%s = math.exp %sums : !vector\n" + columns("t", "sums", "b"),
)
HIDDEN_SUMS = kernel(
    "hidden_sums",
    "a:M0,N b:M0,K x:M0,D w:D,H",
    "s:N t:K top:N y:M0,H",
    columns("s", "sums", "a") + columns("t", "sums", "b") + columns("top", "maxima", "a") + product("y", "x", "w"),
)
HIDDEN_SCATTER = kernel(
    "hidden_scatter", "a:M0,N x:M0,D w:D,H", "top:N0 y:M0,H", columns("top", "maxima", "a") + product("y", "x", "w")
)
REUSED_SOURCE = kernel(
    "reused_source",
    "a:M0,N x:M0,D w:D,N",
    "t:M,N0 y:M0,N",
    "%b = math.exp %a : !matrix\n"
    + placed("rows", "b", "[[0], []]")
    + placed("moved", "rows", "[[], [0]]")
    + "%t = math.sqrt %moved : !matrix\n"
    + product("xw", "x", "w")
    + neighbours("y", "xw"),
)
"""The product takes the buffer that the all-to-all has just sent from."""
