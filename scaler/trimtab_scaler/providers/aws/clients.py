"""The SDK's clients, and the credentials that they sign with."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from aiobotocore.config import AioConfig
from aiobotocore.httpsession import AIOHTTPSession
from aiobotocore.session import AioSession
from botocore.exceptions import BotoCoreError, NoCredentialsError
from botocore.parsers import create_parser

from trimtab_core.guarding import GUARDING
from trimtab_scaler.providers.protocol import ProviderError

SERVICES = ("autoscaling", "ec2", "eks")


class _ThreadedParser:
    """A listing of a thousand instances takes the SDK too long to parse on the event loop."""

    def __init__(self, protocol: str) -> None:
        self._parser = create_parser(protocol)

    async def parse(self, response: dict[str, Any], shape: object) -> Any:
        return await asyncio.to_thread(self._parser.parse, response, shape)


class _ThreadedParsers:
    create_parser = _ThreadedParser


class _GuardedHttp(AIOHTTPSession):  # type: ignore[misc]
    """The SDK takes no aiohttp session, nor options for the one that it makes."""

    async def _get_session(self, proxy_url: str | None) -> Any:
        session = await super()._get_session(proxy_url)
        if GUARDING not in session.trace_configs:
            session.trace_configs.append(GUARDING)
        return session


class Clients:
    def __init__(self, session: Any, stack: AsyncExitStack) -> None:
        self.region: str = session.get_config_variable("region")
        self._session = session
        self._stack = stack
        self._open: dict[str, Any] = {}
        self._opening = asyncio.Lock()

    async def get(self, service: str) -> Any:
        async with self._opening:
            if service not in self._open:
                # A client that is made without credentials never looks for them again.
                if await self._session.get_credentials() is None:
                    raise NoCredentialsError
                # The SDK must not repeat a write: a second termination could lower the target twice.
                config = AioConfig(
                    retries={"total_max_attempts": 1},
                    connect_timeout=5,
                    read_timeout=15,
                    http_session_cls=_GuardedHttp,
                )
                client = self._session.create_client(service, config=config)
                self._open[service] = await self._stack.enter_async_context(client)
        return self._open[service]


@asynccontextmanager
async def open_clients(region: str | None) -> AsyncIterator[Clients]:
    session = AioSession()
    try:
        # The SDK for Python reads only AWS_DEFAULT_REGION; Cluster Autoscaler's users set AWS_REGION.
        region = region or os.environ.get("AWS_REGION") or session.get_config_variable("region")
    except BotoCoreError as error:
        raise ProviderError(f"nodes.providers.aws: {error}. Check AWS_PROFILE and AWS_CONFIG_FILE") from None
    if not region:
        raise ProviderError("nodes.providers.aws: no region is known. Set `region` there, or AWS_REGION")
    session.set_config_variable("region", region)
    session.register_component("response_parser_factory", _ThreadedParsers())
    for service in (*SERVICES, "sts"):
        await asyncio.to_thread(session.warm_up_loader_caches, service)
    async with AsyncExitStack() as stack:
        yield Clients(session, stack)
