"""A column of a trace as it was written, which knows the line of each cell."""

import re
from dataclasses import dataclass, field

from trimtab_core.documents import DocumentError
from trimtab_core.errors import shorten

_BLANKS = {"", "-", "nan", "null", "none", "nil", "undefined", "na", "n/a", "#n/a", "#div/0!", "\\n"}
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,'\u2019\s]{0,40}([eE][-+]?\d{1,3})?")


@dataclass(slots=True)
class Column:
    source: str
    lines: list[int] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)

    def add(self, line: int, cell: str) -> None:
        self.lines.append(line)
        self.cells.append(cell)

    def fault(self, index: int, message: str) -> DocumentError:
        cell = shorten(self.cells[index], 60)
        return DocumentError.at(self.source, self.lines[index], f"{cell!r} {message}")


def is_blank(cell: str) -> bool:
    return cell.lower() in _BLANKS


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None
