"""Tables for the terminal, which are also Markdown."""

from collections.abc import Iterable

from terminaltables import GithubFlavoredMarkdownTable


def format_table(rows: Iterable[Iterable[object]]) -> str:
    """The first row is the heading. A float keeps about three digits."""

    def cell(value: object) -> str:
        if not isinstance(value, float):
            return "" if value is None else str(value)
        decimals = 3 if value < 1 else 2 if value < 10 else 0
        return f"{value:.{decimals}f}"

    return GithubFlavoredMarkdownTable([list(map(cell, row)) for row in rows]).table
