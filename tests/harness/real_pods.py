"""A kubelet and a kube-proxy for trimtab's own pods, which run as local processes.

Each gets the arguments, environment, volumes and ServiceAccount token of its spec, and one more flag that
binds it to a loopback address of its own. A Service listens at its cluster IP, which is on loopback too.
"""

import asyncio
import base64
import functools
import itertools
import random
import re
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import aiohttp
from yarl import URL

from tests.harness import container
from trimtab.sandbox.waiting import answers_ok, until
from trimtab_core.kube.client import KubeError, Request
from trimtab_core.kube.cluster import SERVICE_ACCOUNT_DIRECTORY
from trimtab_core.kube.resources import PODS
from trimtab_core.tasks import background

NAME_LABEL = "app.kubernetes.io/name"
_PROXY_LAG_SECONDS = 1.0
_CONTAINER = (sys.executable, "-I", container.__file__)
_numbers = itertools.count(1)


@functools.cache
def has_mount_namespaces():
    return subprocess.run(_CONTAINER).returncode == 0


def expand(text, environment):
    """`$(NAME)` and `$$`, as the kubelet reads them."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda m: environment.get(m[1], m[0]) if m[1] else "$", text)


class RealPod:
    def __init__(self, sandbox, pod):
        self._sandbox, self._admin = sandbox, sandbox.admin
        self.metadata, self.spec = pod["metadata"], pod["spec"]
        self.namespace, self.name = self.metadata["namespace"], self.metadata["name"]
        (self.container,) = self.spec["containers"]
        self.ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        self.address = ".".join(map(str, (127, *random.SystemRandom().sample(range(2, 255), 3))))
        self.probe_url = f"http://{self.address}:{self.ports['http']}"
        self.process = None
        self.takes_traffic = False
        self.deleted = asyncio.Event()

    async def run(self):
        if not self.deleted.is_set():
            await self._run_container()
        await self.remove()

    async def remove(self):
        with suppress(KubeError):
            gone = Request("DELETE", PODS.path(self.namespace, self.name), {"gracePeriodSeconds": 0})
            await self._admin.kube.send(gone)

    async def _run_container(self):
        await self._start()
        try:
            async with background(self._become_ready()):
                await self.deleted.wait()
            asyncio.get_running_loop().call_later(_PROXY_LAG_SECONDS, setattr, self, "takes_traffic", False)
        finally:
            stopping = asyncio.create_task(self.process.stop())
            try:
                await asyncio.shield(stopping)
            finally:
                await stopping  # a test may end while the process lingers

    async def _start(self):
        assert "command" not in self.container, "the image's entry point is trimtab"
        root = self._sandbox.processes.directory / self.name
        files, environment = await self._files(), await self._environment()
        arguments = [expand(each, environment) for each in self.container["args"]]
        command = [*_CONTAINER, root, *arguments]
        if not has_mount_namespaces():

            def moved(text):
                return text.replace("/etc/trimtab/", f"{root}/etc/trimtab/")

            command = [sys.executable, "-m", "trimtab", *map(moved, arguments)]
            files = {path: moved(content.decode()).encode() for path, content in files.items()}
            user = {"tokenFile": f"{root}{SERVICE_ACCOUNT_DIRECTORY}/token"}
            kubeconfig = self._sandbox.control_plane.write_kubeconfig(self.name, user, self.namespace)
            environment["KUBECONFIG"] = str(kubeconfig)
        for path, content in files.items():
            Path(f"{root}{path}").parent.mkdir(parents=True, exist_ok=True)
            Path(f"{root}{path}").write_bytes(content)
        variables = [f"{name}={value}" for name, value in environment.items()]
        self.process = self._sandbox.processes.start(
            self.name, ["env", "-i", *variables, *command, f"--bind-address={self.address}"]
        )

    async def _files(self):
        account = f"/api/v1/namespaces/{self.namespace}/serviceaccounts/{self.spec['serviceAccountName']}"
        bound = {"apiVersion": "v1", "kind": "Pod", "name": self.name}
        request = Request("POST", f"{account}/token", {"spec": {"boundObjectRef": bound}})
        token = (await until(account, lambda: self._admin.kube.send(request))).decode(dict)["status"]["token"]
        files = {
            SERVICE_ACCOUNT_DIRECTORY / "token": token.encode(),
            SERVICE_ACCOUNT_DIRECTORY / "namespace": self.namespace.encode(),
            SERVICE_ACCOUNT_DIRECTORY / "ca.crt": self._sandbox.control_plane.authority.certificate_pem,
        }
        volumes = {volume["name"]: volume for volume in self.spec.get("volumes", ())}
        for mount in self.container.get("volumeMounts", ()):
            volume = volumes[mount["name"]]
            if source := volume.get("secret"):
                data = await self._data("secrets", source["secretName"])
            else:
                source = volume["configMap"]
                data = await self._data("configmaps", source["name"])
            for item in source.get("items") or ({"key": key, "path": key} for key in data):
                files[Path(mount["mountPath"], item["path"])] = data[item["key"]]
        return files

    async def _environment(self):
        server = URL(self._sandbox.control_plane.url)
        environment = {
            "HOME": "/",
            "KUBERNETES_SERVICE_HOST": server.host,
            "KUBERNETES_SERVICE_PORT": str(server.port),
        }
        for variable in self.container.get("env", ()):
            match variable:
                case {"value": text}:
                    value = expand(text, environment)
                case {"valueFrom": {"configMapKeyRef": {"name": name, "key": key}}}:
                    value = (await self._data("configmaps", name))[key].decode()
                case {"valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}:
                    value = self.namespace
                case _:
                    raise NotImplementedError(variable)
            environment[variable["name"]] = value
        return environment

    async def _data(self, kind, name):
        found = await until(f"{kind}/{name}", lambda: self._admin.get(kind, self.namespace, name))
        decode = base64.b64decode if kind == "secrets" else str.encode
        return {key: decode(value) for key, value in found.get("data", {}).items()}

    async def _become_ready(self):
        for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
            probe = self.container[kind]["httpGet"]
            url = f"http://{self.address}:{self.ports[probe['port']]}{probe['path']}"
            while self.process.handle.poll() is None and not await _passes(url):  # noqa: ASYNC110
                await asyncio.sleep(0.2)
        if self.process.handle.poll() is None:
            self.takes_traffic = True
            # An endpoint may not be on loopback. Nothing dials this one, as the aggregator uses cluster IPs.
            ready = [{"type": name, "status": "True"} for name in ("ContainersReady", "Ready")]
            status = {"phase": "Running", "podIP": f"192.0.2.{next(_numbers)}", "conditions": ready}
            await self._admin.patch("pods", self.namespace, self.name, {"status": status}, "status")


async def _passes(url):
    with suppress(aiohttp.ClientError):
        return await answers_ok(url)


class RealPods:
    def __init__(self, sandbox, stack, tasks):
        self._sandbox, self._stack, self._tasks = sandbox, stack, tasks
        self._listening = set()
        self._turns = itertools.count()
        self.pods = {}

    def spawn(self, work, *arguments):
        self._stack.callback(self._tasks.create_task(work(*arguments)).cancel)

    def serving(self, component):
        labels = {"app.kubernetes.io/component": component}
        return self._selected(lambda pod: labels.items() <= pod.metadata["labels"].items())

    def require_no_crash(self):
        for pod in self.pods.values():
            if pod.process and not pod.deleted.is_set():
                pod.process.require_running()

    async def run(self):
        while True:
            await self._follow_services()
            await self._follow_pods()
            await asyncio.sleep(0.2)

    async def _follow_pods(self):
        for pod in await self._sandbox.admin.items("pods", selector=f"{NAME_LABEL}=trimtab"):
            uid = pod["metadata"]["uid"]
            if uid not in self.pods and pod["spec"].get("nodeName"):
                self.pods[uid] = RealPod(self._sandbox, pod)
                self.spawn(self.pods[uid].run)
            if uid in self.pods and pod["metadata"].get("deletionTimestamp"):
                self.pods[uid].deleted.set()

    async def _follow_services(self):
        for service in await self._sandbox.admin.items("services", selector=f"{NAME_LABEL}=trimtab"):
            for port in service["spec"]["ports"]:
                if (address := (service["spec"]["clusterIP"], port["port"])) not in self._listening:
                    self._listening.add(address)
                    forward = functools.partial(self.spawn, self._forward, service, port["targetPort"])
                    self._stack.callback((await asyncio.start_server(forward, *address)).close)

    def _selected(self, test):
        return [pod for pod in self.pods.values() if pod.takes_traffic and test(pod)]

    async def _forward(self, service, port, reader, writer):
        namespace, selector = service["metadata"]["namespace"], service["spec"]["selector"].items()
        pods = self._selected(lambda p: p.namespace == namespace and selector <= p.metadata["labels"].items())
        if pods:
            pod = pods[next(self._turns) % len(pods)]
            with suppress(OSError):
                back, forth = await asyncio.open_connection(pod.address, pod.ports[port])
                await asyncio.gather(_copy(reader, forth), _copy(back, writer))
        writer.close()


async def _copy(reader, writer):
    with suppress(OSError):
        while chunk := await reader.read(65536):
            writer.write(chunk)
            await writer.drain()
    writer.close()


@asynccontextmanager
async def real_pods(sandbox):
    sandbox.kubelet.leaves_alone = lambda pod: pod.metadata.labels.get(NAME_LABEL) == "trimtab"
    async with asyncio.TaskGroup() as tasks, AsyncExitStack() as stack:
        runner = RealPods(sandbox, stack, tasks)
        runner.spawn(runner.run)
        yield runner
    for pod in runner.pods.values():
        await pod.remove()
