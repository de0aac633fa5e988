"""Twenty operators on bf16 arrays, with f32 arithmetic."""

from functools import wraps

import jax.numpy as jnp
from jax import P, lax, nn

from gallery.registry import bf16, f32, i64, program

EPSILON = 1e-5
GROUPS = 4
ROWS, COLUMNS = P("x"), P(None, "x")


def in_f32(function):
    """Widen the arrays on the way in, and round the result once."""

    @wraps(function)
    def widened(*arguments):
        wide = (x.astype(jnp.float32) if x.dtype == jnp.bfloat16 else x for x in arguments)
        return function(*wide).astype(jnp.bfloat16)

    return widened


def standardize(x, axes):
    centred = x - x.mean(axes, keepdims=True)
    return centred * lax.rsqrt(jnp.mean(centred**2, axes, keepdims=True) + EPSILON)


def gelu(x):
    return 0.5 * x * (1 + lax.erf(x * 2**-0.5))


@program(
    bf16("B, D/x"),
    results=COLUMNS,
    small={"B": 7, "D": 211},
    large={"B": 2048, "D": 32768},
    ranges={"x": (-4, 4)},
    communication="allreduce of row statistics",
    allowance="2 * 4 * B",
)
@in_f32
def softmax(x):
    return nn.softmax(x, axis=-1)


@program(
    *(bf16("B, F/x, H, W"), bf16("F/x, H, W"), bf16("F/x, H, W")),
    results=COLUMNS,
    small={"B": 5, "F": 13, "H": 6, "W": 7},
    large={"B": 64, "F": 64, "H": 128, "W": 128},
    communication="allreduce of moments",
    allowance="3 * 4 * B",
)
@in_f32
def layer_norm(x, weight, bias):
    return standardize(x, (1, 2, 3)) * weight + bias


@program(
    *(bf16("T, H/x"), bf16("H/x")),
    results=COLUMNS,
    small={"T": 9, "H": 211},
    large={"T": 8192, "H": 8192},
    communication="allreduce of row sums",
    allowance="4 * T",
)
@in_f32
def rmsnorm(x, w):
    return x / jnp.sqrt(jnp.mean(x * x, axis=-1, keepdims=True) + EPSILON) * w


@program(
    *(bf16("B/x, C, H, W"), bf16("C"), bf16("C")),
    results=ROWS,
    small={"B": 7, "C": 5, "H": 6, "W": 9},
    large={"B": 64, "C": 64, "H": 128, "W": 128},
    communication="allreduce of moments",
    allowance="3 * 4 * C",
)
@in_f32
def sync_batchnorm(x, weight, bias):
    return standardize(x, (0, 2, 3)) * weight[:, None, None] + bias[:, None, None]


@program(
    *(bf16("B, C/x"), i64("B")),
    results=P(),
    small={"B": 9, "C": 211},
    large={"B": 2048, "C": 32768},
    ranges={"logits": (-4, 4), "targets": (0, "C")},
    communication="allreduce of row values",
    allowance="3 * 4 * B",
)
@in_f32
def cross_entropy(logits, targets):
    return nn.logsumexp(logits, axis=1) - jnp.take_along_axis(logits, targets[:, None], axis=1)[:, 0]


@program(
    *(bf16("M, K/x"), bf16("K/x, N")),
    results=ROWS,
    small={"M": 13, "K": 211, "N": 11},
    large={"M": 512, "K": 65536, "N": 512},
    communication="reduce-scatter",
    allowance="4 * M * N",
)
def matmul_large_k(A, B):
    return jnp.matmul(A, B, preferred_element_type=jnp.float32).astype(jnp.bfloat16)


@program(
    *(bf16("B, I/x"), bf16("O, I/x"), bf16("O"), bf16("O")),
    results=ROWS,
    small={"B": 13, "I": 211, "O": 11},
    large={"B": 1024, "I": 8192, "O": 4096},
    communication="reduce-scatter",
    allowance="4 * B * O",
)
@in_f32
def gemm_add_relu(x, W, b1, b2):
    return nn.relu(x @ W.T + b1 + b2)


