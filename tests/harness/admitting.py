"""Sizers with a status written by the test, and pods sent through the real API server's admission."""

from tests.harness.services import eventually
from trimtab.sandbox.manifests import manifest, pod_template
from trimtab_core.kube.client import Request
from trimtab_core.kube.resources import PODS

TARGET = {"cpu": "250m", "memory": "200Mi"}


async def hold_the_lease(admin, namespace):
    """Keeps every replica a standby, which answers the webhook and leaves the status as the test wrote it."""
    spec = {"holderIdentity": "the test", "leaseDurationSeconds": 3600}
    await admin.apply(manifest("coordination.k8s.io/v1", "Lease", namespace, "trimtab-sizing", spec=spec))


async def give_size(admin, namespace, name, **containers):
    spec = {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}, "mode": "Initial"}
    await admin.apply(manifest("trimtab.dev/v1alpha1", "Sizer", namespace, name, spec=spec))
    applying = {
        "type": "Applying",
        "status": "True",
        "reason": "Applying",
        "message": "",
        "observedGeneration": 1,
    }
    status = {
        "containers": [
            {"name": key, "target": target} for key, target in ({"app": TARGET} | containers).items()
        ],
        "conditions": [applying | {"lastTransitionTime": "2030-01-01T00:00:00Z"}],
    }
    await admin.patch("sizers", namespace, name, {"status": status}, "status")


async def dry_run(admin, namespace, deployment, labels=None, **spec):
    """The pod that a brand-new ReplicaSet of that Deployment would get."""
    owner = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": f"{deployment}-1",
        "uid": "1",
        "controller": True,
    }
    metadata = {
        "generateName": "a-",
        "labels": {"pod-template-hash": "1", **(labels or {})},
        "ownerReferences": [owner],
    }
    body = {"metadata": metadata, "spec": pod_template(deployment, **spec)["spec"]}
    return (await admin.kube.send(Request("POST", PODS.path(namespace), body, {"dryRun": "All"}))).decode(
        dict
    )


def requests(pod):
    return [each["resources"].get("requests") for each in pod["spec"]["containers"]]


async def called_for(admin, namespace, deployment):
    await eventually(lambda: dry_run(admin, namespace, deployment), lambda pod: requests(pod) == [TARGET])
