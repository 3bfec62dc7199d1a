"""Reading what Cluster Autoscaler leaves behind, from the real API server."""

import re
import time

import pytest

from tests.harness.services import eventually
from trimtab.sandbox.manifests import manifest
from trimtab_core.clock import Clock
from trimtab_core.documents import Document, DocumentError
from trimtab_core.tasks import background
from trimtab_core.times import format_micro_time
from trimtab_scaler.nodes.cluster_autoscaler import LEASE, STATUS, ClusterAutoscaler
from trimtab_scaler.nodes.discovery import name_for
from trimtab_scaler.nodes.priorities import Priorities

URL = "https://example.test/compute/v1/projects/p/zones/z/instanceGroups/mine"
GROUPS = ["projects/p/zones/z/instanceGroupManagers/Mine", "other"]


def priorities(text):
    return Priorities(Document("file", text))


@pytest.mark.parametrize(
    ("text", "group", "expected"),
    [
        pytest.param("10: [spot]\n50: [large]", "spot-large", 50, id="the highest match"),
        pytest.param("10: ['^spot$']", "MachineDeployment/ns/spot", 10, id="anchored on the last part"),
        pytest.param("0: [spot]", "other", -1, id="no match comes last"),
        pytest.param("-5: [spot]", "other", -6, id="also after a negative"),
        pytest.param('"10":\r\n  - spot\r\n', "spot", 10, id="quoted, from Windows"),
    ],
)
def test_priorities(text, group, expected):
    assert priorities(text).of(group) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "expected priorities"),
        ("high: [a]", "whole number"),
        ("1: a", "list of patterns"),
        ("1: ['(']", "regular expression"),
    ],
)
def test_a_bad_priority_file_says_what_is_wrong(text, words):
    with pytest.raises(DocumentError, match=words):
        priorities(text)


@pytest.mark.parametrize(
    ("lease_age", "status_age", "text", "expected"),
    [
        pytest.param(5, 5, f"nodeGroups:\n- health: {{}}\n  name: {URL}\n", GROUPS[:1], id="YAML"),
        pytest.param(
            5, 5, "NodeGroups:\n  Name:        mine\n  Health: Healthy", GROUPS[:1], id="the old text"
        ),
        pytest.param(5, 5, "autoscalerStatus: Initializing\n", GROUPS, id="starting"),
        pytest.param(5, 9000, "- name: mine", GROUPS[:1], id="its loop is failing"),
        pytest.param(None, 300, "- name: mine", GROUPS[:1], id="no election, and a long loop"),
        pytest.param(300, 300, "- name: mine", [], id="killed"),
    ],
)
async def test_which_groups_a_live_cluster_autoscaler_manages(
    admin, namespace, lease_age, status_age, text, expected
):
    now = time.time()
    written = time.strftime("%Y-%m-%d %H:%M:%S.123456789 +0300 +03", time.gmtime(now - status_age + 3 * 3600))
    status = manifest("v1", "ConfigMap", namespace, STATUS, data={"status": text})
    status["metadata"]["annotations"] = {"cluster-autoscaler.kubernetes.io/last-updated": written}
    await admin.apply(status)
    if lease_age:
        spec = {"renewTime": format_micro_time(now - lease_age)}
        await admin.apply(manifest("coordination.k8s.io/v1", "Lease", namespace, LEASE, spec=spec))
    rival = ClusterAutoscaler(admin.kube, Clock(), namespace)
    async with background(*(cache.run() for cache in rival.caches)):
        await eventually(lambda: all(cache.listed for cache in rival.caches), True)
    await admin.delete("configmaps", namespace, STATUS)
    await admin.delete("leases", namespace, LEASE)
    assert list(rival.rivals(GROUPS, now)) == expected


@pytest.mark.parametrize(
    ("group", "taken", "expected"),
    [
        ("a/b/My_Pool (new)", [], "my-pool-new"),
        ("a/pool", ["pool"], "pool-[0-9a-f]{8}"),
        ("日本", [], "group-[0-9a-f]{8}"),
    ],
)
def test_a_discovered_group_gets_a_valid_name_of_its_own(group, taken, expected):
    assert re.fullmatch(expected, name_for("cloud", group, taken))
