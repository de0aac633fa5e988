"""Families of programs that are too regular to write out: stencils, changes of layout, pads and scalar operators."""

import random
from collections.abc import Iterable, Sequence
from itertools import product

FIELD = "tensor<?x?xf64>"


def module(grid: str, name: str, arguments: Iterable[str], results: Sequence[tuple[str, str, str]], body) -> str:
    """A kernel whose `results` are each a value, a type and attributes."""
    values, types, _ = zip(*results, strict=True)
    returned = ", ".join(f"{kind} {{{attributes}}}" for _, kind, attributes in results)
    lines = [
        f"shard.grid @grid(shape = {grid})",
        f"func.func @{name}({', '.join(arguments)}) -> ({returned}) {{",
        *body,
    ]
    return "\n".join([*lines, f"return {', '.join(values)} : {', '.join(types)}", "}"])


def placed(result: str, value: str, axes: str, kind: str) -> list[str]:
    sharding = f"{result}_sharding = shard.sharding @grid split_axes = {axes} : !shard.sharding"
    return [sharding, f"{result} = shard.shard {value} to {result}_sharding : {kind}"]


def padded(result: str, value: str, low: str, high: str, fill: str, types: str) -> str:
    indices = ", ".join(f"%i{axis}: index" for axis in range(low.count(",") + 1))
    return f"{result} = tensor.pad {value} low[{low}] high[{high}] {{ ^bb0({indices}): tensor.yield {fill} }} : {types}"


def stencil(name: str, offsets: Sequence[tuple[int, int]]) -> str:
    """STEPS weighted sums over these offsets, with zeros beyond the edge, on a 2-D grid."""
    radius = max(abs(step) for offset in offsets for step in offset)
    body = [
        *(f"%c{n} = arith.constant {n} : index" for n in (0, 1)),
        "%zero = arith.constant 0.0 : f64",
        *placed("%start", "%u", "[[0], [1]]", FIELD),
        *(f"%n{axis} = tensor.dim %start, %c{axis} : {FIELD}" for axis in (0, 1)),
        f"%final = scf.for %t = %c0 to %STEPS step %c1 iter_args(%now = %start) -> {FIELD} {{",
        padded("%wide", "%now", *[f"{radius}, {radius}"] * 2, "%zero : f64", f"{FIELD} to {FIELD}"),
        f"%sum0 = tensor.splat %zero[%n0, %n1] : {FIELD}",
    ]
    for k, (i, j) in enumerate(offsets):
        body += [
            f"%at{k} = tensor.extract_slice %wide[{radius + i}, {radius + j}] [%n0, %n1] [1, 1] : {FIELD} to {FIELD}",
            f"%weight{k} = arith.constant {1 / (k + 3):.6f} : f64",
            f"%weights{k} = tensor.splat %weight{k}[%n0, %n1] : {FIELD}",
            f"%term{k} = arith.mulf %at{k}, %weights{k} : {FIELD}",
            f"%sum{k + 1} = arith.addf %sum{k}, %term{k} : {FIELD}",
        ]
    body += [f"scf.yield %sum{len(offsets)} : {FIELD}", "}"]
    arguments = [f'%u: {FIELD} {{mpiopt.shape = ["M", "N"]}}', "%STEPS: index"]
    return module("?x?", name, arguments, [("%final", FIELD, 'mpiopt.name = "u"')], body)


def star(radius: int) -> list[tuple[int, int]]:
    return [(i, j) for i, j in product(range(-radius, radius + 1), repeat=2) if not (i and j)]


def layout_changes(layouts: Sequence[tuple[str, str]]) -> str:
    """Copies `from<a>` to `to<a>_<b>` for every two layouts, each a list of split axes and of cyclic widths."""
    kind, arguments, results, body = "tensor<?x?xi32>", [], [], []
    marks = [f'mpiopt.shape = ["M", "N"], mpiopt.replicatable, mpiopt.cyclic = {widths}' for _, widths in layouts]
    for a, (axes, _) in enumerate(layouts):
        arguments.append(f"%from{a}: {kind} {{{marks[a]}}}")
        body += placed(f"%source{a}", f"%from{a}", axes, kind)
        for b, (target, _) in enumerate(layouts):
            body += placed(f"%to{a}_{b}", f"%source{a}", target, kind)
            results.append((f"%to{a}_{b}", kind, f'mpiopt.name = "to{a}_{b}", {marks[b]}'))
    return module("?x?", "layout_changes", arguments, results, body)


