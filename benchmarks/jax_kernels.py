"""The kernels of examples/ as a user of JAX writes them. The parameters are those of the MLIR, in order."""

import jax.numpy as jnp
from gallery import twins
from gallery.machine_learning import in_f32
from jax import lax, nn

jacobi_2d, softmax_f32, mlp = twins.jacobi_2d, twins.softmax_f32, twins.mlp


def heat_3d(A, B, steps, alpha):
    def sweep(a, b):
        centre = a[1:-1, 1:-1, 1:-1]
        along_i = a[2:, 1:-1, 1:-1] - 2 * centre + a[:-2, 1:-1, 1:-1]
        along_j = a[1:-1, 2:, 1:-1] - 2 * centre + a[1:-1, :-2, 1:-1]
        along_k = a[1:-1, 1:-1, 2:] - 2 * centre + a[1:-1, 1:-1, :-2]
        return b.at[1:-1, 1:-1, 1:-1].set(alpha * along_i + alpha * along_j + alpha * along_k + centre)

    def step(_, fields):
        B = sweep(*fields)
        return sweep(B, fields[0]), B

    return lax.fori_loop(0, steps, step, (A, B))


@in_f32
def softmax_bf16(x):
    return nn.softmax(x, axis=1)


def layer_norm(x, weight, bias, eps):
    centred = x - x.mean(axis=1, keepdims=True)
    return centred * lax.rsqrt(jnp.mean(centred**2, axis=1, keepdims=True) + eps) * weight + bias


def cg(b, steps):
    def step(_, state):
        x, r, p, rr = state
        padded = jnp.pad(p, 1)
        q = 4 * p - padded[1:-1, :-2] - padded[1:-1, 2:] - padded[:-2, 1:-1] - padded[2:, 1:-1]
        alpha = rr / jnp.sum(p * q)
        x, r = x + alpha * p, r - alpha * q
        rr_next = jnp.sum(r * r)
        return x, r, r + rr_next / rr * p, rr_next

    return lax.fori_loop(0, steps, step, (jnp.zeros_like(b), b, b, jnp.sum(b * b)))[0]
