"""The variance due to the masks, step after step, at a cost of O(d³) for each.

With δ_k = β_k - E[β_k | Y] and s_k = δ_1 + … + δ_k, in the eigenbasis of H:

    Σ_k = E[δ_k δ_kᵀ] = M Σ_{k-1} M + α² E Γ_{k-1}
    P_k = E[δ_k s_kᵀ] = M P_{k-1} + Σ_k
    T_k = E[s_k s_kᵀ] = T_{k-1} + P_k + P_kᵀ - Σ_k

Each is "shrink, then add". A stride takes many steps at once by letting what is added change
linearly, which is exact for a stride of 1 and once the noise has settled.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial

import numpy as np

from droplab.arguments import Array
from droplab.progress import Progress
from droplab.theory.matrices import outer, power
from droplab.theory.schemes import Scheme


def march(
    scheme: Scheme, alpha: float, steps: Iterable[int], average: bool, *, exact: bool = True
) -> Iterator[Array]:
    """Yield Σ_k, or T_k/k² for the average, at rising steps; unless `exact`, by strides."""
    shrink = alpha * scheme.curvatures
    pair_weights = lru_cache(1)(partial(_stride_weights, outer(1 - shrink)))
    row_weights = lru_cache(1)(partial(_stride_weights, 1 - shrink[:, None]))

    def noise_at(k: int, variance: Array) -> tuple[Array, float]:
        decay, _ = power(shrink, k)
        second_moment = variance + outer(decay) * scheme.first_second_moment
        transient = float(np.abs(decay[: scheme.rank]).max())
        return alpha * alpha * scheme.gradient_cov(second_moment, decay), transient

    variance = with_sum = of_sum = np.zeros_like(scheme.basis)
    k, may_stride = 0, not exact
    noise, _ = noise_at(0, variance)
    with Progress("steps", max(steps) if isinstance(steps, list) else None) as progress:
        for goal in steps:
            while k < goal:
                stride = goal - k if may_stride else 1
                kept, flat, ramp = pair_weights(stride)
                new_variance = kept * variance + flat * noise
                new_noise, transient = noise_at(k + stride, new_variance)
                if stride > 1:
                    new_variance += (ramp - flat) / stride * (new_noise - noise)
                change = new_variance - variance
                if average:
                    kept, flat, ramp = row_weights(stride)
                    new_with_sum = kept * with_sum + flat * variance + ramp / stride * change
                    half = (stride - 1) / 2 * (with_sum - variance / 2)
                    half += (stride + 1) / 2 * (new_with_sum - new_variance / 2)
                    with_sum, of_sum = new_with_sum, of_sum + half + half.T
                size = np.abs(new_variance).max()
                settled = transient < 1e-17 and np.abs(change).max() <= 1e-14 * size
                may_stride = may_stride or settled or not np.isfinite(size)
                variance, noise, k = new_variance, new_noise, k + stride
                progress.advance(stride)
            yield of_sum / max(float(k), 1) ** 2 if average else variance


def _stride_weights(factor: Array, stride: int) -> tuple[Array, Array, Array]:
    """factor^h, Σ factor^(h-j) and Σ j factor^(h-j) over j = 1, …, h, built bit by bit of h."""
    kept, flat, ramp, length = factor, np.ones_like(factor), np.ones_like(factor), 1
    for bit in bin(stride)[3:]:
        kept, flat, ramp = kept**2, flat * (1 + kept), ramp * (1 + kept) + length * flat
        length *= 2
        if bit == "1":
            length += 1
            kept, flat, ramp = kept * factor, flat * factor + 1, ramp * factor + length
    return kept, flat, ramp
