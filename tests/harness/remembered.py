"""A Sizer that acts at once. A recommendation needs a day of history, but it keeps one that it has made."""

from trimtab.sandbox.manifests import manifest, workload

RECOMMENDED = {"cpu": "250m", "memory": "256Mi"}
"""More than the template asks for, since without history no pod shrinks."""


async def remembering(admin, namespace, name, replicas=1, **spec):
    """Give it no leader until this returns."""
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    spec = {"targetRef": target, "mode": "InPlace", **spec}
    container = {"name": "app", "recommended": RECOMMENDED, "historySeconds": 86_400, "oomKilledAt": "128Mi"}
    await admin.apply(
        workload(namespace, name, replicas),
        manifest("trimtab.dev/v1alpha1", "Sizer", namespace, name, spec=spec),
    )
    status = {"reference": f"Deployment/{name}", "containers": [container]}
    await admin.patch("sizers", namespace, name, {"status": status}, "status")
