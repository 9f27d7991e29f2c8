"""Build what repo2docker builds from binder/, without Docker, and serve it as mybinder.org does."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import lab
import psutil

ROOT = Path(__file__).parents[2]
#: The settings of mybinder.org that bear on a visit. With jupyter_lsp, the first leaks memory.
MYBINDER = """
c.ServerApp.extra_template_paths.append("/etc/jupyter/templates")
c.ServerApp.shutdown_no_activity_timeout = 600
c.MappingKernelManager.cull_idle_timeout = 600
c.MappingKernelManager.cull_interval = 60
c.MappingKernelManager.cull_connected = True
"""


def copy_repository(target):
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)


def build(folder):
    """Fill `folder` with a copy of the repository, a fresh environment and Jupyter's own files."""
    repository, scripts = folder / "repository", folder / "environment/bin"
    copy_repository(repository)
    name = (repository / "binder/runtime.txt").read_text().strip().replace("-", "")
    python = shutil.which(name, path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    assert python, f"Binder runs {name}, which is not on PATH."
    variables = lab.environment(folder / "home") | {"PATH": f"{scripts}:{os.defpath}"}
    pip = [sys.executable, "-m", "pip", "--python", scripts / "python"]
    for command in (
        [python, "-m", "venv", "--without-pip", scripts.parent],
        [*pip, "install", "--quiet", "pip", "--requirement", "binder/requirements.txt"],
        ["binder/postBuild"],
    ):
        subprocess.run(command, cwd=repository, env=variables, check=True)


@contextmanager
def serve(folder):
    """Gives the server's address and token, and its process."""
    settings = folder / "home/JUPYTER_CONFIG_DIR/jupyter_server_config.py"
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text(MYBINDER)
    program = str(folder / "environment/bin/jupyter-lab")
    command = ["binder/start", program, "--allow-root"]
    with lab.jupyter_lab(folder / "repository", folder / "home", command) as server:
        (process,) = (child for child in psutil.Process().children() if program in child.cmdline())
        yield server, process
