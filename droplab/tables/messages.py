"""The wording that the reader's errors and notes share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

OTHER_FORMATS = "Read JSON and other formats with pandas, and pass the DataFrame."
MOST_LISTED = 20  # names in one message; a spectrum has hundreds


def listed(names: Sequence[object]) -> str:
    shown = ", ".join(repr(str(name)) for name in names[:MOST_LISTED])
    return shown + and_more(len(names) - MOST_LISTED)


def and_more(count: int) -> str:
    return f" and {count} more" if count > 0 else ""


def rows_named(index: pd.Index, positions: Sequence[int]) -> str:
    """Such as "line 7 and 2 more" for a file, or "row 7" for a DataFrame."""
    noun = "line" if index.name == "line" else "row"
    return f"{noun} {index[positions[0]]}{and_more(len(positions) - 1)}"


def place(index: pd.Index, positions: Sequence[int]) -> str:
    """Such as "on line 7" or "in row 7"."""
    preposition = "on" if index.name == "line" else "in"
    return f"{preposition} {rows_named(index, positions)}"


def refuse_any(column: pd.Series, faulty: np.ndarray, why: str, argument: str = "") -> None:
    """Raise an error that names the first faulty cell, if there is one.

    For new rows, `argument` names the argument that holds them.
    """
    if not faulty.any():
        return
    first = int(faulty.argmax())
    cell = f"{str(column.iloc[first]).strip()!r:.60} {place(column.index, [first])}"
    if argument:
        raise ValueError(
            f"Column {column.name!r} of {argument} holds {cell}, {why}. "
            "You can correct it, or do without the row."
        )
    raise ValueError(
        f"Column {column.name!r} holds {cell}, {why}. You can correct it, or do without the column."
    )
