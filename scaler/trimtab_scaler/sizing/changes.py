"""The record in a Sizer's status of what it has done. Pure."""

from collections.abc import Iterator, Mapping, Sequence

from trimtab_core.kube.pods import parse_amounts
from trimtab_core.times import to_datetime
from trimtab_scaler.fitting.draft import quantity
from trimtab_scaler.fitting.fit import Fit, Wish
from trimtab_scaler.fitting.objects import SizedPod
from trimtab_scaler.resources.conditions import fit_message
from trimtab_scaler.resources.sizer import MAX_CHANGES, RESOURCE_NAMES, Quantities, SizeChange, SizerStatus

RECOMMENDED, RESIZED, EVICTED = "Recommended", "Resized", "Evicted"


def quantities(amounts: Mapping[str, int | None]) -> Quantities:
    return Quantities(
        **{name: quantity(name, milli) for name in RESOURCE_NAMES if (milli := amounts.get(name))}
    )


def is_new_target(saved: SizerStatus, wish: Wish, successor: Fit | None) -> bool:
    before = {each.name: each.target for each in saved.containers if each.target != Quantities()}
    after = {name: quantities(targets) for name, targets in wish.targets.items()}
    return before != after or bool(after and successor and successor.qos_after != saved.target_qos_class)


def target_in_words(wish: Wish) -> str:
    return "; ".join(
        f"{name}: "
        + ", ".join(f"{resource} {quantity(resource, milli)}" for resource, milli in targets.items())
        for name, targets in wish.targets.items()
    )


def recommended(wish: Wish, now: float) -> SizeChange:
    return _change(RECOMMENDED, target_in_words(wish) or "every request is left alone", now)


def resized(pod: SizedPod, resize: Fit, now: float) -> SizeChange:
    def moves() -> Iterator[str]:
        for container in pod.spec.running_containers:
            if size := resize.changes.get(container.name):
                before = parse_amounts(container.resources.requests)
                for name, milli in size.requests.items():
                    if milli != before[name]:
                        old, new = quantity(name, before[name]), quantity(name, milli)
                        yield f"{container.name} {name} {old} to {new}"

    restarts = f", restarting {', '.join(resize.restarts)}" if resize.restarts else ""
    return _change(RESIZED, f"{pod.metadata.name}: {', '.join(moves())}{restarts}", now)


def evicted(pod: SizedPod, why: str, now: float) -> SizeChange:
    return _change(EVICTED, f"{pod.metadata.name}: {why}", now)


def is_about(change: SizeChange, pod: SizedPod) -> bool:
    return change.message.startswith(f"{pod.metadata.name}: ")


def _change(action: str, message: str, now: float) -> SizeChange:
    return SizeChange(time=to_datetime(int(now)), action=action, message=fit_message(message))


def last_of(changes: Sequence[SizeChange], action: str) -> SizeChange | None:
    return next((change for change in reversed(changes) if change.action == action), None)


def trimmed(changes: Sequence[SizeChange]) -> tuple[SizeChange, ...]:
    """The last target and the last eviction always stay, since decisions rest on them."""
    needed = last_of(changes, RECOMMENDED), last_of(changes, EVICTED)
    spare = [index for index, change in enumerate(changes) if not any(change is each for each in needed)]
    dropped = spare[: max(0, len(changes) - MAX_CHANGES)]
    return tuple(change for index, change in enumerate(changes) if index not in dropped)
