import base64
import io

import matplotlib as mpl
import numpy as np
import pytest
from PIL import Image

from droplab.plots import figure, marks


def test_a_figure_displays_as_a_small_dense_picture_with_fixed_text(monkeypatch):
    shown = []
    monkeypatch.setattr(
        "IPython.display.display", lambda *a, **k: shown.append((*a, k["metadata"]))
    )
    fig, (ax, _) = figure(("Up", "x", "y"), ("Down", "x", "y"), alt="A rising line")
    ax.plot([0, 1])
    fig._ipython_display_()
    ((data, metadata),) = shown
    picture = Image.open(io.BytesIO(base64.b64decode(data["image/png"])))
    assert data["text/plain"] == "<Figure>"
    assert metadata["image/png"] == {"width": picture.width // 2, "alt": "A rising line"}
    assert len(data["image/png"]) < 60_000
    assert picture.convert("RGB").getpixel((0, 0)) == (255, 255, 255)  # opaque, for dark themes


def test_pyplot_and_global_settings_are_left_alone():
    before = dict(dict.items(mpl.rcParams))
    fig, (ax,) = figure(("Title", "x", "y"))
    ax.plot([0, 1], label="line")
    assert not ax.legend().get_frame_on()
    assert fig.canvas.manager is None
    assert dict(dict.items(mpl.rcParams)) == before


def test_a_long_title_wraps_outside_its_formulas():
    formula = r"$\tilde\beta_k - \tilde\beta + a + b + c$"
    _, axes = figure(*[(f"The error of the iterate, {formula}, never quite vanishes", "", "")] * 3)
    title = axes[0].get_title("left")
    assert "\n" in title and formula in title


def test_a_figure_needs_a_panel():
    with pytest.raises(ValueError, match="one or more panels"):
        figure()


def test_an_outline_lies_at_one_mahalanobis_distance():
    cov, centre = np.array([[2.0, -0.7], [-0.7, 0.5]]), np.array([3.0, -1.0])
    offsets = np.transpose(marks.outline(centre, cov, 2)) - centre
    np.testing.assert_allclose(np.einsum("ki,ij,kj->k", offsets, np.linalg.inv(cov), offsets), 4)
