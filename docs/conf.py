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
napoleon_use_ivar = True


def contents(readme: str) -> str:
    """The sidebar has the pages of the README's last section, in their order."""
    pages = re.findall(r"\]\(([\w/-]+)\.md\)", readme.rpartition("## Docs")[2])
    return "\n".join(["```{toctree}", ":hidden:", *pages, "```"])


def docstrings(reference: str) -> str:
    """Each heading there names a module, and each row of its table a class or a function."""
    lines = ["## Arguments and examples", "```{eval-rst}"]
    for module, rows in re.findall(r"^### `(\S+)`\n(.*?)(?=^#|\Z)", reference, re.MULTILINE | re.DOTALL):
        for name in re.findall(r"^\| `(\w+)`", rows, re.MULTILINE):
            if name[0].isupper():
                lines += [f".. autoclass:: {module}.{name}", "   :members:", ""]
            else:
                lines += [f".. autofunction:: {module}.{name}", ""]
    return "\n".join([*lines, "```"])


def flags(commands: str) -> str:
    """What `--help` prints for each command of the table."""
    sections = []
    for command in re.findall(r"^\| `(\w+)` \|", commands, re.MULTILINE):
        program = [sys.executable, "-m", "chain_reaction_agents.cli", command, "--help"]
        printed = subprocess.run(program, capture_output=True, text=True, check=True).stdout
        sections.append(f"## {command}\n\n```text\n{printed}```")
    return "\n\n".join(sections)


ADDITIONS = {"README": contents, "docs/reference": docstrings, "docs/commands": flags}


def add_to_page(app, page: str, source: list[str]) -> None:
    if page in ADDITIONS:
        source[0] += "\n\n" + ADDITIONS[page](source[0]) + "\n"


def write_index(app, error: Exception | None) -> None:
    if not error:
        Path(app.outdir, "index.html").write_bytes(Path(app.outdir, "README.html").read_bytes())


def setup(app) -> None:
    app.connect("source-read", add_to_page)
    app.connect("build-finished", write_index)
