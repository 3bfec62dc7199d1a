"""Node groups in the sandbox's cloud that only one test's pods select, and the nodes role to run them."""

from tests.harness.services import QUICK, eventually, running, status
from trimtab.providers import NodeTemplate, Taint
from trimtab.sandbox.cloud import MachineGroup
from trimtab.sandbox.install import PROGRAM
from trimtab.sandbox.manifests import manifest, pod_template, workload


def nodes_role(sandbox, roles=("nodes",), flags=None, program=PROGRAM, **settings):
    nodes = {
        "providers": {"sandbox": {"url": sandbox.cloud_url}},
        "unneededTime": "1s",
        "settleTime": "1s",
        "drainPatience": 1,
    }
    chosen = {**QUICK, "nodes": nodes | settings, "leaderElection": {"leaseDuration": "6s"}}
    return running(sandbox, list(roles), chosen, flags, program=program)


class Pool:
    def __init__(self, sandbox, namespace):
        self.sandbox, self.admin, self.namespace = sandbox, sandbox.admin, namespace
        self.groups = {}

    def name(self, suffix):
        return f"{self.namespace}-{suffix}"

    def machines(self, suffix, **knobs):
        """Of 4 CPUs each."""
        labels, taints = {"pool": self.namespace}, [Taint("pool", "NoSchedule")]
        template = NodeTemplate({"cpu": "4", "memory": "16Gi"}, labels, taints)
        group = MachineGroup(template, **{"boot_seconds": 0.5, **knobs})
        self.groups[suffix] = self.sandbox.cloud.groups[self.name(suffix)] = group
        return group

    async def add(self, suffix, knobs=None, **spec):
        group, spec = self.machines(suffix, **(knobs or {})), {"provider": "sandbox", "maxSize": 5, **spec}
        await self.admin.apply(
            manifest("trimtab.dev/v1alpha1", "NodeGroup", "", self.name(suffix), spec=spec)
        )
        return group

    async def change(self, suffix, **spec):
        await self.admin.patch("nodegroups", "", self.name(suffix), {"spec": spec})

    async def status(self, suffix):
        return await status(self.admin, "", self.name(suffix), "nodegroups")

    async def verdicts(self, suffix):
        return {each["name"]: each for each in (await self.status(suffix)).get("nodes", ())}

    async def run(self, count, name="web", cpu="2", **spec):
        tolerations = [{"key": "pool", "operator": "Exists"}]
        template = pod_template(
            name, cpu, nodeSelector={"pool": self.namespace}, tolerations=tolerations, **spec
        )
        await self.admin.apply(workload(self.namespace, name, count, template))

    def ready(self, app="web"):
        """The node of each ready pod."""
        pods = self.sandbox.pods.lookup((self.namespace, "app", app))
        return sorted(pod.spec.node_name for pod in pods if pod.is_ready and pod.is_alive)

    async def wait_ready(self, count, app="web"):
        return await eventually(lambda: self.ready(app), lambda nodes: len(nodes) == count)

    def watch_ready(self, app="web"):
        """A list that gets the number of ready pods after every change to any pod."""
        counts = []
        self.sandbox.pods.subscribe(lambda _old, _new: self.groups and counts.append(len(self.ready(app))))
        return counts

    async def nodes(self):
        return await self.admin.items("nodes", selector=f"pool={self.namespace}")

    async def closed(self):
        """The nodes that trimtab has closed to pods."""
        taints = {node["metadata"]["name"]: node["spec"]["taints"] for node in await self.nodes()}
        return [
            name for name, found in taints.items() if any(t["key"] == "trimtab.dev/removing" for t in found)
        ]

    async def clear(self):
        groups, self.groups = self.groups, {}
        for suffix, group in groups.items():
            await self.admin.delete("nodegroups", "", self.name(suffix))
            group.delete([machine.id for machine in group.machines])
        await eventually(lambda: any(group.machines for group in groups.values()), False)
        for suffix in groups:
            del self.sandbox.cloud.groups[self.name(suffix)]
