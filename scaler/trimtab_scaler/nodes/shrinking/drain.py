"""The next step of a removal: taint, wait for a surge, evict, wait for the pods to end, delete."""

from collections.abc import Sequence
from typing import NamedTuple

from trimtab_core.times import to_datetime
from trimtab_core.words import counted
from trimtab_scaler.nodes.markers import Mark, asks_for_delay, mark_of
from trimtab_scaler.nodes.objects import PlacedPod
from trimtab_scaler.nodes.shrinking.budgets import title
from trimtab_scaler.nodes.shrinking.proceedings import Proceedings, Removal
from trimtab_scaler.nodes.state import Evictions
from trimtab_scaler.resources.node_group import RemovalCause, RemovalPhase, SurgeStatus

_CRITICAL_PRIORITY = 2_000_000_000
_DAEMON_SECONDS = 60
_DELAY_SECONDS = 120
_QOS_ORDER = {"BestEffort": 0, "Burstable": 1, "Guaranteed": 2}


class Step(NamedTuple):
    message: str
    evict: Sequence[PlacedPod] = ()
    delete: bool = False


def eviction_order(pod: PlacedPod) -> tuple[int, int, str]:
    return pod.spec.priority, _QOS_ORDER.get(pod.status.qos_class, 1), pod.title


def advance(work: Proceedings, removal: Removal, *, is_growing: bool) -> tuple[Evictions | None, bool]:
    """Gives the evictions to make now, and whether to delete the machine."""
    node, pods = removal.node, work.pods_to_leave(removal.node)
    if len(pods) < removal.status.pods:
        removal.update(progressed=to_datetime(work.now))
    surges = _surges(work, removal, pods) if removal.status.phase is RemovalPhase.DRAINING else ()
    removal.update(pods=len(pods), surges=surges)
    step = _next_step(work, removal, pods, is_growing)
    if step.delete:
        removal.move_on(RemovalPhase.DELETING, work.now)
    work.rule(node, removal.status.phase.value, step.message)
    if not step.evict:
        return None, step.delete
    later = [pod for pod in pods if pod.is_alive and pod not in step.evict]
    known = frozenset(pod.metadata.uid for pod in work.simulation.cluster.pods_on(node.name))
    return Evictions(node, step.evict, later, known), False


def _surges(work: Proceedings, removal: Removal, pods: Sequence[PlacedPod]) -> tuple[SurgeStatus, ...]:
    """A floor stands as first asked for, until the workload's last pod here has been evicted."""
    workloads = [*work.surges.among(pods), *work.surges.recovering(removal.floors)]
    floors = {w.autoscaler: removal.floors.get(w.autoscaler, w.floor) for w in workloads}
    return tuple(
        SurgeStatus(namespace=namespace, autoscaler=name, replicas=floor)
        for (namespace, name), floor in sorted(floors.items())
        if floor is not None
    )


def _next_step(work: Proceedings, removal: Removal, pods: Sequence[PlacedPod], is_growing: bool) -> Step:
    phase, problem = removal.status.phase, removal.census.group.problem
    idle = work.now - removal.status.progressed.timestamp()
    mark, marked_at = mark_of(removal.node)
    if removal.is_ending:
        return Step("the provider is deleting its machine")
    if problem:
        return Step(f"waiting for the provider: {problem.message}")
    if removal.objection:
        return Step(f"its machine may be ending, and if not, it will be kept: {removal.objection}")
    if phase is RemovalPhase.REPLACING:
        return Step("waiting for the node that will take its pods")
    if mark is not Mark.REMOVING or work.now - marked_at < work.policy.settle_seconds:
        return Step("it is being closed to new pods")
    if pods:
        return _evict(work, removal, pods)
    if recovering := work.surges.recovering(removal.floors):
        return Step(f"it is empty, and waits for the evicted pod of {recovering[0].title} to be ready again")
    if phase is RemovalPhase.DRAINING and (step := _before_deletion(work, removal, idle)):
        return step
    # A deletion lowers the target size, and would blur what a launch has done.
    if is_growing:
        return Step("it is empty, and waits until the group has grown")
    return Step("the provider is asked to delete its machine", delete=not removal.awaits_listing(work.now))


def _evict(work: Proceedings, removal: Removal, pods: Sequence[PlacedPod]) -> Step:
    """Strictly in order, so that a drain that is given up has spared the pods that matter most."""
    wave: list[PlacedPod] = []
    obstacle = None
    for pod in sorted((pod for pod in pods if pod.is_alive), key=eviction_order):
        workload = work.surges.of(pod) if pod.is_ready else None
        if pod.spec.priority >= _CRITICAL_PRIORITY and any(
            p.spec.priority < _CRITICAL_PRIORITY for p in pods
        ):
            break
        if workload:
            wanted = removal.floors.get(workload.autoscaler, 2)
            if workload in work.served or workload.ready < wanted:
                obstacle = f"waiting for {workload.title} to have {wanted} ready pods"
                break
            work.served.add(workload)
        if budget := work.budgets.spend(pod):
            obstacle = f"waiting for {title(budget)} to let {pod.title} go"
            break
        wave.append(pod)
    if wave:
        return Step(f"evicting {counted(len(wave), 'pod')}, with {len(pods) - len(wave)} more to go", wave)
    return Step(obstacle or f"waiting for {next(pod.title for pod in pods if not pod.is_alive)} to end")


def _before_deletion(work: Proceedings, removal: Removal, idle: float) -> Step | None:
    """DaemonSet pods go last and at best effort, so that they can flush what the others left."""
    wanted = ("true",) if removal.status.cause is RemovalCause.EMPTY else ("true", "")
    daemons = [
        pod
        for pod in work.simulation.cluster.pods_on(removal.node.name)
        if pod.follows_its_node
        and not pod.is_static
        and pod.metadata.annotations.evict_daemon in wanted
        and pod.metadata.created_at <= removal.status.started.timestamp()  # not one that came back
        and not pod.is_overdue(work.now)
    ]
    if idle < _DAEMON_SECONDS:
        alive = sorted((pod for pod in daemons if pod.is_alive), key=eviction_order)
        if wave := [pod for pod in alive if not work.budgets.spend(pod)]:
            return Step("evicting its DaemonSet pods", wave)
        if len(alive) < len(daemons):
            return Step("waiting for its DaemonSet pods to end")
    if idle < _DELAY_SECONDS and asks_for_delay(removal.node):
        return Step("it is empty, and a delay-deletion annotation holds it for up to 2 minutes")
    return None
