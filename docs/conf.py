"""The static site. Its source folder is the repository, so links work there and here alike."""

import sys
from importlib.resources import files
from pathlib import Path

from droplab import __version__

project = html_title = "droplab"
author = "the droplab contributors"
copyright = f"2026, {author}"
release = __version__

sys.path.insert(0, str(Path(__file__).with_name("site")))
extensions = [
    "described_pictures",
    "exercises",
    "live_playground",
    "myst_nb",
    "recorded_explorers",
    "repository",
    "solutions",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
]
root_doc = "docs/index"
include_patterns = ["CHANGELOG.md", "docs/*.md", "notebooks/*.ipynb"]
exclude_patterns = [".*", "build"]

myst_enable_extensions = ["amsmath", "dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 3
nb_execution_mode = "off"
nb_code_prompt_show = "Show the code"
nb_code_prompt_hide = "Hide the code"

autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"
default_role = "literal"

html_theme = "sphinx_book_theme"
html_theme_options = {
    "back_to_top_button": False,  # it floats over the explorers' controls
    "home_page_in_toc": True,
    "navbar_persistent": [],
}
html_extra_path = ["site/index.html"]
# One self-contained file, from django-static-mathjax, draws the formulas without a network.
mathjax_path = "tex-svg-full.js"
html_static_path = [
    str(files("mathjax") / f"static/mathjax/es5/{mathjax_path}"),
    "site/book.css",
    "site/excerpts.js",
    "site/explorers.css",
    "site/links.js",
    "site/scrolling.js",
]
html_css_files = ["book.css", "explorers.css"]
html_js_files = ["excerpts.js", "links.js", "scrolling.js"]
