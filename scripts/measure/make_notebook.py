"""Write docs/tutorial.ipynb from docs/tutorial.md. Run this after every change to the tutorial.

python scripts/measure/make_notebook.py
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def code_cell(block: str, files: set[str]) -> dict:
    """Turn a block of Python into a cell.

    A block that begins with a comment such as `# agent.py` becomes a cell that writes that file. `files` holds the
    names that earlier blocks have used, and a block that uses one of them again is appended to the file.
    """
    code = re.sub(r"  # => .*", "", block)  # the page shows expected results, but a notebook shows the real ones
    heading = re.match(r"# (\w+\.py)\n", code)
    if heading is None:
        source = code.strip()
    else:
        name = heading[1]
        command = f"%%writefile -a {name}\n\n\n" if name in files else f"%%writefile {name}\n"
        source = command + code[heading.end() :]
        files.add(name)
    return {"cell_type": "code", "source": source, "outputs": [], "execution_count": None}


def cells_of(page: str) -> Iterator[dict]:
    """Yield a code cell for each block of Python, and a Markdown cell for the text between two blocks."""
    files = set()
    # The pattern has a group, so `re.split` returns text and code alternately.
    for index, part in enumerate(re.split(r"```python\n(.*?)```", page, flags=re.DOTALL)):
        if index % 2 == 0:
            yield {"cell_type": "markdown", "source": part.strip()}
        else:
            yield code_cell(part, files)


def notebook_of(page: str) -> str:
    cells = [cell for cell in cells_of(page) if cell["source"]]
    for index, cell in enumerate(cells):
        cell |= {"id": f"cell-{index}", "metadata": {}, "source": cell["source"].splitlines(keepends=True)}
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    content = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(content, indent=1) + "\n"


if __name__ == "__main__":
    tutorial = (DOCS / "tutorial.md").read_text("utf-8")
    (DOCS / "tutorial.ipynb").write_text(notebook_of(tutorial), "utf-8")
