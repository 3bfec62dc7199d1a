"""Objects that are deleted, and come back under the same name."""

from soak.faults.strike import Strike, insist
from trimtab.sandbox.install import NAMESPACE
from trimtab.sandbox.waiting import until
from trimtab_core.kube.client import KubeError


async def recreate(strike: Strike) -> None:
    manifest, admin = strike.pick(strike.recreatable), strike.rig.sandbox.admin
    kind, name = manifest["kind"], manifest["metadata"]["name"]
    address = kind, manifest["metadata"].get("namespace", ""), name

    async def is_gone() -> bool:
        try:
            await admin.get(*address)
        except KubeError as error:
            return error.code == 404
        return False

    with strike.alone_on("/".join(address)):
        strike.begin(target=f"{kind}/{name}", took_effect=True)
        await insist(lambda: admin.delete(*address))
        await until(f"the end of {kind}/{name}", is_gone, seconds=180)
        if strike.pick((True, False)):  # or else at once, so that a cache may never see it absent
            await strike.last()
        await insist(lambda: admin.apply(manifest))


async def delete_lease(strike: Strike) -> None:
    """The members make it again."""
    deployment = strike.deployment()
    strike.begin(strike.live_pods(deployment), f"Lease/{deployment.lease}", took_effect=True)
    await insist(lambda: strike.rig.sandbox.admin.delete("leases", NAMESPACE, deployment.lease))