def reshapes(pairs: Sequence[tuple[tuple[int, ...], tuple[int, ...]]]) -> str:
    """Reshapes `from<k>` into `to<k>`. Both are split on their first axis."""
    arguments, results, body = [], [], []
    for k, (old, new) in enumerate(pairs):
        before, after = (f"tensor<{'x'.join(map(str, shape))}xi32>" for shape in (old, new))
        arguments.append(f"%from{k}: {before}")
        body += [
            *placed(f"%source{k}", f"%from{k}", "[[0]]", before),
            f"%shape{k} = arith.constant dense<{list(new)}> : tensor<{len(new)}xindex>",
            f"%new{k} = tensor.reshape %source{k}(%shape{k}) : ({before}, tensor<{len(new)}xindex>) -> {after}",
            *placed(f"%to{k}", f"%new{k}", "[[0]]", after),
        ]
        results.append((f"%to{k}", after, f'mpiopt.name = "to{k}"'))
    return module("?", "reshapes", arguments, results, body)


def pad_chains(sizes: Sequence[int], chains: int, seed: int) -> str:
    """Random chains of pads, some negative, and of concatenations, from one vector of each size."""
    chance, arguments, results, body = random.Random(seed), [], [], []

    def vector(length: int) -> str:
        return f"tensor<{length}xi32>"

    for size in sizes:
        arguments.append(f"%x{size}: {vector(size)}")
        body += placed(f"%split{size}", f"%x{size}", "[[0]]", vector(size))
        for chain in range(chains):
            links = [(f"%split{size}", size)]
            for step in range(4):
                (value, n), name = links[-1], f"%v{size}_{chain}_{step}"
                if chance.random() < 0.6:
                    low = chance.randint(1 - n, 2)
                    high = chance.randint(1 - n - min(low, 0), 2)
                    length = n + low + high
                    body.append(f"{name}_fill = arith.constant {100 + step} : i32")
                    types = f"{vector(n)} to {vector(length)}"
                    body.append(padded(name, value, str(low), str(high), f"{name}_fill : i32", types))
                else:
                    (first, a), (second, b) = chance.sample([links[-1], chance.choice(links)], 2)
                    length = a + b
                    types = f"({vector(a)}, {vector(b)}) -> {vector(length)}"
                    body.append(f"{name} = tensor.concat dim(0) {first}, {second} : {types}")
                links.append((name, length))
            results.append((name, vector(length), ""))
    return module("?", "pad_chains", arguments, results, body)


INTEGER_OPERATORS = ("addi", "subi", "muli", "andi", "xori", "minsi", "maxui", "shli", "shrsi", "shrui")
CASTS = [
    *((cast, "i8", wide) for cast in ("extsi", "extui") for wide in ("i16", "i64")),
    *(("trunci", "i32", narrow) for narrow in ("i1", "i8", "i16")),
    *((cast, whole, real) for cast in ("sitofp", "uitofp") for whole in ("i8", "i32") for real in ("f32", "f64")),
    *(("truncf", "f64", narrow) for narrow in ("f32", "f16", "bf16")),
]


def operators(seed: int) -> str:
    """For i8 and i32, a hash of f(g(a, b), c) over every pair of operators, with a random c; and the casts."""
    chance, results, body = random.Random(seed), [], []
    names = [("a_i8", "i8"), ("b_i8", "i8"), ("a_i32", "i32"), ("b_i32", "i32"), ("a_f64", "f64")]
    arguments = [f"%{name}: tensor<169x{element}>" for name, element in names]

    def emit(operation: str, kind: str) -> str:
        body.append(f"%v{len(body)} = arith.{operation} : {kind}")
        return f"%v{len(body) - 1}"

    for bits in (8, 32):
        kind, a, b = f"tensor<169xi{bits}>", f"%a_i{bits}", f"%b_i{bits}"
        mask, prime = (emit(f"constant dense<{n}>", kind) for n in (bits - 1, 31))
        places, digest = emit(f"andi {b}, {mask}", kind), a
        for inner in INTEGER_OPERATORS:
            first = emit(f"{inner} {a}, {places if inner.startswith('sh') else b}", kind)
            for outer in INTEGER_OPERATORS:
                ends = (0, bits) if outer.startswith("sh") else (-(2 ** (bits - 1)), 2 ** (bits - 1))
                value = emit(f"{outer} {first}, {emit(f'constant dense<{chance.randrange(*ends)}>', kind)}", kind)
                digest = emit(f"addi {emit(f'muli {digest}, {prime}', kind)}, {value}", kind)
        results.append((digest, kind, f'mpiopt.name = "pairs_i{bits}"'))
    for cast, source, target in CASTS:
        value = emit(f"{cast} %a_{source}", f"tensor<169x{source}> to tensor<169x{target}>")
        results.append((value, f"tensor<169x{target}>", f'mpiopt.name = "{cast}_{source}_{target}"'))
    return module("?", "operators", arguments, results, body)
