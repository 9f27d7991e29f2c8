"""The code behind an explorer: what "Show code" shows is the very text that is run."""

import ast
import textwrap
from collections.abc import Mapping
from typing import Any

_MODULES = {"np": "numpy", "pd": "pandas", "xr": "xarray", "dl": "droplab"}
_LITERALS = (bool, int, float, str, list, tuple, range, type(None))


class Recipe:
    """Python statements that make `dataset` from named settings.

    As in a spreadsheet, a statement runs again only when a name that it reads has changed. The
    source is always droplab's own; a reader's text enters as a value, never as code.

    >>> recipe = Recipe("square = side**2", "dataset = square + extra")
    >>> recipe.run({"side": 3, "extra": 1})
    10
    >>> print(recipe.code())
    side = 3
    extra = 1
    <BLANKLINE>
    square = side**2
    dataset = square + extra
    """

    def __init__(self, *parts: str) -> None:
        self._source = "\n".join(textwrap.dedent(part).strip() for part in parts if part)
        self._statements = [
            (compile(ast.Module([node], []), "<recipe>", "exec"), *_reads_and_writes(node))
            for node in ast.parse(self._source).body
        ]
        self.reads = set().union(*(reads for _, reads, _ in self._statements))
        self._imports = "\n".join(
            f"import {module} as {name}" for name, module in _MODULES.items() if name in self.reads
        )
        self._settings: dict[str, Any] = {}
        self.spelled: dict[str, str] = {}  #: code for settings that have no literal
        self.names: dict[str, Any] = {}
        exec(self._imports, self.names)

    def run(self, settings: Mapping[str, Any]) -> Any:
        """The dataset for these settings. If a statement raises, nothing has changed."""
        settings = {name: value for name, value in settings.items() if name in self.reads}
        old = self._settings
        new = {k: v for k, v in settings.items() if k not in old or not _same(old[k], v)}
        names, changed = self.names | new, set(new)
        for code, reads, writes in self._statements:
            if reads & changed or not old:
                exec(code, names)
                changed |= writes
        self.names, self._settings = names, settings
        return names["dataset"]

    def code(self) -> str:
        """A script that makes the last dataset again."""
        settings = "\n".join(
            f"{name} = {value!r}"
            if isinstance(value, _LITERALS)
            else self.spelled.get(name, f"# `{name}` is the one that you gave the explorer.")
            for name, value in self._settings.items()
        )
        return "\n\n".join(filter(None, [self._imports, settings, self._source]))


def _same(old: Any, new: Any) -> bool:
    return old is new or (isinstance(old, _LITERALS) and type(old) is type(new) and old == new)


def _reads_and_writes(statement: ast.stmt) -> tuple[set[str], set[str]]:
    names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
    reads = {name.id for name in names if isinstance(name.ctx, ast.Load)}
    return reads, {name.id for name in names if isinstance(name.ctx, ast.Store)}
