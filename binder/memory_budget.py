"""A Jupyter Server extension that keeps a visit within Binder's memory.

A chapter that was run holds over 200 MB until its kernel stops, even once its tab is closed, and
Binder ends the whole visit at 2 GB. So the kernels that have been idle longest make way. A
notebook's text lives in the browser and on disk, and is not touched.
"""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import psutil
from jupyter_server.serverapp import ServerApp
from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager
from tornado.ioloop import PeriodicCallback

#: Room for the server and about four chapters, with enough left for the one that is being run.
BUDGET_BYTES = 1200 * 2**20
#: Between two cells of one run, a kernel calls itself idle for a moment.
LEAST_IDLE_SECONDS = 5
LOOK_EVERY_MS = 500


def bytes_in_use() -> int:
    server = psutil.Process()
    total = 0
    for process in [server, *server.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


async def make_room(manager: AsyncMappingKernelManager) -> None:
    """Stop one kernel if memory is short: never a busy one, nor the one that was used last."""
    kernels = [manager.get_kernel(name) for name in manager.list_kernel_ids()]
    # Reading the time of a kernel that is still starting raises, even through hasattr.
    started = [kernel for kernel in kernels if kernel.trait_has_value("last_activity")]
    earlier = sorted(started, key=lambda kernel: kernel.last_activity)[:-1]
    idle = [
        kernel
        for kernel in earlier
        if kernel.execution_state == "idle"
        and (datetime.now(UTC) - kernel.last_activity).total_seconds() > LEAST_IDLE_SECONDS
    ]
    if idle and bytes_in_use() > BUDGET_BYTES:
        await manager.shutdown_kernel(idle[0].kernel_id)


def _load_jupyter_server_extension(server: ServerApp) -> None:
    PeriodicCallback(partial(make_room, server.kernel_manager), LOOK_EVERY_MS).start()


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]
