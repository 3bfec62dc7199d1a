"""The one output formatter. Results go to standard output, and all else to standard error."""

import json
import re
from collections.abc import Iterable, Sequence

import click

from trimtab.yaml_text import yaml_text

Row = Sequence[str]

_BREAK = re.compile(r"[\t\r\n]\s*")


def plain(text: str) -> str:
    """One line that cannot steer a terminal, whatever the cluster held."""
    if text.isprintable():
        return text
    line = _BREAK.sub(" ", text)
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)


def say(line: str) -> None:
    click.echo(plain(line))


def remark(line: str) -> None:
    click.echo(plain(line), err=True)


def print_data(document: object, form: str, *, streaming: bool = False) -> None:
    """Both forms escape all but printable ASCII. A stream is JSON lines, or YAML documents."""
    if form == "json":
        click.echo(json.dumps(document, indent=None if streaming else 2))
    else:
        click.echo(("---\n" if streaming else "") + yaml_text(document), nl=False)


class Table:
    """Columns only ever widen, so that the rows of a watch line up with those before."""

    def __init__(self, header: Row = ()) -> None:
        self._header = [header] if header else []
        self._widths: dict[int, int] = {}

    def print(self, rows: Iterable[Row]) -> None:
        """The header comes with the first row."""
        if not (rows := list(rows)):
            return
        cells = [list(map(plain, row)) for row in (*self._header, *rows)]
        self._header = []
        for row in cells:
            for column, cell in enumerate(row):
                self._widths[column] = max(self._widths.get(column, 0), len(cell))
        for row in cells:
            click.echo(
                "  ".join(cell.ljust(self._widths[column]) for column, cell in enumerate(row)).rstrip()
            )
