import pytest

from trimtab.settings import load_settings
from trimtab_core.errors import TrimtabError


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        ("servers: {b: {url: 'me:secret@prom:9090'}}", "servers.b.url: the Prometheus URL needs a scheme"),
        ("prometheus: {proxyUrl: 'me:secret@proxy:3128'}", "prometheus.proxyUrl: the proxy's URL needs"),
        ("prometheus: {proxyUrl: 'socks5://me:secret@proxy'}", "prometheus.proxyUrl: the proxy's URL needs"),
        ("prometheus: {proxyUrl: 'http://me:secret@['}", "prometheus.proxyUrl: the proxy's URL needs"),
        ("sizing: {match: cluster=eu}", "sizing.match: 'cluster=eu' is not a list of label matchers"),
    ],
)
def test_a_fault_is_found_on_loading_and_shows_no_password(tmp_path, written, complaint):
    (tmp_path / "settings.yaml").write_text(written)
    with pytest.raises(TrimtabError, match=f":1: .*{complaint}") as raised:
        load_settings(tmp_path / "settings.yaml")
    assert "secret@" not in str(raised.value)
