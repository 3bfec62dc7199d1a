"""Reading other tools' objects out of files."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from trimtab_core.documents import Document, DocumentError, Problem, load_documents


def read_files(paths: Iterable[Path], problems: list[Problem]) -> list[Document]:
    objects: list[Document] = []
    for path in dict.fromkeys(paths):  # standard input can be read only once
        try:
            objects += [item for document in load_documents(path) for item in _objects(document)]
        except DocumentError as error:
            problems += error.problems
    return objects


def _objects(document: Document) -> Iterator[Document]:
    if isinstance(document.value, list):  # what `jq .items` prints
        for index in range(len(document.value)):
            yield from _objects(document.part(index))
        return
    # In the API server's own lists, such as a ScaledObjectList, the items do not say what they are.
    kind = str(document.get("kind")).removesuffix("List")
    implied = {"apiVersion": document.get("apiVersion"), "kind": kind} if kind else {}
    for item in document.objects():
        if item is document:
            yield item
        elif isinstance(item.value, dict):
            yield from _objects(replace(item, value=implied | item.value))


def fault(where: Document, message: str) -> DocumentError:
    return DocumentError([where.problem((), message)])


def read_json(text: Document) -> Document:
    """JSON within a string. Its Go readers are strict, so what only YAML allows was never in force."""
    try:
        return replace(text, value=json.loads(str(text.value)))
    except json.JSONDecodeError as error:
        cause = f"{error.msg} at its line {error.lineno}, column {error.colno}"
    except (ValueError, RecursionError):
        cause = "too large or too deep"
    raise fault(text, f"not valid JSON: {cause}. Check the quotes, and remove any trailing comma")
