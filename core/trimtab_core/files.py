"""Reading the small files that hold tokens, keys and certificates."""

from pathlib import Path

from trimtab_core.errors import TrimtabError


def read_file(path: Path, purpose: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise TrimtabError(f"cannot read the {purpose} {path}: {error.strerror}") from None


def read_token(path: Path) -> str:
    token = read_file(path, "token file").decode("utf-8-sig", "replace").strip()
    if not token or not token.isascii() or not token.isprintable():
        raise TrimtabError(f"the token file {path} must hold one line of plain text")
    return token


def read_key_pair(certificate: Path, key: Path) -> bytes:
    return read_file(certificate, "TLS certificate") + b"\n" + read_file(key, "TLS key")
