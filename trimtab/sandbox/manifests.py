"""Manifests for what runs in the sandbox."""

from collections.abc import Mapping

from trimtab.sandbox.admin import Manifest
from trimtab.sandbox.applications import PREFIX


def manifest(api_version: str, kind: str, namespace: str, name: str, **fields: object) -> Manifest:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def pod_template(app: str, cpu: str = "100m", **spec: object) -> Manifest:
    container = {
        "name": "app",
        "image": "simulated",
        "resources": {"requests": {"cpu": cpu, "memory": "128Mi"}},
    }
    return {"metadata": {"labels": {"app": app}}, "spec": {"containers": [container], **spec}}


def workload(
    namespace: str, name: str, replicas: int, template: Manifest | None = None, kind: str = "Deployment"
) -> Manifest:
    template = template or pod_template(name)
    labels, is_legacy = template["metadata"]["labels"], kind == "ReplicationController"
    spec = {
        "replicas": replicas,
        "selector": labels if is_legacy else {"matchLabels": labels},
        "template": template,
    }
    return manifest("v1" if is_legacy else "apps/v1", kind, namespace, name, spec=spec)


def knobs(values: Mapping[str, object]) -> Manifest:
    """A patch for an application's Service: `load`, `capacity`, `cores`, `startup-seconds` or `memory`."""
    return {"metadata": {"annotations": {PREFIX + name: str(value) for name, value in values.items()}}}


def application(namespace: str, name: str, values: Mapping[str, object]) -> Manifest:
    """The Service that puts load on the pods labelled `app=NAME`."""
    service = manifest(
        "v1", "Service", namespace, name, spec={"selector": {"app": name}, "clusterIP": "None"}
    )
    service["metadata"] |= knobs(values)["metadata"]
    return service
