"""Failures, in the form that Kubernetes clients read."""

import msgspec

from trimtab_adapter.api.replies import Reply
from trimtab_adapter.auth.gate import Forbidden, Unauthorized
from trimtab_adapter.rules.catalog import MetricNotFound
from trimtab_core.errors import TrimtabError
from trimtab_core.selectors import SelectorError


class BadRequest(TrimtabError):
    pass


class NotFound(TrimtabError):
    def __init__(self, message: str = "the server could not find the requested resource") -> None:
        super().__init__(message)


class MethodNotAllowed(TrimtabError):
    pass


class NotAcceptable(TrimtabError):
    pass


_CODES: dict[type[TrimtabError], tuple[int, str]] = {
    BadRequest: (400, "BadRequest"),
    SelectorError: (400, "BadRequest"),
    Unauthorized: (401, "Unauthorized"),
    Forbidden: (403, "Forbidden"),
    NotFound: (404, "NotFound"),
    MetricNotFound: (404, "NotFound"),
    MethodNotAllowed: (405, "MethodNotAllowed"),
    NotAcceptable: (406, "NotAcceptable"),
}


def failure(error: TrimtabError) -> Reply:
    """With no Retry-After, which would have client-go tie up an HPA worker with retries."""
    code, reason = _CODES.get(type(error), (500, "InternalError"))
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
    message = str(error).encode(errors="replace").decode()
    return Reply(code, msgspec.json.encode({**status, "message": message, "reason": reason, "code": code}))
