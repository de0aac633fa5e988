"""Whole layers and steps, with their parameters in dictionaries."""

import jax
import jax.numpy as jnp
from jax import P, nn

from gallery.machine_learning import standardize
from gallery.registry import f32, program

BLOCK = {
    **dict.fromkeys(("gain1", "gain2"), f32("D")),
    **dict.fromkeys(("wq", "wk", "wv"), f32("D, H/x, E")),
    "wo": f32("H/x, E, D"),
    "up": f32("D, F/x"),
    "down": f32("F/x, D"),
}


@program(
    *(f32("B, S, D"), BLOCK),
    results=P(),
    small={"B": 2, "S": 9, "D": 11, "H": 5, "E": 4, "F": 43},
    large={"B": 4, "S": 512, "D": 1024, "H": 16, "E": 64, "F": 4096},
    ranges={f"p_{name}": (-0.25, 0.25) for name in ("wq", "wk", "wv", "wo", "up", "down")},
    communication="two allreduces of the activations",
    allowance="2 * 4 * B * S * D",
)
def transformer_block(x, p):
    """Tensor-parallel: the heads of the attention and the hidden units of the perceptron are split."""
    normal = standardize(x, -1) * p["gain1"]
    q, k, v = (jnp.einsum("bsd,dhe->bhse", normal, p[name]) for name in ("wq", "wk", "wv"))
    scores = jnp.einsum("bhqe,bhke->bhqk", q, k) / jnp.sqrt(jnp.float32(q.shape[-1]))
    weights = nn.softmax(jnp.where(jnp.tril(jnp.ones(scores.shape[-2:], bool)), scores, -jnp.inf))
    x = x + jnp.einsum("bhse,hed->bsd", weights @ v, p["wo"])
    return x + nn.gelu(standardize(x, -1) * p["gain2"] @ p["up"]) @ p["down"]


NETWORK = {"w1": f32("I, H"), "b1": f32("H"), "w2": f32("H, O"), "b2": f32("O")}


@program(
    *(NETWORK, f32("B/x, I"), f32("B/x, O"), f32()),
    results=P(),
    donate=["p"],
    small={"B": 211, "I": 7, "H": 13, "O": 5, "rate": 0.5},
    large={"B": 16384, "I": 1024, "H": 1024, "O": 256},
    communication="allreduce of the gradients and the loss",
    allowance="4 * (I * H + H + H * O + O + 1)",
)
def training_step(p, x, y, rate):
    """Data-parallel: the batch is split, and every rank has the parameters."""

    def mean_squared_error(p):
        return jnp.mean((jnp.tanh(x @ p["w1"] + p["b1"]) @ p["w2"] + p["b2"] - y) ** 2)

    loss, gradients = jax.value_and_grad(mean_squared_error)(p)
    return {"loss": loss, "p": jax.tree.map(lambda value, slope: value - rate * slope, p, gradients)}
