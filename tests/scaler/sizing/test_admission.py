"""The webhook's answers, over HTTP, from caches that the tests fill."""

import base64
import copy
import io
import json

import aiohttp
import pytest
from prometheus_client import CollectorRegistry
from structlog.testing import capture_logs

from tests.harness.damage import damaged_bodies
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.objects import key_of
from trimtab_core.runtime import Runtime
from trimtab_core.serving import Terms, listen
from trimtab_scaler.sizing.admission_mark import SIZED, SIZED_BY
from trimtab_scaler.sizing.admission_server import AdmissionServer
from trimtab_scaler.sizing.observer import Caches

TARGET = {"cpu": "500m", "memory": "256Mi"}
SMALL = {"cpu": "100m", "memory": "128Mi"}
OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d4f", "uid": "1", "controller": True}


def named(name, **metadata):
    return {"metadata": {"name": name, "namespace": "shop", **metadata}}


def sizer(mode="Initial", target="web", generation=1, annotations=None, **spec):
    applying = {"type": "Applying", "status": "True", "reason": "Applying", "observedGeneration": 1}
    return named("sizer", generation=generation, annotations=annotations or {}) | {
        "spec": {
            "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": target},
            "mode": mode,
            **spec,
        },
        "status": {
            "containers": [{"name": "app", "target": TARGET}, {"name": "proxy", "target": {"cpu": "50m"}}],
            "conditions": [applying | {"message": "", "lastTransitionTime": "2030-01-01T00:00:00Z"}],
        },
    }


def quota(cpu):
    return named("team") | {"status": {"hard": {"requests.cpu": cpu}, "used": {"requests.cpu": "0"}}}


def container(name="app", **resources):
    return {"name": name, "resources": resources}


def pod(*containers, annotations=None, owners=(OWNER,), **spec):
    metadata = {
        "generateName": "web-5d4f-",
        "labels": {"pod-template-hash": "5d4f"},
        "ownerReferences": owners,
    }
    return {
        "metadata": metadata | ({"annotations": annotations} if annotations else {}),
        "spec": {"containers": list(containers or [container(requests=SMALL)]), **spec},
    }


def resources(admitted, field="containers"):
    return [each["resources"] for each in admitted["spec"][field]]


class Webhook:
    def __init__(self, clock):
        runtime = Runtime(None, clock, CollectorRegistry(), None)
        self.registry = runtime.registry
        self.caches = caches = Caches(None, clock)
        self.server = AdmissionServer(runtime, caches, "", 0, Terms())
        self.server.path = "/secret"
        self.post = None
        for cache in (
            caches.sizers,
            *caches.parents.values(),
            caches.limit_ranges,
            caches.quotas,
            caches.nodes,
        ):
            cache.error = None
        self.holds(sizers=sizer())

    def holds(self, **objects):
        for kind, fields in objects.items():
            cache = self.caches.parents.get(kind) or getattr(self.caches, kind)
            item = cache._decode(json.dumps(fields))
            cache._store(key_of(item), item)

    def count(self, result):
        return self.registry.get_sample_value("trimtab_admissions_total", {"result": result})

    async def admit(self, given, **fields):
        request = {"uid": "7", "namespace": "shop", "operation": "CREATE", "object": given, **fields}
        async with self.post(json.dumps({"request": request})) as reply:
            response = (await reply.json())["response"]
        assert (response["uid"], response["allowed"]) == ("7", True)
        assert ("patch" in response) == ("patchType" in response)
        admitted = copy.deepcopy(given)
        for step in json.loads(base64.b64decode(response["patch"])) if "patch" in response else ():
            *way, last = step["path"].split("/")[1:]
            place = admitted
            for key in way:
                place = place[int(key) if isinstance(place, list) else key]
            assert step["op"] == "add"
            place[last] = step["value"]
        return admitted


@pytest.fixture
async def webhook(clock):
    made = Webhook(clock)
    async with listen(made.server.handle, "127.0.0.1", 0) as port, aiohttp.ClientSession() as session:
        made.post = lambda body, path="/secret": session.post(
            f"http://127.0.0.1:{port}{path}?timeout=2s", data=body
        )
        yield made


