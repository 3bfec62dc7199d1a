import re
from pathlib import Path

import pytest
import yaml

from trimtab.registration.mounted import MountedIdentity
from trimtab.roles import CLUSTER_API_RULES
from trimtab.settings import load_settings
from trimtab_core.certificates import new_authority, new_server_certificate
from trimtab_core.errors import TrimtabError

HOST = "trimtab.trimtab.svc"
AUTHORITY = new_authority("test")


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        ("{service: a}", "exactly one of authoritySecret"),
        ("{service: a, authoritySecret: b, caFile: c}", "exactly one of authoritySecret"),
        ("{takeOver: [resource]}", "takeOver has resource, and apis does not"),
        ("{apis: [costum]}", "'custom', 'external' or 'resource'"),
    ],
)
def test_bad_settings_are_explained(tmp_path, written, complaint):
    (tmp_path / "settings.yaml").write_text(f"registration: {written}")
    with pytest.raises(TrimtabError, match=complaint):
        load_settings(tmp_path / "settings.yaml")


@pytest.mark.parametrize("more", ["", "certFile: b, keyFile: c", "authoritySecret: b, caFile: c"])
def test_a_webhook_needs_exactly_one_certificate(tmp_path, more):
    (tmp_path / "settings.yaml").write_text(f"admission: {{service: a, {more}}}")
    with pytest.raises(TrimtabError, match="either authoritySecret"):
        load_settings(tmp_path / "settings.yaml")


@pytest.mark.parametrize(
    ("bundle", "host", "complaint"),
    [
        pytest.param(b"", HOST, "holds no certificate", id="empty"),
        pytest.param(new_authority("other").certificate_pem, HOST, "local issuer", id="another authority"),
        pytest.param(AUTHORITY.certificate_pem, "localhost", "Hostname mismatch", id="another name"),
    ],
)
def test_files_that_the_aggregator_would_refuse_are_refused(tmp_path, bundle, host, complaint):
    (tmp_path / "ca.crt").write_bytes(bundle)
    pair = new_server_certificate(AUTHORITY, [host]).save(tmp_path, "tls")
    with pytest.raises(TrimtabError, match=complaint):
        MountedIdentity(None, tmp_path / "ca.crt", pair, HOST)


def test_the_cluster_api_rules_are_those_that_the_provider_is_tested_with():
    page = (Path(__file__).parents[3] / "docs/providers/clusterapi.md").read_text()
    (role,) = [each for each in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL) if "kind: Role" in each]
    assert yaml.safe_load(role)["rules"] == CLUSTER_API_RULES
