"""A Sizer is judged alike by the API server, the model and `trimtab check`."""

import json

import pytest
from click.testing import CliRunner

from trimtab.cli import main
from trimtab.sandbox.manifests import manifest
from trimtab_core.kube.client import KubeError, Request
from trimtab_scaler.resources.sizer import SIZERS, SizerSpec


def sizer(*containers, **fields):
    spec = {"targetRef": {"kind": "Deployment", "name": "web"}, "containers": containers, **fields}
    return manifest(SIZERS.api_version, SIZERS.kind, "default", "web", spec=spec)


async def create(admin, written):
    params = {"dryRun": "All", "fieldValidation": "Strict"}
    return (await admin.kube.send(Request("POST", SIZERS.path("default"), written, params))).decode(dict)[
        "spec"
    ]


def check(written):
    result = CliRunner().invoke(main, ["check", "-"], input=json.dumps(written))
    return result.exit_code, result.stdout


@pytest.mark.parametrize(
    ("written", "field"),
    [
        (sizer(targetRef={"kind": "Deployment"}), "spec.targetRef.name"),
        (sizer(mode="Auto"), "spec.mode"),
        (sizer(qosClass="BestEffort"), "spec.qosClass"),
        (sizer(maxResizing=0), "spec.maxResizing"),
        (sizer(allowEvictions=True), "spec.allowEvictions"),
        (sizer({"name": "app-*"}), "spec.containers[0].name"),
        (sizer({"name": "app"}, {"name": "app"}), "spec.containers"),
        (sizer({"name": "*", "resources": ["gpu"]}), "spec.containers[0].resources[0]"),
        (sizer({"name": "*", "minAllowed": {"cpu": 0}}), "spec.containers[0].minAllowed.cpu"),
        (sizer({"name": "*", "maxAllowed": {"memory": "1GB"}}), "spec.containers[0].maxAllowed.memory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_invalid_sizer_is_refused_with_the_field_named(admin, written, field):
    with pytest.raises(KubeError) as refusal:
        await create(admin, written)
    assert field in str(refusal.value)
    code, output = check(written)
    assert (code, field in output) == (1, True), output


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"minAllowed": {"memory": "1Gi"}, "maxAllowed": {"memory": "1G"}}, "at least minAllowed.memory"),
        ({"maxAllowed": {"memory": "512m"}}, "memory must be at least 1Mi"),
        ({"minAllowed": {"memory": 512}}, "minAllowed.memory"),
    ],
)
async def test_memory_bounds_are_compared_as_quantities(admin, bounds, message):
    written = sizer({"name": "app", **bounds})
    with pytest.raises(KubeError, match=message):
        await create(admin, written)
    code, output = check(written)
    assert (code, message in output) == (1, True), output


def test_check_compares_cpu_bounds_which_the_api_server_cannot():
    code, output = check(sizer({"name": "app", "minAllowed": {"cpu": 2}, "maxAllowed": {"cpu": "1500m"}}))
    assert (code, "must be at least minAllowed.cpu" in output) == (1, True), output


async def test_a_valid_sizer_only_recommends_by_default(admin):
    bounds = {"minAllowed": {"cpu": 0.05, "memory": "1Gi"}, "maxAllowed": {"memory": "1024Mi"}}
    written = sizer({"name": "*", **bounds}, {"name": "proxy", "resources": []})
    stored = SizerSpec.model_validate(await create(admin, written))
    assert stored == SizerSpec.model_validate(written["spec"])
    assert (stored.mode, stored.allow_eviction) == ("Recommend", False)
    assert (stored.policy_for("app").min_allowed.milli("cpu"), stored.policy_for("proxy").resources) == (
        50,
        (),
    )
    assert check(written) == (0, "standard input: ok: Sizer web\n")
