"""YAML text to documents.

Values are built from the parser's events, not by PyYAML's composer, because only then can nesting and alias
expansion be refused before they cost anything, and duplicate keys be seen at all.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from trimtab_core.documents.document import Document, DocumentError, FieldPath, Tally
from trimtab_core.documents.reading import read_text, source_name
from trimtab_core.documents.scalars import scalar
from trimtab_core.errors import shorten

MAX_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 64
MAX_VALUES = 250_000
MAX_CHARACTERS = 32_000_000

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten it"
_HINTS = (
    (r"^ *(- +)?\t", "Indent with plain spaces, not tabs"),
    ("\u00a0", "Replace the no-break spaces here with plain ones"),
    (r'''^[^#]*: "[^"]*"[^"\s,}\]#][^"]*"''', "Put single quotes round a value that holds double ones"),
    ("^```", "Remove the Markdown fence"),
    (r"^\s*(//|/\*)", "JSON has no comments. Remove this one, or start it with #"),
    (r"^\}\s*^\{|^\{.*\}\s*^\{", "Put several JSON objects in one array, as `jq -s` does"),
    (r"\{\{[- ]", "If this is a Helm template, give what `helm template` prints"),
    (r"^(<{7} |={7}$|>{7} )", "Resolve the merge conflict"),
    (r"[:-] +\*(?![\w-])", "Quote a value that starts with *"),
    (r"^[ -]*\w+:[^\s/]", "Put a space after the colon"),
)
_SURROGATE_PAIR = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)
_GENERAL_HINT = "Check the indentation, and quote a value that starts with { or holds ': '"


def load_documents(path: Path) -> list[Document]:
    """Every non-empty document in a file, or in standard input for `-`."""
    return parse_documents(read_text(path, MAX_BYTES, "Split it"), source_name(path))


def load_one(path: Path) -> Document:
    """The file's only document. An empty file gives an empty mapping."""
    return _only(load_documents(path), source_name(path))


def _only(documents: list[Document], source: str) -> Document:
    if len(documents) > 1:
        raise documents[1].error("a second document starts here. Merge the two")
    return documents[0] if documents else Document(source, {})


def parse_documents(text: str, source: str) -> list[Document]:
    return _parse(text, source, Tally(), 1)


def _parse(text: str, source: str, tally: Tally, first_line: int) -> list[Document]:
    if re.match(r"\s*[\[{]", text):  # JSON escapes an emoji as two halves, which YAML refuses
        text = _SURROGATE_PAIR.sub(lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], text)
    try:
        documents = _Builder(text, source, tally, first_line).documents()
        return [document for document in documents if document.value is not None]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, source, first_line) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + first_line
        raise DocumentError.at(source, line, "this line holds a control character. Remove it") from None


def parse_embedded(text: Document) -> Document:
    """A file within a file, such as a ConfigMap's key. Its lines are counted in the outer file."""
    start, is_block = text.line() or 0, text.prefix in text.blocks
    try:
        documents = _parse(text.value, text.source, text.tally, start + 1 if is_block else 1)
    except DocumentError as error:
        raise error if is_block else DocumentError(replace(p, line=start) for p in error.problems) from None
    inner = _only(documents, text.source)
    return inner if is_block else replace(inner, lines={(): start})


def _syntax_error(error: yaml.MarkedYAMLError, text: str, source: str, first_line: int) -> DocumentError:
    index = error.problem_mark.line if error.problem_mark else 0
    if "nesting depth" in (error.problem or ""):  # newer scanners read ahead, and meet their own limit first
        return DocumentError.at(source, index + first_line, _TOO_DEEP)
    lines = text.splitlines()
    message = f"not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line != index:
        message += f" {error.context} that starts on line {error.context_mark.line + first_line}"
    # The parser often stops a line or two after the cause.
    nearby = "\n".join(shorten(line, 1000) for line in lines[max(0, index - 2) : index + 1])
    fix = next((advice for sign, advice in _HINTS if re.search(sign, nearby, re.MULTILINE)), _GENERAL_HINT)
    return DocumentError.at(source, index + first_line, f"{message}. {fix}")


class _Anchored(NamedTuple):
    value: Any
    values: int
    characters: int
    depth: int


class _Builder:
    def __init__(self, text: str, source: str, tally: Tally, first_line: int) -> None:
        self._source = source
        self._first_line = first_line
        self._events: Iterator[Any] = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._tally = tally
        self._deepest = 0
        self._lines: dict[FieldPath, int] = {}
        self._blocks: set[FieldPath] = set()
        self._anchors: dict[str, _Anchored] = {}

    def documents(self) -> Iterator[Document]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._lines, self._anchors, self._blocks = {}, {}, set()
                value = self._value(next(self._events), ())
                yield Document(self._source, value, self._lines, self._blocks, tally=self._tally)

    def _value(self, event: Any, path: FieldPath) -> Any:
        self._lines.setdefault(path, self._line(event))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"*{event.anchor} has no anchor above it. Define one, or quote it")
            value, values, characters, depth = self._anchors[event.anchor]
            self._count(event, values, characters, len(path) + depth)
            return value

        tally = self._tally
        values, characters, deepest_before, self._deepest = tally.values, tally.characters, self._deepest, 0
        self._count(event, 1, len(getattr(event, "value", "")), len(path))
        if isinstance(event, yaml.ScalarEvent):
            value = scalar(event)
            if event.style == "|":
                self._blocks.add(path)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*path, index)) for index, item in enumerate(self._children())]
        else:
            value = self._mapping(path)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(
                value, tally.values - values, tally.characters - characters, self._deepest - len(path)
            )
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, path: FieldPath) -> dict[str, Any]:
        written: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, "a key must be text. Quote a value that starts with { or [")
            key = event.value
            self._tally.characters += len(key)
            if key in written:
                first = self._lines[(*path, key)]
                is_next_object = not path and key in ("apiVersion", "kind")
                fix = "Put --- on a line between two objects" if is_next_object else "Keep one of the two"
                raise self._error(event, f"{shorten(key, 80)!r} is already set on line {first}. {fix}")
            self._lines[(*path, key)] = self._line(event)
            value = self._value(next(self._events), (*path, key))
            if key == "<<" and not event.style:
                for part in value if isinstance(value, list) else [value]:
                    if not isinstance(part, dict):
                        raise self._error(event, "<< merges mappings. Point it at a mapping's anchor")
                    merged |= {name: each for name, each in part.items() if name not in merged}
            else:
                written[key] = value
        return merged | written

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._tally.values += values
        self._tally.characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        if self._tally.values > MAX_VALUES:
            raise self._error(event, f"more than {MAX_VALUES:,} values, aliases expanded. Split the file")
        if self._tally.characters > MAX_CHARACTERS:
            raise self._error(event, f"more than {MAX_CHARACTERS:,} characters, aliases expanded. Use fewer")

    def _line(self, event: Any) -> int:
        return int(event.start_mark.line) + self._first_line

    def _error(self, event: Any, message: str) -> DocumentError:
        return DocumentError.at(self._source, self._line(event), message)
