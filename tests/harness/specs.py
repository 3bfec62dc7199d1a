"""Short ways to write Autoscalers, HPAs and their metrics."""

from trimtab.sandbox.manifests import manifest


def _target(average=None, value=None, percent=None, of=None):
    if percent is not None:
        return {
            "type": "Utilization",
            "averageUtilization": percent,
            **({"referenceRequest": of} if of else {}),
        }
    return (
        {"type": "Value", "value": value}
        if average is None
        else {"type": "AverageValue", "averageValue": average}
    )


def resource_metric(name="cpu", container=None, **target):
    source = {"name": name, "target": _target(**target)}
    if container:
        return {"type": "ContainerResource", "containerResource": source | {"container": container}}
    return {"type": "Resource", "resource": source}


def pods_metric(name, average):
    return {"type": "Pods", "pods": {"metric": {"name": name}, "target": _target(average)}}


def object_metric(name, subject=("v1", "Service", "web"), **target):
    described = dict(zip(("apiVersion", "kind", "name"), subject, strict=True))
    return {
        "type": "Object",
        "object": {"describedObject": described, "metric": {"name": name}, "target": _target(**target)},
    }


def external_metric(name, labels=None, **target):
    metric = {"name": name, **({"selector": {"matchLabels": labels}} if labels else {})}
    return {"type": "External", "external": {"metric": metric, "target": _target(**target)}}


def policy(kind, value, seconds):
    return {"type": kind, "value": value, "periodSeconds": seconds}


def scaler_spec(*metrics, target="web", kind="Deployment", api_version="apps/v1", **fields):
    reference = {"apiVersion": api_version, "kind": kind, "name": target}
    return {"scaleTargetRef": reference, "maxReplicas": 100, "metrics": list(metrics), **fields}


def autoscaler(namespace, name, spec):
    return manifest("trimtab.dev/v1alpha1", "Autoscaler", namespace, name, spec=spec)


def hpa(namespace, name, spec):
    return manifest("autoscaling/v2", "HorizontalPodAutoscaler", namespace, name, spec=spec)


def widget_crd(plural="widgets", kind="Widget", **version):
    """A custom kind with a scale subresource and no controller."""
    scale = {
        "specReplicasPath": ".spec.size",
        "statusReplicasPath": ".status.size",
        "labelSelectorPath": ".status.selector",
    }
    served = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"scale": scale},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        **version,
    }
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": plural, "kind": kind},
        "versions": [served],
    }
    return manifest(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", "", f"{plural}.example.com", spec=spec
    )


def widget(namespace, name, size, running=None, selector=None, kind="Widget"):
    status = {
        "size": size if running is None else running,
        "selector": f"app={name}" if selector is None else selector,
    }
    return manifest("example.com/v1", kind, namespace, name, spec={"size": size}, status=status)


def query_metric(query, **fields):
    target = _target(**{key: fields.pop(key) for key in ("average", "value") if key in fields})
    return {"type": "Prometheus", "prometheus": {"query": query, "target": target, **fields}}


def capacity_metric(query, capacity, **target):
    target = {"type": "Capacity", "averageValue": capacity, **target}
    return {"type": "Prometheus", "prometheus": {"query": query, "target": target}}


def source(kind, **fields):
    """An Alert, Schedule or Proportional metric."""
    return {"type": kind, kind.lower(): fields}
