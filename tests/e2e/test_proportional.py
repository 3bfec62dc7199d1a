"""`trimtab proportional` in cluster-proportional-autoscaler's place: its arguments, RBAC and probes."""

import json
from contextlib import asynccontextmanager

import aiohttp
import pytest

from tests.harness.services import eventually, replicas, run, supervised
from trimtab.sandbox.install import NAMESPACE, PROGRAM, Service, account_kubeconfig
from trimtab.sandbox.manifests import manifest, pod_template, workload
from trimtab.sandbox.waiting import answers_ok, until

RBAC = "rbac.authorization.k8s.io"
NODES = {"apiGroups": [""], "resources": ["nodes"], "verbs": ["list", "watch"]}
CONFIG_MAPS = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create"]}


def scales(group, *plurals):
    return {"apiGroups": [group], "resources": [f"{p}/scale" for p in plurals], "verbs": ["get", "update"]}


CPA_RULES = [
    NODES,
    CONFIG_MAPS,
    scales("", "replicationcontrollers"),
    scales("apps", "deployments", "replicasets"),
]


class Proportional(Service):
    async def wait_ready(self):
        await until("the drop-in", lambda: answers_ok(f"{self.probe_url}/healthz"), self.process)

    async def last_poll(self):
        async with aiohttp.ClientSession() as session, session.get(f"{self.probe_url}/last-poll") as response:
            return f"{response.status} {await response.text()}"

    async def fails_with(self, words):
        await eventually(self.last_poll, lambda answer: answer.startswith("500 ") and words in answer)


class Scene:
    """A namespace, an account and a pool of nodes, all with one name."""

    def __init__(self, sandbox, name):
        self.sandbox, self.admin, self.name = sandbox, sandbox.admin, name
        self.nodes = []

    async def grant(self, rules):
        binding = {
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": self.name},
            "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": self.name}],
        }
        await self.admin.apply(
            manifest(f"{RBAC}/v1", "ClusterRole", "", self.name, rules=rules),
            manifest(f"{RBAC}/v1", "ClusterRoleBinding", "", self.name, **binding),
        )

    async def add_nodes(self, count):
        for _ in range(count):
            self.nodes.append(f"{self.name}-{len(self.nodes)}")
            taints = [{"key": "counted", "effect": "NoSchedule"}]
            await self.sandbox.kubelet.add_node(self.nodes[-1], {"cpu": "3500m"}, {"pool": self.name}, taints)

    async def configure(self, **modes):
        data = {mode: json.dumps(fields) for mode, fields in modes.items()}
        await self.admin.apply(manifest("v1", "ConfigMap", self.name, "sizes", data=data))

    async def reaches(self, count, kind="deployments"):
        await eventually(lambda: replicas(self.admin, self.name, kind=kind), count)

    async def command(self, port, *arguments):
        return [
            *PROGRAM,
            "proportional",
            f"--kubeconfig={await account_kubeconfig(self.sandbox, self.name)}",
            f"--bind-address=127.0.0.1:{port}",
            f"--namespace={self.name}",
            "--configmap=sizes",
            "--target=Deployment/web",
            f"--nodelabels=pool={self.name}",
            "--poll-period-seconds=1",
            *arguments,
        ]

    @asynccontextmanager
    async def running(self, *arguments):
        port = self.sandbox.processes.free_port()
        process = self.sandbox.processes.start(f"proportional-{port}", await self.command(port, *arguments))
        service = Proportional(process, port, f"http://127.0.0.1:{port}")
        async with supervised(service):
            yield service
        assert process.handle.returncode == 0


@pytest.fixture
async def scene(sandbox, admin, namespace):
    scene = Scene(sandbox, namespace)
    await scene.grant(CPA_RULES)
    await admin.apply(workload(namespace, "web", 1))
    yield scene
    for name in scene.nodes:
        await admin.delete("nodes", "", name)


async def test_it_follows_the_cluster_from_default_parameters(scene, admin, namespace):
    await scene.add_nodes(2)
    defaults = '--default-params={"linear":{"nodesPerReplica":1,"coresPerReplica":2}}'
    async with scene.running(defaults, "--logtostderr=true", "--v=2") as service:
        await scene.reaches(4)
        await scene.add_nodes(1)
        await scene.reaches(6)
        await admin.patch("nodes", "", scene.nodes[0], {"spec": {"unschedulable": True}})
        await scene.reaches(4)

        await admin.delete("configmaps", namespace, "sizes")
        await admin.patch("deployments", namespace, "web", {"spec": {"replicas": 0}})
        await scene.reaches(4)
        recreated = await until("the ConfigMap", lambda: admin.get("configmaps", namespace, "sizes"))
        assert recreated["data"] == {"linear": '{"coresPerReplica":2,"nodesPerReplica":1}'}
        await eventually(service.last_poll, "200 ok")
    log = service.process.log
    assert (log.count("has no effect"), "forbidden" in log) == (2, False)
    assert "3 nodes, 11 cores; 1 replica per 1 node or 2 cores" in log


async def test_the_config_map_is_live_and_a_fault_holds_the_count(scene, admin, namespace):
    async with scene.running() as service:
        await service.fails_with(f"ConfigMap {namespace}/sizes: not found")
        await scene.configure(linear={"nodesPerReplica": 1, "min": 3})
        await service.fails_with("no node matches")
        await scene.add_nodes(1)
        await scene.reaches(3)

        await scene.configure(ladder={"nodeToReplicas": [[1, 2]]})
        await service.fails_with("Did you mean 'nodesToReplicas'?")
        assert await replicas(admin, namespace) == 3
        assert await answers_ok(f"{service.probe_url}/healthz")

        await scene.configure(ladder={"nodesToReplicas": [[0, 0], [2, 1]]})
        await scene.reaches(0)
        await eventually(service.last_poll, "200 ok")


async def test_every_kind_is_scaled_and_one_failure_spares_the_rest(scene, admin, namespace):
    kinds = ["StatefulSet", "ReplicaSet", "ReplicationController"]
    for kind in kinds:
        await admin.apply(workload(namespace, "web", 0, pod_template(kind.lower()), kind))
    await scene.add_nodes(2)
    await scene.configure(linear={"nodesPerReplica": 1})
    async with scene.running("--target=" + ", ".join(f"{kind}/web" for kind in kinds)) as service:
        await service.fails_with('cannot get resource "statefulsets/scale"')
        await scene.reaches(2, "replicasets")
        await scene.reaches(2, "replicationcontrollers")
        await scene.grant([*CPA_RULES, scales("apps", "statefulsets")])
        await scene.reaches(2, "statefulsets")


async def test_nodes_that_cannot_be_seen_are_not_counted_as_none(scene, admin, namespace):
    await scene.grant([rule for rule in CPA_RULES if rule is not NODES])
    await scene.configure(ladder={"nodesToReplicas": [[0, 0]]})
    async with scene.running() as service:
        await service.fails_with("cannot watch nodes")
    assert await replicas(admin, namespace) == 1


async def test_it_exits_after_too_many_failures_and_stores_no_bad_defaults(scene, sandbox, admin, namespace):
    arguments = "--max-sync-failures=2", '--default-params={"ladder":{}}'
    code, _, errors = await run(*await scene.command(sandbox.processes.free_port(), *arguments))
    assert (code, errors.count('"poll failed"'), "Traceback" in errors) == (1, 2, False)
    assert "Error: stopping at --max-sync-failures=2" in errors
    assert "--default-params cannot make it: ladder: there are no rungs" in errors
    assert "sizes" not in [each["metadata"]["name"] for each in await admin.items("configmaps", namespace)]
