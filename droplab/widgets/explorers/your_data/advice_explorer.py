"""The explorer of chapter 09: from a reader's file to advice."""

from functools import partial

import ipywidgets as w

import droplab as dl
from droplab.plumbing.arguments import choose
from droplab.widgets.explorers.your_data import cell_memory, sources, table_menus
from droplab.widgets.explorers.your_data.advice_plot import Advice
from droplab.widgets.explorers.your_data.advice_recipe import STEPS, sgd
from droplab.widgets.explorers.your_data.remedies import with_controls
from droplab.widgets.explorers.your_data.snippets import LIBRARIES, snippets
from droplab.widgets.explorers.your_data.table_choice import FITTING, GUESSED, READING, TableChoice
from droplab.widgets.explorers.your_data.upload_button import UPLOAD_LIMIT_MB, UploadButton
from droplab.widgets.machinery import controls as c
from droplab.widgets.machinery.controls import Presets, Setting, Settings
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.recipe import Names, Recipe

_TRAINING = {"scheme": "per_row", "batch": 32, "drop_last": True, "momentum": 0.9, "steps": 1000}
_LOOP = ("standardize", "intercept", *_TRAINING)
#: The settings whose controls hold every value that they may take.
_CHECKED = (*FITTING, "scheme", "drop_last", "other_p")
_PRESETS: Presets = {
    "Full batch, no momentum": {"batch": None, "momentum": 0.0},
    "Shared masks": {"scheme": "shared"},
    "Rate 0.6": {"other_p": 0.4},
}
_HELP = "Where a message says to pass an option, such as header=60, set it here."
_ALARMING_LOSS = 0.25  # of the rows
_LATEST: dict[tuple | None, "YourData"] = {}  # at each place in the notebook


