"""From a set of objects to valid Autoscalers. One object's fault never stops another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from trimtab.convert.cpa import convert_cpa, holds_parameters
from trimtab.convert.cpa_flags import Setup, cpa_containers, read_setup
from trimtab.convert.draft import Draft, Fields
from trimtab.convert.hpa import convert_hpa, scaled_object_of
from trimtab.convert.keda import convert_scaled_object
from trimtab.convert.metadata import read_metadata
from trimtab_core.documents import Document, DocumentError, Problem, refuse_slips, validate
from trimtab_scaler.resources.autoscaler import AUTOSCALERS, AutoscalerSpec

_KINDS = ("HorizontalPodAutoscaler", "ScaledObject", "Deployment", "ConfigMap")


@dataclass(frozen=True, slots=True)
class Options:
    partial: bool = False
    max_replicas: int | None = None
    namespace: str = ""
    targets: tuple[Fields, ...] = ()
    """For a CPA ConfigMap that comes without its Deployment."""


@dataclass(frozen=True, slots=True)
class Converted:
    origin: str
    manifest: Fields
    notes: tuple[str, ...]


@dataclass(slots=True)
class Outcome:
    converted: list[Converted] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def convert_objects(objects: Sequence[Document], options: Options) -> Outcome:
    return _Conversion(objects, options).run()


class _Conversion:
    def __init__(self, objects: Sequence[Document], options: Options) -> None:
        self._objects = objects
        self._options = options
        self._outcome = Outcome()
        self._config_maps = [item for item in objects if item.get("kind") == "ConfigMap"]
        self._claimed: list[Document] = []
        self._scaled_objects = {
            str(item.get("metadata", "name")) for item in objects if item.get("kind") == "ScaledObject"
        }
        self._targets: dict[tuple[str, str], tuple[str, str]] = {}
        self._cpa_failed = False

    def run(self) -> Outcome:
        for item in self._objects:
            self._attempt(item, self._drafts)
        # A CPA that could not be read may have been any ConfigMap's, and has its own error.
        for item in () if self._cpa_failed else filter(holds_parameters, self._config_maps):
            if not any(item is claimed for claimed in self._claimed):
                self._attempt(item, self._lone_config_map)
        return self._outcome

    def _attempt(self, item: Document, convert: Callable[[Document], list[Draft]]) -> None:
        try:
            for draft in convert(item):
                self._outcome.converted.append(self._finish(item, draft))
        except DocumentError as error:
            self._report(item, error.problems)

    def _report(self, item: Document, problems: Sequence[Problem]) -> None:
        title = " ".join(str(part) for part in (item.get("kind"), item.get("metadata", "name")) if part)
        self._outcome.problems += [
            replace(problem, message=f"{title}: {problem.message}") if title else problem
            for problem in problems
        ]

    def _warn(self, item: Document, message: str) -> None:
        self._report(item, [item.problem((), message, is_warning=True)])

    def _drafts(self, item: Document) -> list[Draft]:
        refuse_slips(item, _KINDS)
        match item.get("kind"):
            case "HorizontalPodAutoscaler":
                metadata = read_metadata(item, self._options.namespace)
                if (owner := scaled_object_of(metadata)) is None:
                    return [convert_hpa(item, metadata)]
                if owner not in self._scaled_objects:
                    self._warn(item, f"skipped, since KEDA made it. Convert the ScaledObject {owner} instead")
                return []
            case "ScaledObject":
                return [convert_scaled_object(item, read_metadata(item, self._options.namespace))]
            case "ScaledJob":
                self._warn(item, "skipped: an Autoscaler does not start Jobs. Keep KEDA for this one")
            case "VerticalPodAutoscaler":
                self._warn(item, "skipped: write a Sizer for it, as the page on migrating shows")
            case kind if kind != AUTOSCALERS.kind and item.get("spec", "scaleTargetRef"):
                # It scales something, so passing over it in silence would hide a misspelt kind.
                if not kind or str(item.get("apiVersion")).startswith(("autoscaling/", "keda.sh/")):
                    raise item.part("kind").error("should be HorizontalPodAutoscaler or ScaledObject")
                self._warn(item, "skipped: this kind of autoscaler cannot be converted")
        return [draft for container in cpa_containers(item) for draft in self._cpa(item, container)]

    def _cpa(self, item: Document, container: Document) -> list[Draft]:
        try:
            metadata = read_metadata(item, self._options.namespace)
            setup = read_setup(container, metadata.namespace)
        except DocumentError:
            self._cpa_failed = True
            raise
        named = [each for each in self._config_maps if each.get("metadata", "name") == setup.config_map]
        # A ConfigMap with no namespace is taken to be applied where CPA looks for it.
        wanted = (setup.namespace or "default", None, "")
        found = [each for scope in wanted for each in named if each.get("metadata", "namespace") == scope]
        self._claimed += found
        origin = f"cluster-proportional-autoscaler {metadata.name}"
        return convert_cpa(item, origin, setup, found[0] if found else None, self._options.max_replicas)

    def _lone_config_map(self, item: Document) -> list[Draft]:
        if not self._options.targets:
            raise item.error(
                "these are cluster-proportional-autoscaler's parameters, and they do not say what to scale. "
                "Give its Deployment too, or --target deployment/NAME"
            )
        metadata = read_metadata(item, self._options.namespace)
        setup = Setup(self._options.targets, metadata.namespace, metadata.name)
        return convert_cpa(item, f"ConfigMap {metadata.name}", setup, item, self._options.max_replicas)

    def _finish(self, item: Document, draft: Draft) -> Converted:
        # With no metric left, an Autoscaler would quietly scale on CPU.
        if draft.lost and not draft.spec["metrics"]:
            raise DocumentError(draft.lost)
        if draft.lost and not self._options.partial:
            self._report(item, draft.lost)
            raise item.error("not converted. Give --partial to convert it without the above")
        spec = validate(replace(item.part("spec"), value=draft.spec), AutoscalerSpec)
        self._claim_name(item, draft, spec)
        self._report(item, [replace(problem, is_warning=True) for problem in draft.lost])
        manifest = {
            "apiVersion": AUTOSCALERS.api_version,
            "kind": AUTOSCALERS.kind,
            "metadata": draft.metadata,
            "spec": spec.model_dump(mode="json", exclude_unset=True, exclude_none=True),
        }
        left_out = [f"LEFT OUT: {problem.message}" for problem in draft.lost]
        return Converted(draft.origin, manifest, (*left_out, *draft.notes))

    def _claim_name(self, item: Document, draft: Draft, spec: AutoscalerSpec) -> None:
        """Of two Autoscalers with one name, `kubectl apply` would silently keep the last."""
        key = (draft.metadata.get("namespace", ""), draft.metadata["name"])
        target = (spec.scale_target_ref.kind, spec.scale_target_ref.name)
        if key not in self._targets:
            self._targets[key] = target
        elif self._targets[key] == target:
            self._warn(item, f"an earlier Autoscaler is also named {key[1]}. Keep one of the two")
        else:
            other = "/".join(self._targets[key])
            raise item.error(f"the Autoscaler for {other} is also named {key[1]}. Convert the two apart")
