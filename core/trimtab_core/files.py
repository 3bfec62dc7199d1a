"""Reading the small files that hold tokens, keys and certificates."""

from pathlib import Path

from trimtab_core.errors import TrimtabError

MAX_BYTES = 8 * 1024 * 1024


def read_file(path: Path, purpose: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TrimtabError(f"cannot read the {purpose} {path}: {error.strerror}") from None
    except ValueError:
        raise TrimtabError(f"cannot read the {purpose} {str(path)!r}: no file can have such a name") from None
    if len(content) > MAX_BYTES:
        raise TrimtabError(f"the {purpose} {path} is over the limit of {MAX_BYTES >> 20} MiB. Check the path")
    return content


def read_token(path: Path) -> str:
    token = read_file(path, "token file").decode("utf-8-sig", "replace").strip()
    if not token or not token.isascii() or not token.isprintable():
        raise TrimtabError(f"the token file {path} must hold one line of plain text")
    return token


def read_key_pair(certificate: Path, key: Path) -> bytes:
    return read_file(certificate, "TLS certificate") + b"\n" + read_file(key, "TLS key")
