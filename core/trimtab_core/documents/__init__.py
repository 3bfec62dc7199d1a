"""The one loader for files that people write: YAML or JSON, in any common encoding, with line numbers."""

from trimtab_core.documents.document import Document, DocumentError, FieldPath, Problem
from trimtab_core.documents.loader import load_documents, load_one, parse_documents
from trimtab_core.documents.models import Duration, Model, validate

__all__ = [
    "Document",
    "DocumentError",
    "Duration",
    "FieldPath",
    "Model",
    "Problem",
    "load_documents",
    "load_one",
    "parse_documents",
    "validate",
]
