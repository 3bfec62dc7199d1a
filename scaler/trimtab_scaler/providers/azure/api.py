"""The requests that trimtab makes of Azure Resource Manager. Each is sent once, and none is waited out."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import aiohttp
import msgspec
from azure.core import MatchConditions
from azure.core.exceptions import AzureError, ClientAuthenticationError, HttpResponseError
from azure.core.pipeline import PipelineResponse
from azure.core.rest import HttpRequest
from azure.mgmt.compute import models
from azure.mgmt.compute.aio import ComputeManagementClient

from trimtab_core.clock import Clock
from trimtab_core.errors import shorten
from trimtab_core.guarding import Guard, guarded
from trimtab_core.http_errors import cause_of
from trimtab_scaler.providers.azure import limits, replies
from trimtab_scaler.providers.azure.limits import Limit, Limits
from trimtab_scaler.providers.azure.replies import Machine, ScaleSet
from trimtab_scaler.providers.azure.settings import AksCluster, Settings
from trimtab_scaler.providers.protocol import ProviderError, Throttled

T = TypeVar("T")

_COMPUTE_VERSION = "2026-04-01"
_SKUS_VERSION = "2021-07-01"
_AKS_VERSION = "2026-09-01"
_DECODED_AT_ONCE = 50
_PASSING_CONFLICTS = ("Conflict", "ConflictingUserInput", "OperationPreempted", "RetryableError")


class Rejected(ProviderError):
    """Azure answered, with an error."""

    def __init__(self, message: str, status: int, code: str) -> None:
        super().__init__(message)
        self.status = status
        self.is_final = status in (400, 403, 404, 409) and code not in _PASSING_CONFLICTS


@dataclass(frozen=True, slots=True)
class Listing:
    machines: Sequence[Machine]
    pages: int


class Api:
    def __init__(
        self, client: ComputeManagementClient, settings: Settings, clock: Clock, before_write: Guard
    ) -> None:
        self._before_write = before_write
        self._client = client
        self._limits = Limits(clock)
        self._resource_group = settings.resource_group
        self._subscription = f"/subscriptions/{quote(settings.subscription_id)}"
        self._compute = f"{self._provider(settings.resource_group)}/Microsoft.Compute"

    async def scale_sets(self) -> list[ScaleSet]:
        url = _url(f"{self._compute}/virtualMachineScaleSets")
        with self._doing(f"list the scale sets in {self._resource_group}", limits.SET_LISTS):
            return [each async for page in self._pages(url, ScaleSet, limits.SET_LISTS) for each in page]

    async def scale_set(self, name: str) -> ScaleSet:
        with self._doing(f"read {name}", limits.GETS, name):
            return await self._get(self._set_url(name), ScaleSet, limits.GETS, name)

    async def status(self, name: str) -> replies.InstanceView:
        url = self._set_url(name, "/instanceView")
        with self._doing(f"read the status of {name}", limits.VIEWS, name):
            return await self._get(url, replies.InstanceView, limits.VIEWS, name)

    async def rolling_upgrade(self, name: str) -> replies.RollingUpgrade:
        url = self._set_url(name, "/rollingUpgrades/latest")
        try:
            with self._doing(f"read the rolling upgrade of {name}", limits.GETS, name):
                return await self._get(url, replies.RollingUpgrade, limits.GETS, name)
        except Rejected as error:
            if error.status != 404:
                raise
            return replies.RollingUpgrade()  # it has never had one

    async def machines(self, scale_set: ScaleSet, *, with_status: bool = False) -> Listing:
        """Without their status, which is slow to fetch, no machine is seen to have failed."""
        options = {"expand": "instanceView"} if with_status else {}
        if scale_set.is_flexible:
            members = f"'virtualMachineScaleSet/id' eq '{scale_set.id}'"
            url = _url(f"{self._compute}/virtualMachines", filter=members, **options)
        else:
            url = self._set_url(scale_set.name, "/virtualMachines", **options)
        with self._doing(f"list the machines of {scale_set.name}", limits.MACHINE_LISTS):
            pages = [page async for page in self._pages(url, Machine, limits.MACHINE_LISTS)]
        # One that is nearly gone can have an empty id, and pages can overlap while the set changes.
        by_id = {machine.id.lower(): machine for page in pages for machine in page if machine.id}
        return Listing(list(by_id.values()), len(pages))

    async def skus(self, location: str) -> list[replies.ResourceSku]:
        path = f"{self._subscription}/providers/Microsoft.Compute/skus"
        url = _url(path, _SKUS_VERSION, filter=f"location eq '{location}'")
        with self._doing(f"list the VM sizes in {location}", limits.SIZE_LISTS):
            pages = self._pages(url, replies.ResourceSku, limits.SIZE_LISTS)
            return [sku async for page in pages for sku in page]

    async def pools(self, cluster: AksCluster) -> list[replies.Pool]:
        clusters = f"{self._provider(cluster.resource_group)}/Microsoft.ContainerService/managedClusters"
        url = _url(f"{clusters}/{quote(cluster.name)}/agentPools", _AKS_VERSION)
        with self._doing(f"list the node pools of {cluster.name}", limits.POOL_LISTS):
            return [pool async for page in self._pages(url, replies.Pool, limits.POOL_LISTS) for pool in page]

    async def operation(self, name: str, url: str) -> replies.Operation:
        with self._doing(f"follow the growth of {name}", limits.OPERATIONS, name):
            return await self._get(url, replies.Operation, limits.OPERATIONS, name)

    async def set_capacity(self, scale_set: ScaleSet, capacity: int) -> str | None:
        """Only if the set is still as it was read. Gives the address of the operation that this starts."""
        sku = models.Sku(name=scale_set.sku.name, tier=scale_set.sku.tier, capacity=capacity)
        answers: list[PipelineResponse[Any, Any]] = []
        with (
            guarded(self._before_write),
            self._doing(f"grow {scale_set.name}", limits.UPDATES, scale_set.name),
        ):
            self._limits.spend(limits.UPDATES, scale_set.name)
            await self._client.virtual_machine_scale_sets.begin_update(
                self._resource_group,
                scale_set.name,
                models.VirtualMachineScaleSetUpdate(sku=sku),
                etag=scale_set.etag,
                match_condition=MatchConditions.IfNotModified,
                polling=False,
                raw_response_hook=answers.append,
            )
        link = answers[-1].http_response.headers.get("Azure-AsyncOperation")
        return _on_our_endpoint(link) if link else None

    async def delete(self, name: str, instance_ids: list[str]) -> None:
        with guarded(self._before_write), self._doing(f"delete from {name}", limits.DELETES, name):
            self._limits.spend(limits.DELETES, name)
            await self._client.virtual_machine_scale_sets.begin_delete_instances(
                self._resource_group,
                name,
                models.VirtualMachineScaleSetVMInstanceRequiredIDs(instance_ids=instance_ids),
                polling=False,
            )

    def _provider(self, resource_group: str) -> str:
        return f"{self._subscription}/resourceGroups/{quote(resource_group)}/providers"

    def _set_url(self, name: str, part: str = "", **options: str) -> str:
        return _url(f"{self._compute}/virtualMachineScaleSets/{quote(name)}{part}", **options)

    async def _get(self, url: str, kind: type[T], limit: Limit, name: str = "") -> T:
        self._limits.spend(limit, name)
        response = await self._client.send_request(HttpRequest("GET", url))
        if response.status_code not in (200, 202):
            raise HttpResponseError(response=response)
        await asyncio.sleep(0)  # joining a large reply and splitting it each take a while
        return msgspec.json.decode(response.content, type=kind)

    async def _pages(self, url: str, kind: type[T], limit: Limit) -> AsyncIterator[list[T]]:
        decoder = msgspec.json.Decoder(kind)
        while True:
            page, entries = await self._get(url, replies.Page, limit), []
            for count, entry in enumerate(page.value):
                if count % _DECODED_AT_ONCE == 0:
                    await asyncio.sleep(0)  # one page can hold megabytes
                entries.append(decoder.decode(entry))
            yield entries
            if not page.next_link:
                return
            url = _on_our_endpoint(page.next_link)

    @contextmanager
    def _doing(self, what: str, limit: Limit, name: str = "") -> Iterator[None]:
        try:
            yield
        except (AzureError, aiohttp.ClientError, OSError, msgspec.DecodeError) as error:
            translated = _translate(what, error)
            if isinstance(translated, Throttled):
                self._limits.hold(limit, name, translated.retry_after)
            raise translated from None


def _url(path: str, version: str = _COMPUTE_VERSION, /, **options: str) -> str:
    query = {"api-version": version} | {f"${name}": value for name, value in options.items()}
    return f"{path}?{urlencode(query, quote_via=quote, safe='$')}"


def _on_our_endpoint(link: str) -> str:
    """The token goes to the configured host alone, wherever a reply points."""
    parts = urlsplit(link)
    return f"/{parts.path.lstrip('/')}?{parts.query}"


def _translate(what: str, error: Exception) -> ProviderError:
    cause = error.inner_exception or error if isinstance(error, AzureError) else error
    response: Any = getattr(error, "response", None)
    if isinstance(cause, aiohttp.ClientError):
        return ProviderError(f"cannot {what}: cannot reach Azure: {cause_of(cause)}")
    if isinstance(error, ClientAuthenticationError) and not _is_signed(response):
        reason = error.message.partition("\n")[0].strip()  # trace ids and the whole reply follow
        return ProviderError(f"cannot sign in to Azure: {shorten(reason, 400)}")
    if response is None:
        return ProviderError(f"cannot {what}: {shorten(str(cause), 400) or type(cause).__name__}")
    try:
        problem = msgspec.json.decode(response.content, type=replies.Failure).error
    except msgspec.DecodeError:
        problem = replies.Problem()  # a proxy's page, perhaps
    message = f"cannot {what}: Azure answered {response.status_code} {shorten(str(problem), 600)}".strip()
    if response.status_code == 429:
        return Throttled(message, _retry_after(response.headers))
    return Rejected(message, response.status_code, problem.code)


def _is_signed(response: Any) -> bool:
    """Whether it answers a request to Resource Manager, as against one for a token."""
    return response is not None and "Authorization" in response.request.headers


def _retry_after(headers: Mapping[str, str]) -> float:
    """Azure gives whole seconds. Its buckets refill each minute."""
    text = headers.get("Retry-After", "")
    return min(max(float(text), 1), 3600) if text.isdecimal() else 60
