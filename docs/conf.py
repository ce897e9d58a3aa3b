"""Sphinx builds the site from the Markdown pages as they are, and adds what only a site can show."""

import re
import subprocess
import sys
from pathlib import Path

import chain_reaction_env

project = "Chain Reaction"
release = chain_reaction_env.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/*.md"]
html_theme = "furo"
html_show_copyright = False
myst_enable_extensions = ["html_image"]
myst_heading_anchors = 3
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = True
napoleon_numpy_docstring = False
napoleon_use_ivar = True


def with_sidebar(readme: str) -> str:
    """Add a sidebar that lists the pages of the README's last section, in their order."""
    pages = re.findall(r"\]\(([\w/-]+)\.md\)", readme.rpartition("## Docs")[2])
    return "\n".join([readme, "```{toctree}", ":hidden:", *pages, "```"])


def with_docstrings(reference: str) -> str:
    """Add the docstring of each class and function in the reference's tables, and link each row to its docstring.

    The heading above a table names the module that its rows come from.
    """
    page = []
    directives = []
    module = None
    for line in reference.splitlines():
        heading = re.fullmatch(r"### `(\S+)`", line)
        row = re.match(r"\| `(\w+)`", line)
        if heading:
            module = heading[1]
        if row:
            name = row[1]
            line = line.replace(f"`{name}`", f"{{py:obj}}`~{module}.{name}`", 1)
            if name[0].isupper():
                directives += [f".. autoclass:: {module}.{name}", "   :members:", ""]
            else:
                directives += [f".. autofunction:: {module}.{name}", ""]
        page.append(line)
    return "\n".join([*page, "", "## Arguments and examples", "```{eval-rst}", *directives, "```"])


def with_flags(commands: str) -> str:
    """Add what `--help` prints for each command in the page's table."""
    sections = [commands]
    for command in re.findall(r"^\| `(\w+)` \|", commands, re.MULTILINE):
        program = [sys.executable, "-m", "chain_reaction_agents.cli", command, "--help"]
        printed = subprocess.run(program, capture_output=True, text=True, check=True).stdout
        sections.append(f"## {command}\n\n```text\n{printed}```")
    return "\n\n".join(sections)


EXTENDED_PAGES = {"README": with_sidebar, "docs/reference": with_docstrings, "docs/commands": with_flags}


def extend_page(app, page: str, source: list[str]) -> None:
    if page in EXTENDED_PAGES:
        source[0] = EXTENDED_PAGES[page](source[0])


def keep_property_whole(app, kind: str, name: str, member: object, options: object, lines: list[str]) -> None:
    """Napoleon reads a property's first line as "type: description". Give it an empty type, since ours name none."""
    if kind in ("property", "attribute") and lines:
        lines[0] = f": {lines[0]}"


def write_index(app, error: Exception | None) -> None:
    if not error:
        Path(app.outdir, "index.html").write_bytes(Path(app.outdir, "README.html").read_bytes())


def setup(app) -> None:
    app.connect("source-read", extend_page)
    app.connect("autodoc-process-docstring", keep_property_whole, priority=100)  # before Napoleon, which has 500
    app.connect("build-finished", write_index)
