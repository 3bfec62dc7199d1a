"""The provider for Compute Engine's managed instance groups, which GKE's node pools are made of."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

from trimtab_core.clock import Clock
from trimtab_core.documents import Document, validate
from trimtab_core.guarding import GUARDING
from trimtab_scaler.providers.gce.api import Api
from trimtab_scaler.providers.gce.credentials import DefaultCredentials
from trimtab_scaler.providers.gce.provider import GceProvider
from trimtab_scaler.providers.gce.settings import Settings
from trimtab_scaler.providers.protocol import Host


@asynccontextmanager
async def connect(
    settings: Mapping[str, Any], host: Host, clock: Clock | None = None
) -> AsyncIterator[GceProvider]:
    checked = validate(Document("nodes.providers.gce", settings), Settings)
    credentials = DefaultCredentials()
    async with aiohttp.ClientSession(trust_env=True, trace_configs=[GUARDING]) as session:
        compute = Api(session, credentials, f"{checked.compute_endpoint}/compute/v1", host)
        container = Api(session, credentials, f"{checked.container_endpoint}/v1", host)
        yield GceProvider(checked, compute, container, clock or Clock())
