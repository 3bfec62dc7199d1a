"""`trimtab release` of a Sizer and its webhook, with the service running and with it dead."""

import pytest

from tests.harness.admitting import dry_run, requests
from tests.harness.releasing import clear_autoscalers, succeed, trimtab
from tests.harness.remembered import RECOMMENDED, remembering
from tests.harness.scrapes import scrape, series_of
from tests.harness.services import eventually, running, status
from trimtab.roles import authority_rules, granting, owner_rules, webhook_rules
from trimtab.sandbox.install import NAMESPACE
from trimtab.sandbox.manifests import manifest

NAME = "releasing"
"""Of the Service, the configuration, its owner and the Secret."""
KIND = "mutatingwebhookconfigurations"
TEMPLATE = {"cpu": "100m", "memory": "128Mi"}


@pytest.fixture
async def settings(sandbox, admin):
    port, rules = (
        sandbox.processes.free_port(),
        webhook_rules(NAME) + owner_rules(NAME) + authority_rules(NAME),
    )
    await clear_autoscalers(admin)
    await admin.apply(
        manifest("v1", "Namespace", "", NAMESPACE),
        manifest(
            "v1", "Service", NAMESPACE, NAME, spec={"type": "ExternalName", "externalName": "localhost"}
        ),
        *granting(NAME, rules, NAMESPACE, "sizing"),
    )
    admission = dict.fromkeys(("service", "name", "owner", "authoritySecret"), NAME)
    yield {"admission": admission | {"port": port, "listenPort": port}}
    await succeed(sandbox, "resume", "--all", "-A")
    await clear_autoscalers(admin)
    for kind in (KIND, "clusterroles"):
        await admin.delete(kind, "", NAME)
    await admin.delete("clusterrolebindings", "", f"{NAME}:{NAMESPACE}:sizing")


async def test_a_release_leaves_no_webhook_and_changes_no_pod(sandbox, admin, namespace, settings):
    async def sizes():
        return sorted((requests(pod)[0] for pod in await admin.items("pods", namespace)), key=str)

    async def admitted():
        return requests(await dry_run(admin, namespace, "web"))[0]

    async def is_registered():
        return NAME in [each["metadata"]["name"] for each in await admin.items(KIND)]

    async def state():
        return (await status(admin, namespace, kind="sizers"))["state"]

    await remembering(admin, namespace, "web")
    await eventually(sizes, [TEMPLATE])
    async with running(sandbox, ["sizing"], settings) as service:

        async def metrics():
            return series_of(await scrape(service), "trimtab_sizer_", namespace=namespace, sizer="web")

        await eventually(sizes, [RECOMMENDED])
        await eventually(admitted, RECOMMENDED)
        wanted = {"changes_total resized": 1, "sized_pods": 1, "oom_killed_at_bytes app": 2**27}
        await eventually(metrics, lambda found: wanted.items() <= found.items())
        assert "by the leader" in await succeed(sandbox, "explain", "sizer/web", "-n", namespace)

        output = await succeed(sandbox, "release", "sizers", "--all", "-A")
        assert "cpu request from 250m to 100m; memory request from 256Mi to 128Mi" in output
        await eventually(state, "Released")
        await eventually(admitted, TEMPLATE)
        await admin.patch("deployments", namespace, "web", {"spec": {"replicas": 2}}, "scale")
        await eventually(metrics, lambda found: (found["pods"], found["paused"]) == (2, 1))
        assert (await sizes(), await is_registered()) == ([TEMPLATE, RECOMMENDED], False)

        assert (
            "The webhook is still released"
            in (await trimtab(sandbox, "resume", "sizer/web", "-n", namespace))[2]
        )
        await succeed(sandbox, "resume", "sizers", "--all", "-A")
        await eventually(admitted, RECOMMENDED)

    assert f"mutatingwebhookconfiguration/{NAME}\n  deleted" in await succeed(sandbox, "release", "--all")
    assert not await is_registered()
