"""An object's name, labels and annotations, without what servers and deployment tools added."""

import re
from typing import Annotated

from pydantic import AfterValidator

from trimtab.convert.draft import Draft
from trimtab_core.documents import Document, Excerpt, validate
from trimtab_core.documents.wording import shown
from trimtab_scaler.resources.fields import LabelKey, LabelValue

_WORD = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_OLD_CONTROLLERS = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "autoscaling.alpha.kubernetes.io/",
    "autoscaling.keda.sh/",
    "scaledobject.keda.sh/",
    "validations.keda.sh/",
)
# A tool prunes an object that bears its mark and is not in its sources. What people write for these tools,
# such as a sync wave, is not listed.
_TOOLS = (
    "addonmanager.kubernetes.io/",
    "app.kubernetes.io/managed-by",
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/installation-id",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/tracking-id",
    "config.k8s.io/",
    "config.kubernetes.io/index",
    "config.kubernetes.io/origin",
    "config.kubernetes.io/path",
    "configmanagement.gke.io/",
    "configsync.gke.io/",
    "fluxcd.io/sync-",
    "helm.sh/chart",
    "helm.toolkit.fluxcd.io/name",
    "internal.config.kubernetes.io/",
    "kapp.k14s.io/app",
    "kapp.k14s.io/association",
    "kapp.k14s.io/identity",
    "kapp.k14s.io/original",
    "kustomize.toolkit.fluxcd.io/checksum",
    "kustomize.toolkit.fluxcd.io/name",
    "meta.helm.sh/",
    "objectset.rio.cattle.io/",
)
_ARGO_TRACKING_LABEL = "app.kubernetes.io/instance"


def object_name(text: str) -> str:
    if len(text) > 253 or not re.fullmatch(rf"{_WORD}(\.{_WORD})*", text):
        raise ValueError(f"{shown(text)} is not a Kubernetes name. Use lower-case letters, digits, - and .")
    return text


def namespace_name(text: str) -> str:
    if text and (len(text) > 63 or not re.fullmatch(_WORD, text)):
        raise ValueError(f"{shown(text)} is not a namespace's name. Use up to 63 of a-z, 0-9 and -")
    return text


class _Owner(Excerpt):
    kind: str
    name: str


class Metadata(Excerpt):
    name: Annotated[str, AfterValidator(object_name)]
    namespace: Annotated[str, AfterValidator(namespace_name)] = ""
    labels: dict[LabelKey, LabelValue | None] = {}
    annotations: dict[LabelKey, str | None] = {}
    owner_references: tuple[_Owner, ...] = ()
    resource_version: str = ""


def read_metadata(item: Document, namespace: str) -> Metadata:
    """As for kubectl, `namespace` fills a gap, and never moves an object."""
    metadata = validate(item.part("metadata"), Metadata)
    if namespace and metadata.namespace not in ("", namespace):
        raise item.part("metadata", "namespace").error(
            f"is {metadata.namespace}, but --namespace is {namespace}. Leave the flag out"
        )
    return metadata.model_copy(update={"namespace": metadata.namespace or namespace})


def start_draft(kind: str, metadata: Metadata) -> Draft:
    # People write Argo CD's label too, so it counts as a mark only on what came out of a cluster.
    marks = (*_TOOLS, _ARGO_TRACKING_LABEL) if metadata.resource_version else _TOOLS
    unwanted = marks + _OLD_CONTROLLERS
    kept = {
        "name": metadata.name,
        "namespace": metadata.namespace,
        "labels": {k: v or "" for k, v in metadata.labels.items() if not k.startswith(unwanted)},
        "annotations": {k: v or "" for k, v in metadata.annotations.items() if not k.startswith(unwanted)},
    }
    draft = Draft(f"{kind} {metadata.name}", {key: value for key, value in kept.items() if value})
    draft.note(
        f"trimtab stands back until the {kind} is deleted. To compare the two first, set mode: Observe."
    )
    if removed := sorted({k for k in (*metadata.labels, *metadata.annotations) if k.startswith(marks)}):
        draft.note(
            f"Removed the marks of a deployment tool: {', '.join(removed)}. Replace the {kind} in that "
            "tool's sources too, or it will come back."
        )
    for owner in metadata.owner_references:
        draft.note(f"{owner.kind} {owner.name} owns the {kind}, and may make it again. Turn it off there.")
    return draft
