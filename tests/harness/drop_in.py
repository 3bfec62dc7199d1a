"""trimtab in prometheus-adapter's place: its arguments, its RBAC and its probes."""

import itertools
import json
from contextlib import asynccontextmanager

import aiohttp

from tests.harness.services import supervised
from trimtab.sandbox.install import NAMESPACE, PROGRAM, Service, account_kubeconfig
from trimtab.sandbox.manifests import manifest
from trimtab.sandbox.waiting import until

KUBE_PROMETHEUS_CIPHERS = [
    *(
        f"TLS_ECDHE_{key}_WITH_{cipher}"
        for key in ("RSA", "ECDSA")
        for cipher in (
            "CHACHA20_POLY1305",
            "AES_128_GCM_SHA256",
            "AES_256_GCM_SHA384",
            "AES_128_CBC_SHA",
            "AES_256_CBC_SHA",
        )
    ),
    "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256",
    *(
        f"TLS_RSA_WITH_AES_{cipher}"
        for cipher in ("128_GCM_SHA256", "256_GCM_SHA384", "128_CBC_SHA", "256_CBC_SHA")
    ),
]
_RBAC = "rbac.authorization.k8s.io"
_numbers = itertools.count()


async def _grant(admin, account, extra_rules):
    """What both the chart and kube-prometheus allow."""
    reader = {
        "apiGroups": [""],
        "resources": ["namespaces", "pods", "services", "nodes"],
        "verbs": ["get", "list", "watch"],
    }
    await admin.apply(manifest(f"{_RBAC}/v1", "ClusterRole", "", account, rules=[reader, *extra_rules]))
    for kind, scope, role in (
        ("ClusterRole", "", account),
        ("ClusterRole", "", "system:auth-delegator"),
        ("Role", "kube-system", "extension-apiserver-authentication-reader"),
    ):
        fields = {
            "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": account}],
        }
        await admin.apply(manifest(f"{_RBAC}/v1", f"{kind}Binding", scope, f"{account}-{role}", **fields))


class DropIn(Service):
    async def wait_ready(self):
        async def probe():
            async with (
                aiohttp.ClientSession() as session,
                session.get(f"{self.probe_url}/readyz", ssl=False) as response,
            ):
                return response.ok

        await until("the adapter", probe, self.process)


@asynccontextmanager
async def drop_in(sandbox, config, *arguments, rbac=(), environment=None):
    """With no command name, as an image's entry point would run it. `config` is a path, or rules to write."""
    name = f"drop-in-{next(_numbers)}"
    kubeconfig = await account_kubeconfig(sandbox, name)
    await _grant(sandbox.admin, name, rbac)
    if isinstance(config, dict):
        written, config = config, sandbox.processes.directory / f"{name}.json"
        config.write_text(json.dumps(written))
    port = sandbox.processes.free_port()
    command = [
        *PROGRAM,
        "/adapter",
        f"--secure-port={port}",
        "--bind-address=127.0.0.1",
        f"--config={config}",
        f"--prometheus-url={sandbox.prometheus.url}/",
        "--metrics-relist-interval=1h",
        *arguments,
    ]
    process = sandbox.processes.start(name, command, {"KUBECONFIG": str(kubeconfig), **(environment or {})})
    service = DropIn(process, port, f"https://127.0.0.1:{port}")
    async with supervised(service):
        yield service


def gauge_rule(series, query="sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)", **fields):
    return {
        "seriesQuery": series,
        "resources": {"template": "<<.Resource>>"},
        "metricsQuery": query,
        **fields,
    }
