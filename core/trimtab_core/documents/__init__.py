"""The one loader for files that people write: YAML or JSON, in any common encoding, with line numbers."""

from trimtab_core.documents.document import Document, DocumentError, FieldPath, Problem
from trimtab_core.documents.loader import load_documents, load_one, parse_documents, parse_embedded
from trimtab_core.documents.manifests import refuse_slips, refuse_strays
from trimtab_core.documents.models import (
    IN_SECONDS,
    Duration,
    Excerpt,
    Model,
    try_validate,
    validate,
)

__all__ = [
    "IN_SECONDS",
    "Document",
    "DocumentError",
    "Duration",
    "Excerpt",
    "FieldPath",
    "Model",
    "Problem",
    "load_documents",
    "load_one",
    "parse_documents",
    "parse_embedded",
    "refuse_slips",
    "refuse_strays",
    "try_validate",
    "validate",
]
