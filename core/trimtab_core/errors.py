"""The root of the errors that are shown to people."""


class TrimtabError(Exception):
    """An expected failure. Its message says where, what and how to fix it, and needs no traceback."""


def shorten(text: str, limit: int) -> str:
    """Bound text from outside before it goes into a message, keeping the start and the end."""
    if len(text) <= limit:
        return text
    kept = (limit - 3) // 2
    return f"{text[:kept]}...{text[-kept:]}"
