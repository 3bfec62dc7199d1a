"""The stock HPA and an Autoscaler on the same cases. Another service holds all three metrics APIs."""

import asyncio
import itertools
import random
import ssl
from collections import Counter, defaultdict

import pytest

from tests.harness.hpa_cases import (
    API_VERSIONS,
    Case,
    PodCase,
    ScriptedMetrics,
    history_case,
    pod_manifest,
    pod_status,
    single_pass_case,
)
from tests.harness.sandboxes import roomy_sandbox
from tests.harness.services import eventually, registered, replicas, running
from tests.harness.specs import (
    autoscaler,
    external_metric,
    hpa,
    object_metric,
    pods_metric,
    scaler_spec,
    widget,
    widget_crd,
)
from trimtab.sandbox.install import serving_certificate
from trimtab.sandbox.manifests import manifest
from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.resources import Resource
from trimtab_core.serving import listen
from trimtab_core.tasks import background
from trimtab_scaler.resources.stored import Stored

_numbers = itertools.count()


@pytest.fixture(scope="module")
async def sandbox():
    """Its own, as starting one costs far less than deleting hundreds of namespaces."""
    async with roomy_sandbox() as box:
        yield box


@pytest.fixture(scope="module")
async def compare(sandbox):
    """Plays cases to both scalers, and gives the counts that the HPA wrote and that trimtab wrote."""
    admin, server, writes = sandbox.admin, ScriptedMetrics(), defaultdict(list)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*serving_certificate(sandbox, "scripted"))
    await admin.apply(widget_crd())
    widgets = WatchCache(
        admin.kube, Resource("example.com", "v1", "widgets", "Widget"), Stored, clock=Clock()
    )

    def record(old, new):
        if old and new and old.spec["size"] != new.spec["size"]:
            writes[new.metadata.namespace].append(new.spec["size"])

    widgets.subscribe(record)

    async def prepare(case):
        namespace = f"case-{next(_numbers)}"
        server.cases[namespace] = case
        await admin.apply(
            manifest("v1", "Namespace", "", namespace), widget(namespace, "web", case.current, case.running)
        )
        uid = (await admin.get("widgets", namespace, "web"))["metadata"]["uid"]
        for number, pod in enumerate(case.pods):
            await admin.apply(pod_manifest(namespace, number, pod, uid))
            await admin.patch("pods", namespace, f"pod-{number}", pod_status(pod), "status")
        return namespace

    async def play(namespace, make_scaler):
        case = server.cases[namespace]
        scaler = make_scaler(
            namespace,
            "web",
            scaler_spec(*case.metrics, kind="Widget", api_version="example.com/v1", **case.fields),
        )
        await admin.apply(scaler)
        await eventually(lambda: server.is_played_out(namespace), True, seconds=240)
        await admin.delete(scaler["kind"], namespace, "web")
        final = await replicas(admin, namespace, kind="widgets")
        await eventually(lambda: widgets.get(namespace, "web").spec["size"], final)
        return writes[namespace]

    async def compare_cases(cases):
        namespaces = await asyncio.gather(*(prepare(case) for case in cases for _ in range(2)))
        # Both scalers read pods from caches of their own, so a last case, played alone, proves those current.
        for make_scaler in (hpa, autoscaler):
            await until_pods_are_seen(make_scaler)
        results = await asyncio.gather(*map(play, namespaces, itertools.cycle((hpa, autoscaler))))
        return list(zip(results[::2], results[1::2], strict=True))

    async def until_pods_are_seen(make_scaler):
        namespace = await prepare(Case(1, [pods_metric("qps", "100")], [PodCase(2)], passes=10_000))
        scaler = make_scaler(
            namespace,
            "web",
            scaler_spec(pods_metric("qps", "100"), kind="Widget", api_version="example.com/v1"),
        )
        await admin.apply(scaler)
        await eventually(lambda: writes[namespace], bool)
        await admin.delete(scaler["kind"], namespace, "web")

    async with (
        listen(server.handle, "127.0.0.1", 0, tls) as port,
        registered(sandbox, port, API_VERSIONS),
        background(widgets.run()),
        running(sandbox, ["replicas"], flags={"period": "1s"}),
    ):
        yield compare_cases


async def test_generated_cases_give_the_same_counts(compare):
    seeded = random.Random(20)
    cases = [single_pass_case(seeded) for _ in range(100)] + [history_case(seeded) for _ in range(20)]
    results = await compare(cases)
    # In the crowd a request may time out, which loses a step of the script. A real difference comes again.
    for case in (case for case, (stock, ours) in zip(cases, results, strict=True) if stock != ours):
        [(stock, ours)] = await compare([case])
        assert ours == stock, case

    # Agreement means little unless the cases go every way.
    moves = Counter(
        "held" if not stock else "up" if stock[0] > case.current else "down"
        for case, (stock, _) in zip(cases, results, strict=True)
    )
    assert min(moves["held"], moves["up"], moves["down"]) >= 15
    assert sum(len(stock) > 1 for stock, _ in results) >= 5


async def test_the_documented_departures(compare):
    qps, ready, unready = [pods_metric("qps", "100")], PodCase(1), PodCase(1, ready=False)
    departures = {
        "few ready pods under overload": Case(
            5, [object_metric("latency", value="100")], [ready] + [unready] * 4, {"latency": [200]}
        ),
        "surge pods below the target": Case(4, qps, [PodCase(0.85)] * 6),
        "in band during a rollout": Case(
            4, [external_metric("queue", average="100")], [], {"queue": [600]}, running=6
        ),
        "a pod that only shares the labels": Case(2, qps, [ready, ready, PodCase(2, owned=False)]),
    }
    assert dict(zip(departures, await compare(departures.values()), strict=True)) == {
        "few ready pods under overload": ([2], []),
        "surge pods below the target": ([6], []),
        "in band during a rollout": ([6], []),
        "a pod that only shares the labels": ([4], []),
    }
