"""Which kernel binder/memory_budget.py stops. tests/browser/test_binder.py tries it for real."""

import asyncio
import runpy
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from jupyter_server.services.kernels.kernelmanager import ServerKernelManager


def test_a_kernel_that_is_still_starting_is_passed_over(pytestconfig):
    make_room = runpy.run_path(pytestconfig.rootpath / "binder/memory_budget.py")["make_room"]
    make_room.__globals__["BUDGET_BYTES"] = 0
    kernels = {name: ServerKernelManager(kernel_id=name) for name in ("starting", "old", "new")}
    for name, minutes_ago in [("old", 9), ("new", 1)]:
        kernels[name].execution_state = "idle"
        kernels[name].last_activity = datetime.now(UTC) - timedelta(minutes=minutes_ago)
    stopped = []

    async def shutdown_kernel(name):
        stopped.append(name)

    manager = SimpleNamespace(
        list_kernel_ids=kernels.keys, get_kernel=kernels.get, shutdown_kernel=shutdown_kernel
    )
    with ThreadPoolExecutor() as threads:  # the browser tests leave a loop running in this thread
        threads.submit(asyncio.run, make_room(manager)).result()
    assert stopped == ["old"]