GPU = {"nvidia.com/gpu": "1"}
SIZES = {
    "burstable": ({}, {"requests": SMALL}, {"requests": TARGET}),
    "asks for nothing": ({}, {}, {"requests": TARGET}),
    "guaranteed": ({}, {"requests": SMALL, "limits": SMALL}, {"requests": TARGET, "limits": TARGET}),
    "other resources stay": (
        {},
        {"requests": SMALL | GPU, "limits": GPU, "claims": [{"name": "a"}]},
        {"requests": TARGET | GPU, "limits": GPU, "claims": [{"name": "a"}]},
    ),
    "InPlace includes Initial": ({"sizers": sizer("InPlace")}, {"requests": SMALL}, {"requests": TARGET}),
    "a class on request": (
        {"sizers": sizer(qosClass="Guaranteed")},
        {},
        {"requests": TARGET, "limits": TARGET},
    ),
    "a quota": ({"quotas": quota("300m")}, {"requests": SMALL}, {"requests": TARGET | {"cpu": "300m"}}),
    "a LimitRange": (
        {
            "limit_ranges": named("team")
            | {"spec": {"limits": [{"type": "Container", "max": {"cpu": "400m"}}]}}
        },
        {"requests": SMALL, "limits": {"cpu": "200m"}},
        {"requests": TARGET | {"cpu": "400m"}, "limits": {"cpu": "400m"}},
    ),
    "the largest node": (
        {"nodes": {"metadata": {"name": "a"}, "status": {"allocatable": {"cpu": "200m", "memory": "1Gi"}}}},
        {"requests": SMALL},
        {"requests": TARGET | {"cpu": "200m"}},
    ),
}


@pytest.mark.parametrize(("state", "given", "wanted"), SIZES.values(), ids=SIZES)
async def test_a_pod_is_sized_though_its_replica_set_is_not_cached_yet(webhook, state, given, wanted):
    webhook.holds(**state)
    admitted = await webhook.admit(pod(container(**given)))
    assert resources(admitted) == [wanted]
    assert await webhook.admit(admitted) == admitted
    assert (webhook.count("sized"), webhook.count("unchanged")) == (1, 1)


async def test_the_mark_says_what_changed_and_spares_other_annotations(webhook):
    admitted = await webhook.admit(pod(container(requests={"cpu": "1"}), annotations={"a/b~": "é"}))
    assert admitted["metadata"]["annotations"] == {
        "a/b~": "é",
        SIZED_BY: "sizer",
        SIZED: "app requests.cpu 1 -> 500m, app requests.memory none -> 256Mi",
    }


LEFT_ALONE = {
    "Recommend": ({"sizers": sizer("Recommend")}, pod()),
    "paused": ({"sizers": sizer(annotations={"trimtab.dev/paused": "true"})}, pod()),
    "released": ({"sizers": sizer(annotations={"trimtab.dev/released": "true"})}, pod()),
    "a status of an older spec": ({"sizers": sizer(generation=2)}, pod()),
    "another workload's Sizer": ({"sizers": sizer(target="api")}, pod()),
    "a ReplicaSet with no Deployment": ({"ReplicaSet": named("web-5d4f", uid="1")}, pod()),
    "a bare pod": ({}, pod(owners=())),
    "the right size in other words": ({}, pod(container(requests={"cpu": "0.5", "memory": "268435456"}))),
    "pod-level resources": ({}, pod(resources={"limits": SMALL})),
    "no room for the mark": ({}, pod(annotations={"a": "x" * (256 * 1024 - 10)})),
    "a copied mark that would put a request over its limit": (
        {},
        pod(
            container(requests=SMALL),
            container("other", requests={"cpu": "1"}, limits={"cpu": "1"}),
            annotations={SIZED: "other requests.cpu 2 -> 1"},
        ),
    ),
}


@pytest.mark.parametrize(("state", "given"), LEFT_ALONE.values(), ids=LEFT_ALONE)
async def test_a_pod_is_left_alone(webhook, state, given):
    webhook.holds(**state)
    assert await webhook.admit(given) == given
    assert webhook.count("unchanged") == 1


@pytest.mark.parametrize(
    "text", ["", "app requests.cpu -1 -> 100m", "gone requests.cpu 1 -> 100m", "app requests.cpu 1 -> 2"]
)
async def test_a_mark_that_does_not_describe_the_pod_is_replaced(webhook, text):
    admitted = await webhook.admit(pod(annotations={SIZED: text}))
    assert admitted == await webhook.admit(pod())


