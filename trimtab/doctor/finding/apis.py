"""The metrics APIs: who holds each, and what it answers."""

from collections.abc import Iterator
from contextlib import suppress
from shlex import quote
from urllib.parse import urlencode

from trimtab.doctor.facts import Api, Ask, Failure, Installation, Program, Reply, Right, Unknown
from trimtab.doctor.finding.installations import Given, installation, program_named, roles_of, unseen
from trimtab.doctor.finding.launch import WholePod
from trimtab.doctor.finding.lookups import Lookups, Results, Service, once, refusal
from trimtab_core.kube.client import KubeError, Request
from trimtab_core.kube.metrics_apis import CUSTOM, EXTERNAL, RESOURCE, SERVER_NAME
from trimtab_core.kube.objects import Naming, Slim
from trimtab_core.kube.resources import API_SERVICES, NAMESPACES, PODS, SERVICES, segment
from trimtab_core.quantities import MAX_MILLI, approximate, parse_milli
from trimtab_core.words import counted

_TRIMTAB_PODS = "app.kubernetes.io/name=trimtab"
_CONCURRENCY = 8


class _Version(Slim, frozen=True):
    version: str


class _Group(Slim, frozen=True):
    name: str
    versions: tuple[_Version, ...] = ()


class _Discovery(Slim, frozen=True):
    groups: tuple[_Group, ...] = ()
    resources: tuple[Naming, ...] | None = None


class _Condition(Slim, frozen=True):
    status: str
    reason: str = ""
    message: str = ""


class _Status(Slim, frozen=True):
    conditions: tuple[_Condition, ...] = ()


class _Spec(Slim, frozen=True):
    service: Naming | None = None


