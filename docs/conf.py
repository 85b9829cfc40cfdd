"""The manual as a site that needs no network: sphinx-build docs site"""

import re
from pathlib import Path

import romflame

project, release = "romflame", romflame.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", "romflame", False
myst_heading_anchors = 4
default_role = "code"
autodoc_member_order = "bysource"
autodoc_class_signature = "separated"
autodoc_default_options = {
    "members": True,
    "show-inheritance": True,
    "exclude-members": "model_config,model_post_init,__init__,__new__",
}
autodoc_inherit_docstrings = False
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"


def list_pages(app, name, source):
    """The site has its pages in the order of the README's table."""
    if name == "index":
        table = Path(app.srcdir, "../README.md").read_text("utf-8").partition("## Manual")[2]
        pages = "\n".join(re.findall(r"\(docs/([\w-]+)\.md\)", table))
        source[0] += f"\n```{{toctree}}\n:hidden:\n{pages}\n```\n"


def keep_equations(app, what, name, target, options, lines):
    """Docstrings are plain text with code in backticks, so | and * are no markup there."""

    def escaped(match):
        return rf"{match[1]}\ " if match[1] else rf"\{match[0]}"

    for index, line in enumerate(lines):
        if not line.lstrip().startswith((">>>", "...")):
            lines[index] = re.sub(r"(`[^`]+`)|[|*]", escaped, line)


def setup(app):
    app.connect("autodoc-process-docstring", keep_equations, priority=400)
    app.connect("source-read", list_pages)
