import base64
import json
import sys

import pytest

from trimtab_core.certificates import new_client_certificate
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import KubeError, Request, connect
from trimtab_core.kube.cluster import in_cluster
from trimtab_core.kube.kubeconfig import find_cluster
from trimtab_core.times import format_time

PLUGIN = """#!{python}
import json, os, pathlib
assert json.loads(os.environ["KUBERNETES_EXEC_INFO"])["kind"] == "ExecCredential"
print(json.dumps({{"status": json.loads(pathlib.Path(os.environ["STATUS_FILE"]).read_text())}}))
"""


async def who_am_i(kube):
    reply = await kube.send(Request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {}))
    return reply.decode(dict)["status"]["userInfo"]["username"].rpartition(":")[2]


@pytest.fixture
def plugin(sandbox, tmp_path):
    """A kubeconfig whose plug-in, named by a relative path, prints the status in the returned file."""
    script, status_file = sandbox.processes.directory / "plugin", tmp_path / "status"
    script.write_text(PLUGIN.format(python=sys.executable))
    script.chmod(0o755)
    config = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "./plugin",
        "env": [{"name": "STATUS_FILE", "value": str(status_file)}],
    }
    return find_cluster(sandbox.control_plane.write_kubeconfig("plugin", {"exec": config})), status_file


async def test_a_pod_follows_its_rotating_token(sandbox, admin, namespace, clock, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", sandbox.control_plane.url.rpartition(":")[2])
    (tmp_path / "ca.crt").write_bytes(sandbox.control_plane.authority.certificate_pem)
    (tmp_path / "namespace").write_text(namespace)
    (tmp_path / "token").write_text(await admin.token(namespace, "first") + "\n")
    async with connect(in_cluster(tmp_path), clock) as kube:
        assert (kube.cluster.namespace, await who_am_i(kube)) == (namespace, "first")
        (tmp_path / "token").write_text(await admin.token(namespace, "second"))
        await clock.advance(61)
        assert await who_am_i(kube) == "second"
        (tmp_path / "token").unlink()
        await clock.advance(61)
        assert await who_am_i(kube) == "second"


async def test_a_plugin_runs_again_when_its_token_expires_or_is_refused(admin, namespace, clock, plugin):
    cluster, status_file = plugin
    status_file.write_text(json.dumps({"token": "revoked"}))
    async with connect(cluster, clock) as kube:
        first = {"token": await admin.token(namespace, "first"), "expirationTimestamp": format_time(0)}
        status_file.write_text(json.dumps(first))
        assert await who_am_i(kube) == "first"
        status_file.write_text(json.dumps({"token": await admin.token(namespace, "second")}))
        assert await who_am_i(kube) == "first"
        await clock.advance(2)
        assert await who_am_i(kube) == "second"


async def test_a_plugin_may_give_a_certificate(sandbox, clock, plugin):
    cluster, status_file = plugin
    pair = new_client_certificate(sandbox.control_plane.authority, "carol")
    status = {"clientCertificateData": pair.certificate_pem.decode(), "clientKeyData": pair.key_pem.decode()}
    status_file.write_text(json.dumps(status))
    async with connect(cluster, clock) as kube:
        assert await who_am_i(kube) == "carol"


async def test_a_failing_plugin_is_named(clock, plugin):
    with pytest.raises(TrimtabError, match="plugin exited with 1"):
        async with connect(plugin[0], clock):
            pass


def write_config(path, context, server, **cluster):
    clusters = [{"name": context, "cluster": {"server": server, **cluster}}]
    contexts = [{"name": context, "context": {"cluster": context}}]
    path.write_text(json.dumps({"current-context": context, "clusters": clusters, "contexts": contexts}))
    return path


def test_the_first_of_several_files_chooses_the_context(tmp_path, monkeypatch):
    staging = write_config(tmp_path / "a", "staging", "https://127.0.0.1:1")
    production = write_config(tmp_path / "b", "production", "https://127.0.0.1:2")
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path / 'absent'}:{staging}:{production}")
    assert find_cluster().server == "https://127.0.0.1:1"
    assert find_cluster(context="production").server == "https://127.0.0.1:2"
    with pytest.raises(TrimtabError, match=r"no context is named 'prod'.*staging, production"):
        find_cluster(context="prod")


async def test_a_server_from_another_authority_is_not_trusted(sandbox, clock, tmp_path):
    other = base64.b64encode(sandbox.control_plane.front_proxy_authority.certificate_pem).decode()
    path = write_config(
        tmp_path / "config", "c", sandbox.control_plane.url, **{"certificate-authority-data": other}
    )
    async with connect(find_cluster(path), clock) as kube:
        with pytest.raises(KubeError, match="CERTIFICATE_VERIFY_FAILED"):
            await kube.send(Request("GET", "/version"))
