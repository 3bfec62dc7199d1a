import time

import pytest

from trimtab_adapter.auth.trust import Trust
from trimtab_core.certificates import new_authority, new_client_certificate, new_server_certificate

# The same name on both, so that only signatures can tell them apart.
CLIENTS, PROXIES = new_authority("kubernetes"), new_authority("kubernetes")
INTERMEDIATE = new_authority("intermediate", PROXIES)
USER = new_client_certificate(CLIENTS, "alice", ["readers"])
TRUST = Trust.parse(
    {
        "client-ca-file": CLIENTS.certificate_pem.decode(),
        "requestheader-client-ca-file": PROXIES.certificate_pem.decode(),
        "requestheader-allowed-names": '["proxy"]',
    }
)


@pytest.mark.parametrize(
    ("chain", "is_proxy", "user"),
    [
        pytest.param([new_client_certificate(PROXIES, "proxy")], True, None, id="the proxy"),
        pytest.param(
            [new_client_certificate(INTERMEDIATE, "proxy"), INTERMEDIATE],
            True,
            None,
            id="through an intermediate",
        ),
        pytest.param(
            [new_client_certificate(PROXIES, "other")], False, None, id="a name that is not allowed"
        ),
        pytest.param(
            [new_client_certificate(CLIENTS, "proxy")],
            False,
            "proxy",
            id="the proxy's name from the client CA",
        ),
        pytest.param(
            [new_client_certificate(CLIENTS, "proxy"), PROXIES],
            False,
            "proxy",
            id="with the proxy's CA attached",
        ),
        pytest.param([new_server_certificate(PROXIES, ["proxy"])], False, None, id="a server certificate"),
        pytest.param([new_client_certificate(USER, "admin"), USER], False, None, id="signed by a user"),
        pytest.param([USER], False, "alice", id="a user"),
    ],
)
def test_what_a_chain_proves(chain, is_proxy, user):
    peer = TRUST.identify([pair.certificate for pair in chain], time.time())
    assert (peer.is_proxy, peer.user and peer.user.name) == (is_proxy, user)


def test_organisations_are_groups():
    assert TRUST.identify([USER.certificate], time.time()).user.groups == ("readers", "system:authenticated")


def test_an_expired_certificate_proves_nothing():
    expires = TRUST.identify([USER.certificate], time.time()).expires
    assert TRUST.identify([USER.certificate], expires + 1).user is None
