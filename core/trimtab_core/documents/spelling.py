"""Telling what a mistyped key or word was meant to be."""

import difflib
from collections.abc import Iterable

_LONGEST = 100


def closest(written: str, known: Iterable[str]) -> str | None:
    """For a word that is certainly wrong, so a loose likeness will do."""
    by_folded = {_folded(word): word for word in known}
    close = difflib.get_close_matches(_folded(written), by_folded, n=1)
    return by_folded[close[0]] if close else None


def slip_of(written: str, known: Iterable[str]) -> str | None:
    """For a word that may be right, and merely unknown here: only a slip of the fingers counts."""
    return next((word for word in known if _is_slip(_folded(written), _folded(word))), None)


def _is_slip(written: str, meant: str) -> bool:
    if abs(len(written) - len(meant)) > 1 or len(meant) < 4:
        return written == meant
    at = next((at for at, pair in enumerate(zip(written, meant, strict=False)) if pair[0] != pair[1]), None)
    if at is None:
        return True
    written, meant = written[at:], meant[at:]
    is_swapped = written[1::-1] == meant[:2] and written[2:] == meant[2:]
    return is_swapped or written[1:] in (meant, meant[1:]) or written == meant[1:]


def _folded(word: str) -> str:
    return word[:_LONGEST].lower().replace("-", "").replace("_", "")
