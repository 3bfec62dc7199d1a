"""From settings to a signed-in client."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from azure.core.credentials_async import AsyncTokenCredential
from azure.core.pipeline import policies
from azure.core.pipeline.transport import AioHttpTransport
from azure.identity.aio import EnvironmentCredential, ManagedIdentityCredential, WorkloadIdentityCredential
from azure.mgmt.compute.aio import ComputeManagementClient

from trimtab_core.clock import Clock
from trimtab_core.documents import Document, validate
from trimtab_core.errors import TrimtabError
from trimtab_core.files import read_file
from trimtab_core.guarding import GUARDING
from trimtab_core.tls import client_context
from trimtab_scaler.providers.azure.api import Api
from trimtab_scaler.providers.azure.provider import AzureProvider
from trimtab_scaler.providers.azure.settings import Settings
from trimtab_scaler.providers.protocol import Host

_WHERE = "nodes.providers.azure"


@asynccontextmanager
async def connect(
    settings: Mapping[str, Any], host: Host, clock: Clock | None = None
) -> AsyncIterator[AzureProvider]:
    checked, clock = validate(Document(_WHERE, settings), Settings), clock or Clock()
    authority = read_file(checked.ca_file, "certificate authority") if checked.ca_file else None
    connector = aiohttp.TCPConnector(ssl=client_context(authority=authority) if authority else True)
    # The SDK's own session would inflate a listing of many megabytes in one step.
    async with aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar(), trust_env=True, trace_configs=[GUARDING]
    ) as session:
        transport = AioHttpTransport(
            session=session, session_owner=False, connection_timeout=10, read_timeout=60
        )
        credential = _credential(checked, transport)
        # Left out of the SDK's usual pipeline: retries and redirects, which would send a write again without
        # a fresh read; provider registration, which is a write; and a JSON parse of each whole reply.
        pipeline = [
            policies.RequestIdPolicy(),
            policies.UserAgentPolicy(user_agent="trimtab"),
            policies.AsyncBearerTokenCredentialPolicy(credential, f"{checked.endpoint}/.default"),
            policies.CustomHookPolicy(),
        ]
        client = ComputeManagementClient(
            credential, checked.subscription_id, checked.endpoint, transport=transport, policies=pipeline
        )
        yield AzureProvider(Api(client, checked, clock, host.before_write), checked, clock)


def _credential(settings: Settings, transport: AioHttpTransport) -> AsyncTokenCredential:
    """Never a chain: its fall-back is the node's identity, which hides a mistake and has other rights."""

    def require(fix: str, *choices: str) -> None:
        missing = [
            choice for choice in choices if not any(os.environ.get(name) for name in choice.split(" or "))
        ]
        if missing:
            raise TrimtabError(
                f"{_WHERE}.credential: {settings.credential} needs {', '.join(missing)} in the environment. "
                f"{fix}, or choose another credential"
            )

    try:
        match settings.credential:
            case "WorkloadIdentity":
                require(
                    "Label the pod azure.workload.identity/use=true, annotate its ServiceAccount with "
                    "azure.workload.identity/client-id",
                    *("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_FEDERATED_TOKEN_FILE"),
                )
                return WorkloadIdentityCredential(transport=transport, retry_total=0)
            case "ServicePrincipal":
                proof = "AZURE_CLIENT_SECRET or AZURE_CLIENT_CERTIFICATE_PATH"
                require("Set what is missing", "AZURE_TENANT_ID", "AZURE_CLIENT_ID", proof)
                return EnvironmentCredential(transport=transport, retry_total=0)
            case "ManagedIdentity":
                client_id = os.environ.get("AZURE_CLIENT_ID")
                return ManagedIdentityCredential(client_id=client_id, transport=transport, retry_total=0)
    except (ValueError, OSError) as error:
        raise TrimtabError(f"{_WHERE}.credential: {error}. Check the AZURE_* variables") from None
