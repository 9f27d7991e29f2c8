"""Keep every value whole, and every label fit to plot, as results are saved, loaded and joined.

A loaded variable remembers its type, and xarray casts back to it at the next save (its issues 9757
and 9037). So the NaN of an outer join returns as True, and before xarray 2026.12 "fast" joined to
"variance_diverges" returns as "vari". No way of storing results avoids that in both netCDF and
Zarr. Importing droplab therefore makes its own results forget their types as they are opened.
Their text labels then get back the form of `text_labels`.
"""

from functools import lru_cache, wraps
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import StoreBackendEntrypoint


def text_labels(dim: str, names: tuple[str, ...]) -> xr.IndexVariable:
    """xarray plots only text of a fixed width, and Zarr has a standard only for the other kind."""
    labels = _fixed_width(dim, names).copy(deep=False)
    labels.encoding = {"dtype": object}
    return labels


@lru_cache(maxsize=16)  # pandas takes longer over text than a small problem's theory does
def _fixed_width(dim: str, names: tuple[str, ...]) -> xr.IndexVariable:
    return xr.IndexVariable(dim, np.array(names, dtype=str))


def keep_values_whole() -> None:
    open_dataset = StoreBackendEntrypoint.open_dataset  # every format's reader ends here

    @wraps(open_dataset)
    def open_and_forget(*arguments: Any, **options: Any) -> xr.Dataset:
        dataset = open_dataset(*arguments, **options)
        if "droplab_version" in dataset.attrs:
            for name, variable in dataset.variables.items():
                _forget_type(variable)
                if variable.dims == (name,) and variable.dtype.kind in "UT":
                    variable.data = np.array(variable.values.tolist(), dtype=str)
                    variable.encoding["dtype"] = object
        return dataset

    StoreBackendEntrypoint.open_dataset = open_and_forget  # type: ignore[method-assign]


def _forget_type(variable: xr.Variable) -> None:
    """Only its own type. Any other is a packing that somebody asked for."""
    if variable.dtype == variable.encoding.get("dtype"):
        variable.encoding.pop("dtype", None)
        variable.encoding.pop("serializer", None)  # Zarr's, made for that type
