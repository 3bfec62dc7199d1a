"""Taking in an answer's bytes. Limits are checked as they arrive, so nothing larger is ever held."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable

import msgspec

from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.answers import Labels
from trimtab_core.prometheus.replies import unusable

ReadBody = Callable[[AsyncIterator[bytes]], Awaitable[bytes]]

HELD_MEBIBYTES = 64
_LISTING_MEBIBYTES = 4096
_ONE_SERIES_MEBIBYTES = 1
_SERIES_MARK = b'"metric":'
_LIST_START = re.compile(rb'"data"\s*:\s*\[')
# Flat objects, each with the comma after it. A string may hold braces and commas.
# The groups are not possessive, which early releases of Python 3.11 get wrong.
_WHOLE_SERIES = re.compile(rb'(?:\s*+\{(?:[^{}"]*+"[^"\\]*+(?:\\.[^"\\]*+)*")*\s*+\}\s*+,)*')
_decode_series = msgspec.json.Decoder(list[dict[str, str]]).decode


class TooLarge(TrimtabError):
    pass


def _require_within(size: int, mebibytes: int, what: str = "Prometheus's answer") -> None:
    if size > mebibytes << 20:
        raise TooLarge(f"{what} is over {mebibytes:,} MiB. Narrow the query")


async def read_whole(
    chunks: AsyncIterator[bytes], mebibytes: int = HELD_MEBIBYTES, max_series: int | None = None
) -> bytes:
    held, size, series = [], 0, 0
    async for chunk in chunks:
        held.append(chunk)
        _require_within(size := size + len(chunk), mebibytes)
        if max_series and (series := series + chunk.count(_SERIES_MARK)) > max_series:
            raise TooLarge(
                f"Prometheus's answer has over {max_series:,} series. Narrow the query, or add them up "
                "with sum()"
            )
    return b"".join(held)


async def read_thinned(chunks: AsyncIterator[bytes], keep: Callable[[Labels], object]) -> bytes:
    """A listing of series, without those for which `keep` gives nothing new. All else stays as it came, so
    an error, a warning or a body that is cut short still shows."""
    thinned, pending, seen, size = bytearray(), b"", set(), 0
    async for chunk in chunks:
        pending += chunk
        if not thinned and (start := _LIST_START.search(pending)):
            thinned, pending = bytearray(pending[: start.end()]), pending[start.end() :]
        if thinned:
            listed, pending = _split_off_series(pending)
            for labels in listed:
                if (kept := keep(labels)) not in seen:
                    seen.add(kept)
                    thinned += msgspec.json.encode(labels) + b","
        _require_within(size := size + len(chunk), _LISTING_MEBIBYTES)
        _require_within(len(thinned), HELD_MEBIBYTES, "what is distinct in Prometheus's answer")
        _require_within(len(pending), _ONE_SERIES_MEBIBYTES, "one entry of Prometheus's answer")
        await asyncio.sleep(0)
    return bytes(thinned) + pending


def _split_off_series(text: bytes) -> tuple[list[dict[str, str]], bytes]:
    whole = _WHOLE_SERIES.match(text)
    assert whole, "it matches the empty text"
    try:
        return _decode_series(b"[%b]" % whole[0][:-1]), text[whole.end() :]
    except (msgspec.DecodeError, ValueError) as error:
        raise TrimtabError(unusable(error).problem) from None
