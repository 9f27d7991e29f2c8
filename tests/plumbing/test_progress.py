import pytest

import droplab as dl
from droplab.plumbing import progress

WIDE = dl.examples.correlated(30, 45, 0.5, observed=True)
TALL = dl.examples.correlated(5000, 2, 0.5, observed=True)
CALLS = {
    "steps": lambda **options: dl.moments(WIDE, 0.7, 1e-3, 3, **options),
    "solving for the limit": lambda **options: dl.limit(WIDE, 0.7, 1e-3, **options),
    "top eigenvalue": lambda **options: dl.stability(WIDE, 0.7, 1e-3, **options),
    "leaving out": lambda **options: dl.cross_validate(TALL, 0.7, **options),
}


@pytest.mark.parametrize("label", CALLS)
def test_slow_theory_shows_a_bar_unless_silenced(label, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_SECONDS", -1)
    CALLS[label](progress=False)
    assert capsys.readouterr().err == ""
    CALLS[label]()
    assert label in capsys.readouterr().err


def test_quick_work_shows_nothing(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_SECONDS", float("inf"))
    CALLS["steps"]()
    assert capsys.readouterr().err == ""
