"""A file or standard input as text, however an editor or a shell saved it."""

import codecs
import sys
from pathlib import Path

from trimtab_core.documents.document import DocumentError

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_ARCHIVES = (b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")


def source_name(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_text(path: Path, max_bytes: int, if_too_large: str) -> str:
    """`-` is standard input. No more than the limit is ever read, so the file may be endless."""
    source = source_name(path)
    if str(path) == "-" and (sys.stdin is None or sys.stdin.closed):
        raise DocumentError.at(source, None, "it is closed, or was read already. Give a file instead")
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise DocumentError.at(source, None, f"cannot read the file: {error.strerror}") from None
    if len(content) > max_bytes:
        message = f"the file is over the limit of {max_bytes >> 20} MiB. {if_too_large}"
        raise DocumentError.at(source, None, message)
    if content.startswith(_ARCHIVES):
        raise DocumentError.at(source, None, "this is a workbook or an archive. Save or unpack it as text")
    return _decode(content, source)


def _decode(content: bytes, source: str) -> str:
    encoding = _detect(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        message = f"byte 0x{content[error.start]:02x} is not {encoding.upper()}. Save the file as UTF-8"
        raise DocumentError.at(source, line, message) from None
    # Files joined with `cat` carry a mark at the start of each part, and DOS tools end with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")


def _detect(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    if content[:1] == b"\0":
        return "utf-16-be"
    return "utf-16-le" if content[1:2] == b"\0" else "utf-8"
