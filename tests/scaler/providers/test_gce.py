import re
from pathlib import Path
from uuid import uuid4

import pytest
import yaml
from aiohttp import web

from tests.harness.gce import serve_google
from tests.harness.gce_cloud import QUOTA, REGION, ROOT, STOCK_OUT, ZONES, ApiError
from trimtab.providers import InstanceState, ProviderError, Refused, Throttled
from trimtab_core.documents import DocumentError
from trimtab_scaler.providers.gce import api
from trimtab_scaler.providers.gce.names import NAME, machine_names

STARTING, RUNNING, DELETING, FAILED = InstanceState
ERRORS = {"lastAttempt": {"errors": {"errors": [STOCK_OUT]}}}
MANUAL = (Path(__file__).parents[3] / "docs/providers/gce.md").read_text()


@pytest.fixture
async def google(tmp_path):
    async with serve_google(tmp_path) as google:
        yield google


@pytest.fixture
async def provider(google):
    async with google.connect(cluster="prod") as provider:
        yield provider


async def grow(provider, group, count=1, token=None):
    await provider.grow(group.id, from_size=0, count=count, token=token or str(uuid4()))


async def delete_one(provider, group):
    await provider.delete(group.id, [min(group.running())])


async def states(provider, group):
    return [instance.state for instance in (await provider.describe(group.id)).instances]


async def failure_of(call):
    with pytest.raises(ProviderError) as raised:
        await call
    return raised.value


def become(machine, action, status="", **fields):
    machine.pop("instanceStatus", None)
    machine.update(currentAction=action, **({"instanceStatus": status} if status else {}), **fields)


# Settings and ids

BAD_SETTINGS = {
    "no project": ({"project": None}, "project: required"),
    "a project's number": ({"project": "1234"}, "project's ID"),
    "no such kind of place": ({"location": "europe"}, "a region or a zone"),
    "a cluster's path": ({"cluster": "clusters/prod"}, "name alone"),
    "a pattern for a prefix": ({"discover": [{"namePrefix": ".*", "maxSize": 1}]}, "as plain text"),
    "an empty prefix": ({"discover": [{"namePrefix": "", "maxSize": 1}]}, "as plain text"),
    "crossed bounds": ({"discover": [{"namePrefix": "a", "minSize": 2, "maxSize": 1}]}, "at least minSize"),
    "a misspelt key": ({"clustr": "prod"}, "Did you mean 'cluster'"),
    "tokens in the clear": ({"computeEndpoint": "http://compute.invalid"}, "write https://"),
    "an endpoint with a path": ({"computeEndpoint": "https://compute.invalid/compute/v1"}, "no path"),
}


@pytest.mark.parametrize(("change", "complaint"), BAD_SETTINGS.values(), ids=BAD_SETTINGS)
async def test_bad_settings(google, change, complaint):
    with pytest.raises(DocumentError, match=rf"nodes\.providers\.gce.*{complaint}"):
        await google.connect(**change).__aenter__()


async def test_an_id_has_one_spelling_and_is_checked_before_any_request(google, provider):
    group = google.add_group()
    for other in (ROOT + group.id, ROOT + group.id.replace("GroupManagers", "Groups")):
        assert str(await failure_of(provider.describe(other))) == f"write the group's id as {group.id}"
    for bad in ("workers", f"{group.id}/resize", f"{group.id}?size=0", f"{group.id}\n"):
        assert "is not a group's id" in str(await failure_of(provider.describe(bad)))
    assert google.calls == []


# Discovery


async def test_prefixes_are_sought_in_the_location_and_give_bounds(google):
    for _ in range(3):
        google.add_group(prefix="not-big-")
    big, far = google.add_group(prefix="big-"), google.add_group(prefix="big-", location="us-east1-b")
    small = [google.add_group(prefix="small-", location=place) for place in (ZONES[1], REGION)]
    discover = [{"namePrefix": "big-", "minSize": 1, "maxSize": 5}, {"namePrefix": "small-", "maxSize": 50}]
    async with google.connect(discover=discover) as provider:
        assert set(await provider.discover()) == {big.id, *(group.id for group in small)}
        found = [await provider.describe(group.id) for group in (big, small[0], google.add_group())]
    assert [(state.min_size, state.max_size) for state in found] == [(1, 5), (0, 50), (None, None)]
    async with google.connect(discover=discover, location="us-east1-b") as provider:
        assert await provider.discover() == [far.id]


