"""A fork's site leads to a running book with no editing. Each case builds two pages."""

import os
import re
import subprocess
import sys
import zipfile

import binder_image
import pytest

pytestmark = pytest.mark.site
CHAPTER = "notebooks/02-dropout-as-ridge"
SETTINGS = f"""
import sys
sys.path.insert(0, "docs/site")
extensions = ["myst_nb", "repository", "solutions"]
include_patterns = ["docs/running.md", "{CHAPTER}.ipynb"]
root_doc, nb_execution_mode = "docs/running", "off"
"""


@pytest.fixture
def fork(tmp_path):
    binder_image.copy_repository(tmp_path)
    (tmp_path / "conf.py").write_text(SETTINGS)
    return tmp_path


def publish(fork, address=""):
    """Gives the page on running the book, and the chapter's."""
    command = [sys.executable, "-m", "sphinx", "--quiet", ".", "site"]
    variables = os.environ | {"GITHUB_REPOSITORY": address}
    subprocess.run(command, cwd=fork, env=variables, check=True, capture_output=True)
    pages = [(fork / f"site/{name}.html").read_text("utf-8") for name in ("docs/running", CHAPTER)]
    return [re.sub("</?span[^>]*>", "", page) for page in pages]  # the colouring of code


def add_remotes(fork, **remotes):
    subprocess.run(["git", "init", "--quiet"], cwd=fork, check=True)
    for name, address in remotes.items():
        subprocess.run(["git", "remote", "add", name, address], cwd=fork, check=True)


@pytest.mark.parametrize(
    ("named", "origin"),
    [
        ("a-class/drop.lab", "https://github.com/another/name"),
        ("", "git@github.com:a-class/drop.lab.git"),
        ("", "https://user:password@github.com/a-class/drop.lab/"),
    ],
)
def test_the_pages_link_to_the_repository_that_they_were_built_from(fork, named, origin):
    add_remotes(fork, mirror="https://github.com/not/this.git", origin=origin)
    running, chapter = publish(fork, named)
    assert (
        f'"https://mybinder.org/v2/gh/a-class/drop.lab/HEAD?urlpath=lab/tree/{CHAPTER}' in chapter
    )
    assert "https://github.com/a-class/drop.lab.git" in running
    assert running.count("https://github.com/a-class/drop.lab/archive/HEAD.zip") == 2
    assert "OWNER" not in running and "password" not in running + chapter
    assert "Solution in code" in chapter


def test_with_no_address_the_site_says_so_and_offers_the_wheel(fork):
    add_remotes(fork, origin="https://example.org/github.com/a-class/drop.lab")
    running, chapter = publish(fork)
    (wheel,) = fork.glob("site/*.whl")
    assert f"droplab/{CHAPTER}.ipynb" in zipfile.ZipFile(wheel).namelist()
    assert "no public address" in running and f'href="../{wheel.name}"' in running
    assert running.count(wheel.name) == 3  # and once in the steps of each system
    assert "mybinder.org/v2" not in running + chapter and '"../docs/running.html"' in chapter


def test_one_setting_takes_the_solutions_off_the_site_and_binder(fork):
    project = fork / "pyproject.toml"
    project.write_text(project.read_text().replace("solutions = true", "solutions = false"))
    running, chapter = publish(fork, "a-class/drop.lab")
    subprocess.run([sys.executable, "binder/apply_solutions_setting.py"], cwd=fork, check=True)
    copies = [*fork.glob("site/_sources/notebooks/*"), *fork.glob("notebooks/*.ipynb")]
    assert len(copies) == 1 + 14
    for text in [chapter, *(copy.read_text("utf-8") for copy in copies)]:
        assert "Exercise" in text and ">Solution<" not in text and "Solution in code" not in text
        assert ">Hint<" in text
    assert "bin/droplab --no-solutions" in running and "Scripts\\droplab --no-solutions" in running
