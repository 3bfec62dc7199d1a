"""Releasing Sizers. Pods keep their sizes, and no template is changed, since that would restart them."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from trimtab.commands.parameters import Kind
from trimtab.operating.releasing.ledger import Advice, Ledger
from trimtab.operating.releasing.marking import Released, mark
from trimtab.operating.releasing.templates import fallbacks
from trimtab.operating.store import Stores
from trimtab_core.kube.cache import list_objects
from trimtab_core.kube.client import KubeClient, KubeError
from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.objects import MetadataOnly, Slim
from trimtab_core.kube.resources import PODS
from trimtab_scaler.fitting.objects import SizedPod, SizedSpec
from trimtab_scaler.resources.sizer import SIZERS, SizerStatus, SizingMode
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.sizing.workloads import PARENTS, Workload, workload_of

_APPLYING = (SizingMode.INITIAL, SizingMode.IN_PLACE)
_Pods = dict[Workload | None, list[SizedSpec]]


class _Template(Slim, frozen=True):
    spec: SizedSpec = SizedSpec()


class _Spec(Slim, frozen=True):
    template: _Template = _Template()
    job_template: "_Maker | None" = None


class _Maker(Slim, frozen=True):
    """A workload, or a CronJob's Job."""

    spec: _Spec = _Spec()

    @property
    def template(self) -> SizedSpec:
        return self.spec.job_template.template if self.spec.job_template else self.spec.template.spec


async def release_sizers(stores: Stores, ledger: Ledger, sizers: Sequence[Stored]) -> None:
    by_namespace = defaultdict[str, list[Released]](list)
    for released in await asyncio.gather(*(mark(stores.of(Kind.SIZER), ledger, each) for each in sizers)):
        if released:
            by_namespace[released.stored.metadata.namespace].append(released)
    discovery = Discovery(stores.kube, stores.clock)
    for namespace, members in by_namespace.items():
        with ledger.open(SIZERS, namespace).attempt("compare their pods with the templates"):
            pods = await _live_pods(stores.kube, namespace)
            await asyncio.gather(*(_compare(stores.kube, discovery, ledger, each, pods) for each in members))


async def _live_pods(kube: KubeClient, namespace: str) -> _Pods:
    parents = {
        parent.metadata.uid: parent.metadata
        for kind in PARENTS
        for parent in await list_objects(kube, kind.path(namespace), MetadataOnly, {})
    }
    pods: _Pods = defaultdict(list)
    for pod in await list_objects(kube, PODS.path(namespace), SizedPod, {}):
        if pod.is_alive:
            pods[workload_of(pod.metadata, lambda owner: parents.get(owner.uid))].append(pod.spec)
    return pods


async def _compare(
    kube: KubeClient, discovery: Discovery, ledger: Ledger, released: Released, pods: _Pods
) -> None:
    entry, stored = released
    target, namespace = stored.spec["targetRef"], stored.metadata.namespace
    kind, name = target["kind"], target["name"]
    with entry.attempt("compare its pods with their template"):
        resource = await discovery.find(lambda kinds: kinds.by_kind(kind, target.get("apiVersion", "")))
        try:
            maker = await kube.get(resource.path(namespace, name), _Maker) if resource else None
        except KubeError as error:
            if error.code != 404:
                raise
            maker = None
        if resource is None or maker is None:
            entry.advice.append(Advice("Its workload does not exist."))
        elif not maker.template.containers:
            entry.advice.append(Advice(f"{kind}/{name} has no pod template. New pods may have other sizes."))
        else:
            own, status = pods[Workload(resource.group, kind, name)], stored.read_status(SizerStatus)
            applied = status.containers if own or stored.spec.get("mode") in _APPLYING else ()
            if lost := list(fallbacks(maker.template, own, applied)):
                report = "rightsize", f"{resource.singular}/{name}", "-n", namespace, "-o", "patch"
                keep = f"To keep fitting sizes, patch {kind}/{name}, in Git too. This prints the patch:"
                command = ledger.command("trimtab", *report) + ' --prometheus-url "$PROMETHEUS_URL"'
                entry.advice += [*map(Advice, lost), Advice(keep, command)]
