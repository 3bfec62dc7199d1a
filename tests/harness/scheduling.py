"""The real kube-scheduler, asked on which nodes it would let a pod run.

It hands an extender the nodes that have passed all of its filters, and binds the pod to one of those that the
extender hands back. So an extender sees the whole verdict and can steer the pod without editing it.
No controller or kubelet runs, so nothing changes unless a test changes it.
"""

import asyncio
import itertools
import json
import signal
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

import msgspec
from aiohttp import web

from trimtab.sandbox.binaries import find_binaries
from trimtab.sandbox.control_plane import ControlPlane, flags
from trimtab.sandbox.processes import LOOPBACK, process_group
from trimtab.sandbox.waiting import until
from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeError, Request, connect
from trimtab_core.kube.kubeconfig import find_cluster
from trimtab_core.kube.objects import AnnotatedMetadata
from trimtab_core.kube.pods import Pod
from trimtab_core.kube.resources import PODS, Resource
from trimtab_core.serving import listen
from trimtab_core.tasks import background
from trimtab_scaler.nodes.cluster import Cluster
from trimtab_scaler.nodes.kinds import KINDS

_RESOURCES = {kind.resource.kind: kind.resource for kind in KINDS} | {
    "RuntimeClass": Resource("node.k8s.io", "v1", "runtimeclasses", "RuntimeClass", False)
}
_READ = [kind for kind in KINDS if kind.field not in ("controllers", "budgets", "autoscalers", "sizers")]
_QUESTION = "question"
_AT_ONCE = {"gracePeriodSeconds": 0}
_SELECTED_NODE = "volume.kubernetes.io/selected-node"


def decode(objects):
    """The API server's JSON as the product reads it."""
    return Cluster(
        **{
            kind.field: [msgspec.convert(o, kind.shape) for o in objects if o["kind"] == kind.resource.kind]
            for kind in _READ
        }
    )


def _path(manifest, subresource=""):
    metadata = manifest["metadata"]
    return _RESOURCES[manifest["kind"]].path(metadata.get("namespace", ""), metadata["name"], subresource)


def _trimmed(stored):
    stored["metadata"].pop("managedFields", None)
    return stored


@dataclass(frozen=True)
class Verdict:
    pod: dict
    """As the API server stored it."""
    nodes: frozenset
    """Those that passed every filter."""
    chosen: str | None


class _AskedPod(Pod, frozen=True):
    metadata: AnnotatedMetadata


