"""Pods that keep their node. The rules are Cluster Autoscaler's, with a few that it lacks."""

from collections.abc import Iterable
from dataclasses import dataclass

from trimtab_core.kube.protection import protection
from trimtab_scaler.nodes.cluster import Cluster
from trimtab_scaler.nodes.markers import Mark
from trimtab_scaler.nodes.objects import CA, PlacedPod
from trimtab_scaler.nodes.shrinking.budgets import Budgets, could_allow, spends, title
from trimtab_scaler.nodes.shrinking.surges import Surges

_KNOWN_CONTROLLERS = ("ReplicaSet", "StatefulSet", "Job", "ReplicationController")
_SYSTEM_POD_SECONDS = 3600
_SAFE = f'To let it go, annotate it {CA}safe-to-evict: "true"'


@dataclass(frozen=True, slots=True)
class Blockers:
    cluster: Cluster
    budgets: Budgets
    surges: Surges
    now: float

    def first(self, pods: Iterable[PlacedPod], *, begun: bool = False) -> str | None:
        """Once a drain has `begun`, it waits for replicas and budgets instead."""
        for pod in pods:
            if not pod.is_alive or pod.is_static:
                continue
            reason = self._request(pod)
            if not reason and not pod.follows_its_node:
                reason = self._return(pod) or self._loss(pod) or self._outage(pod, begun)
            if reason:
                return f"the pod {pod.title} {reason}"
        return None

    def _request(self, pod: PlacedPod) -> str | None:
        """What its owner asked for."""
        markers = pod.metadata.annotations
        safe_to_evict = "" if pod.follows_its_node else markers.safe_to_evict
        return protection(safe_to_evict, markers.do_not_disrupt, pod.status.start_time, self.now)

    def _return(self, pod: PlacedPod) -> str | None:
        """Why evicting it would not empty the node."""
        owner = pod.metadata.controller
        controller = self.cluster.controllers_by_uid.get(owner.uid) if owner else None
        if not pod.spec.node_name:
            return "has been promised the node"
        if controller and controller.spec.template.spec.node_name:
            return "names its node, so it would come back"
        if owner and pod.spec.tolerates(Mark.REMOVING.taint()):
            return "tolerates every taint, so it would come back"
        return None

    def _loss(self, pod: PlacedPod) -> str | None:
        owner, markers = pod.metadata.controller, pod.metadata.annotations
        is_known = owner is not None and owner.kind in _KNOWN_CONTROLLERS and "." not in owner.api_version
        if owner and is_known and owner.uid not in self.cluster.controllers_by_uid:
            return f"has lost its {owner.kind}"
        if markers.safe_to_evict == "true":
            return None
        if not is_known:
            return f"has {f'the custom controller {owner.kind}' if owner else 'no controller'}. {_SAFE}"
        is_young = self.now - pod.metadata.created_at < _SYSTEM_POD_SECONDS
        if pod.metadata.namespace == "kube-system" and is_young and not self.budgets.covering(pod):
            return "is a system pod under an hour old with no PodDisruptionBudget"
        safe = {name.strip() for name in markers.safe_volumes.split(",")} if pod.spec.volumes else set()
        if local := next((v.name for v in pod.spec.volumes if v.is_local and v.name not in safe), None):
            return f"has the local volume {local}. To let it go, name that in {CA}safe-to-evict-local-volumes"
        return None

    def _outage(self, pod: PlacedPod, begun: bool) -> str | None:
        budgets, workload = self.budgets.covering(pod), self.surges.of(pod)
        if len(budgets) > 1:
            return (
                f"is under both {title(budgets[0])} and {budgets[1].metadata.name}, so it cannot be evicted"
            )
        if begun:
            return None
        can_surge = workload is not None and workload.floor is not None
        if workload and not can_surge and pod.is_ready and workload.ready < 2:
            return (
                f"is its workload's only ready pod, and {workload.title} cannot add one: "
                "it is at its maximum, paused or observing"
            )
        if budgets and spends(pod, budgets[0]) and not could_allow(budgets[0], can_surge):
            return f"is under {title(budgets[0])}, which allows no eviction"
        return None
