"""TLS versions and cipher suites by their Go names, which is how Kubernetes flags spell them."""

import re
import ssl
from collections.abc import Sequence

from trimtab_core.errors import TrimtabError

# Like Go's own default, nothing older than 1.2 is ever spoken.
MIN_VERSIONS = {
    **dict.fromkeys(("VersionTLS10", "VersionTLS11", "VersionTLS12"), ssl.TLSVersion.TLSv1_2),
    "VersionTLS13": ssl.TLSVersion.TLSv1_3,
}
_SUITE = re.compile(
    r"TLS_(?:(?P<exchange>ECDHE_RSA|ECDHE_ECDSA|RSA)_WITH_)?"
    r"(?:AES_(?P<bits>128|256)_(?:CBC|(?P<gcm>GCM))_(?P<hash>SHA|SHA256|SHA384)"
    r"|(?P<chacha>CHACHA20_POLY1305)(?:_SHA256)?|3DES_EDE_CBC_SHA|RC4_128_SHA)"
)


def openssl_ciphers(go_names: Sequence[str]) -> str:
    """As in Go, TLS 1.3's suites cannot be chosen. RC4 and 3DES are left out. Empty means the defaults."""
    names = []
    for go_name in go_names:
        suite = _SUITE.fullmatch(go_name)
        if suite is None:
            raise TrimtabError(
                f"{go_name!r} is no cipher suite. Use Go's names, "
                "such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
            )
        if suite["exchange"] and (suite["bits"] or suite["chacha"]):
            cipher = suite["chacha"] or "_".join(
                filter(None, (f"AES{suite['bits']}", suite["gcm"], suite["hash"]))
            )
            names.append(
                (cipher if suite["exchange"] == "RSA" else f"{suite['exchange']}_{cipher}").replace("_", "-")
            )
    return ":".join(dict.fromkeys(names))
