"""What each scaler aims at, and who else does."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from difflib import get_close_matches

from trimtab.doctor.facts import AUTOSCALER, HPA, SCALED_OBJECT, Absent, Scaler, Target, Unknown
from trimtab.doctor.finding.lookups import Lookups, Results, once, refusal
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.lazy import LazyCaches
from trimtab_core.kube.objects import MetadataOnly, Named
from trimtab_core.kube.pods import Pod
from trimtab_core.kube.resources import HPAS, PODS, group_of
from trimtab_core.kube.scale import Scales
from trimtab_core.mode import Mode
from trimtab_core.selectors import Operator, Selector, parse_selector
from trimtab_scaler.replicas.rivals import SCALED_OBJECTS, by_target
from trimtab_scaler.resources.autoscaler import AUTOSCALERS
from trimtab_scaler.resources.stored import Stored

KINDS = {HPA: HPAS, AUTOSCALER: AUTOSCALERS, SCALED_OBJECT: SCALED_OBJECTS}
_REFERENCE = "Correct scaleTargetRef"


def scaler_of(kind: str, stored: Stored) -> Scaler:
    is_active = stored.spec.get("mode") != Mode.OBSERVE and not stored.metadata.deletion_timestamp
    return Scaler(kind, stored.metadata, is_active, stored.status.get("state") == "ConflictingAutoscaler")


def _reference(stored: Stored) -> tuple[str, str, str, str]:
    written = stored.spec.get("scaleTargetRef", {})
    api_version, kind, name = (written.get(key, "") for key in ("apiVersion", "kind", "name"))
    return stored.metadata.namespace, api_version, kind, name


class Workloads:
    def __init__(self, lookups: Lookups, namespace: str) -> None:
        """An empty namespace is all of them."""
        self._lookups = lookups
        self._namespace = namespace
        never_watched = LazyCaches(lookups.kube, lookups.clock, MetadataOnly)
        self._scales = Scales(lookups.kube, lookups.discovery, never_watched)
        self.results: Results = {}

    async def scalers(self, kind: str) -> list[Stored] | Unknown:
        return await self._lookups.items(KINDS[kind], Stored, self._namespace)

    async def target(self, stored: Stored) -> Target | Absent | Unknown:
        return await self._target(*_reference(stored))

    @once
    async def _target(
        self, namespace: str, api_version: str, kind: str, name: str
    ) -> Target | Absent | Unknown:
        try:
            scale = await self._scales.read(namespace, api_version, kind, name)
            selector = parse_selector(scale.selector)
        except KubeError as error:
            if error.code != 404:
                return refusal(error, "get", f"the scale of a {kind}", namespace)
            return Absent(
                f"{kind}/{name} does not exist", await self._nearest(namespace, api_version, kind, name)
            )
        except TrimtabError as error:
            what, _, remedy = str(error).partition(". ")
            return Absent(what, remedy or _REFERENCE)
        return Target(scale, selector, await self._selected(namespace, selector))

    async def _nearest(self, namespace: str, api_version: str, kind: str, name: str) -> str:
        resource = self._lookups.discovery.kinds.by_kind(kind, api_version)
        others = await self._lookups.items(resource, Named, namespace) if resource else []
        names = [] if isinstance(others, Unknown) else [each.metadata.name for each in others]
        close = get_close_matches(name, names, 1)
        return (
            f"{_REFERENCE}: the nearest name is {close[0]}"
            if close
            else "Create it, or correct scaleTargetRef"
        )

    async def _selected(self, namespace: str, selector: Selector) -> Sequence[Pod] | Unknown:
        index = await self._pods(namespace)
        if isinstance(index, Unknown):
            return index
        fixed = [(r.key, r.values[0]) for r in selector.requirements if r.operator is Operator.EQUALS]
        fewest = min((index.get(pair, ()) for pair in [None, *fixed]), key=len)
        return [pod for pod in fewest if selector and selector.matches(pod.metadata.labels)]

    @once
    async def _pods(self, namespace: str) -> Mapping[tuple[str, str] | None, Sequence[Pod]] | Unknown:
        """By each of their labels, and all of them under None."""
        pods = await self._lookups.items(PODS, Pod, namespace)
        if isinstance(pods, Unknown):
            return pods
        index: dict[tuple[str, str] | None, list[Pod]] = defaultdict(list)
        for pod in pods:
            for pair in (None, *pod.metadata.labels.items()):
                index[pair].append(pod)
        return index

    async def rivals(self, kind: str, stored: Stored, target: Target) -> list[Scaler | Unknown]:
        found: list[Scaler | Unknown] = []
        (aim,), groups = by_target(stored), (target.scale.resource.group, "", "extensions")
        for other_kind in KINDS:
            aiming = await self._by_target(other_kind)
            if isinstance(aiming, Unknown):
                found.append(aiming)
                continue
            others = [each for each in aiming.get(aim, ()) if group_of(_reference(each)[1]) in groups]
            if kind == other_kind == HPA and not isinstance(target.pods, Unknown):
                selecting = await self._hpas_by_pod(stored.metadata.namespace)
                others += [hpa for pod in target.pods for hpa in selecting[pod.metadata.name]]
            distinct = {other.metadata.uid: other for other in others}
            found += [scaler_of(other_kind, o) for uid, o in distinct.items() if uid != stored.metadata.uid]
        return found

    @once
    async def _by_target(self, kind: str) -> Mapping[Hashable, list[Stored]] | Unknown:
        scalers = await self.scalers(kind)
        if isinstance(scalers, Unknown):
            return scalers
        index = defaultdict(list)
        for stored in scalers:
            index[next(by_target(stored))].append(stored)
        return index

    @once
    async def _hpas_by_pod(self, namespace: str) -> Mapping[str, list[Stored]]:
        listed = await self.scalers(HPA)
        hpas = [] if isinstance(listed, Unknown) else [h for h in listed if h.metadata.namespace == namespace]
        index = defaultdict(list)
        for hpa, target in zip(hpas, await asyncio.gather(*map(self.target, hpas)), strict=True):
            if isinstance(target, Target) and not isinstance(target.pods, Unknown):
                for pod in target.pods:
                    index[pod.metadata.name].append(hpa)
        return index
