"""Many points as a long exposure: the more of them in one place, the brighter it is."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import LinearSegmentedColormap
from PIL import Image
from scipy.ndimage import gaussian_filter

from droplab.plots.style import DENSITY, Panel
from droplab.plumbing.arguments import Array

_NIGHT = ["#050818", "#1D2A75", "#1F66C1", "#2BA9E3", "#7FE3EC", "#FFFDF0"]
_PALETTE = LinearSegmentedColormap.from_list("glow", _NIGHT)(np.arange(256), bytes=True)
_ENOUGH_FOR_EVERY_PIXEL = 500_000  # points; fewer are counted in larger cells
_AT_A_TIME = 50_000  # points, to spare memory


class Glow(Artist):
    """Light wherever the points lie, over a whole panel whose limits are already set.

    It paints its own pixels, since `imshow` would take as long as all the rest of a move.
    """

    def __init__(self, ax: Panel, x: Array, y: Array) -> None:
        super().__init__()
        counts = _counts(ax, x, y)
        self._light = Image.fromarray(_light(counts, len(x)))
        self._box = ax.bbox
        self.set(zorder=1.6, in_layout=False)  # over the grid, and under any line

    def draw(self, renderer: RendererBase) -> None:
        zoom = renderer.get_image_magnification()
        size = round(zoom * self._box.width), round(zoom * self._box.height)
        light = self._light.resize(size, Image.Resampling.NEAREST)
        light.putpalette(_PALETTE.tobytes(), "RGBA")
        pixels = np.array(light.convert("RGBA"))
        renderer.draw_image(renderer.new_gc(), self._box.x0, self._box.y0, pixels)


def _counts(ax: Panel, x: Array, y: Array) -> np.ndarray:
    """The number of points in each cell of a grid over the panel, from the bottom row up."""
    left, right, bottom, top = ax.axis()
    grain = DENSITY if len(x) < _ENOUGH_FOR_EVERY_PIXEL else 1  # pixels across a cell
    columns, rows = int(ax.bbox.width / grain), int(ax.bbox.height / grain)
    counts = np.zeros(rows * columns, np.float32)
    for first in range(0, len(x), _AT_A_TIME):
        across = (x[first : first + _AT_A_TIME] - left) / (right - left)
        up = (y[first : first + _AT_A_TIME] - bottom) / (top - bottom)
        seen = (across > 0) & (across < 1) & (up > 0) & (up < 1)
        cells = columns * (rows * up[seen]).astype(int) + (columns * across[seen]).astype(int)
        np.add.at(counts, cells, np.float32(1))
    return counts.reshape(rows, columns)


def _light(counts: np.ndarray, points: int) -> np.ndarray:
    """Each cell's place in the palette."""
    bright = np.quantile(counts[counts > 0], 0.995) if counts.any() else 1
    white = min(1.5 * bright, 1 + points / 300)  # the count that gets about the brightest colour
    # A halo lets a single cell show, and a logarithm lets rare places show beside common ones.
    halo = gaussian_filter(np.sqrt(counts * float(white)), 1.8, radius=5)
    light = np.log1p(1.5 * counts + halo / 10) * float(255 / np.log1p(1.3 * white))
    return light.clip(0, 255).astype(np.uint8)
