"""The explorer of chapter 09: from a reader's file to advice."""

import io
from collections.abc import Mapping
from functools import partial
from typing import Any

import ipywidgets as w
import numpy as np

import droplab as dl
from droplab import tables
from droplab.arguments import choose
from droplab.plots.advice import Advice
from droplab.widgets import controls as c
from droplab.widgets.explorer import Explorer
from droplab.widgets.file_button import FileButton
from droplab.widgets.recipe import Recipe
from droplab.widgets.snippets import snippets
from droplab.widgets.step_sizes import phase_diagram

_ADVICE = """
    problem = dl.Problem.from_table(table, target, features=features, missing=missing)
    advice = dl.advise(problem, scheme=scheme)
    p = advice.p.item()
    odds = np.geomspace(min(0.01, p / 2), 1e4, 25 if problem.d > 40 else 73)
    p_grid = np.unique([*odds / (1 + odds), p, 1])
    p_map = np.r_[(odds / (1 + odds))[:: 6 if problem.d > 40 else 3], 1]
    errors = dl.cross_validate(problem, p_grid).loo_error.rename(p="p_grid")
"""
_TOGETHER = """
    path = dl.estimators(problem, p_grid).weights.rename(p="p_grid")
    fit = dl.estimators(problem, p).drop_vars("beta_tilde_cov").assign(weights_path=path)
    found = advice.assign(**fit, **phases, loo_path=errors).assign_attrs(
        target=problem.target, notes=" ".join(problem.notes)
    )
    other = dl.cross_validate(problem, other_p).loo_error.rename(p="other_p")
    dataset = found.assign(other_loo_error=other)
"""
_DIABETES = """from sklearn.datasets import load_diabetes
table = load_diabetes(as_frame=True, scaled=False).frame"""
_FROM_PROBLEM = """import pandas as pd
# `problem` is the one that you gave the explorer.
table = pd.DataFrame(problem.x_offset + problem.x_scale * problem.X, columns=problem.features)
table.insert(problem.d, problem.target, problem.y_offset + problem.y, allow_duplicates=True)"""
#: What reading or fitting a faulty table raises.
_FAULTS = (ValueError, TypeError, RuntimeError)


class Source:
    """A table, the code that reads it, and the columns that could be its response."""

    def __init__(self, name: str, table: Any, code: str) -> None:
        self.name, self.table, self.code = name, tables.read(table), code
        self.responses = tuple(tables.numeric_columns(self.table))
        if not self.responses:
            raise ValueError("No column holds numbers that vary, so there is no response.")

    def others(self, target: str) -> tuple[str, ...]:
        return tuple(name for name in self.table if name != target)

    def usable(self, target: str) -> tuple[str, ...]:
        left_out = tables.left_out(self.table, target)
        return tuple(name for name in self.others(target) if name not in left_out)

    def first_choice(self) -> dict[str, Any]:
        """The last column of numbers that is no yes-or-no flag, explained by all the others."""
        target = max(self.responses[::-1], key=lambda name: self.table[name].nunique() > 2)
        return {"target": target, "features": self.usable(target)}


