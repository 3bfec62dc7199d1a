"""Calling the adapter directly, as the aggregator or anyone else on the network could."""

import json
from contextlib import asynccontextmanager

import aiohttp
from yarl import URL

from trimtab.sandbox.control_plane import FRONT_PROXY_NAME
from trimtab_core.certificates import new_client_certificate
from trimtab_core.tls import client_context


@asynccontextmanager
async def calling(sandbox, port, pair=None):
    """Gives a function for calls that share connections."""
    authority = sandbox.control_plane.authority.certificate_pem
    tls = client_context(authority=authority, key_pair=pair and pair.certificate_pem + pair.key_pem)

    async def send(path, headers=(), method="GET"):
        url = URL(f"https://127.0.0.1:{port}{path}", encoded=True)
        async with session.request(method, url, ssl=tls, headers=headers) as response:
            body = await response.text()
            is_json = body and response.content_type == "application/json"
            return response.status, json.loads(body) if is_json else body, response.headers

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield send


async def call(sandbox, port, path, pair=None, headers=(), method="GET"):
    """The status, and the body, decoded if it is JSON."""
    async with calling(sandbox, port, pair) as send:
        return (await send(path, headers, method))[:2]


def front_proxy(sandbox):
    return new_client_certificate(sandbox.control_plane.front_proxy_authority, FRONT_PROXY_NAME)


def administrator(sandbox):
    return new_client_certificate(sandbox.control_plane.authority, "admin", ["system:masters"])
