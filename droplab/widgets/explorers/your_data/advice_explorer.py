"""The explorer of chapter 09: from a reader's file to advice."""

from functools import partial

import ipywidgets as w

import droplab as dl
from droplab.plumbing.arguments import choose
from droplab.widgets.explorers.your_data import cell_memory, sources, table_menus, table_notes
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

#: The first value of each setting that is no choice about the table.
_FIRST: Settings = {
    "scheme": "per_row",
    "batch": 32,
    "drop_last": True,
    "momentum": 0.9,
    "steps": 1000,
    "p": None,
    "other_p": 0.8,
}
_FIRST_FITTING: Settings = {"missing": "drop", "standardize": True, "intercept": "centre"}
#: The training loop, in the order of its menus.
_LOOP = ("standardize", "intercept", "scheme", "batch", "drop_last", "momentum", "steps")
#: The settings whose controls hold every value that they may take. droplab checks the others.
_CHECKED = (*FITTING, "scheme", "drop_last", "other_p")
_PRESETS: Presets = {
    "Full batch, no momentum": {"batch": None, "momentum": 0.0},
    "Shared masks": {"scheme": "shared"},
    "Rate 0.6": {"other_p": 0.4},
}
_HELP = "Where a message says to pass an option, such as header=60, set it here."
_LATEST: dict[cell_memory.Place, "YourData"] = {}  # at each place in the notebook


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
    uploaded = staticmethod(sources.uploaded)  # pasted code fetches its table with these two
    held = staticmethod(sources.held)
    # Beside `settings`, which are those of the advice on show, it keeps two more sets.
    _called: Settings  #: what the cell's call gave or left at its first value
    _asked: Settings  #: what the menus show, with None for whatever droplab is to guess

    def __init__(self, table: TableChoice, settings: Settings) -> None:
        self._called = _FIRST | table.chosen | settings
        place = cell_memory.this_place(table.source.code)
        if place is not None and place in _LATEST:
            table, settings = self._resumed(_LATEST[place], table)
        self._asked = _FIRST | {"table": table}
        compared = c.slider("compare with p", c.KEEP_PROBABILITIES, _FIRST["other_p"])
        controls = table_menus.menus() | {"other_p": compared}
        super().__init__(Advice, Recipe(STEPS), controls, {}, _PRESETS, settings)
        self._arrange()
        self._accept(self.settings)
        if place is not None:
            _LATEST[place] = self

    @property
    def table(self) -> TableChoice:
        """The table that the advice is for, with the reader's choices about it."""
        return self.settings["table"]

    @property
    def problem(self) -> dl.Problem:
        """The problem that the advice is for, which the other explorers take too."""
        return self.table.problem

    @property
    def code(self) -> str:
        """A script that makes `dataset` from the table."""
        return self.recipe.code(problem=self.table.code)

    @property
    def snippets(self) -> dict[str, str]:
        """Scripts for PyTorch, Keras and scikit-learn that end with `coef` and `intercept`."""
        loop = {name: self.settings[name] for name in ("batch", "drop_last", "momentum", "steps")}
        return snippets(self.table, self.dataset, sgd(self.problem, **loop))

    def load(self, name: str, content: bytes) -> None:
        """Take a file's bytes, as an upload does. A bad file only sets `message`."""
        self._use(sources.from_upload(name, content))

    def set(self, **settings: Setting) -> None:
        """Change settings and advise again. If that raises, the explorer stays as it was."""
        if settings.keys() == {"other_p"}:  # the advice stands, and only a mark moves
            self._show(self.settings | c.checked(self.controls, settings))
        else:
            self._advise(self._changed(settings))

    def preset(self, name: str) -> None:
        """Make the changes of one of the `presets`."""
        self._try(**choose("preset", name, self.presets))

    def reset(self) -> None:
        """Go back to the first training loop. The table and its chosen columns stay."""
        self._try(**{name: self._called[name] for name in (*_LOOP, "p", "other_p")})

    # Opening

    def _resumed(self, earlier: "YourData", table: TableChoice) -> tuple[TableChoice, Settings]:
        """The table and settings to open with, when a cell is run again.

        They are the earlier explorer's, except for what has since been edited in the cell.
        """
        edited = {
            name: value
            for name, value in self._called.items()
            if repr(value) != repr(earlier._called.get(name))
        }
        settings = {name: earlier.settings[name] for name in (*_FIRST, *FITTING)}
        settings |= {name: value for name, value in edited.items() if name not in GUESSED}
        if earlier.table.source.code != table.source.code:  # an upload lacks the call's columns
            return earlier.table, settings
        if edited.keys() & GUESSED:  # all or none, since the menus' response may be a new feature
            return table, settings | {name: self._called[name] for name in GUESSED}
        return TableChoice(table.source, earlier.table.chosen), settings

    def _arrange(self) -> None:
        self.panel = self._menus()
        self.alert = w.HTML()
        self.back = c.button("Go back to the earlier advice", lambda: self._advise(self.settings))
        self.notes = w.HTML()
        self.tools.children += (c.button("Save netCDF", partial(self.offer, "nc")),)
        self.link.layout.order = "1"  # so that it stays after the last button
        self.paste = w.Tab([w.HTML() for _ in LIBRARIES], titles=tuple(LIBRARIES))
        shown = [self.picture, self.caption, self.tools, self.listing, self.paste]
        self.advice = w.VBox([self.notes, self._row("other_p"), *shown])
        self.children = self.panel, self.shortcuts, self.alert, self.back, self.advice, self.minder
        self.add_class("droplab-your-data")

    def _menus(self) -> w.VBox:
        self.upload = UploadButton(self.load, lambda name, why: self._report(f"{name}: {why}"))
        diabetes = c.button("Use the diabetes data", lambda: self._use(sources.from_diabetes()))
        tick_all = c.button("All usable", partial(self._try, features=None))
        tick_none = c.button("None", partial(self._try, features=()))
        return w.VBox(
            [
                c.row(self.upload, w.HTML(f"CSV or Excel, up to {UPLOAD_LIMIT_MB} MB"), diabetes),
                w.HTML(c.paragraph(_HELP, "note")),
                self._row(*READING, "target", "groups"),
                c.row(self.controls["features"], tick_all, tick_none),
                self._row("missing", *_LOOP, "p"),
            ]
        )

    def _row(self, *names: str) -> w.Box:
        return c.row(*(self.controls[name] for name in names))

    # From the reader's request to advice, or to a message

    def _use(self, source: sources.Source) -> None:
        """Take another table. The training stays, and what was said of the last table goes."""
        table = TableChoice(source, self._asked["table"].chosen | GUESSED)
        self._asked = self._asked | {"table": table, "p": None}
        self._try()

    def _try(self, **settings: Setting) -> None:
        """Advise, or else leave the menus at what was asked, so that the reader can mend it."""
        try:
            self._asked = self._changed(settings)
            self._advise(self._asked)
        except table_menus.FAULTS as error:
            name = self._asked["table"].source.name
            self._report(f"{name}: {with_controls(str(error))}")

    def _advise(self, settings: Settings) -> None:
        earlier_alert = self.alert.value
        self.alert.value = c.paragraph("Working out the advice…")
        try:
            self._show(settings, refit=True)
        finally:
            self.alert.value = earlier_alert
        self._accept(settings)

    def _accept(self, settings: Settings) -> None:
        """These settings gave the advice on show, so bring all else into line with it."""
        table = settings["table"]
        self._asked = settings | table.chosen
        self.settings = settings | {"target": table.target, "features": table.features}
        self.notes.value = table_notes.notes(table)
        for tab, code in zip(self.paste.children, self.snippets.values(), strict=True):
            tab.value = c.listing(code)
        self._report("")

    def _report(self, fault: str) -> None:
        """Show a fault above the greyed advice, or clear it, and set the menus as asked."""
        self.message = fault
        if fault:
            earlier = f"Below, in grey, is the earlier advice, for {self.dataset.attrs['table']}."
            self.alert.value = c.paragraph(f"{fault}\n{earlier}", "alert")
            self.back.layout.display = None
            self.advice.add_class("droplab-stale")
        else:
            self.alert.value = ""
            self.back.layout.display = "none"
            self.advice.remove_class("droplab-stale")
        with self._placing():
            table_menus.place(self.controls, self._asked)

    # Where it differs from other explorers

    def _changed(self, settings: Settings) -> Settings:
        for name in settings:
            choose("control", name, self.controls)
        checkable = {name: settings[name] for name in _CHECKED if name in settings}
        changes = settings | c.checked(self.controls, checkable)
        table = self._asked["table"].changed(settings)
        slider = {"other_p": self.settings["other_p"]}  # it moves without a new request
        return self._asked | slider | changes | table.chosen | {"table": table}

    def _inputs(self, settings: Settings) -> Names:
        table = settings["table"]
        return {"problem": table.problem, "name": table.source.name} | settings

    def _stated(self) -> dict[str, str]:
        stated = {"table": self.dataset.attrs["table"], "features": len(self.settings["features"])}
        stated |= {name: self.settings[name] for name in ("target", "groups", *_LOOP, "other_p")}
        if self.settings["p"] is not None:
            stated["p"] = self.settings["p"]
        return {name: table_menus.words(name, value) for name, value in stated.items()}

    def _place(self, settings: Settings) -> None:
        c.move(self.controls["other_p"], settings["other_p"])  # `_report` sets the menus

    def _respond(self, name: str, value: Setting) -> None:
        if name == "other_p":
            super()._respond(name, value)
        else:
            self._try(**{name: table_menus.setting(name, value)})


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
    if problem is None:
        return YourData(TableChoice(sources.from_diabetes(), GUESSED | _FIRST_FITTING), settings)
    dl.cross_validate(problem, 0.9)  # refuses anything but an observed problem, and says why
    return YourData(_as_table(problem, name), settings)


def _as_table(problem: dl.Problem, name: str) -> TableChoice:
    """The problem's table, with the choices that fit it as the problem does."""
    source = sources.from_problem(name, problem)
    no_gaps: Settings = {"na": []}  # a problem has none, whatever its numbers look like
    columns = source.read(no_gaps).columns
    chosen = GUESSED | _FIRST_FITTING | no_gaps | {"target": columns[-1]}
    if problem.groups is not None:
        chosen["groups"] = columns[0]
    if problem.has_bias:
        chosen["intercept"] = "bias"
        chosen["standardize"] = bool((problem.x_scale != 1).any())
    return TableChoice(source, chosen)
