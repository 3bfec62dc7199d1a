"""Finding another controller that scales the same workload, so as not to fight it."""

import itertools
from collections.abc import Hashable, Iterator
from typing import Any

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.lazy import LazyCaches
from trimtab_core.kube.objects import Metadata, MetadataOnly, Slim
from trimtab_core.kube.resources import Resource, group_of
from trimtab_core.kube.scale import Scale
from trimtab_core.mode import Mode
from trimtab_scaler.replicas.findings import unable
from trimtab_scaler.resources.conditions import Finding
from trimtab_scaler.resources.pause import is_released
from trimtab_scaler.resources.stored import Stored

SCALED_OBJECTS = Resource("keda.sh", "v1alpha1", "scaledobjects", "ScaledObject")
_KEDA_API = f"{SCALED_OBJECTS.version}.{SCALED_OBJECTS.group}"
_BEHIND_AUTOSCALER = "ConflictingAutoscaler"


class _HpaSpec(Slim, frozen=True):
    scale_target_ref: dict[str, Any] = {}


class Hpa(Slim, frozen=True):
    """Or a KEDA ScaledObject, which names its target the same way."""

    metadata: Metadata
    spec: _HpaSpec = _HpaSpec()


def _target(scaler: Hpa | Stored) -> dict[str, Any]:
    return scaler.spec.scale_target_ref if isinstance(scaler, Hpa) else scaler.spec.get("scaleTargetRef", {})


def by_target(scaler: Hpa | Stored) -> Iterator[Hashable]:
    yield scaler.metadata.namespace, _target(scaler).get("kind") or "Deployment", _target(scaler).get("name")


def _aims_at(scaler: Hpa | Stored, scale: Scale) -> bool:
    # A missing or retired group is given the benefit of the doubt: standing back is the safe side.
    return group_of(_target(scaler).get("apiVersion", "")) in (scale.resource.group, "", "extensions")


def _title(scale: Scale) -> str:
    return f"{scale.resource.kind}/{scale.metadata.name}"


def first_aiming_at(scalers: list[Hpa], scale: Scale) -> str | None:
    if not scalers:
        return None
    return min((each.metadata.name for each in scalers if _aims_at(each, scale)), default=None)


class Rivals:
    def __init__(
        self,
        autoscalers: WatchCache[Stored],
        hpas: WatchCache[Hpa],
        api_services: WatchCache[MetadataOnly],
        scaled_objects: LazyCaches[Hpa],
    ) -> None:
        self._api_services = api_services
        self._scaled_objects = scaled_objects
        self._autoscalers = autoscalers
        self._hpas = hpas
        self._arrivals: dict[str, int] = {}
        self._counter = itertools.count()
        autoscalers.subscribe(self._note_arrival)

    async def find(self, autoscaler: Stored, scale: Scale) -> Finding | None:
        if is_released(autoscaler.metadata.annotations):
            return None  # another controller is just what its owner wants
        target = (scale.metadata.namespace, scale.resource.kind, scale.metadata.name)
        # A paused ScaledObject has no HPA, and still holds the count.
        has_keda = self._api_services.get("", _KEDA_API)
        try:
            keda = await self._scaled_objects.required(SCALED_OBJECTS) if has_keda else None
        except TrimtabError as error:
            return unable(
                "FailedWatch", f"standing back, since a ScaledObject may manage {_title(scale)}: {error}"
            )
        if keda and (name := first_aiming_at(keda.lookup(target), scale)):
            return unable(
                "ConflictingScaledObject",
                f"standing back: the KEDA ScaledObject {name} manages {_title(scale)}. "
                "Delete it to hand over",
            )
        if name := first_aiming_at(self._hpas.lookup(target), scale):
            return unable(
                "ConflictingHPA",
                f"standing back: the HorizontalPodAutoscaler {name} also scales {_title(scale)}. "
                "Delete it to hand over, or set mode: Observe to compare the two",
            )
        if len(others := self._autoscalers.lookup(target)) < 2:
            return None
        active = [
            other
            for other in others
            if _aims_at(other, scale)
            and other.spec.get("mode") != Mode.OBSERVE
            and not other.metadata.deletion_timestamp
        ]
        oldest = min(active, key=self._seniority, default=autoscaler)
        if oldest.metadata.uid == autoscaler.metadata.uid:
            return None
        return unable(
            _BEHIND_AUTOSCALER,
            f"standing back: the older Autoscaler {oldest.metadata.name} also scales {_title(scale)}. "
            "Merge their metrics into one",
        )

    def _seniority(self, autoscaler: Stored) -> tuple[float, bool, int]:
        """Creation times are whole seconds. Within one, arrival decides, and status recalls it."""
        stood_back = autoscaler.status.get("state") == _BEHIND_AUTOSCALER
        return autoscaler.metadata.created_at, stood_back, self._arrivals[autoscaler.metadata.uid]

    def _note_arrival(self, old: Stored | None, new: Stored | None) -> None:
        if old and (new is None or new.metadata.uid != old.metadata.uid):
            del self._arrivals[old.metadata.uid]
        if new and new.metadata.uid not in self._arrivals:
            self._arrivals[new.metadata.uid] = next(self._counter)
