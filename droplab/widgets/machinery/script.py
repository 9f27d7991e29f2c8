"""Functions and values written out as a script that runs in an empty notebook."""

import ast
import inspect
import textwrap
import zlib
from collections.abc import Callable, Collection, Iterable
from functools import cache, lru_cache
from types import ModuleType

import numpy as np
import pandas as pd
import xarray as xr

import droplab as dl

_MODULES = {"np": np, "pd": pd, "xr": xr, "dl": dl}
_DIABETES_SHAPE = (442, 10)  # it is slow to load, so no other problem is compared with it
#: Values whose `repr` is code that makes them again.
LITERALS = (bool, int, float, str, list, tuple, range, type(None))
MOST_NUMBERS = 50_000  # of a problem that is written out: about a megabyte of text


def assemble(
    functions: Iterable[Callable[..., object]], settings: list[str], lines: list[str]
) -> str:
    """Imports, the functions and their helpers, the settings, and the lines that use them all."""
    imports = set()
    definitions = []
    for function in functions:
        for piece in _definition(function):
            if piece.startswith(("import ", "from ")):
                imports.add(piece)
            elif f"{piece}\n" not in definitions:
                definitions.append(f"{piece}\n")
    body = ["\n".join(settings), "\n".join(lines)]
    for name, module in _MODULES.items():
        if any(f"{name}." in text for text in body):
            imports.add(_import(name, module))
    head = "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
    return "\n\n".join(part for part in (head, *definitions, *body) if part)


def call(function: Callable[..., object], known: Collection[str]) -> str:
    """A call that passes each known name to the parameter of that name."""
    arguments = []
    needs_keywords = False  # as all do that follow a parameter left at its default
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in known:
            needs_keywords = True
        elif needs_keywords or parameter.kind == parameter.KEYWORD_ONLY:
            arguments.append(f"{name}={name}")
        else:
            arguments.append(name)
    return f"{function.__name__}({', '.join(arguments)})"


def assignment(name: str, value: object) -> str:
    if isinstance(value, dl.Problem):
        return _problem(name, value)
    if isinstance(value, pd.DataFrame):
        return f"{name} = pd.DataFrame({value.values.tolist()}, columns={list(value)})"
    return f"{name} = {value!r}"


def _names_read(source: str) -> list[str]:
    names = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Load)]


@cache
def _definition(function: Callable[..., object]) -> tuple[str, ...]:
    """The function's source, after whatever it takes from its module and from other explorers."""
    source = textwrap.dedent(inspect.getsource(function)).strip()
    local = {*function.__code__.co_varnames, *function.__code__.co_cellvars, function.__name__}
    pieces: list[str] = []
    for name in _names_read(source):
        if name not in local and name in function.__globals__:
            pieces += _supply(name, function)
    return (*pieces, source)


def _supply(name: str, function: Callable[..., object]) -> tuple[str, ...]:
    """The code that gives a script this global name of the function's."""
    value = function.__globals__[name]
    shown_whole = (function.__module__, "droplab.widgets.")
    if inspect.isfunction(value) and value.__module__.startswith(shown_whole):
        return _definition(value)
    if inspect.ismodule(value):
        return (_import(name, value),)
    if isinstance(value, LITERALS):
        return (assignment(name, value),)
    knows_its_home = getattr(value, "__name__", "") == name  # as a class or a function does
    home = value.__module__ if knows_its_home else function.__module__
    return (f"from {home} import {name}",)


def _import(name: str, module: ModuleType) -> str:
    return f"import {name}" if name == module.__name__ else f"import {module.__name__} as {name}"


@lru_cache(maxsize=1)  # the listing follows every move of a slider
def _problem(name: str, problem: dl.Problem) -> str:
    if problem.X.shape == _DIABETES_SHAPE and _checksum(problem) == _checksum(
        dl.examples.diabetes()
    ):
        return f"{name} = dl.examples.diabetes()"
    if problem.X.size > MOST_NUMBERS:
        return (
            f"import zlib\n# `{name}` is too large to write out here, so make it first.\n"
            f"assert zlib.crc32({name}.X.tobytes() + {name}.mean_response.tobytes()) == "
            f'{_checksum(problem)}, "not the explorer\'s problem"'
        )
    return _written_out(name, problem)


def _written_out(name: str, problem: dl.Problem) -> str:
    """The problem's numbers in their own units, and the call that makes it from them."""
    design = pd.DataFrame(problem.x_offset + problem.x_scale * problem.X, columns=problem.features)
    intercept = None
    if problem.centred:
        intercept = "centre"
    elif problem.has_bias:
        intercept = "bias"
        design = design.drop(columns="bias")
    lines = [assignment("design", design)]
    if problem.y is None:
        truth = np.asarray(problem.beta_star).tolist()
        making = f"dl.Problem(design, beta_star={truth}, sigma={problem.sigma})"
    else:
        lines.append(f"response = {(problem.y_offset + problem.y).tolist()}")
        making = f"dl.Problem(design, response, intercept={intercept!r})"
    if (problem.x_scale != 1).any():  # only `from_table` standardises, and it must guess nothing
        lines.append(f"table = design.join(pd.Series(response, name={problem.target!r}))")
        choices = f"{problem.target!r}, features=list(design), intercept={intercept!r}, na=[]"
        making = f"dl.Problem.from_table(table, {choices}, totals='keep')"
    return "\n".join([*lines, f"{name} = {making}"])


def _checksum(problem: dl.Problem) -> int:
    return zlib.crc32(problem.X.tobytes() + problem.mean_response.tobytes())
