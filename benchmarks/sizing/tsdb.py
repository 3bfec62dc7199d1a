"""Writes Prometheus's blocks directly: promtool would need tens of gigabytes of text for a cluster's week.

Series that have the same samples share their chunks on disk. Prometheus still decodes them for each series.
"""

import json
import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

_CRC_TABLE = [reduce(lambda c, _: c >> 1 ^ (0x82F63B78 if c & 1 else 0), range(8), n) for n in range(256)]
_XOR_ENCODING = b"\1"


class Chunk(NamedTuple):
    first_ms: int
    last_ms: int
    record: bytes


Series = tuple[Mapping[str, str], Sequence[Chunk]]


def chunk(first_ms: int, interval_ms: int, values: Sequence[float]) -> Chunk:
    """Two or more samples, evenly spaced."""
    words = struct.unpack(f">{len(values)}Q", struct.pack(f">{len(values)}d", *values))
    head = struct.pack(">H", len(words)) + _signed(first_ms) + words[0].to_bytes(8) + _unsigned(interval_ms)
    # From the third sample on, a 0 says that the interval is unchanged.
    bits = "0".join(_difference(before ^ after) for before, after in pairwise(words))
    bits += "0" * (-len(bits) % 8)
    data = head + int(bits, 2).to_bytes(len(bits) // 8)
    last_ms = first_ms + interval_ms * (len(words) - 1)
    return Chunk(first_ms, last_ms, _unsigned(len(data)) + _checked(_XOR_ENCODING + data))


def write_block(storage: Path, number: int, series: Sequence[Series]) -> None:
    segment, places = bytearray(struct.pack(">IB3x", 0x85BD40DD, 1)), {}
    for _, chunks in series:
        for each in chunks:
            if each not in places:
                places[each] = len(segment)
                segment += each.record
    name = f"{number + 1:026}"
    meta = {
        "version": 1,
        "ulid": name,
        "minTime": min(each.first_ms for each in places),
        "maxTime": max(each.last_ms for each in places) + 1,
        "compaction": {"level": 1, "sources": [name]},
    }
    (storage / name / "chunks").mkdir(parents=True)
    (storage / name / "chunks" / "000001").write_bytes(segment)
    (storage / name / "index").write_bytes(_index(series, places))
    (storage / name / "meta.json").write_text(json.dumps(meta))


def _index(series: Sequence[Series], places: Mapping[Chunk, int]) -> bytes:
    texts = sorted({text for labels, _ in series for pair in labels.items() for text in pair})
    symbols = {text: _unsigned(number) for number, text in enumerate(texts)}
    index = bytearray(struct.pack(">IB", 0xBAAAD700, 2))
    symbols_at = len(index)
    index += _section([_text(text) for text in texts])

    series_at, postings = len(index), defaultdict(list)
    for labels, chunks in sorted((sorted(labels.items()), chunks) for labels, chunks in series):
        index += bytes(-len(index) % 16)
        for pair in ("", ""), *labels:
            postings[pair].append(struct.pack(">I", len(index) // 16))
        entry = _unsigned(len(labels)) + b"".join(symbols[key] + symbols[value] for key, value in labels)
        entry += _unsigned(len(chunks)) + b"".join(_chunk_references(chunks, places))
        index += _unsigned(len(entry)) + _checked(entry)

    postings_at, offsets = len(index), []
    for (key, value), members in sorted(postings.items()):
        index += bytes(-len(index) % 4)
        offsets.append(b"\2" + _text(key) + _text(value) + _unsigned(len(index)))
        index += _section(members)
    offsets_at = len(index)
    index += _section(offsets)
    # The two zeros stand for the label indices, which are no longer read.
    return bytes(index) + _checked(struct.pack(">6Q", symbols_at, series_at, 0, 0, postings_at, offsets_at))


def _chunk_references(chunks: Sequence[Chunk], places: Mapping[Chunk, int]) -> Iterable[bytes]:
    first = chunks[0]
    yield _signed(first.first_ms) + _unsigned(first.last_ms - first.first_ms) + _unsigned(places[first])
    for before, each in pairwise(chunks):
        times = _unsigned(each.first_ms - before.last_ms) + _unsigned(each.last_ms - each.first_ms)
        yield times + _signed(places[each] - places[before])


def _difference(xor: int) -> str:
    if not xor:
        return "0"
    leading, trailing = min(31, 64 - xor.bit_length()), (xor & -xor).bit_length() - 1
    width = 64 - leading - trailing
    return f"11{leading:05b}{width % 64:06b}{xor >> trailing:0{width}b}"


def _section(entries: Sequence[bytes]) -> bytes:
    body = struct.pack(">I", len(entries)) + b"".join(entries)
    return struct.pack(">I", len(body)) + _checked(body)


def _checked(data: bytes) -> bytes:
    """With its CRC-32C."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return data + struct.pack(">I", crc ^ 0xFFFFFFFF)


def _text(text: str) -> bytes:
    return _unsigned(len(text.encode())) + text.encode()


@cache
def _signed(number: int) -> bytes:
    return _unsigned(number << 1 ^ number >> 63)


@cache
def _unsigned(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])
