"""The limit that `make lint` puts on a function's branches."""

import pytest
from check_complexity import main


@pytest.mark.parametrize(
    "frame",
    [
        "def f(x): return {}",
        "class C:\n def f(x): return {}",
        "def outer():\n class C:\n  def f(x): return {}",
    ],
)
@pytest.mark.parametrize(("complexity", "status"), [(15, 0), (16, 1)])
def test_branches_count_inside_expressions_at_any_depth(frame, complexity, status, tmp_path):
    (tmp_path / "module.py").write_text(frame.format(" or ".join(["x"] * complexity)))
    assert main([tmp_path]) == main([tmp_path / "module.py"]) == status
