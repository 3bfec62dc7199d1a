"""The inbox on a real API server, with only the rights that it is documented to need."""

import asyncio
import re
import shutil
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import pytest
from structlog.testing import capture_logs

from tests.harness.damage import damaged_bodies
from tests.harness.services import eventually
from trimtab.sandbox.control_plane import flags
from trimtab.sandbox.manifests import manifest
from trimtab.sandbox.waiting import answers_ok, until
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import connect
from trimtab_core.kube.kubeconfig import find_cluster
from trimtab_core.serving import Limits, listen
from trimtab_core.times import format_micro_time, format_time
from trimtab_scaler.alerts.inbox import CONFIG_MAP, AlertInbox

TOKEN = "open-sesame"
EXPIRY = 3600
SLOW = {"alertname": "Slow"}
RBAC = "rbac.authorization.k8s.io"


class SkippingClock(Clock):
    skipped = 0

    def now(self):
        return super().now() + self.skipped


@dataclass
class Replica:
    inbox: AlertInbox
    clock: SkippingClock
    url: str

    async def post(self, *alerts, token=TOKEN, method="POST", **body):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        body = body or {"json": {"version": "4", "alerts": alerts}}
        async with aiohttp.request(method, self.url, headers=headers, **body) as response:
            return response.status

    async def sees(self, count, **labels):
        await eventually(lambda: self.inbox.firing(SLOW | labels), count, seconds=20)


def alert(service="web", status="firing", start=1000, **labels):
    return {
        "status": status,
        "labels": SLOW | {"service": service} | labels,
        "startsAt": format_time(start),
        "endsAt": "0001-01-01T00:00:00Z" if status == "firing" else format_time(start + 10),
        "fingerprint": service,
    }


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    return tmp_path / "token"


@pytest.fixture
async def start(sandbox, admin, namespace, token_file):
    configmaps = {"apiGroups": [""], "resources": ["configmaps"]}
    rules = [
        configmaps | {"verbs": ["create"]},
        configmaps | {"verbs": ["get", "list", "watch", "update"], "resourceNames": [CONFIG_MAP]},
    ]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "inbox"},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": "inbox"}],
    }
    await admin.apply(
        manifest(f"{RBAC}/v1", "Role", namespace, "inbox", rules=rules),
        manifest(f"{RBAC}/v1", "RoleBinding", namespace, "inbox", **binding),
    )
    async with AsyncExitStack() as stack:

        async def start_replica(user="inbox"):
            clock, cluster = SkippingClock(), find_cluster(sandbox.control_plane.certificate_kubeconfig(user))
            kube = await stack.enter_async_context(connect(cluster, clock))
            inbox = AlertInbox(kube, clock, namespace=namespace, token_file=token_file, expiry_seconds=EXPIRY)
            stack.callback(asyncio.create_task(inbox.cache.run()).cancel)
            port = await stack.enter_async_context(listen(inbox.handle, "127.0.0.1", 0))
            await (inbox.cache.wait_listed() if user == "inbox" else inbox.cache.wait_tried())
            return Replica(inbox, clock, f"http://127.0.0.1:{port}/alerts")

        yield start_replica


async def test_repeats_reordering_a_standby_and_a_restart_neither_stack_nor_stick(start):
    leader, standby = await start(), await start()
    assert leader.inbox.firing(SLOW) == 0
    for replica in (standby, standby, leader):
        assert await replica.post(alert(), alert("cart")) == 200
    await leader.sees(2)
    assert leader.inbox.firing(SLOW | {"service": "web", "absent": ""}) == 1
    assert leader.inbox.firing({"alertname": "Other"}) == 0

    assert await standby.post(alert(status="resolved"), alert("cart")) == 200
    assert await leader.post(alert()) == 200
    restarted = await start()
    await restarted.sees(1)
    await restarted.sees(0, service="web")

    restarted.clock.skipped = EXPIRY
    assert restarted.inbox.firing(SLOW) == 0


async def test_replicas_that_write_at_once_lose_nothing(start):
    replicas = [await start() for _ in range(3)]
    statuses = await asyncio.gather(*(replicas[n % 3].post(alert(f"s{n}")) for n in range(30)))
    assert set(statuses) == {200}
    for replica in replicas:
        await replica.sees(30)


