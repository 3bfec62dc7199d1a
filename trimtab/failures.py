"""The last line of defence: whatever stops a command ends as a message, and never as a traceback."""

import os
import traceback

from trimtab_core.errors import TrimtabError, shorten

TRACEBACK_VARIABLE = "TRIMTAB_TRACEBACK"
_SHOWN_FRAMES = 4


def wants_traceback() -> bool:
    return os.environ.get(TRACEBACK_VARIABLE, "") not in ("", "0")


def describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case TrimtabError():
            return str(error)
        case MemoryError():
            return "out of memory. Raise the limit, or give less at a time"
        case UnicodeEncodeError(reason="surrogates not allowed"):
            return "an argument or a variable holds bytes that are not UTF-8. Retype it"
        case OSError(strerror=str(cause), filename=file):
            return f"{file}: {cause}" if file else f"{cause} ({_places(error)})"
    return (
        f"unexpected {type(error).__name__}: {shorten(str(error), 300)} ({_places(error)}). "
        f"This is a bug in trimtab. To report it, run it again with {TRACEBACK_VARIABLE}=1"
    )


def _places(error: BaseException) -> str:
    """Innermost first, and enough to find a crash that cannot be repeated."""
    ours = [
        f"{frame.f_globals['__name__']}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith("trimtab")
    ]
    return "at " + ", from ".join(ours[::-1][:_SHOWN_FRAMES])