class Scheduler:
    def __init__(self, kube, start):
        self._kube, self._start = kube, start
        self._numbers = itertools.count()
        self._open = {}
        self._steered = []
        self._process = None

    async def create(self, manifest, **params):
        path = _RESOURCES[manifest["kind"]].path(manifest["metadata"].get("namespace", ""))
        request = Request("POST", path, manifest, {"fieldValidation": "Strict", **params})
        stored = _trimmed((await self._kube.send(request)).decode(dict))
        if "status" in manifest and manifest["kind"] != "Node":
            patch = {"status": manifest["status"]}
            await self._kube.send(Request("PATCH", _path(manifest, "status"), patch))
        if "deletionGracePeriodSeconds" in manifest["metadata"]:  # no kubelet will confirm it
            await self._kube.send(Request("DELETE", _path(manifest)))
        return stored

    async def add(self, manifests):
        """Stops the scheduler: its watches may lag each other, but it lists everything when it starts."""
        await self.stop()
        await asyncio.gather(*map(self.create, manifests))
        return await self.objects()

    async def objects(self):
        kinds = [kind.resource for kind in _READ]
        lists = await asyncio.gather(*(self._kube.get(kind.path(), dict) for kind in kinds))
        return [
            {**_trimmed(item), "kind": kind.kind}
            for kind, listed in zip(kinds, lists, strict=True)
            for item in listed["items"]
        ]

    async def ask(self, pod, choose=lambda nodes: None):
        """`choose` is given the nodes that passed, sorted. Unless it picks one, the pod is deleted again."""
        self._process = self._process or self._start()
        number, answer = str(next(self._numbers)), asyncio.get_running_loop().create_future()
        self._open[number] = answer, choose
        stored = await self.create(
            {**pod, "metadata": {**pod["metadata"], "annotations": {_QUESTION: number}}}
        )
        while not (await asyncio.wait([answer], timeout=1))[0]:
            self._process.require_running()
        verdict = Verdict(stored, *answer.result())
        if verdict.chosen:
            self._steered.append(verdict)
        else:
            await self._kube.send(Request("DELETE", _path(pod), _AT_ONCE))
        return verdict

    async def stop(self):
        """Once each pod that was steered is on its node. No volume is ever made, so a pod that the scheduler
        has promised its node, and that waits only for one, is bound here."""

        async def unbound():
            objects = await self.objects()
            bound = {o["metadata"]["uid"]: o["spec"].get("nodeName") for o in objects if o["kind"] == "Pod"}
            notes = {
                o["metadata"]["name"]: o["metadata"].get("annotations", {})
                for o in objects
                if o["kind"] == "PersistentVolumeClaim"
            }
            return [
                (each, notes.get(each.pod["metadata"]["name"] + "-own", {}).get(_SELECTED_NODE))
                for each in self._steered
                if bound[each.pod["metadata"]["uid"]] != each.chosen
            ]

        async def is_settled():
            return all(each.chosen == promised for each, promised in await unbound())

        if self._process:
            await until("the pods to be bound", is_settled, self._process)
            await self._kill()
            for each, node in await unbound():
                binding = {"metadata": {"name": each.pod["metadata"]["name"]}, "target": {"name": node}}
                with suppress(KubeError):  # the scheduler's last request may have bound it after all
                    await self._kube.send(Request("POST", _path(each.pod, "binding"), binding))

    async def clear(self):
        await self._kill()
        self._steered.clear()
        objects = [each for each in await self.objects() if each["kind"] != "Namespace"]
        paths = {_RESOURCES[o["kind"]].path(o["metadata"].get("namespace", "")) for o in objects}
        await asyncio.gather(*(self._kube.send(Request("DELETE", path, _AT_ONCE)) for path in paths))

    async def filter(self, request):
        asked = await request.json()
        chosen = self._answer(asked["Pod"]["metadata"]["annotations"], asked["NodeNames"])
        return web.json_response({"NodeNames": [chosen] if chosen else []})

    def pod_changed(self, _, pod):
        if pod and pod.is_unschedulable:  # with no node left, the extender is not asked
            self._answer(pod.metadata.annotations, [])

    def _answer(self, annotations, nodes):
        if annotations[_QUESTION] not in self._open:
            return None
        answer, choose = self._open.pop(annotations[_QUESTION])
        chosen = choose(sorted(nodes)) if nodes else None
        answer.set_result((frozenset(nodes), chosen))
        return chosen

    async def _kill(self):
        if self._process:
            await self._process.stop(signal.SIGKILL)
            self._process = None


class _BareControlPlane(ControlPlane):
    def _start(self, program, options):
        if program == "kube-apiserver":  # no controller would lift the finalizers of volumes and claims
            plugins = options["disable-admission-plugins"] + ",StorageObjectInUseProtection"
            options = {**options, "disable-admission-plugins": plugins}
        super()._start(program, options)


def _configuration(kubeconfig, port):
    extender = {"urlPrefix": f"http://{LOOPBACK}:{port}", "filterVerb": "filter", "nodeCacheCapable": True}
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 5000, "burst": 5000},
        "leaderElection": {"leaderElect": False},
        "percentageOfNodesToScore": 100,
        "extenders": [{**extender, "httpTimeout": "300s"}],
    }


@asynccontextmanager
async def open_scheduler():
    binaries, clock = await find_binaries(), Clock()
    async with AsyncExitStack() as stack:
        processes = stack.enter_context(process_group())
        control_plane = _BareControlPlane(processes, binaries)
        control_plane.start_api_server()
        kube = await stack.enter_async_context(connect(find_cluster(control_plane.kubeconfig), clock))
        await until(
            "the API server", lambda: kube.send(Request("GET", "/readyz")), *control_plane.running.values()
        )
        file = processes.directory / "scheduler.json"
        command = [binaries["kube-scheduler"], *flags({"config": file, "secure-port": 0})]
        scheduler = Scheduler(kube, lambda: processes.start("kube-scheduler", command))
        port = await stack.enter_async_context(listen(scheduler.filter, LOOPBACK, 0))
        file.write_text(json.dumps(_configuration(control_plane.kubeconfig, port)))
        pods = WatchCache(kube, PODS, _AskedPod, clock=clock, field_selector="spec.nodeName=")
        pods.subscribe(scheduler.pod_changed)
        await stack.enter_async_context(background(pods.run()))
        yield scheduler
