"""Promises about the package as a whole."""

import doctest
import importlib
import inspect
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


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


def test_the_pins_satisfy_every_dependency(pytestconfig):
    """Binder installs the pins and nothing else."""
    root = pytestconfig.rootpath
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = (root / "binder/requirements.txt").read_text(encoding="utf-8").splitlines()
    pins = dict(line.split()[0].split("==") for line in lines if not line.startswith("#"))
    for requirement in map(Requirement, project["dependencies"]):
        version = pins.get(canonicalize_name(requirement.name))
        assert version and version in requirement.specifier, (
            f"{requirement}: run the command at the top of binder/requirements.txt"
        )
