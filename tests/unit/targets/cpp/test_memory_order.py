"""Inlining moves no read past a write: random programs print the same in every style as with one statement an op."""

import functools
import random

import pytest
from support.emitted import STYLES, output_of, source_in
from xdsl.dialects.builtin import IntegerType, ModuleOp, Signedness, i1, i32
from xdsl.ir import Block, Operation, SSAValue

from mpiopt.ir.dialects import emitc

WORD = IntegerType(32, Signedness.UNSIGNED)
PAIR = emitc.OpaqueType("pair")
PRELUDE = """
typedef struct { uint32_t a, b; } pair;
static uint32_t cells[4];
static inline uint32_t peek(const uint32_t *p) { return *p; }
static inline uint32_t bump(uint32_t *p) { return *p = *p * 5 + 1; }
static inline void show(uint32_t x) { printf("%u\\n", x); }
"""


class Writer:
    """Appends random ops to a block. `values` and `places` are those in scope."""

    def __init__(self, rng: random.Random, block: Block, values, places, arrays) -> None:
        self.rng, self.block = rng, block
        self.values, self.places, self.arrays = list(values), list(places), arrays

    def add(self, op: Operation) -> SSAValue:
        self.block.add_op(op)
        return op.results[0] if op.results else None

    def value(self) -> SSAValue:
        """Mostly a value that has no use yet, as those are the ones to be inlined."""
        unused = [value for value in self.values if value.first_use is None]
        return self.rng.choice(unused if unused and self.rng.random() < 0.8 else self.values)

    def place(self) -> SSAValue:
        return self.rng.choice(self.places)

    def constant(self, number: int) -> SSAValue:
        return self.add(emitc.ConstantOp(number, WORD))

    def small(self) -> SSAValue:
        return self.add(emitc.RemOp(self.value(), self.constant(4)))

    def test(self) -> SSAValue:
        return self.add(emitc.CmpOp("lt", self.small(), self.constant(2)))

    def nested(self, depth: int, arg_types=()) -> Block:
        block = Block(arg_types=arg_types)
        Writer(self.rng, block, [*self.values, *block.args], self.places, self.arrays).write(
            self.rng.randrange(7), depth
        )
        return block

    def call(self, name: str) -> SSAValue:
        return self.add(
            emitc.CallOpaqueOp(name, [self.add(emitc.AddressOfOp(self.place()))], [WORD], pure=name == "peek")
        )

    def variable(self, depth: int) -> None:
        self.places.append(self.add(emitc.VariableOp(WORD)))
        self.add(emitc.AssignOp(self.places[-1], self.value()))

    def counted_loop(self, depth: int) -> None:
        """`while (turns++ < 2)`, in the form that `scf.while` is lowered to."""
        turns, body = self.add(emitc.VariableOp(WORD, 0)), Block()
        inner = Writer(self.rng, body, self.values, self.places, self.arrays)
        more = inner.add(emitc.CmpOp("lt", inner.add(emitc.LoadOp(turns)), inner.constant(2)))
        inner.add(emitc.IfOp(inner.add(emitc.LogicalNotOp(more)), [emitc.VerbatimOp("break;")]))
        inner.add(emitc.AssignOp(turns, inner.add(emitc.AddOp(inner.add(emitc.LoadOp(turns)), inner.constant(1)))))
        inner.write(4, depth)
        self.add(emitc.DoOp(body, emitc.ExpressionOp.enclosing([emitc.ConstantOp(1, i1)])))

    def write(self, count: int, depth: int) -> None:
        add, rng = self.add, self.rng
        values = [
            *[lambda: add(emitc.LoadOp(self.place()))] * 4,
            lambda: add(emitc.AddOp(self.value(), self.value())),
            lambda: add(emitc.SubOp(self.value(), self.value())),
            lambda: add(emitc.ConditionalOp(self.test(), self.value(), self.value())),
            lambda: self.call(rng.choice(["peek", "bump"])),
        ]
        statements = [
            *[lambda _: add(emitc.AssignOp(self.place(), self.value()))] * 3,
            lambda _: add(emitc.CallOpaqueOp("show", [self.value()])),
            lambda _: add(emitc.VerbatimOp("{} ^= 9;", [self.place()])),
            lambda _: self.places.append(add(emitc.SubscriptOp(rng.choice(self.arrays), [self.small()]))),
            self.variable,
        ]
        compounds = [
            lambda depth: add(emitc.IfOp(self.test(), self.nested(depth), self.nested(depth))),
            lambda depth: add(
                emitc.ForOp(self.constant(0), self.small(), self.constant(1), self.nested(depth, [WORD]))
            ),
            lambda depth: add(emitc.SwitchOp(self.small(), [1], [self.nested(depth)], self.nested(depth))),
            self.counted_loop,
        ]
        for _ in range(count):
            if rng.random() < 0.55:
                self.values.append(rng.choice(values)())
                self.values[-1].name_hint = rng.choice([None, None, None, None, "x", "i"])
            else:
                rng.choice(statements + compounds * (depth > 0))(depth - 1)


@functools.cache
def program() -> ModuleOp:
    rng = random.Random(7)
    functions = [emitc.FuncOp(f"case{number}", ([WORD, emitc.PointerType(WORD)], [])) for number in range(40)]
    main = Writer(rng, Block(), [], [], [])
    for function in functions:
        seed, shared = function.body.block.args
        writer = Writer(rng, function.body.block, [seed], [], [shared])
        pair = writer.add(emitc.VariableOp(PAIR, "{3, 8}"))
        writer.places += [writer.add(emitc.MemberOp(pair, member, WORD)) for member in "ab"]
        writer.places += [writer.add(emitc.VariableOp(WORD, 5)), writer.add(emitc.DereferenceOp(shared))]
        writer.write(30, depth=2)
        for value in [writer.value(), *(writer.add(emitc.LoadOp(place)) for place in writer.places[1:])]:
            writer.add(emitc.CallOpaqueOp("show", [value]))
        writer.add(emitc.ReturnOp())
        cells = main.add(emitc.LiteralOp("cells", emitc.PointerType(WORD)))
        main.add(emitc.CallOp(function.sym_name.data, [main.constant(rng.getrandbits(32)), cells]))
    main.add(emitc.ReturnOp(main.add(emitc.ConstantOp(0, i32))))
    return ModuleOp([*functions, emitc.FuncOp("main", ([], [i32]), main.block)])


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    lines = output_of(PRELUDE + source_in("upstream", program()), "c++", tmp_path_factory.mktemp("plain"))
    assert len(set(lines)) > 50
    return lines


@pytest.mark.parametrize(
    ("style", "compiler"),
    [
        ("upstream-expressions", "gcc"),
        ("upstream-at-top", "gcc"),
        ("readable-c", "gcc"),
        ("readable-c", "clang"),
        ("readable-c++-expressions", "gcc"),
    ],
)
def test_reads_and_writes_keep_their_order(style, compiler, expected, tmp_path):
    warnings = ["-Wall", "-Wextra", "-Wshadow", "-Werror"] if "readable" in style else []
    source = PRELUDE + source_in(style, program())
    assert output_of(source, STYLES[style][2], tmp_path, *warnings, compiler=compiler) == expected
