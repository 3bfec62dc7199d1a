"""One HTTP exchange with one Prometheus server."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
from yarl import URL

from trimtab_core.credentials import Credentials
from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.access import Access, basic_authorization
from trimtab_core.prometheus.bodies import ReadBody
from trimtab_core.prometheus.sigv4 import Signer

_MAX_GET_LENGTH = 1000  # before escaping; proxies answer long URLs with 414
_CHUNK_BYTES = 256 * 1024


class Server:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        url: URL,
        access: Access,
        credentials: Credentials,
        signer: Signer | None,
    ) -> None:
        self.name = str(url.origin())  # without the secrets that the URL may hold
        self._session = session
        self._access = access
        self._credentials = credentials
        self._signer = signer
        self._root = str(url.origin()) + url.raw_path.rstrip("/") + "/api/v1/"
        self._own_params = list(url.query.items())
        self._headers = {"User-Agent": "trimtab", **access.headers}
        if url.user:
            self._headers["Authorization"] = basic_authorization(url.user, (url.password or "").encode())
        self._origins = {_origin(url)} | ({("https", url.host, 443)} if url.is_default_port() else set())
        self._options: dict[str, Any] = {"proxy": access.proxy_for(url), "middlewares": (self._stay_here,)}
        if url.scheme == "https":
            self._options["server_hostname"] = access.tls.server_name

    async def fetch(self, route: str, params: Mapping[str, str], read: ReadBody) -> tuple[int, bytes]:
        prefers_get = self._access.method == "GET"
        # Label values and rules can only be had by GET.
        post = not route.startswith(("label/", "rules")) and (
            not prefers_get or sum(map(len, params.values())) > _MAX_GET_LENGTH
        )
        status, body = await self._exchange(route, params, read, post=post)
        if post and prefers_get and status in (403, 405):  # a read-only proxy
            status, body = await self._exchange(route, params, read, post=False)
        return status, body

    async def _exchange(
        self, route: str, params: Mapping[str, str], read: ReadBody, *, post: bool, retry: bool = True
    ) -> tuple[int, bytes]:
        identity, tls = await self._credentials.current()
        # A signature needs the strictest escaping in the URL. A body, which may be long, takes the fastest.
        query = urlencode([*self._own_params, *(() if post else params.items())], quote_via=quote)
        url = URL(self._root + route + (query and f"?{query}"), encoded=True)
        # Compressing numbers can cost Prometheus as much as the query does.
        headers = {"Accept-Encoding": "identity" if route.startswith("query") else "gzip", **self._headers}
        if identity.authorization:
            headers.setdefault("Authorization", identity.authorization)
        method, data = ("POST", URL.build(query=params).raw_query_string.encode()) if post else ("GET", None)
        if post:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        if self._signer:
            headers = await self._signer.sign(method, url, headers, data)

        async with self._session.request(
            method, url, data=data, headers=headers, ssl=tls, **self._options
        ) as response:
            status, body = response.status, await read(response.content.iter_chunked(_CHUNK_BYTES))
        if status in (401, 403) and retry:
            self._credentials.rejected(identity)
            if (await self._credentials.current())[0] != identity:  # the files have rotated
                return await self._exchange(route, params, read, post=post, retry=False)
        return status, body

    async def _stay_here(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """It sees each hop of a redirect, which would take the headers and the client certificate along."""
        if _origin(request.url) not in self._origins:
            raise TrimtabError(
                f"Prometheus at {self.name} redirects to {request.url.origin()}, where its credentials must "
                "not go. Correct the URL, or the credentials if that is a login page"
            )
        return await send(request)


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port