class _ApiService(Slim, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()


class _Container(Slim, frozen=True):
    name: str
    usage: dict[str, str] = {}


class _Item(Slim, frozen=True):
    value: str | None = None
    containers: tuple[_Container, ...] | None = None


class _Items(Slim, frozen=True):
    items: tuple[_Item, ...] | None = None


def right_to_read(ask: Ask) -> Right:
    """As the API server reads the request's path."""
    if ask.resource is None:
        return Right("list", EXTERNAL, ask.metric.lower(), namespace=ask.namespace)
    if ask.group == RESOURCE:
        return Right("list", RESOURCE, "pods", namespace=ask.namespace)
    if ask.resource == NAMESPACES:
        return Right("get", CUSTOM, "metrics", namespace=ask.namespace, name=ask.metric)
    name = ask.names[0] if ask.pods is None else "*"
    return Right("get", CUSTOM, ask.resource.qualified, ask.metric, ask.namespace, name)


class Apis:
    def __init__(self, lookups: Lookups, given: Given) -> None:
        self._lookups = lookups
        self._given = given
        # One for each API, so that a slow one delays only its own metrics.
        self._lanes = {group: lookups.kube.lane(_CONCURRENCY) for group in (CUSTOM, EXTERNAL, RESOURCE)}
        self.results: Results = {}

    @once
    async def api(self, group: str) -> Api | Unknown:
        kube = self._lookups.kube
        try:
            groups = (await kube.get("/apis", _Discovery)).groups
        except KubeError as error:
            return refusal(error, "get", "/apis")
        # The HPA takes the preferred version of the custom metrics API, and v1beta1 of the others.
        known = ("v1beta1", "v1beta2") if group == CUSTOM else ("v1beta1",)
        served = (v.version for each in groups if each.name == group for v in each.versions)
        if not (version := next((v for v in served if v in known), "")):
            return Api(group)

        failure, listed, is_trimtab = None, [], False
        try:
            reply = await kube.send(Request("GET", f"/apis/{group}/{version}"))
            listed = [each.name for each in reply.decode(_Discovery).resources or ()]
            is_trimtab = reply.headers.get("Server") == SERVER_NAME
        except KubeError as error:
            failure = Failure(error.code, str(error))

        stored = await self._lookups.get(API_SERVICES, _ApiService, "", f"{version}.{group}")
        if not isinstance(stored, _ApiService) or stored.spec.service is None:
            why = stored if isinstance(stored, Unknown) else Unknown(f"{version}.{group} names no Service")
            holder = unseen(why, Program.TRIMTAB if is_trimtab else Program.OTHER, self._given)
            return Api(group, version, failure=failure, listed=listed, holder=holder)
        service = stored.spec.service
        unavailable = next(
            ((c.reason, c.message) for c in stored.status.conditions if c.status != "True"), None
        )
        holder = await self._behind(service.namespace, service.name, is_trimtab)
        return Api(
            group, version, f"{service.namespace}/{service.name}", unavailable, failure, listed, holder
        )

    @once
    async def _behind(self, namespace: str, name: str, is_trimtab: bool) -> Installation:
        program = Program.TRIMTAB if is_trimtab else program_named(name)
        service = await self._lookups.get(SERVICES, Service, namespace, name)
        pods: list[WholePod] | Unknown = service if isinstance(service, Unknown) else []
        if isinstance(service, Service) and service.spec.selector:
            selector = ",".join(f"{key}={value}" for key, value in service.spec.selector.items())
            pods = await self._lookups.items(PODS, WholePod, namespace, labelSelector=selector)
        pods = pods or Unknown(f"no pod is behind the Service {namespace}/{name}")
        if isinstance(pods, Unknown):
            return unseen(pods, program, self._given)
        return await installation(self._lookups, pods, program, self._given)

    @once
    async def trimtab(self) -> Installation:
        """The one that plays the `replicas` role."""
        pods = await self._lookups.items(PODS, WholePod, labelSelector=_TRIMTAB_PODS)
        if not isinstance(pods, Unknown) and (playing := [p for p in pods if "replicas" in roles_of(p)]):
            return await installation(self._lookups, playing, Program.TRIMTAB, self._given)
        for group in self._lanes:
            api = await self.api(group)
            if isinstance(api, Api) and api.holder and "replicas" in api.holder.roles:
                return api.holder
        nowhere = Unknown(f"no pod with the label {_TRIMTAB_PODS} plays the replicas role")
        return unseen(pods if isinstance(pods, Unknown) else nowhere, Program.TRIMTAB, self._given)

    async def read(self, api: Api, ask: Ask) -> Reply | Unknown:
        """The request that the HPA makes."""
        right = right_to_read(ask)
        steps = ("namespaces", ask.namespace, right.resource, right.name, right.subresource)
        path = f"/apis/{api.group}/{api.version}/" + "/".join(segment(step) for step in steps if step)
        selectors = {
            "labelSelector": ask.series if ask.group == EXTERNAL else ask.pods,
            "metricLabelSelector": ask.series if ask.group == CUSTOM else None,
        }
        params = {name: str(selector) for name, selector in selectors.items() if selector}
        url = path.replace("%2A", "*") + (f"?{urlencode(params, safe='=,')}" if params else "")
        request = f"kubectl get --raw {quote(url)}"
        try:
            items = (await self._lanes[api.group].get(path, _Items, params)).items or ()
        except KubeError as error:
            if error.code == 403:
                return refusal(error, "read", api.group, ask.namespace)
            return Reply(request, failure=Failure(error.code, str(error)))
        values = [sum(parts) for item in items if (parts := list(_milli(item, ask)))]
        if not values or min(values) < -MAX_MILLI:  # prometheus-adapter's NaN
            return Reply(request, failure=Failure(200, "NaN or an infinity" if values else "no values"))
        milli = sum(values) // (1 if ask.pods is None else len(values))
        value = approximate(milli, binary=ask.metric == "memory" and ask.group == RESOURCE)
        if ask.pods is not None:
            whole = f" of {len(ask.names)}" if len(ask.names) > len(values) else ""
            value += f" a pod, from {counted(len(values), 'pod')}{whole}"
        return Reply(request, value, is_zero=0 in values)


def _milli(item: _Item, ask: Ask) -> Iterator[int]:
    usages = (c.usage.get(ask.metric) for c in item.containers or () if ask.container in ("", c.name))
    for quantity in filter(None, (item.value, *usages)):
        with suppress(ValueError):
            yield parse_milli(quantity)
