"""Reads of the cluster, each made once. One that is refused gives `Unknown`."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import msgspec

from trimtab.doctor.facts import Account, Review, Right, Unknown
from trimtab_core.clock import Clock
from trimtab_core.kube.cache import list_objects
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.objects import Slim
from trimtab_core.kube.resources import Resource

T = TypeVar("T")
P = ParamSpec("P")
Results = dict[Hashable, asyncio.Task[Any]]

REVIEWS = Resource("authorization.k8s.io", "v1", "subjectaccessreviews", "SubjectAccessReview", False)


class _Remembers(Protocol):
    results: Results


R = TypeVar("R", bound=_Remembers)


def once(
    method: Callable[Concatenate[R, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[R, P], asyncio.Task[T]]:
    """All who call with the same arguments share one result."""

    @wraps(method)
    def shared(self: R, /, *args: P.args, **kwargs: P.kwargs) -> asyncio.Task[T]:
        key = method, args, tuple(kwargs.items())
        if key not in self.results:
            self.results[key] = asyncio.create_task(method(self, *args, **kwargs))
        return self.results[key]

    return shared


class _Port(Slim, frozen=True):
    port: int


class _ServiceSpec(Slim, frozen=True):
    selector: dict[str, str] = {}
    ports: tuple[_Port, ...] = ()
    cluster_ip: str = msgspec.field(default="", name="clusterIP")

    @property
    def numbers(self) -> list[int]:
        return [each.port for each in self.ports]

    @property
    def routes_ports(self) -> bool:
        """A headless or ExternalName Service is only a name, and any port may be used with it."""
        return self.cluster_ip not in ("", "None")


class Service(Slim, frozen=True):
    spec: _ServiceSpec = _ServiceSpec()


class _Verdict(Slim, frozen=True):
    allowed: bool = False


class _Reviewed(Slim, frozen=True):
    status: _Verdict


def refusal(error: KubeError, verb: str, what: str, namespace: str = "") -> Unknown:
    where = f" in {namespace}" if namespace else ""
    if error.code == 403:
        return Unknown(f"you may not {verb} {what}{where}", "Pass a --context that may")
    return Unknown(f"cannot {verb} {what}{where}: {error}", "Try again")


class Lookups:
    def __init__(self, kube: KubeClient, clock: Clock) -> None:
        self.kube = kube
        self.clock = clock
        self.discovery = Discovery(kube, clock)
        self.results: Results = {}

    async def get(
        self, resource: Resource, shape: type[T], namespace: str, name: str, subresource: str = ""
    ) -> T | Unknown | None:
        found: T | Unknown | None = await self._get(resource, shape, namespace, name, subresource)
        return found

    async def items(
        self, resource: Resource, shape: type[T], namespace: str = "", **selectors: str
    ) -> list[T] | Unknown:
        """None of a kind that the cluster does not have."""
        found: list[T] | Unknown = await self._items(resource, shape, namespace, tuple(selectors.items()))
        return found

    @once
    async def _get(
        self, resource: Resource, shape: type[Any], namespace: str, name: str, subresource: str
    ) -> Any:
        try:
            return await self.kube.get(resource.path(namespace, name, subresource), shape)
        except KubeError as error:
            what = "/".join(filter(None, (resource.qualified, subresource)))
            return None if error.code == 404 else refusal(error, "get", what, namespace)

    @once
    async def _items(
        self, resource: Resource, shape: type[Any], namespace: str, selectors: tuple[tuple[str, str], ...]
    ) -> Any:
        if self.discovery.kinds.by_kind(resource.kind, resource.api_version) is None:
            return []
        try:
            return await list_objects(self.kube, resource.path(namespace), shape, dict(selectors))
        except KubeError as error:
            return refusal(error, "list", resource.qualified, namespace or "all namespaces")

    async def review(self, account: Account | Unknown, right: Right) -> Review | Unknown:
        """Most rights are granted everywhere, so one review of that serves every namespace."""
        if isinstance(account, Unknown):
            return account
        allowed = await self._allows(account, right._replace(namespace="", name=""))
        allowed = allowed or await self._allows(account, right)
        return allowed if isinstance(allowed, Unknown) else Review(account, right, allowed)

    @once
    async def _allows(self, account: Account, right: Right) -> bool | Unknown:
        groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{account[0]}"]
        spec = {"user": str(account), "groups": groups, "resourceAttributes": right._asdict()}
        try:
            reply = await self.kube.send(Request("POST", REVIEWS.path(), {"spec": spec}))
            return reply.decode(_Reviewed).status.allowed
        except KubeError as error:
            return refusal(error, "create", REVIEWS.qualified)
