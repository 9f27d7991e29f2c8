"""Fail if a function in these files or folders has too many branches, as radon counts them.

Radon's count includes the branches inside expressions, which ruff's does not. Its own command
cannot fail, and its ranks have no boundary at our limit.
"""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

from radon.complexity import cc_visit_ast

MOST_COMPLEX = 15


def too_complex(path: Path) -> Iterator[str]:
    """A line for each function over the limit, methods and nested functions included."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            complexity = cc_visit_ast(node)[0].complexity
            if complexity > MOST_COMPLEX:
                where = f"{path}:{node.lineno}"
                yield f"{where}: {node.name} has complexity {complexity} > {MOST_COMPLEX}"


def main(paths: list[Path]) -> int:
    files = [path for path in paths if not path.is_dir()]
    files += [file for path in paths for file in sorted(path.rglob("*.py"))]
    faults = [fault for file in files for fault in too_complex(file)]
    print("\n".join(faults) or f"No function in {len(files)} files is too complex.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]]))