@program(
    *(bf16("B/x, I"), bf16("O/x, I"), bf16("O/x")),
    results=COLUMNS,
    small={"B": 13, "I": 17, "O": 211},
    large={"B": 1024, "I": 2048, "O": 16384},
    communication="allgather of x; allreduce of row statistics",
    allowance="2 * B * I + 2 * 4 * B",
)
@in_f32
def matmul_gelu_softmax(x, W, b):
    return nn.softmax(gelu(x @ W.T + b), axis=1)


@program(
    *(bf16("B/x, I"), bf16(f"{GROUPS} * C/x, I"), *[bf16(f"{GROUPS} * C/x")] * 4),
    results=COLUMNS,
    small={"B": 13, "I": 17, "C": 53},
    large={"B": 1024, "I": 2048, "C": 4096},
    communication="allgather of x; allreduce of group moments",
    allowance=f"2 * B * I + 3 * 4 * B * {GROUPS}",
)
@in_f32
def gemm_gn_swish(x, W, b, scale, shift, m):
    y = x @ W.T + b
    normal = standardize(y.reshape(y.shape[0], GROUPS, -1), 2).reshape(y.shape)
    return nn.swish(m * nn.swish(normal * scale + shift))


@program(
    *(bf16("B/x, I"), bf16("H/x, I"), bf16("H/x"), bf16("O, H/x"), bf16("O")),
    results=P(),
    small={"B": 13, "I": 17, "H": 211, "O": 11},
    large={"B": 1024, "I": 2048, "H": 8192, "O": 2048},
    communication="allgather of x; allreduce",
    allowance="2 * B * I + 4 * B * O + 4 * B",
)
@in_f32
def mlp_tp(x, W1, b1, W2, b2):
    return nn.logsumexp(nn.sigmoid(x @ W1.T + b1) @ W2.T + b2, axis=1)


def scores(Q, K):
    return jnp.einsum("bhqe,bhke->bhqk", Q, K) / jnp.sqrt(jnp.float32(Q.shape[-1]))


ATTENTION = {
    "results": P(None, None, "x"),
    "small": {"B": 2, "H": 3, "S": 67, "E": 5},
    "large": {"B": 1, "H": 8, "S": 8192, "E": 64},
    "communication": "allgather or ring of K and V",
    "allowance": "2 * 2 * B * H * S * E",
}


@program(*[bf16("B, H, S/x, E")] * 3, **ATTENTION)
@in_f32
def sdpa(Q, K, V):
    return nn.softmax(scores(Q, K), axis=-1) @ V


@program(*[bf16("B, H, S/x, E")] * 3, **ATTENTION)
@in_f32
def causal_attention(Q, K, V):
    position = jnp.arange(Q.shape[2])
    return nn.softmax(jnp.where(position[:, None] >= position, scores(Q, K), -jnp.inf), axis=-1) @ V


@program(
    *(bf16("B, H, E"), bf16("B, H, L/x, E"), bf16("B, H, L/x, E")),
    results=P(),
    small={"B": 2, "H": 3, "L": 211, "E": 5},
    large={"B": 4, "H": 16, "L": 8192, "E": 128},
    communication="allreduce of maxima, then of sums",
    allowance="4 * B * H * (E + 2)",
)
@in_f32
def split_kv_decode(q, keys, values):
    weights = nn.softmax(jnp.einsum("bhe,bhle->bhl", q, keys) / jnp.sqrt(jnp.float32(q.shape[-1])), axis=-1)
    return jnp.einsum("bhl,bhle->bhe", weights, values)


