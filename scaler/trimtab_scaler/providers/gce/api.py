"""Requests to one of Google's REST APIs, and what their failures mean."""

import asyncio
from collections.abc import Mapping
from typing import TypeVar

import aiohttp
import msgspec
from yarl import URL

from trimtab_core.errors import shorten
from trimtab_core.guarding import guarded
from trimtab_core.http_errors import cause_of
from trimtab_scaler.providers.gce.credentials import DefaultCredentials
from trimtab_scaler.providers.gce.messages import Error, ErrorReply, Message, Operation, Page
from trimtab_scaler.providers.gce.names import Group
from trimtab_scaler.providers.protocol import Host, ProviderError, Refused, Throttled

M = TypeVar("M", bound=Message)
P = TypeVar("P", bound=Page)

REQUEST_SECONDS = 15.0
OPERATION_SECONDS = 12.0
"""Both are under the 20 s that trimtab gives a call, so that the error can say what was slow."""
_PAUSE_SECONDS = 0.25
_TOO_FAST = {"rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED"}
_PASSING = {"resourceNotReady", "ABORTED"}


class NotFound(ProviderError):
    pass


class Api:
    def __init__(
        self, session: aiohttp.ClientSession, credentials: DefaultCredentials, root: str, host: Host
    ) -> None:
        self._session = session
        self._credentials = credentials
        self._root = URL(root)
        self._host = host

    async def get(self, path: str, reply: type[M]) -> M:
        return await self._send("GET", path, reply, {})

    async def pages(self, method: str, path: str, reply: type[P], **query: str) -> list[P]:
        """All or none. A page that is short, or empty, need not be the last."""
        pages = [await self._send(method, path, reply, query)]
        while token := pages[-1].next_page_token:
            pages.append(await self._send(method, path, reply, {**query, "pageToken": token}))
        return pages

    async def change(self, group: Group, action: str, body: object, **query: str) -> Operation:
        """Returns the finished operation, which may carry an error."""
        with guarded(self._host.before_write):
            operation = await self._send("POST", f"{group.id}/{action}", Operation, query, body)
        wait = f"projects/{group.project}/{group.scope}/operations/{operation.name}/wait"
        try:
            async with asyncio.timeout(OPERATION_SECONDS):
                while operation.status != "DONE":
                    operation = await self._send("POST", wait, Operation, {})
                    if operation.status != "DONE":
                        await asyncio.sleep(_PAUSE_SECONDS)  # a busy server answers a wait at once
        except TimeoutError:
            raise ProviderError(f"{action} is still under way as {operation.name}") from None
        return operation

    async def _send(
        self, method: str, path: str, reply: type[M], query: Mapping[str, str], change: object = None
    ) -> M:
        headers = await self._credentials.headers()
        try:
            async with self._session.request(
                method,
                self._root / path,
                params=query,
                json=change,
                headers=headers,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=REQUEST_SECONDS),
            ) as response:
                body = await response.read()
        except TimeoutError:
            raise ProviderError(f"{self._root.host} gave no answer for {path}") from None
        except aiohttp.ClientError as error:
            raise ProviderError(f"cannot reach {self._root.host}: {cause_of(error)}") from None
        if response.status == 401:
            self._credentials.forget()
        if response.status != 200:
            raise _failure(response, body, path, is_change=change is not None)
        try:
            # Not strict, because Google writes 64-bit numbers as text.
            return msgspec.json.decode(body, type=reply, strict=False)
        except msgspec.DecodeError as error:
            raise ProviderError(f"cannot read Google's reply for {path}: {error}") from None


def _failure(response: aiohttp.ClientResponse, body: bytes, path: str, *, is_change: bool) -> ProviderError:
    try:
        error = msgspec.json.decode(body, type=ErrorReply).error
    except msgspec.DecodeError:
        error = Error()
    status = response.status
    message = f"Google answered {status} for {path}: {shorten(error.message or response.reason or '', 500)}"
    reasons = {error.status, *(cause.reason for cause in (*error.errors, *error.details))}
    if status == 429 or reasons & _TOO_FAST:
        delay = response.headers.get("Retry-After", "")
        return Throttled(message, min(max(float(delay), 1), 300)) if delay.isdecimal() else Throttled(message)
    # Only Google's own answer to the change itself proves that nothing was done.
    if is_change and error.message and status in (400, 403, 404, 409, 412) and not reasons & _PASSING:
        return Refused(message)
    return NotFound(message) if status == 404 else ProviderError(message)
