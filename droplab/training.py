"""How a model is trained, described once for the theory and the simulation alike."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from droplab.arguments import Array, axis, choose, numbers, whole_numbers

SCHEMES = ("shared", "per_row", "simplified")
SAMPLINGS = ("subset", "replace", "epochs")
#: The optimiser's settings that a sequence turns into dimensions, in the order of a dataset.
SWEPT = ("batch", "momentum", "weight_decay")


@dataclass(frozen=True)
class SGD:
    r"""The settings of ``torch.optim.SGD`` and of its batches, in PyTorch's units.

    .. math:: z_k = m z_{k-1} + g_k - \tfrac{1}{2} p^2 n \omega \beta_{k-1}, \qquad
        \beta_k = \beta_{k-1} + \alpha \, \texttt{schedule}(k-1) \, z_k

    Here :math:`g_k` is the descent direction of b rows, scaled by n/b. A sequence for `batch`,
    `momentum` or `weight_decay` becomes a dimension of the result.

    :param batch: b, the rows in a step; None is every row.
    :param momentum: m, in [0, 1).
    :param weight_decay: ω. It shrinks a bias too.
    :param schedule: multiplies the step size, with k = 0 for the first step, as in ``LambdaLR``.
    :param sampling: ``"subset"`` (distinct rows, afresh at each step), ``"replace"``, or
        ``"epochs"`` (reshuffled once an epoch, without a short last batch; simulation only).

    >>> SGD(batch=[8, 32], momentum=0.9).batch
    (8, 32)
    """

    batch: Any = None
    momentum: Any = 0.0
    weight_decay: Any = 0.0
    schedule: Callable[[int], float] | None = field(default=None, hash=False)  # it may have none
    sampling: str = "subset"

    def __post_init__(self) -> None:
        choose("sampling", self.sampling, dict.fromkeys(SAMPLINGS))
        if self.schedule is not None and not callable(self.schedule):
            raise TypeError(
                f"schedule={self.schedule!r:.60} is no function. Pass one that takes the number of "
                "steps taken and returns a factor for the step size, as lambda k: 1 / (1 + k)."
            )
        checks = {"batch": _batches, "momentum": _momenta, "weight_decay": _weight_decays}
        for name, check in checks.items():
            if name != "batch" or self.batch is not None:
                values = axis(name, getattr(self, name), check)
                plain = tuple(values.tolist()) if values.ndim else values.item()
                object.__setattr__(self, name, plain)

    def cells(self) -> list["SGD"]:
        """One optimiser for each combination of the swept settings; weight decay runs fastest."""
        settings = [getattr(self, name) for name in SWEPT]
        if not any(isinstance(setting, tuple) for setting in settings):
            return [self]
        combinations = product(*(s if isinstance(s, tuple) else (s,) for s in settings))
        return [replace(self, **dict(zip(SWEPT, c, strict=True))) for c in combinations]

    def multipliers(self, first: int, stop: int) -> Array:
        """schedule(k) for k from `first` up to `stop`, checked; ones without a schedule."""
        if self.schedule is None:
            return np.ones(stop - first)
        factors = numbers("schedule(k)", [self.schedule(k) for k in range(first, stop)])
        if factors.ndim != 1:
            raise ValueError(f"schedule(k) has shape {factors.shape[1:]}; return one number.")
        for index in np.flatnonzero(~((factors >= 0) & (factors < np.inf))):
            raise ValueError(
                f"schedule({first + index}) is {factors[index]:g}. A schedule multiplies the step "
                "size, so it must return a finite number from 0 up."
            )
        return factors


@dataclass(frozen=True)
class MaskLaw:
    """The shape of a mask's entries, before they are moved to mean p and variance p(1 - p)."""

    name: str
    mean: float
    std: float
    skewness: float
    kurtosis: float  #: the standardised fourth moment, 3 for a Gaussian
    distribution: Any = field(compare=False, repr=False)

    @classmethod
    def of(cls, masks: Any) -> "MaskLaw":
        try:
            with np.errstate(all="ignore"):
                mean, variance, skewness, excess = map(float, masks.stats(moments="mvsk"))
        except (AttributeError, TypeError) as error:
            raise TypeError(
                f"masks={masks!r:.60} is not one frozen scipy.stats distribution. Pass one such as "
                "scipy.stats.norm() or scipy.stats.t(8), or None for Bernoulli masks."
            ) from error
        given = [*map(str, getattr(masks, "args", ()))]
        given += [f"{key}={value}" for key, value in getattr(masks, "kwds", {}).items()]
        name = f"{getattr(masks, 'dist', masks).name}({', '.join(given)})"
        if variance == 0:
            raise ValueError(f"masks={name} is constant, so no scaling gives it variance p(1 - p).")
        # SciPy gives some heavy tails a finite kurtosis, which bounds z⁵ times a falling density.
        with np.errstate(all="ignore"):
            std, far = np.sqrt(variance), np.array([-1e8, 1e8])
            density = std * masks.pdf(mean + std * far) if hasattr(masks, "pdf") else 0
        if not np.isfinite(skewness + excess) or (density * abs(far) ** 5 > 5 * (excess + 3)).any():
            raise ValueError(
                f"masks={name} has no finite fourth moment, so the iterates would have no "
                "variance. Choose lighter tails, such as scipy.stats.t(8)."
            )
        return cls(name, mean, float(std), skewness, excess + 3, masks)


@dataclass(frozen=True)
class Training:
    """One way to train, apart from p and the step size. Its optimiser sweeps nothing."""

    scheme: str = "shared"
    optimizer: SGD = field(default_factory=lambda: PLAIN)
    masks: MaskLaw | None = None  #: None is Bernoulli

    @property
    def regularises(self) -> bool:
        """Whether predictions see the mask. If not, the iterates head for least squares."""
        return self.scheme != "simplified"

    def penalty(self, n: int) -> float:
        """nω/2: the weight decay as scikit-learn's ridge penalty."""
        return n * self.optimizer.weight_decay / 2


def _batches(batch: Any) -> Any:
    if isinstance(batch, list | tuple) and any(size is None for size in batch):
        raise ValueError(
            f"batch={batch} holds None, but a sweep over batch takes whole numbers only. "
            "For every row, list problem.n."
        )
    return whole_numbers("batch", batch, "the number of rows in a step", least=1)


def _momenta(momentum: Any) -> Array:
    values = numbers("momentum", momentum)
    for value in values[~((values >= 0) & (values < 1))].flat:
        raise ValueError(
            f"momentum={value:g} is not allowed. momentum is the share of the last step that the "
            "next one keeps; pass a number in [0, 1)."
        )
    return values


def _weight_decays(weight_decay: Any) -> Array:
    values = numbers("weight_decay", weight_decay)
    for value in values[~((values >= 0) & (values < np.inf))].flat:
        raise ValueError(
            f"weight_decay={value:g} is not allowed. weight_decay is a ridge penalty in PyTorch's "
            "units; pass a finite number from 0 up."
        )
    return values


PLAIN: SGD = SGD()  #: the paper's gradient descent