async def test_a_pool_is_a_group_in_each_zone(google, provider):
    groups = [google.add_group(prefix="gke-", location=zone) for zone in ZONES]
    also_by_prefix = google.add_group()
    google.add_pool(*groups)
    google.add_pool(also_by_prefix)
    assert await provider.discover() == sorted(group.id for group in (*groups, also_by_prefix))


async def test_a_cluster_that_cannot_be_read_is_no_cluster_without_pools(google):
    group = google.add_group(1)
    async with google.connect(cluster="missing") as provider:
        for call in (provider.discover(), provider.describe(group.id), delete_one(provider, group)):
            assert "clusters/missing" in str(await failure_of(call))
    assert google.changes() == []


# Machines

MACHINES = {
    "asked for": ("CREATING", "", {}, STARTING),
    "booting": ("CREATING", "STAGING", {}, STARTING),
    "out of stock": ("CREATING", "", ERRORS, FAILED),
    "out of stock, and being tried again": ("CREATING", "PROVISIONING", ERRORS, FAILED),
    "tried only once": ("CREATING_WITHOUT_RETRIES", "", ERRORS, FAILED),
    "a later try is succeeding": ("CREATING", "STAGING", ERRORS, STARTING),
    "a later try has succeeded": ("CREATING", "RUNNING", ERRORS, RUNNING),
    "awaiting its health check": ("VERIFYING", "RUNNING", {}, RUNNING),
    "a reclaimed spot machine that finds no stock": ("RECREATING", "", ERRORS, RUNNING),
    "being recreated": ("RECREATING", "PROVISIONING", ERRORS, RUNNING),
    "a restart that fails": ("RESTARTING", "TERMINATED", ERRORS, RUNNING),
    "its host is in repair": ("NONE", "REPAIRING", ERRORS, RUNNING),
    "stopped": ("NONE", "TERMINATED", {}, RUNNING),
    "being deleted": ("DELETING", "STOPPING", ERRORS, DELETING),
    "being abandoned": ("ABANDONING", "RUNNING", {}, DELETING),
    "due to be deleted": ("NONE", "RUNNING", {"targetStatus": "DELETED"}, DELETING),
}


@pytest.mark.parametrize(("action", "status", "fields", "expected"), MACHINES.values(), ids=MACHINES)
async def test_the_state_of_a_machine(google, provider, action, status, fields, expected):
    group = google.add_group(1, listManagedInstancesResults="PAGELESS")
    become(*group.machines.values(), action, status, **fields)
    [instance] = (await provider.describe(group.id)).instances
    assert instance.state is expected
    is_stuck = expected is FAILED or action == "RECREATING"
    assert instance.error == (f"{STOCK_OUT['code']}: {STOCK_OUT['message']}" if is_stuck else "")


async def test_a_machine_seen_to_run_never_fails_whatever_its_repair_is_called(google, provider):
    group = google.add_group(1)
    await provider.describe(group.id)
    become(*group.machines.values(), "CREATING", **ERRORS)
    assert [await states(provider, group) for _ in range(2)] == [[RUNNING]] * 2


async def test_stopped_machines_count_towards_the_target(google, provider):
    group = google.add_group(3)
    group.manager.update(targetSize=1, targetStoppedSize=1, targetSuspendedSize=1)
    assert (await provider.describe(group.id)).target_size == 3


