"""Reading other tools' objects out of files."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from trimtab_core.documents import Document, DocumentError, Problem, load_documents


def read_files(paths: Iterable[Path], problems: list[Problem]) -> list[Document]:
    objects: list[Document] = []
    for path in dict.fromkeys(paths):  # standard input can be read only once
        try:
            objects += [item for document in load_documents(path) for item in document.objects()]
        except DocumentError as error:
            problems += error.problems
    return objects


def read_json(text: Document) -> Document:
    """JSON within a string. Its Go readers are strict, so what only YAML allows was never in force."""
    try:
        return replace(text, value=json.loads(str(text.value)))
    except json.JSONDecodeError as error:
        cause = f"{error.msg} at its line {error.lineno}, column {error.colno}"
    except (ValueError, RecursionError):
        cause = "too large or too deep"
    raise text.error(f"not valid JSON: {cause}. Check the quotes, and remove any trailing comma")
