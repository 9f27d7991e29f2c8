"""A Jupyter Server extension: a saved explorer reopens as its picture.

Installing droplab enables it, through ``server.json``.
"""

import re
from typing import Any

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
# The plain text beside a view tells droplab's widgets from everyone else's.
_EXPLORER = re.compile(r"<\w+ explorer>$")
_PROGRESS_BAR = re.compile("droplab: ")


def forget_views(notebook: dict[str, Any]) -> None:
    """Leave only the pictures of droplab's explorers, and nothing of its progress bars.

    A view outlives its kernel, and would then show "Error displaying widget" over the picture.
    """
    for cell in notebook.get("cells", []):
        for output in list(cell.get("outputs", [])):
            data = output.get("data", {})
            if WIDGET_VIEW not in data:
                continue
            text = "".join(data.get("text/plain", ""))  # a string, or a list of lines
            if _EXPLORER.match(text) and "image/png" in data:
                del data[WIDGET_VIEW]
            elif _PROGRESS_BAR.match(text):
                cell["outputs"].remove(output)


def prepare(server: Any) -> None:
    """Set up a Jupyter server for the book, on top of the reader's own configuration."""
    contents = server.contents_manager
    mark_trusted = contents.mark_trusted_cells

    def before_saving(model: dict[str, Any], **_: Any) -> None:
        if model["type"] == "notebook":
            forget_views(model["content"])

    def after_reading(notebook: dict[str, Any], path: str = "") -> None:
        mark_trusted(notebook, path)  # first, as the signature covers the views
        forget_views(notebook)

    contents.register_pre_save_hook(before_saving)
    # For files that another server saved. Jupyter has no hook for reading, but always calls this.
    contents.mark_trusted_cells = after_reading


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


_load_jupyter_server_extension = prepare
