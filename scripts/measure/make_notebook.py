"""Write docs/tutorial.ipynb from docs/tutorial.md, its one source: python scripts/measure/make_notebook.py"""

import json
import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def cells_of(page):
    """Python becomes code, and all else stays text. A block that begins with a file's name is written to that file."""
    written = set()
    for index, part in enumerate(re.split(r"```python\n(.*?)```", page, flags=re.DOTALL)):
        if index % 2 == 0:
            yield {"cell_type": "markdown", "source": part.strip()}
            continue
        if named := re.match(r"# (\w+\.py)\n", part):
            appending = "-a " if named[1] in written else ""
            part = f"%%writefile {appending}{named[1]}\n" + ("\n\n" if appending else "") + part[named.end() :]
            written.add(named[1])
        source = re.sub(r"  # => .*", "", part)
        yield {
            "cell_type": "code",
            "source": source if named else source.strip(),
            "outputs": [],
            "execution_count": None,
        }


def notebook_of(page):
    cells = [cell for cell in cells_of(page) if cell["source"]]
    for index, cell in enumerate(cells):
        cell |= {"id": f"cell-{index}", "metadata": {}, "source": cell["source"].splitlines(keepends=True)}
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    content = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(content, indent=1) + "\n"


if __name__ == "__main__":
    (DOCS / "tutorial.ipynb").write_text(notebook_of((DOCS / "tutorial.md").read_text("utf-8")), "utf-8")
