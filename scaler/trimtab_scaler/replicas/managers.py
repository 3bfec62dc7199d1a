"""Who else sets a workload's count."""

from typing import Any

from trimtab_core.kube.cache import list_objects
from trimtab_core.kube.client import KubeClient, KubeError
from trimtab_core.kube.objects import Named, Naming, Slim
from trimtab_core.kube.scale import Scale


class _Entry(Slim, frozen=True):
    manager: str = ""
    subresource: str = ""
    fields_v1: dict[str, Any] = {}


class _Managed(Naming, frozen=True):
    managed_fields: tuple[_Entry, ...] = ()


class _Workload(Named, frozen=True):
    metadata: _Managed


async def other_manager(kube: KubeClient, scale: Scale) -> str | None:
    """The field manager that holds `spec.replicas`. It must be read before our own write takes the field
    back."""
    path, only = (
        scale.resource.path(scale.metadata.namespace),
        {"fieldSelector": f"metadata.name={scale.metadata.name}"},
    )
    try:
        found = await list_objects(kube, path, _Workload, only)
    except KubeError:
        return None
    entries = (entry for workload in found for entry in workload.metadata.managed_fields)
    return next(
        (
            e.manager
            for e in entries
            if "f:replicas" in e.fields_v1.get("f:spec", ()) and e.manager != "trimtab"
        ),
        None,
    )
