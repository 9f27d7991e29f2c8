"""Where a table comes from, and the code that fetches it again."""

import hashlib
import io
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

import droplab as dl
from droplab import tables
from droplab.widgets.machinery import script


@dataclass(eq=False)
class Source:
    """A file's bytes or a DataFrame, and code that names it `source`."""

    name: str
    content: bytes | pd.DataFrame
    code: str
    _last_read: dict[str, pd.DataFrame] = field(default_factory=dict, init=False)

    @cached_property
    def sheets(self) -> list[str]:
        if isinstance(self.content, pd.DataFrame):
            return []
        return tables.sheets(io.BytesIO(self.content))

    def read(self, options: dict) -> pd.DataFrame:
        """The table. It is kept until the options change, since a large file is slow to read."""
        key = repr(options)
        if key not in self._last_read:
            opened = io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content
            self._last_read = {key: tables.read(opened, **options)}
        return self._last_read[key]


#: The bytes of each upload under their checksum, for as long as an explorer holds the source.
_UPLOADS: WeakKeyDictionary[Source, dict[str, bytes]] = WeakKeyDictionary()
#: Likewise, the table of each problem that is too large to write out.
_LARGE_TABLES: WeakKeyDictionary[Source, dict[str, pd.DataFrame]] = WeakKeyDictionary()


def from_upload(name: str, content: bytes) -> Source:
    checksum = _checksum(content)
    code = (
        "from droplab.widgets import YourData\n"
        "# The upload while its explorer holds it, and later the same file from this path.\n"
        f"source = YourData.uploaded({name!r}, checksum={checksum!r})"
    )
    source = Source(name, content, code)
    _UPLOADS[source] = {checksum: content}
    return source


def uploaded(path: str, checksum: str) -> io.BytesIO:
    """The file that was advised on: the upload, or else the one at `path` if it is the same."""
    for upload in _UPLOADS.values():
        if checksum in upload:
            return io.BytesIO(upload[checksum])
    remedy = "Upload it to the explorer again, or give the path of the file that you uploaded."
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path!r} is neither uploaded nor on this computer. {remedy}")
    content = Path(path).read_bytes()
    if _checksum(content) != checksum:
        raise ValueError(f"{path!r} on this computer is not the file that was advised on. {remedy}")
    return io.BytesIO(content)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def from_diabetes() -> Source:
    from sklearn.datasets import load_diabetes

    code = "from sklearn.datasets import load_diabetes\n"
    code += "source = load_diabetes(as_frame=True, scaled=False).frame"
    return Source("diabetes", load_diabetes(as_frame=True, scaled=False).frame, code)


def from_problem(name: str, problem: dl.Problem) -> Source:
    table = _table_of(problem)
    if problem.X.size <= script.MOST_NUMBERS:
        return Source(name, table, script.assignment("source", table))
    checksum = _checksum(repr(list(table)).encode() + table.to_numpy(float).tobytes())
    code = (
        "from droplab.widgets import YourData\n"
        "# The table is too large to write out, so it comes from its explorer.\n"
        f"source = YourData.held(checksum={checksum!r})"
    )
    source = Source(name, table, code)
    _LARGE_TABLES[source] = {checksum: table}
    return source


def held(checksum: str) -> pd.DataFrame:
    """The table of a large problem that an explorer was given."""
    for large in _LARGE_TABLES.values():
        if checksum in large:
            return large[checksum]
    raise ValueError(
        "No explorer holds the table that was advised on. "
        "Run the cell that calls widgets.your_data again, with the same problem."
    )


def _table_of(problem: dl.Problem) -> pd.DataFrame:
    """Any groups, the features and then the response, in their own units."""
    design = problem.x_offset + problem.x_scale * problem.X
    columns = np.c_[design, problem.y_offset + problem.mean_response]
    table = pd.DataFrame(columns, columns=[*problem.features, problem.target])
    if problem.groups is not None:
        table.insert(0, "group", problem.groups, allow_duplicates=True)
    return table.drop(columns="bias") if problem.has_bias else table
