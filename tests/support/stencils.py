"""Random loops of wide stencils, with rows long enough for several vectors abreast."""

from dataclasses import dataclass
from random import Random

EXTENTS = "XYZ"
SPLITS = {1: [[0]], 2: [[0], [0], [0, 1], [1]], 3: [[0], [0], [0], [0, 1], [1], [0, 2]]}


@dataclass(frozen=True)
class Stencil:
    text: str
    sizes: list[dict[str, int]]
    grids: list[tuple[int, ...]]


class _Body:
    def __init__(self, random: Random, element: str) -> None:
        self.random, self.element, self.lines = random, element, []

    def emit(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text} : {self.element}")
        return f"%v{len(self.lines) - 1}"

    def mix(self, terms: list[str]) -> str:
        """A weighted mean, in groups. Now and then an earlier group comes back, which must be carried until then."""
        random, weight = self.random, self.emit(f"arith.constant {1 / len(terms):.4f}")
        if random.random() < 0.5:  # sums of products, which the C compiler may fuse
            scale = self.emit("arith.constant 0.9")
            terms = [self.emit(f"arith.mulf {scale}, {term}") for term in terms]
        total, groups = terms.pop(), []
        while terms:
            group = terms.pop()
            for _ in range(min(random.randint(0, 4), len(terms))):
                group = self.emit(f"arith.{random.choice(['addf', 'addf', 'subf', 'maximumf'])} {group}, {terms.pop()}")
            groups.append(group)
            if random.random() < 0.15:
                group = self.emit(f"arith.minimumf {group}, {random.choice(groups)}")
            total = self.emit(f"arith.addf {total}, {self.emit(f'arith.mulf {group}, {weight}')}")
        return total


