"""Which groups grow, and by how much."""

from collections.abc import Sequence
from dataclasses import dataclass

from trimtab_core.mode import Mode
from trimtab_scaler.nodes.census import Census
from trimtab_scaler.nodes.fit import Room, why_too_small, why_unwelcome
from trimtab_scaler.nodes.packing import Batch, Packing, pack, pod_count
from trimtab_scaler.resources.conditions import Finding

ABLE_TO_GROW = "AbleToGrow"


@dataclass(frozen=True, slots=True)
class Growth:
    nodes: int
    pods: int


def growth_finding(census: Census) -> Finding:
    def blocked(reason: str, message: str) -> Finding:
        return Finding(ABLE_TO_GROW, False, reason, message)

    if problem := census.group.problem:
        return blocked(problem.reason, problem.message)
    if census.stuck:
        machines = ", ".join(census.stuck[:5])
        return blocked("MachinesNotJoined", f"{machines} never joined the cluster. Repair or delete them")
    if census.memory.back_off_until is not None:
        return blocked("BackedOff", f"backed off: {census.memory.back_off_reason}")
    if census.size >= census.group.spec.max_size:
        return blocked("AtMaximum", "at maxSize")
    return Finding(ABLE_TO_GROW, True, "HasRoom", "below maxSize")


def can_launch(census: Census) -> bool:
    # One launch at a time keeps "has it been applied?" answerable from the target size alone.
    return growth_finding(census).holds and census.memory.launch is None


def choose_growth(censuses: Sequence[Census], waiting: list[Batch]) -> tuple[dict[str, Growth], list[Batch]]:
    """By priority, then by least waste. A group that only observes is offered what the others leave."""
    chosen: dict[str, Growth] = {}
    candidates = {c.group.name: (c, c.new_node) for c in censuses if c.new_node and growth_finding(c).holds}
    while waiting:
        options = []
        for name, (census, new_node) in candidates.items():
            spec = census.group.spec
            packing = pack(waiting, [new_node] * min(spec.max_size - census.size, pod_count(waiting)))
            if packing.used:
                rank = (spec.mode is Mode.OBSERVE, -spec.priority, _waste(packing, new_node), name)
                options.append((rank, name, packing))
        if not options:
            break
        _, name, packing = min(options, key=lambda option: option[0])
        chosen[name] = Growth(len(packing.used), pod_count(waiting) - pod_count(packing.left))
        waiting = packing.left
        del candidates[name]
    return chosen, waiting


def _waste(packing: Packing, new_node: Room) -> float:
    rooms = packing.used.values()
    shares = (
        room.free[n] / new_node.free[n] for room in rooms for n in ("cpu", "memory") if new_node.free.get(n)
    )
    return sum(shares) / len(rooms)


def why_no_group(batch: Batch, censuses: Sequence[Census]) -> str:
    def why_not(census: Census) -> str:
        if census.new_node is None:
            return "its nodes' size is unknown. Set spec.template.allocatable"
        misfit = why_unwelcome(batch.spec, census.new_node) or why_too_small(batch.requests, census.new_node)
        finding = growth_finding(census)
        return misfit or ("at maxSize" if finding.holds else finding.message)

    reasons = "; ".join(f"{census.group.name}: {why_not(census)}" for census in censuses)
    return f"no node group can grow for this pod. {reasons}"