async def test_the_config_map_may_be_edited_or_deleted(start, admin, namespace):
    replica = await start()
    marks = {"annotations": {"owner": "platform"}}
    await admin.apply(manifest("v1", "ConfigMap", namespace, CONFIG_MAP, data={"junk": "{"}))
    await admin.patch("configmaps", namespace, CONFIG_MAP, {"metadata": marks})
    assert await replica.post(alert()) == 200
    stored = await admin.get("configmaps", namespace, CONFIG_MAP)
    assert (set(stored["data"]), stored["metadata"]["annotations"]) == ({"web"}, marks["annotations"])
    await replica.sees(1)
    await admin.delete("configmaps", namespace, CONFIG_MAP)
    await replica.sees(0)
    assert await replica.post(alert()) == 200
    await replica.sees(1)


async def test_refusals_and_a_rotating_token(start, token_file):
    replica = await start()

    async def endless():
        for _ in range(5):
            yield b" " * (Limits().body_bytes // 4)

    with capture_logs() as logs:
        assert [await replica.post(alert(), token=token) for token in (None, "wrong", "é")] == [401] * 3
        assert await replica.post(alert(), method="PUT") == 405
        assert await replica.post(data=b"{") == 400
        assert await replica.post(data=endless()) == 413
        assert replica.inbox.firing(SLOW) == 0
        assert await replica.post(alert("huge", pad="x" * 10_000), alert()) == 507
        await replica.sees(1)

        token_file.write_text("rotated")
        assert [await replica.post(alert(), token=token) for token in (TOKEN, "rotated")] == [401, 200]
        token_file.write_text("")
        assert await replica.post(alert(), token="rotated") == 503
    assert logs
    assert not re.search(f"{TOKEN}|rotated", str(logs))


async def test_no_message_however_damaged_causes_a_fault_or_spoils_the_store(start):
    replica = await start()
    message = {"version": "4", "alerts": [alert("a"), alert("b", "resolved")]}
    assert {await replica.post(data=body) for body in damaged_bodies(message, 120)} == {200, 400}
    assert await replica.post(alert("last")) == 200
    await replica.sees(1, service="last")


async def test_without_the_config_map_it_neither_stores_nor_answers(start):
    replica = await start("nobody")
    assert await replica.post(alert()) == 503
    with pytest.raises(TrimtabError, match="cannot watch configmaps"):
        replica.inbox.firing(SLOW)


async def test_a_real_alertmanager_with_the_manuals_configuration(sandbox, start, token_file, tmp_path):
    binary = shutil.which("prometheus-alertmanager")
    if binary is None:
        pytest.skip("needs Debian's prometheus-alertmanager")
    leader, standby = await start(), await start()
    manual = (Path(__file__).parents[3] / "docs/alert-webhook.md").read_text()
    (config,) = re.findall(r"```yaml\n(route:.*?)```", manual, re.DOTALL)
    ours = {
        "url": standby.url,
        "credentials_file": token_file,
        "group_interval": "200ms",
        "repeat_interval": "200ms",
    }
    for key, value in ours.items():
        config, count = re.subn(rf"{key}: [^\s}}]+", f"{key}: {value}", config)
        assert count == 1
    (tmp_path / "alertmanager.yaml").write_text(config)
    address = f"127.0.0.1:{sandbox.processes.free_port()}"
    options = {
        "config.file": tmp_path / "alertmanager.yaml",
        "storage.path": tmp_path / "data",
        "web.listen-address": address,
        "cluster.listen-address": "",
    }
    process = sandbox.processes.start("alertmanager", [binary, *flags(options)])

    async def rule(service, **times):
        body = [{"labels": SLOW | {"service": service, "scale": "true"}, **times}]
        async with aiohttp.request("POST", f"http://{address}/api/v2/alerts", json=body) as response:
            assert response.status == 200

    def stored():
        return leader.inbox.cache.values()[0].data

    try:
        await until("Alertmanager", lambda: answers_ok(f"http://{address}/-/ready"), process)
        await rule("web")
        await rule("cart")
        await leader.sees(2)
        first = stored()
        await eventually(stored, lambda repeated: repeated != first)
        assert leader.inbox.firing(SLOW) == 2

        await rule("web", endsAt=format_micro_time(time.time()))
        await leader.sees(0, service="web")
        assert leader.inbox.firing(SLOW) == 1
        await rule("web")
        await leader.sees(2)
    finally:
        await process.stop()
        print(process.log)