class _Writer:
    def __init__(self, seed: int, rank: int = 0) -> None:
        random = self.random = Random(seed)
        self.rank, self.element = rank or random.choice([1, 2, 2, 3, 3, 3, 3]), random.choice(["f32", "f64"])
        self.type = f"tensor<{'?x' * self.rank}{self.element}>"
        self.margins = [(random.choice([0, 1, 3, 4, 4]), random.choice([1, 2, 4, 4])) for _ in range(self.rank)]
        self.inner = ", ".join(f"%inner{axis}" for axis in range(self.rank))
        self.sweeps = 0

    def box(self, offset: list[int]) -> str:
        corner = ", ".join(str(back + by) for (back, _), by in zip(self.margins, offset, strict=True))
        return f"[{corner}] [{self.inner}] [{', '.join('1' * self.rank)}]"

    def offset(self) -> list[int]:
        along = self.random.randrange(self.rank) if self.random.random() < 0.85 else None
        reaches = enumerate(self.margins)
        return [self.random.randint(-back, ahead) if along in (axis, None) else 0 for axis, (back, ahead) in reaches]

    def sweep(self, source: str, targets: list[str]) -> tuple[list[str], list[str]]:
        """The lines that update the inside of the targets, and their new names."""
        random, kind, centre = self.random, self.type, [0] * self.rank
        self.sweeps += 1
        name = f"%s{self.sweeps}"
        points = [(source, self.offset()) for _ in range(random.choice([5, 12, 24, 32]))]
        points += [(field, centre) for field in (*targets, "%c") if random.random() < 0.6]
        views = [f"{name}_{n}" for n in range(len(points))]
        lines = [
            f"{view} = tensor.extract_slice {field}{self.box(offset)} : {kind} to {kind}"
            for view, (field, offset) in zip(views, points, strict=True)
        ]
        body, terms = _Body(random, self.element), [f"%p{n}" for n in range(len(points))]
        results = [body.mix(terms[start :: len(targets)]) for start in range(len(targets))]
        arguments = ", ".join(f"%p{n}: {self.element}" for n in range(len(points) + len(targets)))
        maps, parallel = ["#id"] * (len(points) + len(targets)), ['"parallel"'] * self.rank
        kinds = ", ".join([kind] * len(targets))
        lines += [
            f"{name}:{len(targets)} = linalg.generic",
            f"{{indexing_maps = [{', '.join(maps)}], iterator_types = [{', '.join(parallel)}]}}",
            f"ins({', '.join(views)} : {', '.join([kind] * len(views))})",
            f"outs({', '.join(['%empty'] * len(targets))} : {kinds}) {{ ^bb0({arguments}):",
            *body.lines,
            f"linalg.yield {', '.join(results)} : {', '.join([self.element] * len(targets))} }} -> ({kinds})",
        ]
        updated = [f"{name}_new{n}" for n in range(len(targets))]
        for n, (new, target) in enumerate(zip(updated, targets, strict=True)):
            lines.append(f"{new} = tensor.insert_slice {name}#{n} into {target}{self.box(centre)} : {kind} into {kind}")
        return lines, updated

    def trip(self) -> list[str]:
        """Two time levels that swap, two fields that feed each other, or two that feed a third."""
        form = self.random.choice(["swap", "pair", "staggered"])
        lines, new = self.sweep("%u0", ["%w0", "%q0"] if form == "staggered" else ["%w0"])
        if form == "swap":
            fields = [new[0], "%u0", "%q0"]
        else:
            more, (u,) = self.sweep(new[-1], ["%u0"])
            lines, fields = lines + more, [u, *new, "%q0"][:3]
        return [*lines, f"scf.yield {', '.join(fields)} : {', '.join([self.type] * 3)}"]

    def kernel(self, split: list[int]) -> str:
        kind, axes, three = self.type, range(self.rank), ", ".join([self.type] * 3)
        indices, shape = ", ".join(f"d{axis}" for axis in axes), ", ".join(f'"{EXTENTS[axis]}"' for axis in axes)
        arguments = (f'%{x}_in: {kind} {{mpiopt.name = "{x}", mpiopt.shape = [{shape}]}}' for x in "uwqc")
        results = (f'{kind} {{mpiopt.name = "{x}"}}' for x in "uwq")
        split_axes = [[split.index(axis)] if axis in split else [] for axis in axes]
        lines = [
            f"shard.grid @grid(shape = {'x'.join('?' * len(split))})",
            f"#id = affine_map<({indices}) -> ({indices})>",
            f'func.func @stencil({", ".join(arguments)}, %steps: index {{mpiopt.name = "steps"}})',
            f"-> ({', '.join(results)}) attributes {{mpiopt.kernel}} {{",
            *(f"%k{n} = arith.constant {n} : index" for n in range(9)),
            f"%layout = shard.sharding @grid split_axes = {split_axes} : !shard.sharding",
            *(f"%{x} = shard.shard %{x}_in to %layout : {kind}" for x in "uwqc"),
        ]
        for axis, margin in enumerate(self.margins):
            lines.append(f"%extent{axis} = tensor.dim %u, %k{axis} : {kind}")
            lines.append(f"%inner{axis} = arith.subi %extent{axis}, %k{sum(margin)} : index")
        lines += [
            f"%empty = tensor.empty({self.inner}) : {kind}",
            f"%end:3 = scf.for %t = %k0 to %steps step %k1 iter_args(%u0 = %u, %w0 = %w, %q0 = %q) -> ({three}) {{",
            *self.trip(),
            "}",
            f"return %end#0, %end#1, %end#2 : {three}",
            "}",
        ]
        return "\n".join(lines) + "\n"

    def sizes(self, inside: list[tuple[int, int]], steps: int) -> dict[str, int]:
        lengths = zip(EXTENTS, self.margins, inside[-self.rank :], strict=False)
        return {name: sum(margin) + self.random.randint(*span) for name, margin, span in lengths} | {"steps": steps}


def random_stencil(seed: int) -> Stencil:
    writer = _Writer(seed)
    split = writer.random.choice(SPLITS[writer.rank])
    long_rows = [(20, 70), (20, 90), (300, 500)] if writer.rank < 3 else [(30, 70), (3, 8), (20, 60)]
    sizes = [
        writer.sizes(long_rows, writer.random.randint(3, 11)),
        writer.sizes([(2, 9), (40, 90), (1, 6)], writer.random.randint(1, 4)),
        writer.sizes([(0, 3), (0, 3), (150, 200)], 2),
    ]
    return Stencil(writer.kernel(split), sizes, [(1,), (2,), (3,)] if len(split) == 1 else [(1, 2), (3, 1), (2, 2)])


def stencil_along_rows(reach: int) -> str:
    """It reads the very first and last elements of its tiles."""
    writer = _Writer(0, rank=2)
    writer.margins = [(0, 0), (reach, reach)]
    return writer.kernel([0])


def stencil_with_products() -> str:
    """Products meet in sums, serve two sums, and come back a few columns on."""
    writer = _Writer(7, rank=2)
    writer.margins = [(1, 1), (4, 4)]
    return writer.kernel([0])
