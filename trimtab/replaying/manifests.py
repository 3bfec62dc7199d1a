"""The Autoscalers to replay, from files that hold them, or HPAs or ScaledObjects to convert."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trimtab.convert.conversion import Options, convert_objects
from trimtab.convert.inputs import read_files
from trimtab.convert.metadata import read_metadata
from trimtab_core.documents import Document, DocumentError, Problem, refuse_slips, refuse_strays, validate
from trimtab_core.errors import TrimtabError
from trimtab_core.quantities import parse_quantity
from trimtab_scaler.resources.autoscaler import AUTOSCALERS, AutoscalerSpec
from trimtab_scaler.resources.metrics import Metric

_DEFAULT_NAMESPACE = "default"


@dataclass(frozen=True, slots=True)
class Manifest:
    name: str
    namespace: str
    spec: AutoscalerSpec
    file: Path
    notes: Sequence[str] = ()
    pod: Document | None = None
    """The spec of the workload's pods, if the files have the workload too."""

    def cpu_request(self, metric: Metric) -> float | None:
        """In cores, for the containers that the metric counts."""
        if self.pod is None:
            return None
        only = metric.container_resource.container if metric.container_resource else None
        containers, starters = (self.pod.part(key).entries() for key in ("containers", "initContainers"))
        sidecars = (each for each in starters if each.get("restartPolicy") == "Always")
        counted = [each for each in (*containers, *sidecars) if only in (None, each.get("name"))]
        if only is None and self.pod.get("resources", "requests", "cpu"):
            counted = [self.pod]
        try:
            return float(sum(map(_cpu_request, counted))) or None
        except ValueError:
            return None


def _cpu_request(container: Document) -> float:
    """A limit with no request is the request too."""
    written = container.get("resources", "requests", "cpu") or container.get("resources", "limits", "cpu")
    return float(parse_quantity(str(written)))


def read_manifests(paths: Sequence[Path], namespace: str) -> list[Manifest]:
    problems: list[Problem] = []
    files = {path: read_files([path], problems) for path in dict.fromkeys(paths)}
    found: list[Manifest] = []
    for path, objects in files.items():
        if problems:
            raise DocumentError(problems)
        before = len(found)
        found += [each for item in objects for each in _read(item, path, namespace, problems)]
        if len(found) == before and not any(item.get("spec", "template") for item in objects):
            problems.append(Problem(str(path), None, "holds no Autoscaler or HorizontalPodAutoscaler"))
    if problems:
        raise DocumentError(problems)
    if not found:
        raise TrimtabError("the files hold no Autoscaler or HorizontalPodAutoscaler to replay")
    everything = [item for objects in files.values() for item in objects]
    return _named_apart([replace(each, pod=_pod_of(each, everything)) for each in found])


def _read(item: Document, path: Path, namespace: str, problems: list[Problem]) -> Iterator[Manifest]:
    refuse_slips(item, [AUTOSCALERS.kind])
    if item.get("kind") == AUTOSCALERS.kind:
        refuse_strays(item)
        if item.get("apiVersion") != AUTOSCALERS.api_version:
            raise item.part("apiVersion").error(f"should be {AUTOSCALERS.api_version}")
        metadata = read_metadata(item, namespace)
        spec = validate(item.part("spec"), AutoscalerSpec)
        yield Manifest(metadata.name, metadata.namespace or _DEFAULT_NAMESPACE, spec, path)
    elif item.get("spec", "scaleTargetRef") or item.get("kind") == "HorizontalPodAutoscaler":
        outcome = convert_objects([item], Options(partial=True, namespace=namespace))
        problems += [problem for problem in outcome.problems if not problem.is_warning]
        notes = [f"Left out: {problem.message}" for problem in outcome.problems]
        for converted in outcome.converted:
            name, scope = (converted.manifest["metadata"].get(key) for key in ("name", "namespace"))
            spec = AutoscalerSpec.model_validate(converted.manifest["spec"])
            yield Manifest(name, scope or _DEFAULT_NAMESPACE, spec, path, notes)


def _pod_of(manifest: Manifest, objects: Sequence[Document]) -> Document | None:
    target = manifest.spec.scale_target_ref
    for item in objects:
        is_target = (item.get("kind"), item.get("metadata", "name")) == (target.kind, target.name)
        if is_target and item.get("metadata", "namespace") in (None, manifest.namespace):
            return item.part("spec", "template", "spec")
    return None


def _named_apart(manifests: Sequence[Manifest]) -> list[Manifest]:
    """Two versions of one Autoscaler have one name, so the file tells them apart, or else their order."""
    names = Counter(each.name for each in manifests)
    places = Counter((each.name, each.file.name) for each in manifests)

    def name(position: int, each: Manifest) -> str:
        if names[each.name] == 1:
            return each.name
        return f"{each.name} ({each.file.name if places[each.name, each.file.name] == 1 else position})"

    return [replace(each, name=name(position, each)) for position, each in enumerate(manifests, 1)]
