"""One small call of `simulate` and of `moments`, which a test changes by keyword."""

import droplab as dl

MODEL = dl.examples.correlated(7, 3, 0.6)
OBSERVED = dl.examples.correlated(7, 3, 0.6, observed=True)
CALL = {"problem": MODEL, "p": 0.8, "alpha": 0.02, "steps": 10, "seeds": 20}


def simulate(**changes):
    return dl.simulate(**{**CALL, **changes})


def moments(**changes):
    return dl.moments(**{k: v for k, v in {**CALL, **changes}.items() if k != "seeds"})