class YourData(Explorer):
    """An explorer with menus for a table and its training, and code to paste.

    The menus show what was last asked for. If that failed, `message` says why, and all else is
    the last advice that worked.

    >>> explorer = your_data(features=["bmi", "bp"])
    >>> explorer.load("empty.csv", b"")
    >>> bool(explorer.message), explorer.problem.features
    (True, ('bmi', 'bp'))
    """

    message = ""
    uploaded = staticmethod(sources.uploaded)

    def __init__(self, table: TableChoice, settings: Settings) -> None:
        place = cell_memory.this_place(table.source.code)
        self._called = _TRAINING | {"p": None, "other_p": 0.8} | table.chosen | settings
        if place in _LATEST:
            table, settings = self._resumed(_LATEST[place], table)
        self._asked: Settings = {"table": table, "p": None} | _TRAINING
        slider = c.slider("compare with p", [k / 20 for k in range(1, 21)], 0.8)
        controls = table_menus.menus() | {"other_p": slider}
        super().__init__(Advice, Recipe(STEPS), controls, {}, _PRESETS, settings)
        self._arrange()
        self._accept(self.settings)
        if place:
            _LATEST[place] = self

    def _resumed(self, earlier: "YourData", table: TableChoice) -> tuple[TableChoice, Settings]:
        """Where the cell's earlier explorer was left, but for what has been edited in the cell."""
        edited = {
            name: value
            for name, value in self._called.items()
            if repr(value) != repr(earlier._called.get(name))
        }
        settings = {name: earlier.settings[name] for name in ("missing", *_LOOP, "p", "other_p")}
        settings |= {name: value for name, value in edited.items() if name not in GUESSED}
        left = earlier.settings["table"]
        if left.source.code != table.source.code:  # as after an upload, which lacks its columns
            return left, settings
        if edited.keys() & GUESSED:  # all or none, since the menus' response may be a new feature
            return table, settings | {name: self._called[name] for name in GUESSED}
        return TableChoice(table.source, left.chosen), settings

    def _arrange(self) -> None:
        def row(*names: str) -> w.Box:
            return c.row(*(self.controls[name] for name in names))

        self.upload = UploadButton(self.load, lambda name, why: self._report(f"{name}: {why}"))
        diabetes = c.button("Use the diabetes data", lambda: self._use(sources.from_diabetes()))
        every = c.button("All usable", partial(self._try, features=None))
        none = c.button("None", partial(self._try, features=()))
        self.alert, self.notes = w.HTML(), w.HTML()
        self.back = c.button("Go back to the earlier advice", lambda: self._advise(self.settings))
        self.paste = w.Tab([w.HTML() for _ in LIBRARIES], titles=LIBRARIES)
        self.tools.children += (c.button("Save netCDF", partial(self.offer, "nc")),)
        self.link.layout.order = "1"
        self.panel = w.VBox(
            [
                c.row(self.upload, w.HTML(f"CSV or Excel, up to {UPLOAD_LIMIT_MB} MB"), diabetes),
                w.HTML(c.paragraph(_HELP, "note")),
                row(*READING, "target", "groups"),
                c.row(self.controls["features"], every, none),
                row("missing", *_LOOP, "p"),
            ]
        )
        shown = (self.notes, row("other_p"), self.picture, self.caption, self.tools, self.listing)
        self.advice = w.VBox([*shown, self.paste])
        self.children = self.panel, self.shortcuts, self.alert, self.back, self.advice, self.minder
        self.add_class("droplab-your-data")

    @property
    def problem(self) -> dl.Problem:
        """The problem that the advice is for, which the other explorers take too."""
        return self.settings["table"].problem

    @property
    def code(self) -> str:
        """A script that makes `dataset` from the table."""
        return self.recipe.code(problem=self.settings["table"].code)

    @property
    def snippets(self) -> dict[str, str]:
        """Scripts for PyTorch, Keras and scikit-learn that end with `coef` and `intercept`."""
        loop = {name: self.settings[name] for name in _TRAINING if name != "scheme"}
        return snippets(self.settings["table"], self.dataset, sgd(self.problem, **loop))

    def load(self, name: str, content: bytes) -> None:
        """Take a file's bytes, as an upload does. A bad file only sets `message`."""
        self._use(sources.from_upload(name, content))

    def set(self, **settings: Setting) -> None:
        """Change settings and advise again. If that raises, the explorer stays as it was."""
        if settings.keys() == {"other_p"}:
            self._show(self.settings | c.checked(self.controls, settings))
        else:
            self._advise(self._changed(settings))

    def preset(self, name: str) -> None:
        """Make the changes of one of the `presets`."""
        self._try(**choose("preset", name, self.presets))

    def reset(self) -> None:
        """Go back to the first training loop. The table and its chosen columns stay."""
        self._try(**{name: self._called[name] for name in (*_LOOP, "p", "other_p")})

    def _changed(self, settings: Settings) -> Settings:
        for name in settings:
            choose("control", name, self.controls)
        checked = c.checked(self.controls, {k: settings[k] for k in _CHECKED if k in settings})
        table = self._asked["table"].changed(settings)
        compared = {"other_p": self.settings["other_p"]}
        return self._asked | compared | settings | checked | table.chosen | {"table": table}

    def _inputs(self, settings: Settings) -> Names:
        table = settings["table"]
        return {"problem": table.problem, "name": table.source.name} | settings

    def _stated(self) -> dict[str, str]:
        stated = {name: self.settings[name] for name in ("target", "groups", *_LOOP, "other_p")}
        if self.settings["p"] is not None:
            stated["p"] = self.settings["p"]
        about = {"table": self.dataset.attrs["table"], "features": len(self.settings["features"])}
        return {name: table_menus.words(name, value) for name, value in (about | stated).items()}

    def _place(self, settings: Settings) -> None:
        c.move(self.controls["other_p"], settings["other_p"])

    def _respond(self, name: str, value: Setting) -> None:
        if name == "other_p":
            super()._respond(name, value)
        else:
            self._try(**{name: table_menus.setting(name, value)})

    def _use(self, source: sources.Source) -> None:
        chosen = self._asked["table"].chosen | GUESSED
        self._asked = self._asked | {"table": TableChoice(source, chosen), "p": None}
        self._try()

    def _try(self, **settings: Setting) -> None:
        """Advise, or else leave the menus at what was asked, so that the reader can mend it."""
        try:
            self._asked = self._changed(settings)
            self._advise(self._asked)
        except table_menus.FAULTS as error:
            self._report(with_controls(f"{self._asked['table'].source.name}: {error}"))

    def _advise(self, settings: Settings) -> None:
        before, self.alert.value = self.alert.value, c.paragraph("Working out the advice…")
        try:
            self._show(settings, refit=True)
        finally:
            self.alert.value = before
        self._accept(settings)

    def _accept(self, settings: Settings) -> None:
        table = settings["table"]
        self._asked = settings | table.chosen
        self.settings = settings | {"target": table.target, "features": table.features}
        self.notes.value = _notes(table)
        for tab, code in zip(self.paste.children, self.snippets.values(), strict=True):
            tab.value = c.listing(code)
        self._report("")

    def _report(self, fault: str) -> None:
        earlier = f"Below, in grey, is the earlier advice, for {self.dataset.attrs['table']}."
        self.message = fault
        self.alert.value = c.paragraph(f"{fault}\n{earlier}", "alert") if fault else ""
        self.back.layout.display = None if fault else "none"
        (self.advice.add_class if fault else self.advice.remove_class)("droplab-stale")
        with self._placing():
            table_menus.place(self.controls, self._asked)