class YourData(Explorer):
    """An explorer whose table can change. `message` says what is wrong with the last request."""

    message = ""
    children: tuple[w.Widget, ...]

    def __init__(self, problem: dl.Problem | None, initial: Mapping[str, Any]) -> None:
        self._source = self._shown = self._first_source = (
            _diabetes() if problem is None else _table_of(problem)
        )
        self._alert, self._notes, self._paste = w.HTML(), w.HTML(), w.HTML()
        first = self._source.first_choice()
        masks = {"one per row (PyTorch, Keras)": "per_row", "shared (the paper)": "shared"}
        controls = {
            "target": c.menu("response", [first["target"]], first["target"]),
            "missing": c.menu("missing values", {"drop rows": "drop", "refuse": "raise"}, "drop"),
            "scheme": c.menu("masks", masks, "per_row"),
            "other_p": c.slider("compare with p", [k / 20 for k in range(1, 21)], 0.8),
            "features": w.SelectMultiple(rows=6, **c.labelled("features")),
        }
        controls["features"].tooltip = "Ctrl-click, or Ctrl and an arrow key and then Space"
        self.controls, self._moving = controls, False
        self._place(first)
        if initial.get("target") in self._source.responses:
            initial = {"features": self._source.usable(initial["target"]), **initial}
        presets: dict[str, Any] = {
            "Shared masks": {"scheme": "shared"},
            "Rate 0.6": {"other_p": 0.4},
        }
        super().__init__(
            Advice,
            Recipe(_ADVICE, {"phases": phase_diagram}, _TOGETHER),
            controls,
            {},
            presets,
            initial,
        )
        self.upload = FileButton(self.load, lambda name, why: self._report(f"{name}: {why}"))
        limit = w.HTML(f"up to {self.upload.limit / 10**6:g} MB")
        sources = c.row(self.upload, limit, c.button("Use the diabetes data", self._use_diabetes))
        *singles, features = controls.values()
        choices = c.row(w.VBox(singles, layout={"max_width": "100%"}), features)
        self.tools.children = (
            *self.tools.children[:-1],
            c.button("Save netCDF", partial(self.offer, "nc")),
            self.tools.children[-1],
        )
        self.children = (
            sources,
            self._alert,
            choices,
            self._notes,
            *self.children[1:],
            self._paste,
        )

    @property
    def problem(self) -> dl.Problem:
        """The problem that the advice is for."""
        return self._recipe.names["problem"]

    @property
    def snippets(self) -> dict[str, str]:
        """The advice as code for PyTorch, Keras and scikit-learn."""
        return snippets(self.dataset)

    def load(self, name: str, content: bytes) -> None:
        """Take a file's bytes, as an upload does. A bad file only sets `message`."""
        try:
            self._use(Source(name, io.BytesIO(content), f"table = {name!r}"))
        except _FAULTS as error:
            self._report(f"{name}: {error}")

    def preset(self, name: str) -> None:
        self.set(**choose("preset", name, self.presets))

    def fit_axes(self) -> None:
        self._source = self._shown
        super().fit_axes()

    def reset(self) -> None:
        self._source = self._first_source
        self._show(self._first)

    def set(self, **settings: Any) -> None:
        # From the controls, which may be ahead of the picture while a table is being mended.
        wanted = {name: control.value for name, control in self.controls.items()}
        if settings.keys() == {"other_p"}:  # a move on the picture, so back to the pictured table
            self._source, wanted = self._shown, dict(self.settings)
        wanted |= self._checked(settings)
        if "target" in settings and "features" not in settings:
            kept = {*wanted["features"], self._response}
            wanted["features"] = tuple(
                n for n in self._source.others(wanted["target"]) if n in kept
            )
            self._place(wanted)
        self._show(wanted)

    def _checked(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        checked = c.checked(self.controls, settings)
        if "features" in checked:
            names = np.atleast_1d(checked["features"]).tolist()
            columns = {name: name for name in self._source.table}
            checked["features"] = tuple(choose("features", name, columns) for name in names)
        return checked

    def _use(self, source: Source) -> None:
        self._source = source
        # Even if the fit then fails, so that the reader can leave a faulty column out.
        self._place(source.first_choice())
        self.set()

    def _use_diabetes(self) -> None:
        self._use(_diabetes())

    def _show(
        self,
        settings: dict[str, Any],
        refit: bool = False,
        progress: bool = False,
        fixed: Any = None,
    ) -> None:
        source = self._source
        changed = {key for key in settings if settings[key] != self.settings[key]}
        if refit := refit or source is not self._shown or bool(changed - {"other_p"}):
            self._alert.value = c.paragraph("Working out the advice…")
        self._fixed["table"] = source.table
        try:
            super()._show(settings, refit, progress)
        finally:
            self.message = self._alert.value = ""
        self._shown = source
        problem, self._recipe.spelled["table"] = self.problem, source.code
        size = f"{problem.n:,} rows and {problem.d:,} features explain {problem.target!r}."
        left_out = tables.left_out(source.table, problem.target)
        unused = [
            f"Left out {k!r}: {v}." for k, v in left_out.items() if k not in settings["features"]
        ]
        self._notes.value = c.paragraph(
            "\n".join([f"{source.name}: {size}", *unused, *problem.notes]), "note"
        )
        self._paste.value = c.paragraph(
            "To paste. X holds the features as coded above, each centred and scaled to variance 1; "
            "y is the centred response.",
            "note",
        ) + c.listing("\n\n".join(f"# {key}\n{code}" for key, code in self.snippets.items()))
        self._list_code()

    def _place(self, settings: Mapping[str, Any]) -> None:
        self._response = settings["target"]
        offered = {
            "target": self._source.responses,
            "features": self._source.others(self._response),
        }
        self._moving = True
        for name, options in offered.items():
            if self.controls[name].options != options:
                self.controls[name].options = options
        super()._place(settings)

    def _moved(self, name: str, change: Any) -> None:
        if not self._moving:
            try:
                self.set(**{name: change.new})
            except _FAULTS as error:
                self._report(str(error))

    def _report(self, fault: str) -> None:
        self.message = fault
        self._alert.value = c.paragraph(f"{fault}\nBelow is the last advice that worked.", "alert")


def your_data(problem: dl.Problem | None = None, **settings: Any) -> YourData:
    """From an uploaded table, the diabetes data or an observed problem to advice.

    Controls: `target`, `features`, `missing`, `scheme`, and `other_p`, a keep probability to set
    beside the advised one. ``explorer.dataset`` holds all of :func:`droplab.advise`.

    >>> explorer = your_data(features=["bmi", "bp"])
    >>> explorer.load("empty.csv", b"")
    >>> bool(explorer.message), explorer.problem.features
    (True, ('bmi', 'bp'))
    """
    return YourData(problem, settings)


def _diabetes() -> Source:
    return _made_by("diabetes", _DIABETES)


def _table_of(problem: dl.Problem) -> Source:
    dl.cross_validate(problem, 0.9)  # refuses anything but an observed problem, and says why
    return _made_by("your problem", _FROM_PROBLEM, problem=problem)


def _made_by(name: str, code: str, **names: Any) -> Source:
    exec(code, names)
    return Source(name, names["table"], code)
