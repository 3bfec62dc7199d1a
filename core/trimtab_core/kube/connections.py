"""Connections to the API server: found out soon when they die in silence, and never the cause of a repeat."""

import socket
from contextlib import suppress

import aiohttp

from trimtab_core.guarding import GUARDING

CONNECT_SECONDS = 5.0
_IDLE_SECONDS = 4.0
"""Less than a renewal of a Lease waits, so its retry finds no connection from before an outage."""
# A peer that has vanished is given up after 8 s. Left alone, the kernel would take hours over a quiet watch.
_PROBING = {"TCP_KEEPIDLE": 4, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 4, "TCP_USER_TIMEOUT": 8000}


def open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=0, keepalive_timeout=_IDLE_SECONDS, socket_factory=_probed_socket
        ),
        headers={"User-Agent": "trimtab"},  # the server takes the field manager's name from it
        middlewares=[_send_changes_once],
        trace_configs=[GUARDING],
    )


def _probed_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _PROBING.items():
        with suppress(AttributeError, OSError):  # only Linux has them all
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return made


class ConnectionLost(aiohttp.ClientError):
    """Unlike aiohttp's own errors, it does not have the request repeated."""


async def _send_changes_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """The repeat of a PUT that had landed would get a 409, which promises that nothing was written."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if request.method == "GET" or isinstance(error, aiohttp.ClientConnectorError):
            raise
        raise ConnectionLost from None
