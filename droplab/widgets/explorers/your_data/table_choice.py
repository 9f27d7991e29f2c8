"""What a reader chose about their table, as a problem and as the code that makes it."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

import droplab as dl
from droplab import tables
from droplab.plumbing.arguments import as_list, choose
from droplab.widgets.explorers.your_data.sources import Source
from droplab.widgets.machinery.controls import Settings

READING = ("header", "sep", "decimal", "na", "encoding", "sheet", "totals", "levels")
COLUMNS = ("target", "groups", "features")
FITTING = ("missing", "standardize", "intercept")
#: The choices that belong to one table, each left to droplab.
GUESSED: Settings = dict.fromkeys(READING + COLUMNS)
#: These speak of one sheet's lines and columns, so they would misread another.
_OF_ONE_SHEET = ("header", "totals", "levels")


@dataclass(frozen=True, eq=False)
class TableChoice:
    """A source, and arguments of ``Problem.from_table``. None leaves one to droplab.

    So does the name of a column that this reading of the source does not have.
    """

    source: Source
    chosen: Settings

    def changed(self, settings: Settings) -> "TableChoice":
        """With those of the settings that concern the table, whose columns must exist."""
        changes = {name: value for name, value in settings.items() if name in self.chosen}
        if not changes:
            return self  # which keeps its problem, so the recipe need not start again
        if changes.get("features") is not None:
            changes["features"] = [str(name) for name in as_list(changes["features"])]
        new = TableChoice(self.source, self.chosen | self._consequences(changes) | changes)
        new._require_columns(changes)
        return new

    def _require_columns(self, changes: Settings) -> None:
        if changes.get("target") is not None:
            choose("target", changes["target"], dict.fromkeys(self.responses))
        if not isinstance(changes.get("groups"), range | None):
            choose("groups", changes["groups"], dict.fromkeys(self.frame))
        for name in changes.get("features") or ():
            choose("features", name, dict.fromkeys(self.others))

    def _consequences(self, changes: Settings) -> Settings:
        """What follows from these changes, unless they say otherwise."""
        if changes.get("sheet", self.chosen["sheet"]) != self.chosen["sheet"]:
            return dict.fromkeys(_OF_ONE_SHEET)
        is_same_reading = changes.keys().isdisjoint(READING)
        if "target" in changes and is_same_reading and self.picked is not None:
            # The old response could not be ticked, so the reader never chose to leave it out.
            features = dict.fromkeys([*self.chosen["features"], self.target])
            return {"features": list(features)}
        return {}

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.source.read(self._reading())

    @cached_property
    def groups(self) -> str | range | None:
        groups = self.chosen["groups"]
        if isinstance(groups, range):  # every row apart, however many there are
            return range(len(self.frame))
        return groups if groups in self.frame else None

    @cached_property
    def responses(self) -> list[str]:
        """The columns that could be the response."""
        names = [name for name in tables.numeric_columns(self.frame) if name != self.groups]
        if not names:
            raise ValueError("No column holds numbers that vary, so there is no response.")
        return names

    @cached_property
    def target(self) -> str:
        """By default, the last well-filled column of numbers that is no yes-or-no flag."""
        if self.chosen["target"] in self.responses:
            return self.chosen["target"]
        frame = self.frame
        filled = [name for name in self.responses if frame[name].count() > len(frame) / 2]
        candidates = filled or self.responses
        graded = [name for name in candidates if frame[name].nunique() > 2]
        return (graded or candidates)[-1]

    @cached_property
    def others(self) -> list[str]:
        """The columns that could be features."""
        return [name for name in self.frame if name not in (self.target, self.groups)]

    @cached_property
    def picked(self) -> list[str] | None:
        """The features that the reader ticked, or None if droplab is to choose."""
        names = self.chosen["features"]
        if names is None or not set(names) <= set(self.frame):
            return None
        return [name for name in names if name in self.others]

    @cached_property
    def left_out(self) -> dict[str, str]:
        """The columns that cannot serve as features, each with the reason."""
        labels = self.groups if isinstance(self.groups, str) else None
        return tables.left_out(self.frame, self.target, self.picked, labels)

    @cached_property
    def features(self) -> tuple[str, ...]:
        if self.picked is not None:
            return tuple(self.picked)
        return tuple(name for name in self.others if name not in self.left_out)

    @cached_property
    def problem(self) -> dl.Problem:
        return dl.Problem.from_table(self.frame, self.target, **self._fitting())

    @property
    def code(self) -> str:
        """Lines that make `problem` again."""
        # Python writes an infinity as `inf`, which it cannot read without an import.
        infinity = "from math import inf\n" if "inf" in repr(self.chosen["na"]) else ""
        return (
            f"{infinity}from droplab import tables\n{self.source.code}\n"
            f"table = tables.read(source{_keywords(self._reading())})\n"
            f"problem = dl.Problem.from_table(table, {self.target!r}{_keywords(self._fitting())})"
        )

    def _reading(self) -> Settings:
        """The options for `tables.read`, which keeps a column of groups' labels as text."""
        names = list(READING)
        if isinstance(self.chosen["groups"], str):
            names.append("groups")
        return {name: self.chosen[name] for name in names if self.chosen[name] is not None}

    def _fitting(self) -> Settings:
        """The options for `Problem.from_table`."""
        columns = {"features": self.picked, "groups": self.groups}
        given = {name: value for name, value in columns.items() if value is not None}
        return given | {name: self.chosen[name] for name in FITTING}


def _keywords(arguments: Settings) -> str:
    return "".join(f", {name}={value!r}" for name, value in arguments.items())
