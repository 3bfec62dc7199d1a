"""A parsed document that remembers where each part was written."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from trimtab_core.errors import TrimtabError, shorten

FieldPath = tuple[str | int, ...]


def path_name(path: FieldPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{shorten(step, 320)}" for step in path)
    return "".join(steps).lstrip(".")


@dataclass(frozen=True, slots=True)
class Problem:
    source: str
    line: int | None
    message: str
    is_warning: bool = False

    @property
    def place(self) -> str:
        return self.source if self.line is None else f"{self.source}:{self.line}"

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class DocumentError(TrimtabError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(problems, key=lambda problem: problem.line or 0)
        super().__init__("\n".join(map(str, self.problems)))

    @classmethod
    def at(cls, source: str, line: int | None, message: str) -> "DocumentError":
        return cls([Problem(source, line, message)])


@dataclass(slots=True)
class Tally:
    """What a file has come to so far, with its aliases expanded and the files within it read."""

    values: int = 0
    characters: int = 0


@dataclass(frozen=True, slots=True)
class Document:
    source: str
    value: Any
    lines: Mapping[FieldPath, int] = field(default_factory=dict)
    blocks: Collection[FieldPath] = ()
    """The values that were written as literal blocks (`|`), whose lines are therefore the file's."""
    prefix: FieldPath = ()
    """Where `value` is within the whole document."""
    tally: Tally = field(default_factory=Tally, compare=False)

    def get(self, *path: str | int) -> Any:
        """The value at the path, or None."""
        value = self.value
        for step in path:
            try:
                value = value[step] if isinstance(value, dict | list) else None  # type: ignore[index]
            except (LookupError, TypeError):
                return None
        return value

    def part(self, *path: str | int) -> "Document":
        return replace(self, value=self.get(*path), prefix=self.prefix + path)

    def entries(self) -> Iterator["Document"]:
        """Those of a list. Anything else has none."""
        return map(self.part, range(len(self.value) if isinstance(self.value, list) else 0))

    def name(self, path: FieldPath = ()) -> str:
        return path_name(self.prefix + path)

    def line(self, path: FieldPath = ()) -> int | None:
        """The line of the path, or of the nearest part of it that was written."""
        path = self.prefix + path
        for length in range(len(path), -1, -1):
            if path[:length] in self.lines:
                return self.lines[path[:length]]
        return None

    def problem(self, path: FieldPath, message: str, *, is_warning: bool = False) -> Problem:
        name = self.name(path)
        return Problem(self.source, self.line(path), f"{name}: {message}" if name else message, is_warning)

    def error(self, message: str) -> DocumentError:
        return DocumentError([self.problem((), message)])

    def objects(self) -> Iterator["Document"]:
        """Itself, or the Kubernetes objects in a `kind: List` or in an array, such as `jq .items` prints."""
        kind = str(self.get("kind"))
        if kind.endswith("List") and isinstance(self.get("items"), list):
            # In the API server's own lists, such as a ScaledObjectList, the items do not say what they are.
            implied = {"apiVersion": self.get("apiVersion"), "kind": kind.removesuffix("List")}
            for item in self.part("items").entries():
                is_implied = kind != "List" and isinstance(item.value, dict)
                yield from (replace(item, value=implied | item.value) if is_implied else item).objects()
        elif any(entry.get("kind") for entry in self.entries()):
            yield from (item for entry in self.entries() for item in entry.objects())
        else:
            yield self
