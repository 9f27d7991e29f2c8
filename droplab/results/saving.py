"""Keep text whole when results are loaded, joined and saved again.

xarray remembers the width of the text that it loads from netCDF, and cuts to that width at the next
save: "fast" joined to "variance_diverges" comes back as "vari". Storing characters instead avoids
that in netCDF but causes it in Zarr, and cannot help files that are already saved. So importing
droplab makes xarray's encoder forget such a width. It changes nothing else.
"""

from typing import Any

import xarray as xr
from xarray.coding.variables import NonStringCoder

_encode = NonStringCoder.encode


def keep_text_whole() -> None:
    NonStringCoder.encode = _encode_at_any_width  # type: ignore[method-assign,assignment]


def _encode_at_any_width(coder: Any, variable: xr.Variable, name: Any = None) -> xr.Variable:
    if getattr(variable.encoding.get("dtype"), "kind", "") == "U" and variable.dtype.kind in "UOT":
        variable = variable.copy(deep=False)
        del variable.encoding["dtype"]
    return _encode(coder, variable, name)
