"""The scripts that a researcher would write in place of `simulate`, in float64 like it.

Each takes XᵀX, XᵀY, the grids of p and alpha, and counts of steps and seeds, and returns a function
that computes the last iterates as (p, alpha, seed, feature). Each uses the Gram matrix, runs the
whole grid at once, and shares one draw of float32 uniforms between its cells.
"""

import jax
import jax.numpy as jnp
import numpy as np
import torch

jax.config.update("jax_enable_x64", True)


def numpy_loop(gram, XtY, p, alpha, steps, seeds):
    p, alpha, d = p.reshape(-1, 1, 1, 1), alpha.reshape(-1, 1, 1), len(gram)

    def last_iterates():
        rng = np.random.default_rng(0)
        beta = np.zeros((len(p), len(alpha), seeds, d))
        for _ in range(steps):
            mask = rng.random((seeds, d), dtype=np.float32) < p
            beta += alpha * (mask * (XtY - (mask * beta) @ gram))
        return beta

    return last_iterates


def jax_scan(gram, XtY, p, alpha, steps, seeds):
    p, alpha, d = p.reshape(-1, 1, 1, 1), alpha.reshape(-1, 1, 1), len(gram)

    @jax.jit
    def last_iterates(key):
        def step(beta, key):
            mask = jax.random.uniform(key, (seeds, d), jnp.float32) < p
            return beta + alpha * (mask * (XtY - (mask * beta) @ gram)), None

        start = jnp.zeros((len(p), len(alpha), seeds, d))
        return jax.lax.scan(step, start, jax.random.split(key, steps))[0]

    return lambda: np.asarray(last_iterates(jax.random.key(0)))


def torch_batched(gram, XtY, p, alpha, steps, seeds):
    gram, XtY, p, alpha = map(torch.tensor, (gram, XtY, p, alpha))
    p, alpha, d = p.reshape(-1, 1, 1, 1), alpha.reshape(-1, 1, 1), len(gram)

    @torch.inference_mode()
    def last_iterates():
        torch.manual_seed(0)
        beta = torch.zeros(len(p), len(alpha), seeds, d, dtype=torch.float64)
        for _ in range(steps):
            mask = (torch.rand(seeds, d) < p).double()
            descent = torch.addmm(XtY, (mask * beta).view(-1, d), gram, alpha=-1).view_as(beta)
            beta.addcmul_(descent.mul_(mask), alpha)
        return beta.numpy()

    return last_iterates


PEERS = {"NumPy loop": numpy_loop, "JAX": jax_scan, "PyTorch": torch_batched}
