"""A certificate and its authority that someone else keeps in files, as cert-manager does."""

import ssl
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from trimtab.registration.identity import Identity, bundle_of, parse_authorities
from trimtab_core.errors import TrimtabError
from trimtab_core.files import read_file, read_key_pair
from trimtab_core.reloading import Reloader, fingerprint
from trimtab_core.tls import client_context, load_key_pair

_X509_V_FLAG_NO_CHECK_TIME = 0x200000


class MountedIdentity:
    def __init__(
        self,
        reloader: Reloader,
        authority: Path,
        pair: tuple[Path, Path],
        host: str,
        section: str = "registration",
    ) -> None:
        """`section` is that of the settings, for messages."""
        self._reloader = reloader
        self._setting = f"{section}.caFile"
        self._files = (authority, *pair)
        self._host = host
        self._loaded = fingerprint(self._files)
        self._identity = self._read()

    def current(self) -> Identity:
        return self._identity

    async def run(self, on_change: Callable[[], None]) -> None:
        def reload() -> None:
            self._identity = self._read()
            on_change()

        await self._reloader.follow("certificate", self._files, self._loaded, reload)

    def _read(self) -> Identity:
        authority, certificate, key = self._files
        authorities = parse_authorities(read_file(authority, self._setting))
        if not authorities:
            raise TrimtabError(f"{self._setting}: {authority} holds no certificate. Give it in PEM form")
        key_pair = read_key_pair(certificate, key)
        try:
            _shake_hands(bundle_of(authorities), key_pair, self._host)
        except ssl.SSLError as error:
            cause = getattr(error, "verify_message", error.reason)
            raise TrimtabError(
                f"the API server would refuse {certificate}: {cause.rstrip('.')}. "
                f"It must name {self._host}, and be signed by an authority in {authority}"
            ) from None
        except TrimtabError as error:
            raise TrimtabError(f"{certificate} and {key}: {error}") from None
        return Identity(authorities, lambda: key_pair)


def _shake_hands(bundle: bytes, key_pair: bytes, host: str) -> None:
    """In memory, as the aggregator would. Dates are left out: a certificate that is refused for being a
    second too new would not be read again."""
    ours, theirs = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), client_context(authority=bundle)
    load_key_pair(ours, key_pair)
    theirs.verify_flags |= _X509_V_FLAG_NO_CHECK_TIME
    theirs.hostname_checks_common_name = False
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client, server = (
        theirs.wrap_bio(down, up, server_hostname=host),
        ours.wrap_bio(up, down, server_side=True),
    )
    for side in (client, server):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    client.do_handshake()