@program(
    *(bf16("B/x, E"), bf16("B/x, E"), f32()),
    results=ROWS,
    small={"B": 67, "E": 9, "s": 2.0},
    large={"B": 16384, "E": 256, "s": 0.125},
    communication="allgather or ring of T",
    allowance="2 * B * E",
)
@in_f32
def contrastive_loss(images, texts, s):
    return nn.logsumexp(s * (images @ texts.T), axis=1) - s * jnp.sum(images * texts, axis=1)


@program(
    *(i64("T/x"), bf16("V/x, E")),
    results=ROWS,
    small={"T": 13, "V": 211, "E": 9},
    large={"T": 16384, "V": 65536, "E": 1024},
    ranges={"ids": (0, "V")},
    communication="allgather of ids; reduce-scatter",
    allowance="8 * T + 4 * T * E",
)
def vocab_embedding(ids, table):
    return table[ids]


@program(
    *(bf16("B, H/x, W, C"), bf16("3, 3, C, K"), bf16("K")),
    results=COLUMNS,
    small={"B": 2, "H": 17, "W": 7, "C": 3, "K": 5},
    large={"B": 8, "H": 256, "W": 256, "C": 64, "K": 64},
    communication="one row each way",
    allowance="2 * 2 * B * W * C",
)
@in_f32
def conv2d_halo(x, w, b):
    return lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")) + b


@program(
    bf16("R/x, C"),
    results=ROWS,
    small={"R": 43, "C": 37},
    large={"R": 8192, "C": 8192},
    communication="all-to-all",
    allowance="2 * (R // P + 1) * (C + P)",
)
def all_to_all_transpose(x):
    return x.T


@program(
    *[bf16("N/x")] * 4,
    *[f32()] * 6,
    results=ROWS,
    small={"N": 211, "rate": 0.5, "beta1": 0.9, "beta2": 0.999, "decay": 0.01, "max_norm": 1.0, "step": 3.0},
    large={"N": 2**25},
    ranges={"v": (0.01, 1)},
    communication="allreduce of one number",
    allowance="4",
)
@in_f32
def adamw_zero(weights, gradient, m, v, rate, beta1, beta2, decay, max_norm, step):
    gradient *= jnp.minimum(1, max_norm / (jnp.linalg.norm(gradient) + 1e-6))
    m = (beta1 * m + (1 - beta1) * gradient) / (1 - beta1**step)
    v = (beta2 * v + (1 - beta2) * gradient**2) / (1 - beta2**step)
    return weights - rate * (m / (jnp.sqrt(v) + 1e-8) + decay * weights)


@program(
    *(bf16("T/x, X"), i64()),
    results=ROWS,
    small={"T": 211, "X": 5, "capacity": 37},
    large={"T": 2**20, "X": 64, "capacity": 16000},
    ranges={"logits": (-4, 4)},
    communication="exclusive scan of counts",
    allowance="8 * X",
)
@in_f32
def moe_router(logits, capacity):
    chosen = nn.one_hot(jnp.argmax(logits, axis=1), logits.shape[1], dtype=jnp.int32)
    admitted = (chosen == 1) & (jnp.cumsum(chosen, axis=0) <= capacity)
    return jnp.where(admitted, nn.softmax(logits, axis=1), 0)


@program(
    *(bf16("T/x, D"), bf16("X, D"), bf16("X/x, D, D"), bf16("X/x, D")),
    results=ROWS,
    constraints=["X >= 2"],
    small={"T": 13, "D": 37, "X": 7},
    large={"T": 4096, "D": 1024, "X": 16},
    communication="allgather of the tokens and their routes; reduce-scatter",
    allowance="T * (2 * D + 4 * X) + 4 * T * D",
)
@in_f32
def moe_dispatch(x, gate, W, b):
    p, experts = lax.top_k(nn.softmax(x @ gate.T, axis=1), 2)
    routes = jnp.sum(p[..., None] * nn.one_hot(experts, gate.shape[0], dtype=p.dtype), axis=1)
    return jnp.einsum("tx,txe->te", routes, gelu(jnp.einsum("td,xed->txe", x, W) + b))
