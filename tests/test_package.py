"""Promises about the package as a whole."""

import doctest
import importlib
import inspect
import subprocess
import sys

import pytest


def test_importing_droplab_loads_no_heavy_library():
    script = "import sys, droplab; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"matplotlib", "ipywidgets", "sklearn", "numba", "dask", "distributed", "torch"}
    assert "droplab" in loaded
    assert not heavy.intersection(loaded)


def public_callables(module):
    own = [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and inspect.getmodule(value) is module
    ]
    values = {name: getattr(module, name) for name in getattr(module, "__all__", own)}
    return {name: value for name, value in values.items() if callable(value)}


@pytest.mark.parametrize(
    "module", ["droplab", "droplab.examples", "droplab.plots", "droplab.widgets"]
)
def test_every_public_callable_has_a_docstring_with_an_example(module):
    callables = public_callables(importlib.import_module(module))
    examples = doctest.DocTestParser().get_examples
    assert callables
    assert [name for name, value in callables.items() if not examples(value.__doc__ or "")] == []
