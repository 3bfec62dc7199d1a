"""A parsed document that remembers where each part was written."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from trimtab_core.errors import TrimtabError

FieldPath = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Problem:
    source: str
    line: int | None
    message: str

    def __str__(self) -> str:
        place = self.source if self.line is None else f"{self.source}:{self.line}"
        return f"{place}: {self.message}"


class DocumentError(TrimtabError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(problems, key=lambda problem: problem.line or 0)
        super().__init__("\n".join(map(str, self.problems)))

    @classmethod
    def at(cls, source: str, line: int | None, message: str) -> "DocumentError":
        return cls([Problem(source, line, message)])


@dataclass(frozen=True, slots=True)
class Document:
    source: str
    value: Any
    lines: Mapping[FieldPath, int] = field(default_factory=dict)

    def line(self, path: FieldPath) -> int | None:
        """The line of the path, or of the nearest part of it that was written."""
        for length in range(len(path), -1, -1):
            if path[:length] in self.lines:
                return self.lines[path[:length]]
        return None

    def problem(self, path: FieldPath, message: str) -> Problem:
        name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
        return Problem(self.source, self.line(path), f"{name}: {message}" if name else message)
