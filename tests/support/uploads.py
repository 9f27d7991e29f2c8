"""A small table for the tests of `your_data`, and that explorer without its picture."""

from unittest.mock import Mock

import numpy as np
import pandas as pd

import droplab as dl
from droplab import widgets
from droplab.widgets.explorers.your_data import advice_explorer

NAMES = ["<b>x</b>", "$cost_1$", "_id"]
_rng = np.random.default_rng(5)
TABLE = pd.DataFrame(_rng.normal(size=(25, 3)) + _rng.normal(size=(25, 1)), columns=NAMES).round(3)
TABLE["y"] = (TABLE.sum(axis=1) + 3 * _rng.normal(size=25)).round(3)
#: Nearly 50 + 2a − 3b, so that a wrong intercept or scale is far from the response.
LINE = pd.DataFrame(_rng.normal(size=(30, 2)) * [1, 2] + [2, -1], columns=["a", "b"])
LINE["y"] = 50 + LINE @ [2, -3] + 0.05 * _rng.normal(size=30)


class Undrawn(advice_explorer.Advice):
    """Drawing is most of an explorer's time, so only the tests of the picture pay for it."""

    figure = Mock()

    def __init__(self, data):
        self.update(data)

    def update(self, data):
        self.sentence = self.describe(self.reads(data))

    def jpeg(self):
        return b""


def undrawn(monkeypatch, table=TABLE, **settings):
    monkeypatch.setattr(advice_explorer, "Advice", Undrawn)
    return widgets.your_data(dl.Problem.from_table(table, "y"), **{"steps": 100} | settings)


def csv(table, **options):
    return table.to_csv(index=False, **options).encode()


def run(code):
    exec(code, names := {})
    return names
