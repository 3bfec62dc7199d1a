"""Reaching a Prometheus from wherever the command runs."""

import ipaddress
from contextlib import AsyncExitStack, suppress
from typing import NoReturn

import aiohttp
from prometheus_client import CollectorRegistry
from yarl import URL

from trimtab.doctor.facts import Absent, Address, Unknown
from trimtab.doctor.finding.lookups import Lookups, Results, Service, once, refusal
from trimtab_core.credentials import Credentials, Identity
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import KubeError, Request
from trimtab_core.kube.objects import Named
from trimtab_core.kube.resources import NAMESPACES, SERVICES
from trimtab_core.prometheus.access import Access, TlsAccess
from trimtab_core.prometheus.client import Endpoint, PrometheusClient, connect
from trimtab_core.prometheus.metrics import PrometheusMetrics
from trimtab_core.prometheus.transport import Server

_CONCURRENCY = 8
_PROBE = "1"


def service_named(host: str, own_namespace: str) -> tuple[str, str] | None:
    """The namespace and name of the Service that a pod could mean by this host."""
    steps = host.rstrip(".").split(".")
    if host == "localhost" or _address_of(host) or not all(steps):
        return None
    if "svc" in steps[2:4]:  # a StatefulSet's pod comes before its Service
        end = steps.index("svc", 2)
        return steps[end - 1], steps[end - 2]
    return ([*steps, own_namespace][1], steps[0]) if len(steps) <= 2 else None


def _address_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return getattr(address, "ipv4_mapped", None) or address
    return None


def _is_loopback(host: str) -> bool:
    address = _address_of(host)
    return address.is_loopback or address.is_unspecified if address else host == "localhost"


def means_the_same_here(host: str, api_server: str) -> bool:
    """A pod's loopback and link-local addresses are not ours, unless the cluster runs on this machine."""
    address = _address_of(host)
    if address and address.is_link_local:
        return False
    return not _is_loopback(host) or _is_loopback(URL(api_server).host or "")


async def _refuse_redirect(*_: object) -> NoReturn:
    raise TrimtabError("Prometheus answered with a redirect, which is not followed")


async def _anonymous() -> Identity:
    return Identity()


class Routes:
    def __init__(self, lookups: Lookups, stack: AsyncExitStack) -> None:
        self._lookups = lookups
        self._stack = stack
        self._metrics = PrometheusMetrics(CollectorRegistry())
        self.results: Results = {}

    @once
    async def client(self, address: Address) -> PrometheusClient | Absent | Unknown:
        """One that has answered a query."""
        if address.access:
            endpoint = Endpoint(address.urls, address.access)
            client = await self._stack.enter_async_context(
                connect(endpoint, self._lookups.clock, self._metrics)
            )
            problem = (await client.instant(_PROBE)).problem
            return Unknown(problem, "Check --prometheus-url and --settings") if problem else client
        faults = []
        for url in address.urls:
            found = await self._discovered(url, address.namespace)
            if isinstance(found, PrometheusClient):
                return found
            faults.append(found)
        if why := next((fault.why for fault in faults if isinstance(fault, Unknown)), ""):
            flag = "--settings" if address.server else "--prometheus-url"
            return Unknown(why, f"Pass {flag} with an address that works from here, such as a port-forward's")
        return faults[0]

    async def _discovered(self, url: URL, own_namespace: str) -> PrometheusClient | Absent | Unknown:
        lookups, host = self._lookups, url.host or ""
        if named := service_named(host, own_namespace):
            service = await lookups.get(SERVICES, Service, *named)
            # `example.com` has the form of `service.namespace`.
            namespace = await lookups.get(NAMESPACES, Named, "", named[0])
            if service or namespace or host.count(".") != 1:
                return _misdirected(url, "/".join(named), service) or await self._proxied(url, *named)
        if not means_the_same_here(host, lookups.kube.cluster.server):
            return Unknown(f"{url.origin()} is an address that only the pod can use")
        return await self._open(url, Access(), Credentials(_anonymous, lookups.clock))

    async def _proxied(self, url: URL, namespace: str, name: str) -> PrometheusClient | Unknown:
        """The API server keeps our credentials to itself, and passes on none."""
        kube, cluster = self._lookups.kube, self._lookups.kube.cluster
        if ".." in url.path:
            return Unknown(f"the path of {url.origin()} leads out of its Service")
        path = SERVICES.path(namespace, f"{url.scheme}:{name}:{url.port}", "proxy") + url.raw_path.rstrip("/")
        try:
            await kube.send(Request("GET", f"{path}/api/v1/query", params={"query": _PROBE}))
        except KubeError as error:
            if "services/proxy" in str(error):
                return refusal(error, "get", "services/proxy", namespace)
            # Any other body may be a sign-in proxy's, and echo what it should not.
            cause = error if error.code in (0, 503) else f"HTTP {error.code}"
            return Unknown(f"the API server's proxy cannot reach {url.origin()}: {cause}")
        access = Access(tls=TlsAccess(server_name=cluster.server_name), proxy_url=cluster.proxy)
        credentials = Credentials(cluster.identify, self._lookups.clock, verify=cluster.verify)
        return await self._open(URL(cluster.server + path, encoded=True), access, credentials)

    async def _open(self, url: URL, access: Access, credentials: Credentials) -> PrometheusClient | Unknown:
        tracing = aiohttp.TraceConfig()
        tracing.on_request_redirect.append(_refuse_redirect)
        session = await self._stack.enter_async_context(
            aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar(), trace_configs=[tracing])
        )
        server = Server(session, url, access, credentials, None)
        limits = Access.model_validate({"concurrency": _CONCURRENCY, "timeout": "30s"})
        client = PrometheusClient([server], limits, self._lookups.clock, self._metrics)
        problem = (await client.instant(_PROBE)).problem
        return Unknown(problem) if problem else client


def _misdirected(url: URL, name: str, service: Service | Unknown | None) -> Absent | None:
    if service is None:
        return Absent(
            f"Prometheus's URL is {url.origin()}, and the Service {name} does not exist",
            "Correct --prometheus-url in the pod's arguments. To find the Service: "
            "kubectl get services -A | grep -i prometheus",
        )
    if isinstance(service, Service) and service.spec.routes_ports and url.port not in service.spec.numbers:
        return Absent(
            f"Prometheus's URL is {url.origin()}, and the Service {name} has no port {url.port}",
            f"Correct --prometheus-url in the pod's arguments: the port is {service.spec.numbers[0]}",
        )
    return None
