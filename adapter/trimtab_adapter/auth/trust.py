"""Which certificates the cluster trusts, and for what.

TLS accepts a certificate from either authority, which proves only that one of them signed it. So the chain is
verified again against each alone: otherwise anyone who can get a client certificate could ask for the front
proxy's name and then claim to be any user.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
from cryptography import x509
from cryptography.x509 import verification
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from trimtab_adapter.auth.user import User
from trimtab_core.errors import TrimtabError
from trimtab_core.times import to_datetime

PROXY_LISTS = tuple(
    f"requestheader-{name}"
    for name in ("allowed-names", "username-headers", "uid-headers", "group-headers", "extra-headers-prefix")
)
"""The keys that describe the front proxy, in the order of `Trust`'s fields."""
_CLIENT_USES = {ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE}


@dataclass(frozen=True, slots=True)
class Peer:
    """What a connection's certificate proves, until it expires."""

    trust: "Trust"
    presented: bool = False
    is_proxy: bool = False
    user: User | None = None
    expires: float = math.inf


@dataclass(frozen=True, slots=True)
class Trust:
    client_authorities: tuple[x509.Certificate, ...] = ()
    proxy_authorities: tuple[x509.Certificate, ...] = ()
    proxy_names: tuple[str, ...] = ()
    """Empty allows any."""
    user_headers: tuple[str, ...] = ()
    uid_headers: tuple[str, ...] = ()
    group_headers: tuple[str, ...] = ()
    extra_prefixes: tuple[str, ...] = ()

    @classmethod
    def parse(cls, data: Mapping[str, str]) -> "Trust":
        """From the keys of the ConfigMap `extension-apiserver-authentication`. Any may be absent."""
        return cls(
            _certificates(data, "client-ca-file"),
            _certificates(data, "requestheader-client-ca-file"),
            *(_strings(data, key) for key in PROXY_LISTS),
        )

    def identify(self, chain: Sequence[x509.Certificate], now: float) -> Peer:
        if not chain:
            return Peer(self)
        subject = chain[0].subject
        names = [str(attribute.value) for attribute in subject.get_attributes_for_oid(NameOID.COMMON_NAME)]
        name = names[-1] if names else ""
        groups = tuple(str(a.value) for a in subject.get_attributes_for_oid(NameOID.ORGANIZATION_NAME))
        name_allowed = not self.proxy_names or name in self.proxy_names
        as_proxy = _verify(chain, self.proxy_authorities, now) if name_allowed else []
        as_client = _verify(chain, self.client_authorities, now) if name else []
        return Peer(
            self,
            presented=True,
            is_proxy=bool(as_proxy),
            user=User(name, groups).authenticated() if as_client else None,
            expires=min((c.not_valid_after_utc.timestamp() for c in as_proxy + as_client), default=math.inf),
        )


def _certificates(data: Mapping[str, str], key: str) -> tuple[x509.Certificate, ...]:
    pem = data.get(key, "").strip()
    try:
        return tuple(x509.load_pem_x509_certificates(pem.encode())) if pem else ()
    except ValueError:
        raise TrimtabError(f"{key} holds no PEM certificate") from None


def _strings(data: Mapping[str, str], key: str) -> tuple[str, ...]:
    try:
        return msgspec.json.decode(data.get(key) or "[]", type=tuple[str, ...] | None) or ()
    except msgspec.DecodeError:
        raise TrimtabError(f"{key} is not a JSON list of strings") from None


def _require_client_use(_policy: object, _leaf: x509.Certificate, uses: x509.ExtendedKeyUsage | None) -> None:
    if uses is not None and not _CLIENT_USES.intersection(uses):
        raise ValueError("not a client certificate")


def _require_authority(
    _policy: object, _issuer: x509.Certificate, constraints: x509.BasicConstraints
) -> None:
    if not constraints.ca:
        raise ValueError("not a certificate authority")


def _verify(
    chain: Sequence[x509.Certificate], authorities: Sequence[x509.Certificate], now: float
) -> list[x509.Certificate]:
    """The path to one of the authorities, or nothing."""
    if not authorities:
        return []
    # The web's default policy demands an alternative name, which kubeadm's proxy certificate lacks.
    anything, either = verification.ExtensionPolicy.permit_all(), verification.Criticality.AGNOSTIC
    verifier = (
        verification.PolicyBuilder()
        .store(verification.Store(list(authorities)))
        .time(to_datetime(now))
        .extension_policies(
            ca_policy=anything.require_present(x509.BasicConstraints, either, _require_authority),
            ee_policy=anything.may_be_present(x509.ExtendedKeyUsage, either, _require_client_use),
        )
        .build_client_verifier()
    )
    try:
        return verifier.verify(chain[0], list(chain[1:])).chain
    except verification.VerificationError:
        return []
