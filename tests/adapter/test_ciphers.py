import ssl

import pytest

from tests.harness.drop_in import KUBE_PROMETHEUS_CIPHERS
from trimtab_adapter.auth.ciphers import openssl_ciphers
from trimtab_core.errors import TrimtabError


def test_openssl_knows_each_of_kube_prometheuss_suites():
    names = openssl_ciphers(KUBE_PROMETHEUS_CIPHERS)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_ciphers(names)
    assert [c["name"] for c in context.get_ciphers() if c["protocol"] != "TLSv1.3"] == names.split(":")
    assert len(names.split(":")) == 15


def test_suites_that_cannot_be_chosen_are_left_out_and_unknown_ones_refused():
    assert openssl_ciphers(["TLS_AES_128_GCM_SHA256", "TLS_RSA_WITH_RC4_128_SHA"]) == ""
    with pytest.raises(TrimtabError, match="Go's names"):
        openssl_ciphers(["ECDHE-RSA-AES128-SHA"])
