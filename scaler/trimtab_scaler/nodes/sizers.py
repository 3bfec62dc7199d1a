"""The Sizers that are in force, as the node decision takes them."""

from collections.abc import Iterable, Mapping
from functools import partial

from trimtab_core.kube.objects import Key, key_of
from trimtab_core.kube.qos import LimitedResources
from trimtab_scaler.fitting.fit import Wish, fit, wish_in_force
from trimtab_scaler.fitting.objects import SizedContainer, SizedSpec
from trimtab_scaler.fitting.room import Room
from trimtab_scaler.nodes.cluster import Sizes, Sizing
from trimtab_scaler.nodes.objects import Workload
from trimtab_scaler.nodes.scheduling.specs import PlacementSpec, fingerprint
from trimtab_scaler.resources.pause import PAUSED_UNTIL
from trimtab_scaler.resources.sizer import SizerStatus
from trimtab_scaler.resources.stored import Stored


class Sizers:
    """Few change from one pass to the next, so each is read, and fitted to a spec, once."""

    def __init__(self) -> None:
        self._read: dict[Key, tuple[Stored, Sizing | None]] = {}

    def in_force(self, sizers: Iterable[Stored], now: float) -> Mapping[Workload, Sizing]:
        before, self._read, found = self._read, {}, {}
        for sizer in sizers:
            known, sizing = before.get(key_of(sizer), (None, None))
            if known is not sizer or PAUSED_UNTIL in sizer.metadata.annotations:
                sizing = _sizing(sizer, now)
            self._read[key_of(sizer)] = sizer, sizing
            if sizing:
                target = sizer.spec["targetRef"]
                found[sizer.metadata.namespace, target["kind"], target["name"]] = sizing
        return found


def _sizing(sizer: Stored, now: float) -> Sizing | None:
    if (wish := wish_in_force(sizer, now)) is None:
        return None
    applying = next(each for each in sizer.read_status(SizerStatus).conditions if each.type == "Applying")
    return Sizing(applying.last_transition_time.timestamp(), partial(_sizes, wish, {}))


def _sizes(wish: Wish, known: dict[bytes, Sizes], spec: PlacementSpec) -> Sizes:
    """Fitted with no limits and no caps, since a Sizer's targets are already within them."""
    key = fingerprint((spec.containers, spec.init_containers, spec.resources))
    if key not in known:
        containers, init_containers = (
            tuple(
                SizedContainer(c.name, LimitedResources(c.resources.requests), c.restart_policy) for c in each
            )
            for each in (spec.containers, spec.init_containers)
        )
        bare = SizedSpec(containers, init_containers, LimitedResources(spec.resources.requests))
        changes = fit(bare, wish, Room()).changes
        known[key] = {name: size.as_resources().get("requests", {}) for name, size in changes.items()}
    return known[key]
