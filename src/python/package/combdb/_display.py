"""A result's first rows, for a terminal or a notebook."""

from typing import NamedTuple

SHOWN_ROWS = 20
SHOWN_CHARACTERS = 60


def summary(shown: int, count: int | None) -> str:
    if count == shown:
        return f"{count} row" if count == 1 else f"{count} rows"
    return f"the first {shown} rows" + ("" if count is None else f" of {count:,}")


def _one_line(text: str) -> str:
    cut = text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 3] + "..."
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in cut)


class Preview(NamedTuple):
    columns: list[tuple[str, str]]
    rows: list[list[str]]
    summary: str

    def _cells(self) -> list[list[str]]:
        """The names, the types, and then the rows."""
        return [[_one_line(cell) for cell in row] for row in [*zip(*self.columns, strict=True), *self.rows]]

    def text(self) -> str:
        if not self.columns:
            return self.summary
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(2, ["-" * width for width in widths])
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        return "\n".join([*lines, f"({self.summary})"])

    def html(self) -> str:
        from html import escape

        def line(row: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"

        note = f"<p>{escape(self.summary)}</p>"
        if not self.columns:
            return note
        names, types, *rows = self._cells()
        body = "".join(line(row, "td") for row in rows)
        return f"<table><thead>{line(names, 'th')}{line(types, 'td')}</thead><tbody>{body}</tbody></table>{note}"
