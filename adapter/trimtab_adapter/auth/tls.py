"""The serving side of TLS: our certificate, the clients' authorities, and what each connection proved."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from trimtab_adapter.auth.lookup import TrustLookup
from trimtab_adapter.auth.trust import Peer, Trust
from trimtab_core.certificates import new_server_certificate
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.files import read_file
from trimtab_core.tls import load_key_pair


@dataclass(frozen=True, slots=True)
class TlsOptions:
    files: tuple[Path, Path] | None = None
    """A certificate and its key. Without them, a self-signed pair is made."""


class ServingTls:
    def __init__(self, options: TlsOptions, lookup: TrustLookup, clock: Clock) -> None:
        self._options = options
        self._lookup = lookup
        self._clock = clock
        self._key_pair = self._read_key_pair()
        self._trust = lookup.trust
        self._current = self._new_context()
        self._peers: WeakKeyDictionary[ssl.SSLObject, tuple[Trust, Peer]] = WeakKeyDictionary()
        self.context = self._new_context()
        # A listener's context is fixed for its life, but each handshake may be moved to another.
        self.context.sni_callback = self._choose_context

    def peer(self, connection: ssl.SSLObject) -> Peer:
        """Verified once for a connection, and again when the authorities change or a certificate expires."""
        trust, now = self._lookup.trust, self._clock.now()
        known = self._peers.get(connection)
        if known is None or known[0] is not trust or now > known[1].expires:
            known = self._peers[connection] = trust, trust.identify(_presented_chain(connection), now)
        return known[1]

    def _choose_context(
        self, connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _context: object
    ) -> None:
        if self._trust is not self._lookup.trust:
            self._trust = self._lookup.trust
            self._current = self._new_context()
        connection.context = self._current

    def _read_key_pair(self) -> bytes:
        if self._options.files is None:
            pair = new_server_certificate(None, ["localhost", "127.0.0.1"])
            return pair.certificate_pem + pair.key_pem
        certificate, key = self._options.files
        return read_file(certificate, "TLS certificate") + b"\n" + read_file(key, "TLS key")

    def _new_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.verify_mode = ssl.CERT_OPTIONAL
        context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
        # A resumed session does not bring its chain along.
        context.options |= ssl.OP_NO_TICKET
        context.num_tickets = 0
        try:
            load_key_pair(context, self._key_pair)
        except TrimtabError as error:
            raise TrimtabError(f"{' and '.join(map(str, self._options.files or ()))}: {error}") from None
        if authorities := (*self._trust.client_authorities, *self._trust.proxy_authorities):
            context.load_verify_locations(cadata=b"".join(c.public_bytes(Encoding.DER) for c in authorities))
        return context


def _presented_chain(connection: ssl.SSLObject) -> list[x509.Certificate]:
    if connection.getpeercert(binary_form=True) is None:
        return []
    # Public only from Python 3.13.
    chain = connection._sslobj.get_unverified_chain()  # type: ignore[attr-defined]
    return [x509.load_pem_x509_certificate(certificate.public_bytes().encode()) for certificate in chain]
