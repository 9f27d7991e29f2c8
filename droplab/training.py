"""How a model is trained, described once for the theory and the simulation alike."""

from collections.abc import Callable, Set
from dataclasses import dataclass, field, fields, replace
from itertools import product
from typing import Any, Never

import numpy as np
from numpy.typing import ArrayLike

from droplab.plumbing.arguments import (
    Array,
    Integers,
    axis,
    choose,
    flag,
    numbers,
    require,
    whole_numbers,
)
from droplab.plumbing.memory import require_memory
from droplab.plumbing.progress import track

SCHEMES = ("shared", "per_row", "simplified")
SAMPLINGS = ("subset", "replace", "epochs")
#: The optimiser's settings that a sequence turns into dimensions, in the order of a dataset.
SWEPT = ("batch", "momentum", "weight_decay")
_READ_AT_ONCE = 2**16  #: values of a schedule, between two moves of the progress bar


@dataclass(frozen=True)
class Settings:
    """A value whose fields are the settings of a run, and the only list of them.

    A shortcut or a closed form names the settings that it was written for. It asks `unknown_to`
    whether to step aside, or calls `require_known` if there is no other way to the answer. So a
    new field is never ignored by code that has not heard of it.
    """

    def settings(self) -> dict[str, object]:
        """Every setting by name. Those of a part, such as the optimiser, take its place."""
        found: dict[str, object] = {}
        for each in fields(self):
            value = getattr(self, each.name)
            if isinstance(value, Settings):
                found |= value.settings()
            else:
                found[each.name] = value
        return found

    def changed(self) -> dict[str, object]:
        """The settings in which this differs from the paper's algorithm."""
        return {
            name: value
            for name, value in self.settings().items()
            if name not in DEFAULTS or value != DEFAULTS[name]
        }

    def unknown_to(self, known: Set[str]) -> list[str]:
        """The changed settings that are not among these."""
        return [name for name in self.changed() if name not in known]

    def require_known(self, known: Set[str], what: str, remedy: str) -> None:
        unknown = self.unknown_to(known)
        if unknown:
            name = unknown[0]
            raise ValueError(
                f"{name}={self.settings()[name]!r:.60} is a setting that {what} does not cover. "
                f"Leave it out, or {remedy}."
            )


@dataclass(frozen=True, eq=False)
class Schedule:
    """What a schedule gave for its first steps, so that nothing reads it later than the call."""

    factors: Array

    @classmethod
    def read(cls, schedule: Callable[[int], float], steps: int) -> "Schedule":
        if isinstance(schedule, Schedule):
            return schedule
        require_memory(8 * steps, f"A schedule of {steps:,} steps", "Take fewer steps.")
        factors = np.empty(steps)
        for first in track(range(0, steps, _READ_AT_ONCE), "reading the schedule"):
            ks = range(first, min(first + _READ_AT_ONCE, steps))
            values = numbers("schedule(k)", [schedule(k) for k in ks])
            if values.ndim != 1:
                raise ValueError(f"schedule(k) has shape {values.shape[1:]}; return one number.")
            factors[ks.start : ks.stop] = values
        allowed = (factors >= 0) & (factors < np.inf)
        if not allowed.all():
            k = allowed.argmin()
            raise ValueError(
                f"schedule({k}) is {factors[k]:g}. A schedule multiplies the step size, so it must "
                "return a finite number from 0 up."
            )
        return cls(factors)

    def __call__(self, k: int) -> float:
        return float(self.factors[k])


@dataclass(frozen=True, init=False)
class SGD(Settings):
    r"""The settings of ``torch.optim.SGD`` and of its batches, in PyTorch's units.

    .. math:: z_k = m z_{k-1} + g_k - \tfrac{1}{2} p^2 n \omega \beta_{k-1}, \qquad
        \beta_k = \beta_{k-1} + \alpha \, \texttt{schedule}(k-1) \, z_k

    Here :math:`g_k` is the descent direction of b rows, scaled by n/b. A sequence for `batch`,
    `momentum` or `weight_decay` becomes a dimension of the result.

    :param batch: b, the rows in a step; None is every row.
    :param momentum: m, in [0, 1).
    :param weight_decay: ω. It shrinks a bias too.
    :param schedule: multiplies the step size, with k = 0 for the first step, as in a ``LambdaLR``
        that is stepped after every batch. A call reads it once for each k, before it returns.
    :param sampling: ``"subset"`` (distinct rows, afresh at each step), ``"replace"``, or
        ``"epochs"`` (reshuffled once an epoch; for :func:`simulate` and :func:`advise` only).
    :param drop_last: with ``"epochs"``, False keeps the short last batch, as a ``DataLoader`` and
        Keras's ``fit`` do by default.

    >>> SGD(batch=[8, 32], momentum=0.9).batch
    (8, 32)
    """

    batch: Any  #: None, a number or, like the next two, a tuple to sweep over
    momentum: Any
    weight_decay: Any
    schedule: Callable[[int], float] | None = field(hash=False)  # a callable may have no hash
    sampling: str
    drop_last: bool

    def __init__(
        self,
        batch: ArrayLike | None = None,
        momentum: ArrayLike = 0.0,
        weight_decay: ArrayLike = 0.0,
        schedule: Callable[[int], float] | None = None,
        sampling: str = "subset",
        drop_last: bool = True,
        **uncovered: Never,
    ) -> None:
        if uncovered:
            raise TypeError(
                f"SGD has no {', '.join(uncovered)}. It covers {', '.join(PLAIN.settings())}, "
                "but not Nesterov's momentum, dampening or Adam. "
                "The learning rate is each function's alpha: see from_framework."
            )
        choose("sampling", sampling, dict.fromkeys(SAMPLINGS))
        if schedule is not None and not callable(schedule):
            raise TypeError(
                f"schedule={schedule!r:.60} is no function. Pass one that takes the number of "
                "steps taken and returns a factor for the step size, as lambda k: 1 / (1 + k)."
            )
        if not flag("drop_last", drop_last) and sampling != "epochs":
            raise ValueError(
                f"drop_last=False keeps an epoch's short last batch, but sampling={sampling!r} "
                "has no epochs. Pass sampling='epochs'."
            )
        vars(self).update(
            batch=None if batch is None else _hashable(axis("batch", batch, _batches)),
            momentum=_hashable(axis("momentum", momentum, _momenta)),
            weight_decay=_hashable(axis("weight_decay", weight_decay, _weight_decays)),
            schedule=schedule,
            sampling=sampling,
            drop_last=bool(drop_last),
        )

    def cells(self) -> list["SGD"]:
        """One optimiser for each combination of the swept settings; weight decay runs fastest."""
        swept = [name for name in SWEPT if isinstance(getattr(self, name), tuple)]
        if not swept:
            return [self]
        combinations = product(*(getattr(self, name) for name in swept))
        return [replace(self, **dict(zip(swept, cell, strict=True))) for cell in combinations]

    def read_schedule(self, steps: int) -> "SGD":
        """The same optimiser, with any schedule replaced by its values for this many steps."""
        if self.schedule is None:
            return self
        return replace(self, schedule=Schedule.read(self.schedule, steps))

    def multipliers(self, first: int, stop: int) -> Array:
        """schedule(k) for k from `first` up to `stop`; ones without a schedule."""
        if self.schedule is None:
            return np.ones(stop - first)
        return Schedule.read(self.schedule, stop).factors[first:stop]