async def test_a_failed_machine_that_has_started_since_is_spared(google, provider):
    group = google.add_group()
    group.launch_error = STOCK_OUT
    await grow(provider, group, 2)
    group.settle()
    failed = (await provider.describe(group.id)).instances
    become(next(iter(group.machines.values())), "NONE", "RUNNING")
    await provider.delete(group.id, [instance.id for instance in failed])
    assert await states(provider, group) == [RUNNING, DELETING]


async def test_a_queued_machine_is_deleted_by_its_name(google, provider):
    group = google.add_group(1)
    await grow(provider, group)
    del list(group.machines.values())[1]["instance"]
    assert await states(provider, group) == [RUNNING, STARTING]
    await provider.delete(group.id, [i.id for i in (await provider.describe(group.id)).instances])
    assert (group.manager["targetSize"], group.staying()) == (0, [])


# Growing and deleting


def test_names_are_valid_distinct_and_repeatable_for_a_base_of_any_length():
    for length in range(1, 59):
        base, token = "a" * length, f"token-{length}"
        names = machine_names(base, token, 100)
        assert len(set(names)) == 100
        assert all(re.fullmatch(NAME, name) and name.startswith(f"{base}-") for name in names)
        assert names == machine_names(base, token, 100)
        assert set(names).isdisjoint(machine_names(base, f"another-{token}", 100))


def test_a_numbered_base_name_loses_its_pattern():
    assert re.fullmatch("vm-[a-z0-9]{8}", *machine_names("vm-###[5]", "token", 1))


async def test_over_a_thousand_machines_go_in_batches(google, provider):
    group, google.page_size = google.add_group(), 500
    await grow(provider, group, 1001)
    state = await provider.describe(group.id)
    assert state.target_size == len(state.instances) == 1001
    await provider.delete(group.id, [instance.id for instance in state.instances])
    assert group.manager["targetSize"] == 0
    assert google.changes() == ["createInstances"] * 2 + ["deleteInstances"] * 2


@pytest.mark.parametrize("lapse", ["the listing lags", "the request's id is forgotten"])
async def test_either_guard_alone_stops_a_repeated_grow(google, provider, lapse):
    group = google.add_group()
    if lapse == "the listing lags":
        group.freeze()
    for _ in range(2):
        await grow(provider, group, 2, "token")
        if not group.frozen:
            google.request_ids.clear()
    assert group.manager["targetSize"] == 2


OPERATION_ERRORS = {
    "a quota": (403, QUOTA, Refused),
    "a fault of Google's": (503, {"code": "INTERNAL_ERROR", "message": "Try again."}, ProviderError),
    "too many": (403, {"code": "RESOURCE_OPERATION_RATE_EXCEEDED", "message": "Slow down."}, Throttled),
}


@pytest.mark.parametrize(("status", "error", "from_delete"), OPERATION_ERRORS.values(), ids=OPERATION_ERRORS)
async def test_an_operation_that_finishes_with_an_error(google, provider, status, error, from_delete):
    group, google.operation_error = google.add_group(1), (status, error)
    for call, kind in ((grow, Refused), (delete_one, from_delete)):
        failure = await failure_of(call(provider, group))
        assert type(failure) is kind
        assert f"{error['code']}: {error['message']}" in str(failure)


async def test_a_slow_operation_is_taken_up_again(google, provider, monkeypatch):
    monkeypatch.setattr(api, "OPERATION_SECONDS", 0.05)
    group, google.operations_hang = google.add_group(), True
    failure = await failure_of(grow(provider, group, 2, "token"))
    assert (type(failure), "still under way as operation-" in str(failure)) == (ProviderError, True)
    await grow(provider, group, 2, "token")
    assert group.manager["targetSize"] == 2


async def test_a_deletion_keeps_its_request_id_until_its_end_is_seen(google, provider, monkeypatch):
    monkeypatch.setattr(api, "OPERATION_SECONDS", 0.05)
    group, google.operation_error = google.add_group(1), (403, QUOTA)
    ids = []
    for google.operations_hang in (True, False, False):
        await failure_of(delete_one(provider, group))
        monkeypatch.undo()
        ids.append(len(google.request_ids))
    assert ids == [1, 1, 2]


