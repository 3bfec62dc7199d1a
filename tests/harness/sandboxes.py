"""The sandbox as most tests want it."""

from contextlib import asynccontextmanager

from trimtab.sandbox.cluster import open_sandbox

_QUICK_HPA = {
    "horizontal-pod-autoscaler-sync-period": "1s",
    "horizontal-pod-autoscaler-downscale-stabilization": "0s",
}


@asynccontextmanager
async def roomy_sandbox():
    """With a node that has room for everything but the node tests' pods."""
    async with open_sandbox(_QUICK_HPA, "500ms") as sandbox:
        await sandbox.kubelet.add_node("roomy", {"cpu": "1000", "memory": "1000Gi", "pods": "1000"})
        yield sandbox
