"""TLS contexts from PEM held in memory."""

import os
import ssl
import tempfile

from trimtab_core.errors import TrimtabError


def client_context(
    *, authority: bytes | None = None, key_pair: bytes | None = None, verify: bool = True
) -> ssl.SSLContext:
    """Trusts `authority` alone if given, else the system's. `key_pair` is a certificate and its key."""
    try:
        context = ssl.create_default_context(
            cadata=authority.decode("ascii", "ignore") if authority else None
        )
    except (ssl.SSLError, ValueError):
        raise TrimtabError("the certificate authority holds no certificate. Give it in PEM form") from None
    # Trust what Go trusts: an intermediate as the anchor, and authorities with no key identifiers.
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if key_pair:
        load_key_pair(context, key_pair)
    return context


def load_key_pair(context: ssl.SSLContext, pem: bytes) -> None:
    """`ssl` reads only files. A file in memory keeps the key off the disk, and suits a read-only root."""
    in_memory = hasattr(os, "memfd_create")
    with os.fdopen(os.memfd_create("key-pair"), "wb") if in_memory else tempfile.NamedTemporaryFile() as file:
        file.write(pem)
        file.flush()
        try:
            # With no password given, OpenSSL would prompt for one.
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}" if in_memory else file.name, password="")
        except ssl.SSLError as error:
            cause = "do not match" if error.reason == "KEY_VALUES_MISMATCH" else "cannot be read"
            raise TrimtabError(
                f"the certificate and its key {cause}. Give a matching pair in PEM form, with no passphrase"
            ) from None