async def test_an_operation_that_cannot_be_read_is_no_refusal(google, provider):
    group = google.add_group(1)
    google.fail(ApiError(403, "forbidden"), only=".wait")
    assert type(await failure_of(grow(provider, group))) is ProviderError


async def test_a_delete_that_is_partly_done_is_no_refusal(google, provider):
    group = google.add_group(2)
    both = sorted(group.running())
    await provider.delete(group.id, both[:1])
    google.fail(ApiError(403, "forbidden"), only=".deleteInstances")
    assert type(await failure_of(provider.delete(group.id, both))) is ProviderError
    assert type(await failure_of(provider.delete(group.id, both[1:]))) is Refused


ANSWERS = {
    "429": (lambda: ApiError(429, "tooManyRequests"), Throttled),
    "403 for the project's rate": (lambda: ApiError(403, "rateLimitExceeded"), Throttled),
    "403 for the user's rate": (lambda: ApiError(403, "userRateLimitExceeded"), Throttled),
    "403 for a quota": (lambda: ApiError(403, "quotaExceeded"), Refused),
    "403 for a permission": (lambda: ApiError(403, "forbidden"), Refused),
    "400 for good": (lambda: ApiError(400, "invalid"), Refused),
    "400 while the group is busy": (lambda: ApiError(400, "resourceNotReady"), ProviderError),
    "500": (lambda: ApiError(500, "internalError"), ProviderError),
    "a proxy's 403": (lambda: web.HTTPForbidden(text="<html>"), ProviderError),
    "a proxy's 200": (lambda: web.HTTPOk(text="<html>"), ProviderError),
    "a redirect": (lambda: web.HTTPTemporaryRedirect("/elsewhere"), ProviderError),
}


@pytest.mark.parametrize(("answer", "kind"), ANSWERS.values(), ids=ANSWERS)
async def test_what_an_answer_to_a_change_means(google, provider, answer, kind):
    group = google.add_group(1)
    for call in (grow, delete_one):
        google.fail(answer(), only="teInstances")
        assert type(await failure_of(call(provider, group))) is kind
    assert google.changes() == ["createInstances", "deleteInstances"]


@pytest.mark.parametrize(("header", "seconds"), [("42", 42), ("0", 1), ("86400", 300), ("soon", 10)])
async def test_retry_after(google, provider, header, seconds):
    google.fail(ApiError(429, "rateLimitExceeded", headers={"Retry-After": header}))
    assert (await failure_of(provider.discover())).retry_after == seconds


# Standing back


def gke_autoscaling(google):
    group = google.add_group(1)
    google.add_pool(group, autoscaling={"enabled": True, "maxNodeCount": 3})
    return group


def unknown_pool(google):
    kube_env = "AUTOSCALER_ENV_VARS: node_labels=cloud.google.com/gke-nodepool=web"
    return google.add_group(1, template=google.add_template(kube_env=kube_env))


RIVALS = {
    "GKE's autoscaler": (gke_autoscaling, "node-pools update web --no-enable-autoscaling"),
    "a pool of another cluster": (unknown_pool, "nodes.providers.gce.cluster"),
    "Compute Engine's autoscaler": (
        lambda google: google.add_group(1, status={"autoscaler": f"{ROOT}autoscalers/by-cpu"}),
        "autoscaler by-cpu",
    ),
    "redistribution, which is the default": (
        lambda google: google.add_group(1, location=REGION, updatePolicy={}),
        "--instance-redistribution-type=NONE",
    ),
}


@pytest.mark.parametrize(("make", "advice"), RIVALS.values(), ids=RIVALS)
async def test_a_group_that_something_else_scales_is_shown_and_left_alone(google, provider, make, advice):
    group = make(google)
    state = await provider.describe(group.id)
    assert (state.target_size, advice in state.rival) == (1, True)
    for call in (grow, delete_one):
        with pytest.raises(Refused, match=advice):
            await call(provider, group)
    assert google.changes() == []


