"""The scripts that a researcher would write in place of `simulate`, in float64 like it.

Each of PEERS takes XᵀX, XᵀY, the grids of p and alpha, and counts of steps and seeds, and returns a
function that computes the last iterates as (p, alpha, seed, feature). Each uses the Gram matrix,
runs the whole grid at once, and shares one draw of float32 uniforms between its cells.

Each of BATCH_PEERS runs per-row masks on batches drawn with replacement, with momentum, and returns
the last iterates as (seed, feature).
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


def numpy_batches(X, y, p, alpha, batch, momentum, steps, seeds):
    n, d = X.shape

    def last_iterates():
        rng = np.random.default_rng(0)
        beta, velocity = np.zeros((2, seeds, d))
        for _ in range(steps):
            rows = rng.integers(n, size=(seeds, batch))
            dropped = X.take(rows, axis=0)
            dropped *= rng.random((seeds, batch, d), dtype=np.float32) < p
            residuals = y.take(rows) - (dropped @ beta[:, :, None])[..., 0]
            velocity = momentum * velocity + n / batch * (residuals[:, None] @ dropped)[:, 0]
            beta += alpha * velocity
        return beta

    return last_iterates


def jax_batches(X, y, p, alpha, batch, momentum, steps, seeds):
    (n, d), X, y = X.shape, jnp.asarray(X), jnp.asarray(y)

    @jax.jit
    def last_iterates(key):
        def step(state, keys):
            beta, velocity = state
            rows = jax.random.randint(keys[0], (seeds, batch), 0, n, jnp.int32)
            dropped = X[rows] * (jax.random.uniform(keys[1], (seeds, batch, d), jnp.float32) < p)
            residuals = y[rows] - jnp.einsum("sij,sj->si", dropped, beta)
            velocity = momentum * velocity + n / batch * jnp.einsum(
                "sij,si->sj", dropped, residuals
            )
            return (beta + alpha * velocity, velocity), None

        start = jnp.zeros((seeds, d))
        return jax.lax.scan(step, (start, start), jax.random.split(key, (steps, 2)))[0][0]

    return lambda: np.asarray(last_iterates(jax.random.key(0)))


def torch_batches(X, y, p, alpha, batch, momentum, steps, seeds):
    (n, d), X, y = X.shape, torch.tensor(X), torch.tensor(y)

    @torch.inference_mode()
    def last_iterates():
        torch.manual_seed(0)
        beta, velocity = torch.zeros(2, seeds, 1, d, dtype=torch.float64)
        for _ in range(steps):
            rows = torch.randint(n, (seeds * batch,))
            dropped = X.index_select(0, rows).view(seeds, batch, d)
            dropped *= torch.rand(seeds, batch, d).lt_(p)
            residuals = y.take(rows).view(seeds, 1, batch) - beta @ dropped.mT
            velocity.baddbmm_(residuals, dropped, beta=momentum, alpha=n / batch)
            beta.add_(velocity, alpha=alpha)
        return beta[:, 0].numpy()

    return last_iterates


PEERS = {"NumPy loop": numpy_loop, "JAX": jax_scan, "PyTorch": torch_batched}
BATCH_PEERS = {"NumPy loop": numpy_batches, "JAX": jax_batches, "PyTorch": torch_batches}
