"""Keep every value whole when results are loaded, joined and saved again.

A loaded variable remembers its type, and xarray casts back to it at the next save (its issues 9757
and 9037). So the NaN of an outer join returns as True, and before xarray 2026.12 "fast" joined to
"variance_diverges" returns as "vari". No way of storing results avoids that in both netCDF and
Zarr. Importing droplab therefore makes its own results forget their types as they are opened.
"""

from functools import wraps
from typing import Any

import xarray as xr
from xarray.backends import StoreBackendEntrypoint


def keep_values_whole() -> None:
    open_dataset = StoreBackendEntrypoint.open_dataset  # every format's reader ends here

    @wraps(open_dataset)
    def open_and_forget(*arguments: Any, **options: Any) -> xr.Dataset:
        dataset = open_dataset(*arguments, **options)
        if "droplab_version" in dataset.attrs:
            for variable in dataset.variables.values():
                # Any other type is a packing that somebody asked for.
                if variable.dtype == variable.encoding.get("dtype"):
                    variable.encoding.pop("dtype", None)
                    variable.encoding.pop("serializer", None)  # Zarr's, made for that type
        return dataset

    StoreBackendEntrypoint.open_dataset = open_and_forget  # type: ignore[method-assign]
