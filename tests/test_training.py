"""A setting that is new to the package is recorded, and no path ignores it."""

from dataclasses import dataclass, fields

import numpy as np
import pytest
import xarray as xr

import droplab as dl
from droplab import training
from droplab.simulation import engines
from droplab.simulation.updates import Iterates
from droplab.theory import long_run, trajectory
from droplab.theory.optimiser import Optimiser

PROBLEM = dl.examples.correlated(12, 3, 0.6, observed=True)
ALPHA = 0.02


@dataclass(frozen=True)
class Geared(dl.SGD):
    """SGD with one more setting, which multiplies the step size, so its results are known."""

    gear: float


def geared(gear, **settings):
    plain = dl.SGD(**settings)
    return Geared(*[getattr(plain, field.name) for field in fields(plain)], gear)


@pytest.fixture(autouse=True)
def gear_is_added_as_the_manual_says(monkeypatch):
    """A field, a filter and an update. No shortcut or closed form hears of it."""
    plain_filter, plain_init = Optimiser.filter, Iterates.__init__

    def filter(self, alpha):
        return plain_filter(self, getattr(self.sgd, "gear", 1) * alpha)

    def init(self, ensemble, seeds):
        plain_init(self, ensemble, seeds)
        self._alpha = getattr(ensemble.training.optimizer, "gear", 1) * self._alpha

    monkeypatch.setitem(training.DEFAULTS, "gear", 1)
    monkeypatch.setattr(Optimiser, "filter", filter)
    monkeypatch.setattr(Iterates, "__init__", init)


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("settings", [{}, {"batch": 4, "momentum": 0.6}])
def test_the_exact_moments_take_no_shortcut_past_it(settings, average):
    def moments(alpha, sgd):
        steps = [0, 3, 50, 10**9]
        return dl.moments(PROBLEM, 0.7, alpha, steps, optimizer=sgd, average=average)

    found = moments(ALPHA, geared(0.5, **settings))
    expected = moments(ALPHA / 2, dl.SGD(**settings))
    np.testing.assert_allclose(found.mse, expected.mse, rtol=1e-7)
    np.testing.assert_allclose(found.beta_mean, expected.beta_mean, rtol=1e-7)


@pytest.mark.parametrize("engine", ["auto", "numba"])
def test_the_compiled_engine_steps_aside(engine, monkeypatch, recwarn):
    pytest.importorskip("numba")
    monkeypatch.setattr(engines, "COMPILE_SECONDS", 0)
    found = dl.simulate(PROBLEM, 0.7, ALPHA, 20, 64, optimizer=geared(0.5), engine=engine)
    expected = dl.simulate(PROBLEM, 0.7, ALPHA / 2, 20, 64, engine="numpy")
    assert found.engine == "numpy"
    np.testing.assert_allclose(found.beta, expected.beta)
    warned = any("the setting gear" in str(warning.message) for warning in recwarn)
    assert warned == (engine == "numba")


@pytest.mark.parametrize(
    "call",
    [
        lambda sgd: dl.limit(PROBLEM, 0.7, ALPHA, optimizer=sgd),
        lambda sgd: dl.stability(PROBLEM, 0.7, optimizer=sgd),
        lambda sgd: dl.tails(PROBLEM, 0.7, ALPHA, optimizer=sgd),
        lambda sgd: dl.estimators(PROBLEM, 0.7, optimizer=sgd),
        lambda sgd: dl.cross_validate(PROBLEM, 0.7, optimizer=sgd),
        lambda sgd: dl.advise(PROBLEM, optimizer=sgd),
        lambda sgd: dl.advise(PROBLEM, optimizer=sgd, steps=20),
    ],
)
def test_what_rests_on_a_closed_form_refuses_it(call):
    with pytest.raises(ValueError, match="gear=0.5 is a setting that .* does not cover"):
        call(geared(0.5))


def test_teaching_it_to_the_long_run_opens_no_other_path(monkeypatch):
    known = long_run.KNOWN_IN_THE_LONG_RUN | {"gear"}
    monkeypatch.setattr(long_run, "KNOWN_IN_THE_LONG_RUN", known)
    monkeypatch.setattr(trajectory, "KNOWN_IN_THE_LONG_RUN", known)
    far = dl.moments(PROBLEM, 0.7, ALPHA, [10**9], optimizer=geared(0.5))
    np.testing.assert_allclose(far.mse, dl.limit(PROBLEM, 0.7, ALPHA / 2).mse, rtol=1e-7)
    with pytest.raises(ValueError, match="that tails does not cover"):
        dl.tails(PROBLEM, 0.7, ALPHA, optimizer=geared(0.5))


def test_at_its_default_it_is_no_obstacle_and_leaves_no_trace():
    found = dl.limit(PROBLEM, 0.7, ALPHA, optimizer=geared(1))
    xr.testing.assert_identical(found, dl.limit(PROBLEM, 0.7, ALPHA))


def test_it_is_saved_and_compare_refuses_a_mismatch(tmp_path):
    def exact(sgd):
        return dl.moments(PROBLEM, 0.7, ALPHA, 5, optimizer=sgd)

    dl.simulate(PROBLEM, 0.7, ALPHA, 5, 500, optimizer=geared(0.5)).to_netcdf(tmp_path / "run.nc")
    run = xr.load_dataset(tmp_path / "run.nc")
    assert run.attrs["gear"] == 0.5
    assert (abs(dl.compare(run, exact(geared(0.5))).z) < 4).all()
    for other, gear in [(None, 1), (geared(0.25), 0.25)]:
        with pytest.raises(ValueError, match=f"run has gear=0.5 but exact has gear={gear}"):
            dl.compare(run, exact(other))
