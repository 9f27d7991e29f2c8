"""A button that takes a file from the reader's machine to the kernel."""

import math
from collections.abc import Callable
from pathlib import Path

import anywidget
from traitlets import Int

#: In millions of bytes.
UPLOAD_LIMIT_MB = 50


class UploadButton(anywidget.AnyWidget):
    """Calls `take(name, content)` with each file, or else `refuse(name, why)`."""

    _esm = Path(__file__).with_suffix(".js").read_text("utf-8")
    limit = Int(UPLOAD_LIMIT_MB * 10**6).tag(sync=True)

    def __init__(
        self, take: Callable[[str, bytes], None], refuse: Callable[[str, str], None]
    ) -> None:
        super().__init__()
        self._take = take
        self._refuse = refuse
        self._received = bytearray()
        self.on_msg(self._receive)

    def _receive(self, _: object, about: dict, pieces: list[memoryview]) -> None:
        """A message from the browser: a piece of a file, or why there will be none."""
        name = about["name"]
        size = about["size"]
        if "error" in about:
            self._refuse(name, f"The browser could not open it. {about['error']}")
        elif size > self.limit:
            self._refuse(name, self._too_large(name, size))
        else:
            self._received[about["start"] :] = b"".join(pieces)
            if len(self._received) == size:
                content = bytes(self._received)
                self._received = bytearray()
                self._take(name, content)

    def _too_large(self, name: str, size: int) -> str:
        megabytes = math.ceil(size / 10**5) / 10  # upwards, so that it never equals the limit
        return (
            f"It is {megabytes:g} MB, and the limit is {self.limit / 10**6:g} MB. "
            "Upload fewer rows or columns, or put the file beside this notebook and run "
            f'widgets.your_data(dl.Problem.from_table({name!r}, target, missing="drop")), '
            "with the response's name as target."
        )
