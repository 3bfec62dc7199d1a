import pytest
import re2

from trimtab_core.kube.pod_names import UnknownPods, pod_pattern

PODS = {
    "web-7d9f8c6b5-x2k4p": "Deployment",
    "web-5d8f7c9b6d-qqqqq": "Deployment",
    "web-0": "StatefulSet",
    "web-12": "StatefulSet",
    "web-x2k4p": "ReplicaSet",
    "web-api-7d9f8c6b5-x2k4p": None,
    "web-api-0": None,
    "web-db-x2k4p": None,
    "web-redis": None,
    "web-29456789-x2k4p": "CronJob",
    "web-29456789-12-x2k4p": "CronJob",
    "web-2-29456789-x2k4p": None,
    "my-web-7d9f8c6b5-x2k4p": None,
}


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "ReplicaSet", "CronJob"])
def test_only_the_workloads_own_pods_match(kind):
    own = [pod for pod in PODS if PODS[pod] == kind]
    assert [pod for pod in PODS if re2.fullmatch(pod_pattern(kind, "web"), pod)] == own
    assert pod_pattern("Widget", "web", own) == pod_pattern(kind, "web")


@pytest.mark.parametrize("length", range(44, 64))
@pytest.mark.parametrize("digest", ["5d8f7c9b6d", "7d9f8c6b"])
def test_a_long_name_is_cut_as_the_api_server_cuts_it(length, digest):
    name = "w" * length
    assert re2.fullmatch(pod_pattern("Deployment", name), f"{name}-{digest}-"[:58] + "x2k4p")


@pytest.mark.parametrize("length", range(44, 53))
def test_so_is_a_cron_jobs(length):
    name = "w" * length
    job = f"{name}-29456789"
    for prefix in f"{job}-"[:58], f"{job[:55]}-7-", f"{job[:54]}-12-":
        assert re2.fullmatch(pod_pattern("CronJob", name), prefix + "x2k4p")


def test_a_dot_is_only_a_dot():
    assert [bool(re2.fullmatch(pod_pattern("StatefulSet", "a.b"), pod)) for pod in ("a.b-0", "a-b-0")] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("kind", "name", "present", "message"),
    [
        pytest.param("Widget", "web", [], "cannot be told", id="an unknown kind with no pods"),
        pytest.param("Deployment", "web", ["other"], "cannot be told", id="pods that are named otherwise"),
        pytest.param("Deployment", 'web"}|.*', [], "Correct scaleTargetRef", id="not a name"),
    ],
)
def test_no_pattern(kind, name, present, message):
    with pytest.raises(UnknownPods, match=message):
        pod_pattern(kind, name, present)
