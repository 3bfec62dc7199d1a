import json
from functools import partial
from itertools import chain, count, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus import bodies
from trimtab_core.prometheus.replies import read_reply, read_series

START = b'{"status":"success","data":['
AWKWARD = st.lists(st.sampled_from(["a", "é", '"', "\\", "},", "{", "]", '"data":[', "\n"]), max_size=3)
TEXTS = AWKWARD.map("".join)


async def thinned(chunks, keep=frozenset):
    async def arriving():
        for chunk in chunks:
            yield chunk

    return await bodies.read_thinned(arriving(), keep)


@given(
    series=st.lists(st.dictionaries(st.sampled_from(["a", "data", "}"]), TEXTS), max_size=8),
    warnings=st.lists(TEXTS, max_size=1),
    order=st.permutations(["status", "data", "warnings"]),
    indent=st.sampled_from([None, 1]),
    step=st.integers(1, 60),
    lost=st.sampled_from([0, 0, 1, 20]),
)
async def test_a_thinned_listing_reads_as_the_whole_one(series, warnings, order, indent, step, lost):
    fields = {"status": "success", "data": series, "warnings": warnings}
    body = json.dumps({key: fields[key] for key in order}, indent=indent, ensure_ascii=False).encode()
    body = body[: len(body) - lost]
    read = partial(read_reply, 200, read_data=partial(read_series, keep=frozenset))
    short = await thinned(body[at : at + step] for at in range(0, len(body), step))
    assert read(short) == read(body)
    if not lost:
        assert len(json.loads(short)["data"]) <= len(read(body).items) + 1


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        pytest.param(repeat(b'{"a":"%b"},' % (b"x" * 2**16)), "^Prometheus's answer is over 3", id="alike"),
        pytest.param((b'{"%d":"%b"},' % (n, b"x" * 2**16) for n in count()), "distinct.* 2", id="distinct"),
        pytest.param(chain([b'{"a":"'], repeat(b"x" * 2**18)), "one entry.* 1 MiB", id="one series"),
        pytest.param(repeat(b'{"a":"\xff"},'), "cannot be used", id="not UTF-8"),
    ],
)
async def test_an_endless_listing_is_refused(monkeypatch, more, problem):
    monkeypatch.setattr(bodies, "HELD_MEBIBYTES", 2)
    monkeypatch.setattr(bodies, "_LISTING_MEBIBYTES", 3)
    with pytest.raises(TrimtabError, match=problem):
        await thinned(chain([START], more))
