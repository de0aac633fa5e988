"""Every shard op on real ranks, against its definition in NumPy."""

from functools import reduce

import numpy as np
import pytest
from support.per_rank import Script, Step, build, launch, toolchain_named

from mpiopt.runner.toolchain import MPICH

REDUCTIONS = {
    "sum": np.add,
    "product": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
}


def pieces(array, count, axis):
    """The last pieces get the remainder."""
    return [np.flip(piece, axis) for piece in np.array_split(np.flip(array, axis), count, axis)][::-1]


class Steps(Script):
    def __init__(self, declared, shape):
        super().__init__(f"shard.grid @g(shape = {declared})")
        self.shape, self.ranks = shape, np.arange(np.prod(shape)).reshape(shape)
        self.random = np.random.default_rng(0)

    def group(self, rank, axes):
        here = np.unravel_index(rank, self.shape)
        plane = self.ranks[tuple(slice(None) if axis in axes else at for axis, at in enumerate(here))]
        return plane.transpose(np.argsort(np.argsort(axes))).ravel().tolist()

    def arrays(self, shape, low=-9, high=9):
        """`shape` may depend on the rank."""
        shapes = [shape(rank) if callable(shape) else shape for rank in range(self.ranks.size)]
        return [self.random.integers(low, high, each) for each in shapes]

    def add(self, op, axes, words, given, made, inputs, result):
        """`result` takes the inputs of a rank's group and its position among them."""
        types = f"({given}) -> {made}" if "root" in words else f"{given} -> {made}"
        groups = [self.group(rank, axes) for rank in range(self.ranks.size)]
        expected = [
            result([inputs[member] for member in group], group.index(rank)) for rank, group in enumerate(groups)
        ]
        text = f"%y = shard.{op} %x on @g grid_axes = {axes} {words} : {types}"
        self.steps.append(Step(text, given, made, inputs, expected))

    def movements(self, axes, axis, kind):
        """Dynamic shapes: the pieces that are joined differ between ranks, and those that are cut do not divide."""
        array, other = f"{kind}<?x?xf32>", 1 - axis
        ragged = self.arrays(lambda rank: np.roll((rank % 3, 2), axis))
        alike = self.arrays(np.roll((7, 2), axis))
        root = [self.shape[each] - 1 if number else 0 for number, each in enumerate(axes)]
        at = np.ravel_multi_index(root, [self.shape[each] for each in axes])

        def add(op, words, inputs, result):
            self.add(op, axes, words, array, array, inputs, result)

        def cut(x, group, me):
            return pieces(x, len(group), axis)[me]

        add("all_gather", f"gather_axis = {axis}", ragged, lambda g, me: np.concatenate(g, axis))
        add(
            "gather",
            f"gather_axis = {axis} root = {root}",
            ragged,
            lambda g, me: np.concatenate(g, axis) if me == at else None,
        )
        add("all_slice", f"slice_axis = {axis}", alike, lambda g, me: cut(g[me], g, me))
        add("scatter", f"scatter_dim = {axis} root = {root}", alike, lambda g, me: cut(g[at], g, me))
        add("reduce_scatter", f"scatter_axis = {axis}", alike, lambda g, me: cut(sum(g), g, me))
        add("broadcast", f"root = {root}", alike, lambda g, me: g[at])
        add("reduce", f"reduction = min root = {root}", alike, lambda g, me: np.min(g, 0) if me == at else None)
        for joined, shape in ((other, lambda rank: (7, rank % 3)), (axis, lambda rank: (5 + rank, 2))):
            inputs = self.arrays(lambda rank, shape=shape: np.roll(shape(rank), axis))
            words = f"split_axis = {axis} concat_axis = {joined}"
            add(
                "all_to_all",
                words,
                inputs,
                lambda g, me, joined=joined: np.concatenate([cut(x, g, me) for x in g], joined),
            )

    def even_movements(self, axes, axis):
        count = len(self.group(0, axes))
        small, large = np.roll((2, 3), axis), np.roll((2 * count, 3), axis)
        piece, whole = (f"tensor<{rows}x{columns}xi32>" for rows, columns in (small, large))
        gather, scatter = f"gather_axis = {axis}", f"reduction = max scatter_axis = {axis}"
        self.add("all_gather", axes, gather, piece, whole, self.arrays(small), lambda g, me: np.concatenate(g, axis))
        inputs = self.arrays(large)
        self.add(
            "reduce_scatter", axes, scatter, whole, piece, inputs, lambda g, me: pieces(np.max(g, 0), count, axis)[me]
        )

    def reductions(self, axes):
        def add(kind, given, made, inputs, result):
            types = (f"tensor<?x{element}>" for element in (given, made))
            self.add("all_reduce", axes, f"reduction = {kind}", *types, inputs, lambda group, me: result(group))

        for kind, combine in REDUCTIONS.items():
            inputs = [array.astype(np.int8) for array in self.arrays(80, -128, 128)]
            add(kind, "i8", "i8", inputs, lambda group, combine=combine: reduce(combine, group))
        add("bitwise_xor", "i1", "i1", self.arrays(8, 0, 2), lambda group: sum(group) % 2)
        add("sum", "i8", "f64", self.arrays(8, 100, 128), sum)
        add("average", "f32", "f64", self.arrays(8), lambda group: np.mean(group, 0))
        add("average", "i32", "i32", self.arrays(8, 2**30, 2**31), lambda group: sum(group) // len(group))
        halves = [
            array + 2048 * (rank == 0) - array % 2 * (rank == 0) for rank, array in enumerate(self.arrays(8, 0, 4))
        ]
        add("sum", "f16", "f16", halves, lambda group: sum(group).astype(np.float16))

        edges = np.array([np.nan, -np.inf, -2.0, -0.0, 0.0, 1.5, np.inf])
        for element, (kind, sign) in zip(("f32", "f64", "bf16", "f32"), [("max", 1), ("min", -1)] * 2, strict=True):

            def extreme(group, sign=sign):
                order = np.where(
                    np.isnan(group), 9, sign * np.clip(np.array(group), -3, 3) + sign * 0.1 * ~np.signbit(group)
                )
                return np.take_along_axis(np.array(group), order.argmax(0)[None], 0)[0]

            add(kind, element, element, [edges[choice] for choice in self.arrays(200, 0, 7)], extreme)

    def shifts(self, axis):
        def add(words, result):
            array = "tensor<3xi64>"
            self.add("shift", [axis], f"shift_axis = {axis} {words}", array, array, self.arrays(3), result)

        add("offset = 1", lambda g, me: g[me - 1] if me else None)
        add("offset = -2", lambda g, me: g[me + 2] if me + 2 < len(g) else None)
        add("offset = -7 rotate", lambda g, me: g[(me + 7) % len(g)])

    def send_and_receive(self, axis, source):
        array, inputs = "tensor<3xf64>", self.arrays(3)
        ops = f"""
          %here = shard.process_multi_index on @g axes = [{axis}] : index
          %y = scf.index_switch %here -> {array}
          case 0 {{
            %sent = shard.send %x on @g grid_axes = [{axis}] destination = [%c1] : ({array}, index) -> {array}
            scf.yield %sent : {array}
          }} case 1 {{
            %received = shard.recv %x on @g grid_axes = [{axis}] {source} : ({array}) -> {array}
            scf.yield %received : {array}
          }} default {{
            scf.yield %x : {array}
          }}"""
        groups = [self.group(rank, [axis]) for rank in range(self.ranks.size)]
        expected = [inputs[group[0] if rank == group[1] else rank] for rank, group in enumerate(groups)]
        self.steps.append(Step(ops, array, array, inputs, expected))

    def halos(self, kind, split, sizes):
        """Tiles of different sizes, cut with their halos from one array. Its rim has no owner, and stays."""
        groups = [[self.group(rank, axes) if axes else [rank] for axes in split] for rank in range(self.ranks.size)]
        widths = iter(sizes)
        halos = [(next(widths), next(widths)) if axes else (0, 0) for axes in split]
        edges = [np.cumsum([0, *(3 + n % 2 for n in range(len(group)))]) for group in groups[0]]
        whole = self.random.integers(1, 99, [edge[-1] + sum(halo) for edge, halo in zip(edges, halos, strict=True)])
        inputs, expected = [], []
        for rank, each in enumerate(groups):
            places = [(edge, group.index(rank), halo) for edge, group, halo in zip(edges, each, halos, strict=True)]
            expected.append(whole[tuple(slice(edge[at], edge[at + 1] + sum(halo)) for edge, at, halo in places)])
            inputs.append(tile := expected[-1].copy())
            for axis, (edge, at, (below, above)) in enumerate(places):
                layers = np.moveaxis(tile, axis, 0)
                layers[: below * (at > 0)] = layers[len(layers) - above * (at + 2 < len(edge)) :] = 0
        array = f"{kind}<?x?xi16>"
        listed = ", ".join(["%first", *map(str, sizes[1:])])
        ops = f"""%first = arith.constant {sizes[0]} : i64
          %y = shard.update_halo %x on @g split_axes = {split} halo_sizes = [{listed}] : {array}"""
        self.steps.append(Step(ops, array, array, inputs, expected))

    def queries(self):
        ops = """
          %rank = shard.process_linear_index on @g : index
          %at:2 = shard.process_multi_index on @g : index, index
          %size:2 = shard.grid_shape @g axes = [1, 0] : index, index
          %near:2 = shard.neighbors_linear_indices on @g[%at#0, %at#1] split_axes = [1, 0] : index, index
          %split = shard.sharding @g split_axes = [[], [1, 0]] halo_sizes = [1, 2] : !shard.sharding
          %placed = shard.shard %x to %split : tensor<1x1xf64>
          %same = shard.get_sharding %placed : tensor<1x1xf64> -> !shard.sharding
          %tile:2 = shard.shard_shape dims = [5, 9] sharding = %same device = [%at#0, %at#1] : index, index
          %y = tensor.from_elements %rank, %at#0, %at#1, %size#0, %size#1, %near#0, %near#1, %tile#0, %tile#1
            : tensor<9xindex>"""
        line, expected = self.group(0, [1, 0]), []
        for rank in range(self.ranks.size):
            at, padded = line.index(rank), [-1, *line, -1]
            tile = (5, len(pieces(np.zeros(9), len(line), 0)[at]) + 3)
            expected.append(
                [rank, *np.unravel_index(rank, self.shape), *self.shape[::-1], *padded[at : at + 3 : 2], *tile]
            )
        self.steps.append(Step(ops, "tensor<1x1xf64>", "tensor<9xindex>", self.arrays((1, 1)), expected))

    def only_one_group(self):
        """The other groups never call the function, so making its communicator must not wait for them."""
        array, inputs = "tensor<2xi32>", self.arrays(2)
        self.preamble += f"""
          func.func private @sum_row(%x: {array}) -> {array} {{
            %sum = shard.all_reduce %x on @g grid_axes = [1] : {array} -> {array}
            return %sum : {array}
          }}"""
        ops = f"""
          %row = shard.process_multi_index on @g axes = [0] : index
          %first = arith.cmpi eq, %row, %c0 : index
          %y = scf.if %first -> ({array}) {{
            %sum = func.call @sum_row(%x) : ({array}) -> {array}
            scf.yield %sum : {array}
          }} else {{
            scf.yield %x : {array}
          }}"""
        row = self.group(0, [1])
        expected = [sum(inputs[member] for member in row) if rank in row else x for rank, x in enumerate(inputs)]
        self.steps.append(Step(ops, array, array, inputs, expected))


def toolchain_for_six_ranks():
    toolchain = toolchain_named("mpicc")
    if toolchain.compiler.family == MPICH:
        pytest.skip("MPICH spins, so six ranks take minutes on a few cores")
    return toolchain


def test_a_static_grid(tmp_path):
    steps = Steps("2x3", (2, 3))
    steps.queries()
    for axis, axes in enumerate(([0], [1, 0])):
        steps.even_movements(axes, axis)
    steps.movements([1], 1, "tensor")
    steps.reductions([1])
    steps.shifts(1)
    steps.send_and_receive(0, "source = [0]")
    steps.halos("memref", [[0], [1]], [1, 2, 3, 1])
    assert steps.check("c", toolchain_for_six_ranks(), tmp_path) == 3


def test_a_grid_left_to_run_time(tmp_path):
    steps = Steps("?x?", (3, 2))
    steps.only_one_group()
    steps.queries()
    steps.movements([1, 0], 0, "memref")
    steps.shifts(0)
    steps.send_and_receive(1, "")
    steps.halos("tensor", [[], [1, 0]], [2, 0])
    assert steps.check("c", toolchain_for_six_ranks(), tmp_path) == 2


@pytest.mark.parametrize("mpicc", ["mpicc", "mpicc.mpich"])
def test_through_llvm(tmp_path, mpicc):
    toolchain = toolchain_named(mpicc)
    steps = Steps("?x2", (1, 2)) if toolchain.compiler.family == MPICH else Steps("?x?", (2, 2))
    steps.queries()
    steps.movements([1], 1, "tensor")
    steps.send_and_receive(1, "")
    steps.halos("tensor", [[1], [0]], [1, 2, 1, 1])
    assert steps.check("llvm", toolchain, tmp_path) == 1


def test_the_wrong_number_of_ranks_is_reported(tmp_path):
    toolchain = toolchain_named("mpicc")
    text = """
      shard.grid @g(shape = 4)
      func.func @main() {
        mpi.init
        %rank = shard.process_linear_index on @g : index
        mpi.finalize
        return
      }"""
    status, output = launch(build(text, "c", toolchain, tmp_path), toolchain, 1)
    assert status != 0 and "the grid @g needs exactly 4 ranks" in output
