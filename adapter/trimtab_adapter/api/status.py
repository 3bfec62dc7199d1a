"""Failures, in the form that Kubernetes clients read."""

import msgspec

from trimtab_adapter.api.replies import Reply
from trimtab_adapter.auth.gate import Forbidden, Unauthorized
from trimtab_adapter.rules.catalog import MetricNotFound
from trimtab_adapter.rules.values import UnfitRequest
from trimtab_adapter.seats import Overloaded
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
    UnfitRequest: (400, "BadRequest"),
    Unauthorized: (401, "Unauthorized"),
    Forbidden: (403, "Forbidden"),
    NotFound: (404, "NotFound"),
    MetricNotFound: (404, "NotFound"),
    MethodNotAllowed: (405, "MethodNotAllowed"),
    NotAcceptable: (406, "NotAcceptable"),
    Overloaded: (429, "TooManyRequests"),
}


def failure(error: TrimtabError) -> Reply:
    """Only overload has a Retry-After. On a lasting fault, client-go's retries would tie up an HPA worker."""
    code, reason = _CODES.get(type(error), (500, "InternalError"))
    message = str(error).encode(errors="replace").decode()
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
    status |= {"message": message, "reason": reason}
    if isinstance(error, Overloaded):
        body = msgspec.json.encode({**status, "details": {"retryAfterSeconds": 1}, "code": code})
        return Reply(code, body, headers=(("Retry-After", "1"),))
    return Reply(code, msgspec.json.encode({**status, "code": code}))