async def test_an_injected_sidecar_is_sized_and_gets_its_share_of_a_quota(webhook):
    webhook.holds(quotas=quota("500m"))
    first = await webhook.admit(pod())
    assert resources(first) == [{"requests": TARGET}]
    sidecar = container("proxy", requests={"cpu": "100m"}) | {"restartPolicy": "Always"}
    first["spec"]["initContainers"] = [container("setup"), sidecar]
    second = await webhook.admit(first)
    assert resources(second) == [{"requests": TARGET | {"cpu": "450m"}}]
    assert resources(second, "initContainers") == [{}, {"requests": {"cpu": "50m"}}]
    assert second["metadata"]["annotations"][SIZED] == (
        "app requests.cpu 100m -> 450m, app requests.memory 128Mi -> 256Mi, proxy requests.cpu 100m -> 50m"
    )


async def test_a_burst_shares_a_quota_and_a_dry_run_takes_none_of_it(webhook, clock):
    async def cpu(**fields):
        return resources(await webhook.admit(pod(), **fields))[0]["requests"]["cpu"]

    webhook.holds(quotas=quota("800m"))
    assert [await cpu(dryRun=True), await cpu(), await cpu()] == ["500m", "500m", "300m"]
    await clock.advance(2)  # and the quota shows that neither was created
    assert await cpu() == "500m"


@pytest.mark.parametrize("kind", ["sizers", "limit_ranges", "quotas", "nodes"])
async def test_nothing_is_decided_from_a_stale_cache(webhook, kind):
    getattr(webhook.caches, kind).error = KubeError(0, "the watch broke")
    assert await webhook.admit(pod()) == pod()
    assert webhook.count("stale") == 1


@pytest.mark.parametrize("given", [None, {"spec": {"containers": 7}}], ids=["absent", "misshapen"])
async def test_a_pod_that_cannot_be_read_is_admitted(webhook, given):
    assert await webhook.admit(given) == given
    assert webhook.count("failed") == 1


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"{}", 400),
        (b'{"request": {"uid": "\xff"}}', 400),
        (b" " * (Terms().limits.body_bytes + 1), 413),
    ],
    ids=["empty", "no request", "not UTF-8", "oversized"],
)
async def test_what_is_no_review_gets_an_error_which_the_api_server_ignores(webhook, body, status):
    async with webhook.post(io.BytesIO(body)) as reply:
        assert reply.status == status


@pytest.mark.parametrize(("known", "path"), [("/secret", "/"), ("/secret", "/secret/é"), ("", "/")])
async def test_a_made_up_review_learns_nothing_and_takes_no_quota(webhook, known, path):
    webhook.holds(quotas=quota("500m"))
    webhook.server.path = known
    request = {"uid": "7", "namespace": "shop", "operation": "CREATE", "object": pod()}
    async with webhook.post(json.dumps({"request": request}), path) as reply:
        assert (reply.status, webhook.count("refused")) == (403, 1)
    webhook.server.path = "/secret"
    assert resources(await webhook.admit(pod())) == [{"requests": TARGET}]


async def test_no_review_however_damaged_causes_a_fault_or_a_denial(webhook):
    webhook.holds(quotas=quota("800m"))
    marked = await webhook.admit(
        pod(container(requests=SMALL, limits=SMALL), initContainers=[container("b")])
    )
    request = {"uid": "7", "namespace": "shop", "operation": "CREATE", "dryRun": False, "object": marked}
    with capture_logs() as logs:
        for body in damaged_bodies({"request": request}, 300):
            async with webhook.post(body) as reply:
                assert reply.status == 400 or (await reply.json())["response"]["allowed"], body
    assert not [entry for entry in logs if entry.get("exc_info")]
    assert min(webhook.count(result) for result in ("sized", "unchanged", "failed")) > 5


def test_it_asks_only_for_namespaces_in_which_a_sizer_changes_pods(clock):
    webhook, changes = Webhook(clock), []
    webhook.server.on_namespaces_change(lambda: changes.append(webhook.server.namespaces()))
    for each in (
        sizer("InPlace"),
        sizer("Recommend"),
        sizer(),
        sizer(annotations={"trimtab.dev/released": "true"}),
    ):
        webhook.holds(sizers=each)
    assert changes == [set(), {"shop"}, set()]
    webhook.caches.sizers.error = KubeError(0, "the watch broke")
    assert webhook.server.namespaces() is None
