"""What a plot reads from its dataset, declared by name and type."""

from typing import get_type_hints

import xarray as xr


class Values:
    """The variables, coordinates and attributes that a subclass declares, and no others.

    They are plain arrays and numbers, which are far quicker to reach than a dataset's.

    >>> class Level(Values):
    ...     height: float
    >>> print(Level(xr.Dataset({"height": 2.5})).height)
    2.5
    """

    def __init__(self, data: xr.Dataset) -> None:
        for name in get_type_hints(type(self)):
            if name in data.variables:
                setattr(self, name, data.variables[name].values[()])
            elif name in data.attrs:
                setattr(self, name, data.attrs[name])
            elif not self.may_lack(name):
                raise KeyError(f"{type(self).__name__} declares {name!r}, which the dataset lacks.")

    def may_lack(self, name: str) -> bool:
        return False
