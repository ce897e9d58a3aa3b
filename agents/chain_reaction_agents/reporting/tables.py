"""Tables of results for the terminal, notebooks, Markdown, LaTeX and spreadsheets.

Cells are escaped, so that their text is not interpreted as markup or as a formula. The exception is `Table.markdown`,
which keeps any Markdown in the cells.
"""

import csv
import html
import io
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

_IN_LATEX = str.maketrans(
    {char: "\\" + char for char in "#$%&_{}"}
    # At the start of a row, LaTeX would read [ or * as part of the \\ that ends the previous row.
    | {char: "{" + char + "}" for char in "[*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_IN_MARKDOWN = str.maketrans({char: "\\" + char for char in "\\`*_[]<>&$~"})


def printable(text: object) -> str:
    """Return `text` with its unprintable characters escaped as in `repr`, so that they cannot control a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __str__(self) -> str:
        from rich import box, console, table, text

        # The only border is a line under the header. It is drawn in ASCII, which suits pipes and old terminals.
        # Rich's `Box` takes a template of 8 rows of 4 characters, whose third row draws that line.
        borders = box.Box("    \n    \n -  \n" + "    \n" * 5, ascii=True)
        grid = table.Table(box=borders, show_header=bool(self.header), show_edge=False, padding=(0, 0, 0, 1))
        for column, name in enumerate(self.header):
            grid.add_column(text.Text(printable(name)), justify="right" if column else "left")
        for row in self.rows:
            grid.add_row(*(text.Text(printable(cell)) for cell in row))
        page = io.StringIO()
        # The width is huge, so that no cell is wrapped.
        console.Console(file=page, width=100_000, force_jupyter=False, color_system=None).print(grid)
        indented_lines = [f" {line}".rstrip() for line in page.getvalue().splitlines()]
        return "\n".join([printable(self.title), *indented_lines])

    def html(self) -> str:
        def row(tag: str, cells: Sequence[object]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

        rows = row("th", self.header) + "".join(row("td", cells) for cells in self.rows)
        return f"<table><caption>{html.escape(self.title)}</caption>{rows}</table>"

    def escaped_markdown(self) -> str:
        """Return the title and the table as Markdown, with every cell escaped so that it shows as plain text."""

        def escape(cell: object) -> str:
            return printable(cell).translate(_IN_MARKDOWN)

        rows = [list(map(escape, row)) for row in self.rows]
        table = Table(self.title, list(map(escape, self.header)), rows)
        return f"**{escape(self.title)}**\n\n{table.markdown()}"

    def markdown(self) -> str:
        """Return the table as Markdown, without its title. Any Markdown in the cells is kept."""
        header = self.header or [""] * len(self.rows[0])
        lines = [header, ["---"] * len(header), *self.rows]

        def row(cells: Sequence[object]) -> str:
            return "| " + " | ".join(printable(cell).replace("|", "\\|") for cell in cells) + " |"

        return "\n".join(map(row, lines))

    def csv(self) -> str:
        def as_plain_text(cell: object) -> object:
            # A spreadsheet would run text that starts with =, +, - or @ as a formula. An apostrophe prevents that.
            looks_like_formula = isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@")
            return f"'{cell}" if looks_like_formula else cell

        rows = [list(map(as_plain_text, row)) for row in self.rows]
        text = io.StringIO()
        csv.writer(text).writerows([self.header, *rows])
        return text.getvalue()

    def latex(self) -> str:
        """Return the table as a LaTeX `tabular` that needs no extra package."""

        def line(cells: Sequence[object]) -> str:
            return " & ".join(printable(cell).translate(_IN_LATEX) for cell in cells) + r" \\"

        if self.header:
            columns = "l" + "r" * (len(self.header) - 1)
            heading = [line(self.header), r"\hline"]
        else:
            columns = "l" * len(self.rows[0])
            heading = []
        lines = [
            f"% {printable(self.title).translate(_IN_LATEX)}",
            r"\begin{tabular}{" + columns + "}",
            r"\hline",
            *heading,
            *map(line, self.rows),
            r"\hline",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"


class Report:
    """The base class of results that are shown as tables, both when printed and in a notebook."""

    def tables(self) -> Iterable[Table]:
        """Return the tables that are shown when the result is printed."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Return the result as the dictionary that `--json` prints."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self.tables()))

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self.tables())


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.3g} us"
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:,.1f} s"
