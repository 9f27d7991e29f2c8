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
LITERALS = (bool, int, float, str, list, tuple, range, type(None))
MOST_NUMBERS = 50_000  # of a problem that is written out: about a megabyte of text


def assemble(
    functions: Iterable[Callable[..., object]], settings: list[str], lines: list[str]
) -> str:
    """Imports, the functions and their helpers, the settings, and the lines that use them all."""
    needed = dict.fromkeys(piece for function in functions for piece in _definition(function))
    imports = {piece for piece in needed if piece.startswith(("import ", "from "))}
    body = ["\n".join(settings), "\n".join(lines)]
    imports |= {
        _import(name, module)
        for name, module in _MODULES.items()
        if any(f"{name}." in text for text in body)
    }
    definitions = [f"{piece}\n" for piece in needed if piece not in imports]
    head = "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
    return "\n\n".join(filter(None, [head, *definitions, *body]))


def call(function: Callable[..., object], known: Collection[str]) -> str:
    """A call that passes each known name to the parameter of that name."""
    arguments, in_order = [], True
    for name, parameter in inspect.signature(function).parameters.items():
        in_order &= name in known and parameter.kind != parameter.KEYWORD_ONLY
        if name in known:
            arguments.append(name if in_order else f"{name}={name}")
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
    own = function.__module__, "droplab.widgets."
    pieces: list[str] = []
    for name in _names_read(source):
        if name in local or name not in function.__globals__:
            continue
        value = function.__globals__[name]
        if inspect.isfunction(value) and value.__module__.startswith(own):
            pieces += _definition(value)
        elif inspect.ismodule(value):
            pieces.append(_import(name, value))
        elif isinstance(value, LITERALS):
            pieces.append(assignment(name, value))
        else:
            named = getattr(value, "__name__", "") == name
            pieces.append(f"from {(value if named else function).__module__} import {name}")
    return (*pieces, source)


def _import(name: str, module: ModuleType) -> str:
    return f"import {name}" if name == module.__name__ else f"import {module.__name__} as {name}"


@lru_cache(maxsize=1)  # the listing follows every move of a slider
def _problem(name: str, problem: dl.Problem) -> str:
    if problem.X.shape == (442, 10) and _checksum(problem) == _checksum(dl.examples.diabetes()):
        return f"{name} = dl.examples.diabetes()"
    if problem.X.size > MOST_NUMBERS:
        return (
            f"import zlib\n# `{name}` is too large to write out here, so make it first.\n"
            f"assert zlib.crc32({name}.X.tobytes() + {name}.mean_response.tobytes()) == "
            f'{_checksum(problem)}, "not the explorer\'s problem"'
        )
    design = pd.DataFrame(problem.x_offset + problem.x_scale * problem.X, columns=problem.features)
    lines = [assignment("design", design.iloc[:, : problem.d - problem.has_bias])]
    intercept = "centre" if problem.centred else "bias" if problem.has_bias else None
    if problem.y is None:
        truth = np.asarray(problem.beta_star).tolist()
        making = f"dl.Problem(design, beta_star={truth}, sigma={problem.sigma})"
    else:
        lines.append(f"response = {(problem.y_offset + problem.y).tolist()}")
        making = f"dl.Problem(design, response, intercept={intercept!r})"
    if (problem.x_scale != 1).any():
        lines.append(f"table = design.join(pd.Series(response, name={problem.target!r}))")
        choices = f"{problem.target!r}, features=list(design), intercept={intercept!r}, na=[]"
        making = f"dl.Problem.from_table(table, {choices}, totals='keep')"
    return "\n".join([*lines, f"{name} = {making}"])


def _checksum(problem: dl.Problem) -> int:
    return zlib.crc32(problem.X.tobytes() + problem.mean_response.tobytes())
