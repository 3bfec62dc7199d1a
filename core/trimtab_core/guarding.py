"""A last check before a request's bytes leave the process.

Between the call to an HTTP library and the socket lie its queue, signing in, a name look-up, a handshake and
its own retries. Any of them can outlast a Lease, so the check is made from aiohttp's tracing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import aiohttp

Guard = Callable[[], None]
"""It raises to stop the request."""

_guard: ContextVar[Guard | None] = ContextVar("guard", default=None)


@contextmanager
def guarded(guard: Guard | None) -> Iterator[None]:
    """Covers the requests that the block makes on a session that has `GUARDING` among its `trace_configs`."""
    refusals: list[Exception] = []

    def check() -> None:
        try:
            if guard:
                guard()
        except Exception as refusal:
            refusals.append(refusal)
            raise

    outer = _guard.set(check)
    try:
        yield
    except Exception:
        if refusals:  # the libraries report it as a broken connection
            raise refusals[0] from None
        raise
    finally:
        _guard.reset(outer)


async def _before_body(*_: object) -> None:
    if check := _guard.get():
        check()


async def _before_headers(
    _session: object, _context: object, sent: aiohttp.TraceRequestHeadersSentParams
) -> None:
    # Headers wait for their body, which is written in a later turn of the event loop.
    if sent.headers.get("Content-Length", "0") == "0":
        await _before_body()


GUARDING = aiohttp.TraceConfig()
GUARDING.on_request_headers_sent.append(_before_headers)
GUARDING.on_request_chunk_sent.append(_before_body)
GUARDING.freeze()
