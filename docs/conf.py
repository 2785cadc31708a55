"""The manual: `make docs`. The reference is written here, from the public names and commands."""

import inspect
import textwrap
from pathlib import Path

import click
from docutils import nodes
from sphinx.util import logging

import corank
from corank.cli import main

project, release, copyright = "corank", corank.__version__, "the corank authors"
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
html_theme, html_title, default_role = "furo", f"corank {release}", "literal"
exclude_patterns = ["search.md"]  # see `move_search_page`
myst_heading_anchors = 3
autodoc_typehints, autodoc_member_order = "none", "groupwise"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples/gallery",
    "gallery_dirs": "gallery",
    "filename_pattern": "",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
}

LOGGER = logging.getLogger(__name__)
MODULES = [corank, corank.reduce, corank.plot, corank.datasets]
MADE_BY_USERS = {"Distances", "Neighbours", "Points", "Table"}


def heading(text, mark):
    return f"{text}\n{mark * len(text)}\n\n"


def entry(name, item):
    if inspect.isfunction(item):
        return f".. autofunction:: {name}\n"
    if issubclass(item, Exception):
        return f".. autoexception:: {name}\n"
    # Results come from functions, so their own parameters are no part of the interface.
    is_made = name in MADE_BY_USERS or hasattr(item, "fit")
    members = "   :members:\n   :undoc-members:\n   :inherited-members:\n"
    return f".. autoclass:: {name}{'' if is_made else '()'}\n{members}"


def page_of(module):
    items = {name: getattr(module, name) for name in module.__all__}
    items = {name: item for name, item in items.items() if callable(item)}
    names = sorted(items, key=lambda name: (inspect.isclass(items[name]), name))
    summary = ".. autosummary::\n   :nosignatures:\n\n" + "".join(f"   {n}\n" for n in names)
    parts = [f".. module:: {module.__name__}\n", summary, *(entry(n, items[n]) for n in names)]
    return heading(module.__name__, "=") + "\n".join(parts)


def page_of_commands():
    page = heading("Commands", "=")
    for name, command in main.commands.items():
        text = command.get_help(
            click.Context(command, info_name=f"corank {name}", terminal_width=88)
        )
        page += heading(f"corank {name}", "-") + ".. code-block:: text\n\n"
        page += textwrap.indent(text, "   ") + "\n\n"
    return page


def write_reference(app):
    (folder := Path(app.srcdir, "reference")).mkdir(exist_ok=True)
    pages = {module.__name__: page_of(module) for module in MODULES}
    for name, page in (pages | {"commands": page_of_commands()}).items():
        (folder / f"{name}.rst").write_text(page, "utf-8")


def is_of_a_library(app, what, name, member, skip, options):
    """What a class inherits from scikit-learn, a mapping or a tuple is documented there."""
    home = getattr(member, "__module__", None) or ""
    return skip or (callable(member) and not home.startswith("corank"))


def move_search_page(app, name, source):
    """Sphinx writes its own search.html, and would put that over ours without a word."""
    if name == "vector-search":
        source[0] = Path(app.srcdir, "search.md").read_text("utf-8")
    source[0] = source[0].replace("](search.md", "](vector-search.md")


def refuse_stray_markup(app, doctree, name):
    """Markup that Sphinx does not take as meant gives no warning by itself."""
    for text in doctree.findall(nodes.Text):
        if "`" in text and not isinstance(text.parent, nodes.literal_block):
            LOGGER.warning(f"A backtick is left in {text!r}", location=name)
    for link in doctree.findall(nodes.reference):
        if link.get("refuri", "").lower().startswith(("file:", "mailto:")):
            LOGGER.warning(f"{link.astext()} became a link", location=name)


def setup(app):
    app.connect("doctree-resolved", refuse_stray_markup)
    app.connect("source-read", move_search_page)
    app.connect("autodoc-skip-member", is_of_a_library)
    app.connect("builder-inited", write_reference, priority=100)