@dataclass(frozen=True)
class MaskLaw:
    """The shape of a mask's entries, before they are moved to mean p and variance p(1 - p)."""

    name: str
    mean: float
    std: float
    skewness: float
    kurtosis: float  #: the standardised fourth moment, 3 for a Gaussian
    distribution: Any = field(compare=False, repr=False)  #: SciPy's two kinds share no type

    @classmethod
    def of(cls, masks: Any) -> "MaskLaw":
        try:
            with np.errstate(all="ignore"):
                law = cls._described(masks)
        except (AttributeError, TypeError) as error:
            raise TypeError(
                f"masks={masks!r:.60} is not one scipy.stats distribution with its parameters set. "
                "Pass one such as scipy.stats.Normal() or scipy.stats.t(8), or None for Bernoulli "
                "masks."
            ) from error
        if law.std == 0:
            raise ValueError(
                f"masks={law.name} is constant, so no scaling gives it variance p(1 - p)."
            )
        if not law.has_four_moments():
            raise ValueError(
                f"masks={law.name} has no finite fourth moment, so the iterates would have no "
                "variance. Choose lighter tails, such as scipy.stats.t(8)."
            )
        return law

    @classmethod
    def _described(cls, masks: Any) -> "MaskLaw":
        """From either kind of SciPy's distributions."""
        if hasattr(masks, "icdf"):  # the newer kind
            name = " ".join(str(masks).split())
            moments = masks.mean(), masks.variance(), masks.skewness(), masks.kurtosis()
            mean, variance, skewness, kurtosis = map(float, moments)
        else:
            given = [str(value) for value in getattr(masks, "args", ())]
            given += [f"{key}={value}" for key, value in getattr(masks, "kwds", {}).items()]
            name = f"{getattr(masks, 'dist', masks).name}({', '.join(given)})"
            mean, variance, skewness, excess_kurtosis = map(float, masks.stats(moments="mvsk"))
            kurtosis = excess_kurtosis + 3
        return cls(name, mean, float(np.sqrt(variance)), skewness, kurtosis, masks)

    @np.errstate(all="ignore")
    def has_four_moments(self) -> bool:
        """SciPy gives some heavy tails a finite kurtosis, so the density is asked as well."""
        if not np.isfinite(self.skewness + self.kurtosis):
            return False
        if not hasattr(self.distribution, "pdf"):
            return True
        # At z deviations out, a falling density is at most 5 × kurtosis / z⁵.
        z = np.array([-1e8, 1e8])
        density = self.std * self.distribution.pdf(self.mean + self.std * z)
        return not (density * abs(z) ** 5 > 5 * self.kurtosis).any()


@dataclass(frozen=True)
class Training(Settings):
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


def _hashable(values: Array) -> float | tuple[float, ...]:
    return tuple(values.tolist()) if values.ndim else values.item()


def _batches(batch: ArrayLike) -> Integers:
    if isinstance(batch, list | tuple) and any(size is None for size in batch):
        raise ValueError(
            f"batch={batch} holds None, but a sweep over batch takes whole numbers only. "
            "For every row, list problem.n."
        )
    return whole_numbers("batch", batch, "the number of rows in a step", least=1)


def _momenta(momentum: ArrayLike) -> Array:
    values = numbers("momentum", momentum)
    meaning = "the share of the last step that the next one keeps"
    require("momentum", values, (values >= 0) & (values < 1), meaning, "a number in [0, 1)")
    return values


def _weight_decays(weight_decay: ArrayLike) -> Array:
    values = numbers("weight_decay", weight_decay)
    allowed = (values >= 0) & (values < np.inf)
    meaning = "a ridge penalty in PyTorch's units"
    require("weight_decay", values, allowed, meaning, "a finite number from 0 up")
    return values


PLAIN: SGD = SGD()  #: the paper's gradient descent
DEFAULTS: dict[str, object] = Training().settings()