def your_data(
    problem: dl.Problem | None = None, name: str = "your problem", **settings: Setting
) -> YourData:
    """From an uploaded table, the diabetes data or an observed problem with a `name`, to advice.

    Controls for the table, as in ``Problem.from_table``: `target`, `features`, `groups`,
    `missing`, `standardize`, `intercept` ("centre" or "bias"), `header`, `sep`, `decimal`, `na`,
    `encoding`, `sheet`, `totals` and `levels`. For the training: `scheme`, `batch` (None, or more
    than there are, is every row), `drop_last`, `momentum` and `steps`. On that budget of steps the
    batches come in reshuffled epochs; with ``steps=None`` each is drawn afresh. `p` is the keep
    probability to advise for, if droplab is not to choose, and `other_p` is one to set beside it.

    While the kernel lives, a cell that is run again keeps its menus and any upload.

    >>> your_data(target="bmi", steps=100).problem.target
    'bmi'
    """
    chosen = GUESSED | {"missing": "drop", "standardize": True, "intercept": "centre"}
    if problem is None:
        return YourData(TableChoice(sources.from_diabetes(), chosen), settings)
    dl.cross_validate(problem, 0.9)  # refuses anything but an observed problem, and says why
    source = sources.from_problem(name, problem)
    chosen["na"] = []  # a problem has no missing values, whatever its numbers look like
    first, *_, chosen["target"] = source.read({"na": []})
    if problem.groups is not None:
        chosen["groups"] = first
    if problem.has_bias:
        chosen |= {"intercept": "bias", "standardize": bool((problem.x_scale != 1).any())}
    return YourData(TableChoice(source, chosen), settings)


def _notes(table: TableChoice) -> str:
    """The table's size and what was done to it, under an alert if many rows were lost."""
    problem, rows = table.problem, len(table.frame)
    count = problem.d - problem.has_bias
    explain = "1 feature explain" if count == 1 else f"{count:,} features explain"
    size = f"{table.source.name}: {problem.n:,} rows and {explain} {problem.target!r}."
    told = [size, *problem.notes]
    if table.picked is not None and table.left_out:  # of which the problem then knows nothing
        reasons = "; ".join(f"{name!r}: {why}" for name, why in table.left_out.items())
        told.append(f"Left out {reasons}.")
    notes = c.paragraph("\n".join(told), "note")
    if rows - problem.n < _ALARMING_LOSS * rows:
        return notes
    gaps = problem.recoding.missing if problem.recoding else {}
    emptiest = max(gaps, key=lambda name: gaps[name])
    remedy = "untick it" if emptiest in table.features else "choose another in its place"
    loss = (
        f"⚠ This advice rests on only {problem.n:,} of the {rows:,} rows, as the others have "
        f"missing values. The emptiest column is {emptiest!r}; to keep more rows, {remedy}."
    )
    return c.paragraph(loss, "alert") + notes
