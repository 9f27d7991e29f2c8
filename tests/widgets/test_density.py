import io

import nbformat
import numpy as np
import pytest
import xarray as xr
from claims import CLAIMS, false_claims, quoted
from PIL import Image
from run_notebooks import BOOK
from tours import TRAPS, check_tour, each, tour, tours, training

import droplab as dl
from droplab import plots, widgets
from droplab.plots.glow import Glow
from droplab.widgets.explorers.density import index_in_the_plane

TRAPS["density"] = [
    {"correlation": 0.0},
    {"correlation": 0.0, "alpha": 2.0},
    {"alpha": 1.8},
    {"alpha": 2.0},
    {"alpha": 2.1},
    {"p": 0.9, "alpha": 1.4},
    {"p": 0.95, "alpha": 1.4},
    {"p": 0.05, "alpha": 2.0},
]
SAID = CLAIMS | {
    "no cloud|wander": lambda run, _: not run.converges,
    "single runs diverge": lambda run, data: np.median(data.sq_error[-1]) > data.sq_error[0].min(),
    "no tail|leaves the target|stay on it": lambda run, _: not run.is_noisy,
    "falls steeply|ellipse\\.|exact ellipse": lambda run, _: run.fate == "floor",
    "no ellipse": lambda run, _: not run.converges,
}


@tours("density")
def test_every_stop_is_legible_and_true(name, design):
    def faults(scene):
        for text in (*scene.titles, *scene.legend, *scene.literal, scene.sentence):
            yield from false_claims(text, training(scene), scene.data, SAID)

    check_tour(name, design)
    assert each(tour(name, design), faults) == []


def test_a_power_law_is_claimed_only_where_the_runs_follow_it():
    claimed = [scene for scene in tour("density", "toy") if "power law" in scene.titles[1]]
    assert len(claimed) >= 5
    for scene in claimed:
        # Beyond a far distance t, the mean of log(distance/t) is 1/κ: Hill's estimate.
        distances = np.sort(np.sqrt(scene.data.sq_error.values), axis=None)[-3000:]
        measured = 1 / np.log(distances / distances[0]).mean()
        assert quoted(scene.sentence, "κ is about #") == [pytest.approx(measured, rel=0.2)]


def test_an_index_that_the_sample_cannot_decide_is_said_to_be_unknown(monkeypatch):
    undecided = xr.Dataset({"tail_index": np.nan})
    monkeypatch.setattr(dl, "tails", lambda *_: undecided)
    explorer = widgets.density(dl.examples.two_features(observed=True), alpha=1.8)
    assert "too hard to sample" in explorer.sentence
    assert "predicted slope −κ" not in explorer.figure.axes[1].get_legend_handles_labels()[1]


@pytest.mark.parametrize(
    ("p", "alpha", "index"),
    [(0.7, 1.3, np.inf), (0.7, 1.4, 6.454), (0.7, 1.8, 0.4), (0.7, 2.1, 0), (0.2, 1.8, 3.141)],
)
def test_the_toy_has_the_index_of_a_finer_grid(p, alpha, index):
    found = widgets.density(p=p, alpha=alpha).dataset.tail_index.item()
    assert found == pytest.approx(index, rel=0.02)


def test_a_small_step_fills_the_ellipse_as_a_normal_cloud_would():
    scene = next(scene for scene in tour("density", "toy") if scene.preset == "Nearly normal")
    assert quoted(scene.sentence, "spend #% of") == [pytest.approx(95, abs=1)]
    exact = dl.limit(scene.problem, 0.7, 0.02).mse.item()
    assert scene.data.sq_error.mean() == pytest.approx(exact, rel=0.1)
    assert scene.data.normal_sq_error.mean() == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("dpi", [60, 200])
def test_light_falls_where_the_points_are(dpi):
    fig, (ax,) = plots.figure(("", "", ""))
    ax.axis((0, 1, 0, 1))
    ax.add_artist(Glow(ax, np.r_[[0.2] * 9, np.inf, np.nan], np.r_[[0.7] * 9, 0, 0]))
    fig.savefig(file := io.BytesIO(), dpi=dpi)
    pixels = np.array(Image.open(file).convert("L"))[::-1]
    left, bottom, right, top = (ax.bbox.extents * dpi / fig.dpi).astype(int) + [3, 3, -3, -3]
    panel = pixels[bottom:top, left:right]
    brightest = np.unravel_index(panel.argmax(), panel.shape)
    assert np.divide(brightest, panel.shape) == pytest.approx([0.7, 0.2], abs=0.02)


@pytest.mark.parametrize("correlation", [-0.4, 0.3, 0.5, 0.6, 0.8])
def test_where_single_masks_reflect_runs_stay_just_if_the_two_factors_shrink(correlation):
    """At α = 2 an error meets the full mask's factors 2c + 1 and 2c − 1 equally often."""
    problem = dl.examples.two_features(correlation, observed=True)
    stays = abs(4 * correlation**2 - 1) < 1
    for p in (0.3, 0.85, 0.95):
        assert (index_in_the_plane(problem, p, 2) > 0) == stays
    assert index_in_the_plane(problem, 0.85, 2.1) == 0


def test_chapter_twelves_ladder_agrees_with_the_explorer_on_where_runs_leave():
    names = {}
    cells = nbformat.read(BOOK / "12-what-the-ellipse-hides.ipynb", 4).cells
    for cell in cells:
        if cell.id in ("12-01", "12-03", "12-16", "12-17"):  # the ladder, and what it needs
            exec(cell.source, names)
    ps, alphas, exponents = names["ladder_exponents"](0.5)
    ladder = xr.DataArray(exponents, {"alpha": alphas, "p": ps})

    stops = ladder.sel(alpha=[1.4, 1.5, 1.6, 1.8, 2, 2.2], p=np.arange(1, 21) / 20)
    assert (stops.sel(alpha=2, p=slice(0.95)) < 0).all()
    # Over ten seeds, the ladder's exponents have standard errors of up to 0.006.
    is_on_the_border = abs(stops) < 2 * 0.006
    assert is_on_the_border.mean() < 0.05
    for exponent in stops.where(~is_on_the_border).stack(stop=["alpha", "p"]).dropna("stop"):
        index = index_in_the_plane(names["problem"], exponent.p.item(), exponent.alpha.item())
        assert (index > 0) == (exponent < 0)