async def test_a_change_reads_the_pool_afresh(google, provider):
    group = google.add_group(1)
    pool = google.add_pool(group)
    assert not (await provider.describe(group.id)).rival
    pool["autoscaling"] = {"enabled": True}
    for call in (grow, delete_one):
        assert type(await failure_of(call(provider, group))) is Refused


PROACTIVE, BEHIND = (
    {"updatePolicy": {"type": "PROACTIVE"}},
    {"status": {"versionTarget": {"isReached": False}}},
)
UPGRADES = {
    "a rolling update": (PROACTIVE | BEHIND, {}, "rolling update"),
    "a configuration being rolled out": (
        PROACTIVE | {"status": {"allInstancesConfig": {"effective": False}}},
        {},
        "rolling update",
    ),
    "a rolling update that is over": (PROACTIVE, {}, ""),
    "old machines that nothing replaces": (BEHIND, {}, ""),
    "a surge upgrade": (BEHIND, {"status": "RECONCILING"}, "upgrading or repairing the node pool web"),
    "a pool with an error": ({}, {"status": "RUNNING_WITH_ERROR"}, ""),
}


@pytest.mark.parametrize(("manager", "pool", "upgrade"), UPGRADES.values(), ids=UPGRADES)
async def test_a_group_in_an_upgrade_grows_but_does_not_shrink(google, provider, manager, pool, upgrade):
    group = google.add_group(1, **manager)
    google.add_pool(group, **pool)
    assert bool((await provider.describe(group.id)).upgrade) == bool(upgrade)
    await grow(provider, group)
    if upgrade:
        with pytest.raises(Refused, match=upgrade):
            await delete_one(provider, group)
    else:
        await delete_one(provider, group)
    assert group.manager["targetSize"] == (2 if upgrade else 1)


@pytest.mark.parametrize(("phase", "retiring"), [("NODE_POOL_SOAKING", 0), ("ROLLBACK_STARTED", 1)])
async def test_in_a_blue_green_upgrade_only_the_side_that_stays_grows(google, provider, phase, retiring):
    sides = blue, green = google.add_group(1, "gke-"), google.add_group(1, "gke-")
    info = {"blueInstanceGroupUrls": [ROOT + blue.id], "greenInstanceGroupUrls": [ROOT + green.id]}
    google.add_pool(*sides, updateInfo={"blueGreenInfo": {"phase": phase, **info}})
    assert set(await provider.discover()) == {blue.id, green.id}
    for side in sides:
        assert phase in (await provider.describe(side.id)).upgrade
    with pytest.raises(Refused, match="retiring"):
        await grow(provider, sides[retiring])
    await grow(provider, sides[1 - retiring])
    assert [sides[retiring].manager["targetSize"], sides[1 - retiring].manager["targetSize"]] == [1, 2]


# The manual


async def test_the_manual_lists_exactly_the_methods_that_are_called(google, provider):
    regional_template = google.add_template(scope=f"regions/{REGION}")
    for group in (google.add_group(1), google.add_group(1, location=REGION, template=regional_template)):
        await provider.discover()
        await provider.describe(group.id)
        await grow(provider, group)
        await delete_one(provider, group)
        await provider.cancel(group.id, 1)
    rows = dict(re.findall(r"^\| `((?:compute|container)\.[\w.]+)` \| (.+) \|$", MANUAL, re.MULTILINE))
    listed = {method for methods in rows.values() for method in re.findall(r"`(\w+\.\w+)`", methods)}
    assert listed == {".".join(call.split(".")[-2:]) for call in google.calls}
    role = re.search(r"--permissions=(\S+)", MANUAL.replace("\\\n", ""))[1]
    assert sorted(role.split(",")) == sorted(rows)


async def test_the_manuals_settings_are_valid(google):
    written = yaml.safe_load(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])["settings"]
    group = google.add_group()
    async with google.connect(**written["nodes"]["providers"]["gce"]) as provider:
        assert await provider.discover() == [group.id]
