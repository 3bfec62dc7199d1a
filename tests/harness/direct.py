"""Calling the adapter directly, as the aggregator or anyone else on the network could."""

import json

import aiohttp
from yarl import URL

from trimtab.sandbox.control_plane import FRONT_PROXY_NAME
from trimtab_core.certificates import new_client_certificate
from trimtab_core.tls import client_context


async def call(sandbox, port, path, pair=None, headers=(), method="GET"):
    """The status, and the body, decoded if it is JSON."""
    authority = sandbox.control_plane.authority.certificate_pem
    tls = client_context(authority=authority, key_pair=pair and pair.certificate_pem + pair.key_pem)
    url = URL(f"https://127.0.0.1:{port}{path}", encoded=True)
    async with (
        aiohttp.ClientSession() as session,
        session.request(method, url, ssl=tls, headers=headers) as response,
    ):
        body = await response.text()
        return response.status, json.loads(body) if response.content_type == "application/json" else body


def front_proxy(sandbox):
    return new_client_certificate(sandbox.control_plane.front_proxy_authority, FRONT_PROXY_NAME)


def administrator(sandbox):
    return new_client_certificate(sandbox.control_plane.authority, "admin", ["system:masters"])
