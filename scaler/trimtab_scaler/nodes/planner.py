"""The worker process's side: a copy of the cluster, kept current by changes, and the decision made on it."""

import gc
import math
import pickle
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from trimtab_core.kube.objects import Key, key_of
from trimtab_core.prometheus.replies import read_samples
from trimtab_core.quantities import float_to_milli
from trimtab_scaler.nodes.cluster import Cluster
from trimtab_scaler.nodes.kinds import KINDS
from trimtab_scaler.nodes.sizers import Sizers
from trimtab_scaler.nodes.state import Group, Plan, Policy

_MOST_MEMORY = 2**52


class Planner:
    def __init__(self) -> None:
        self._objects: list[dict[Key, Any]] = [{} for _ in KINDS]
        self._decoders = [msgspec.msgpack.Decoder(list[kind.shape]) for kind in KINDS]  # type: ignore[name-defined]
        self._memory_used: dict[Key, int] | None = None
        self._sizers = Sizers()
        gc.disable()  # one collection a pass, after it, costs far less than many in the middle of one

    def warm_up(self) -> None:
        """Imported here, so that the service's own process never loads numpy."""
        import trimtab_scaler.nodes.decide  # noqa: F401

        gc.freeze()

    def update(self, kind: int, changed: bytes, removed: Sequence[Key]) -> None:
        objects = self._objects[kind]
        objects.update((key_of(item), item) for item in self._decoders[kind].decode(changed))
        for key in removed:
            objects.pop(key, None)

    def measure(self, answer: bytes | None) -> None:
        """Takes the `data` of Prometheus's answer on pods' memory, or forgets the last."""
        self._memory_used = None
        try:
            samples = read_samples(msgspec.Raw(answer)) if answer else []
        except (ValueError, msgspec.DecodeError):
            return
        used = {
            (s.labels.get("namespace", ""), s.labels.get("pod", "")): min(
                float_to_milli(s.value), _MOST_MEMORY
            )
            for s in samples
            if s.labels and math.isfinite(s.value) and s.value > 0
        }
        self._memory_used = used if answer else None

    def plan(
        self, groups: Sequence[bytes], policy: Policy, now: float, token: str
    ) -> tuple[Plan, dict[str, bytes]]:
        """Groups come and go pickled one by one, so that the service can take a breath between them."""
        from trimtab_scaler.nodes.decide import decide

        gc.collect(0)  # only the last pass made cycles
        fields: dict[str, Any] = defaultdict(list)
        for kind, objects in zip(KINDS, self._objects, strict=True):
            fields[kind.field] += objects.values()
        fields["sizings"] = self._sizers.in_force(fields.pop("sizers"), now)
        given: list[Group] = list(map(pickle.loads, groups))
        plan = decide(given, Cluster(**fields, memory_used=self._memory_used), policy, now, token)
        return replace(plan, groups={}), {name: pickle.dumps(each) for name, each in plan.groups.items()}
