import msgspec
import pytest

from trimtab_core.kube.pods import PodSpec, effective_requests


def container(cpu, sidecar=False):
    return {
        "name": "c",
        "resources": {"requests": {"cpu": cpu}},
        **({"restartPolicy": "Always"} if sidecar else {}),
    }


@pytest.mark.parametrize(
    ("extra", "cpu"),
    [
        pytest.param({}, 300, id="containers add up"),
        pytest.param({"initContainers": [container("200m")]}, 300, id="a small init container hides"),
        pytest.param(
            {"initContainers": [container("1e102")]}, 2**63 - 1, id="an absurd request is just large"
        ),
        pytest.param({"initContainers": [container("1")]}, 1000, id="a large init container decides"),
        pytest.param({"initContainers": [container("50m", True)]}, 350, id="a sidecar adds"),
        pytest.param(
            {"initContainers": [container("50m", True), container("1")]}, 1050, id="sidecar, then init"
        ),
        pytest.param(
            {"initContainers": [container("1"), container("50m", True)]}, 1000, id="init, then sidecar"
        ),
        pytest.param(
            {"resources": {"requests": {"cpu": "2"}}, "overhead": {"cpu": "10m"}}, 2010, id="pod level"
        ),
    ],
)
def test_effective_requests(extra, cpu):
    spec = msgspec.convert({"containers": [container("100m"), container("200m")], **extra}, PodSpec)
    assert effective_requests(spec) == {"cpu": cpu, "pods": 1000}
