import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab_core.errors import TrimtabError
from trimtab_scaler.alerts.ledger import (
    MAX_BYTES,
    MAX_ENTRIES,
    MAX_ENTRY_BYTES,
    TOMBSTONE_SECONDS,
    from_data,
    merge,
    to_data,
)
from trimtab_scaler.alerts.webhook import Notice, read_notices

EXPIRY = 10_000


def fires(start=0, key="a", **labels):
    return Notice(key, {"alertname": "Slow", **labels}, start)


def resolves(start=0, end=10, key="a"):
    return Notice(key, {"alertname": "Slow"}, start, end)


def firing_after(deliveries, now):
    ledger = {}
    for time, notice in deliveries:
        ledger = from_data(to_data(merge(ledger, [notice], time, EXPIRY).ledger))
    return {key for key, entry in ledger.items() if not entry.resolved and entry.is_live(now, EXPIRY)}


@pytest.mark.parametrize(
    ("deliveries", "now", "firing"),
    [
        pytest.param([(0, fires()), (1, fires())], 2, "a", id="a repeat"),
        pytest.param([(0, fires()), (1, fires(key="b"))], 2, "ab", id="absence proves nothing"),
        pytest.param([(0, fires()), (10, resolves())], 11, "", id="a resolve"),
        pytest.param([(10, resolves()), (11, fires())], 12, "", id="a late firing"),
        pytest.param([(10, resolves()), (20, fires(20))], 21, "a", id="fires again"),
        pytest.param([(20, fires(20)), (21, resolves())], 22, "a", id="a late resolve"),
        pytest.param([(5, fires(5)), (10, resolves(0)), (11, fires(5))], 12, "", id="startsAt moved back"),
        pytest.param([(0, fires())], EXPIRY, "", id="a lost resolve"),
        pytest.param([(0, fires()), (EXPIRY - 1, fires())], EXPIRY + 1, "a", id="a repeat renews"),
        pytest.param(
            [(0, resolves()), (TOMBSTONE_SECONDS - 1, fires()), (TOMBSTONE_SECONDS, fires())],
            TOMBSTONE_SECONDS,
            "a",
            id="a ruler comes back with the old startsAt",
        ),
    ],
)
def test_what_fires(deliveries, now, firing):
    assert firing_after(deliveries, now) == set(firing)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 3), st.booleans()), max_size=20))
def test_in_any_order_an_alert_fires_if_its_latest_episode_has_no_resolve(messages):
    notices = [
        resolves(episode * 20, episode * 20 + 10, key) if resolved else fires(episode * 20, key)
        for key, episode, resolved in messages
    ]
    latest = {key: resolved for key, _, resolved in sorted(messages)}
    assert firing_after(enumerate(notices), 100) == {key for key, resolved in latest.items() if not resolved}


@pytest.mark.parametrize("padding", [0, 4000], ids=["entries", "bytes"])
def test_a_flood_is_bounded_and_spares_what_was_firing(padding):
    before = merge({}, [fires(key="old"), resolves(key="gone")], 0, EXPIRY).ledger
    flood = [fires(key=str(number), pad="x" * padding) for number in range(MAX_ENTRIES + 5)]
    merged = merge(before, flood, 1, EXPIRY)
    assert len(merged.ledger) <= MAX_ENTRIES
    assert sum(len(key) + len(text.encode()) for key, text in to_data(merged.ledger).items()) <= MAX_BYTES
    assert "old" in merged.ledger
    assert merged.refused == sum(notice.fingerprint not in merged.ledger for notice in flood) > 0
    after = merge(merged.ledger, [resolves(key="old")], 2, EXPIRY)
    assert after.refused == 0
    assert "old" not in after.ledger or after.ledger["old"].resolved


def test_one_huge_alert_troubles_only_itself():
    merged = merge({}, [fires(pad="x" * MAX_ENTRY_BYTES), fires(key="b")], 0, EXPIRY)
    assert (set(merged.ledger), merged.refused) == ({"b"}, 1)


def test_expired_and_spoilt_entries_go():
    data = to_data(merge({}, [fires()], 0, EXPIRY).ledger) | {"b": "{", "c": "[]"}
    assert set(from_data(data)) == {"a"}
    assert merge(from_data(data), [], EXPIRY, EXPIRY).ledger == {}


def message(**fields):
    alert = {"status": "firing", "labels": {"a": "1", "b": "2"}, "startsAt": "1970-01-01T01:00:01.5+01:00"}
    return json.dumps({"status": "firing", "alerts": [alert | fields]}).encode()


def test_each_alert_has_its_own_status():
    (firing,) = read_notices(message(endsAt="0001-01-01T00:00:00Z", fingerprint="f00d"))
    (resolved,) = read_notices(message(status="resolved", endsAt="1970-01-01T00:00:09.000000001Z"))
    assert firing == Notice("f00d", {"a": "1", "b": "2"}, 1.5)
    assert resolved.ends_at == 9


def test_labels_stand_in_for_a_fingerprint_that_cannot_be_a_key():
    bodies = message(), message(fingerprint="../x"), message(labels={"b": "2", "a": "1"})
    assert len({read_notices(body)[0].fingerprint for body in bodies}) == 1


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"{}",
        b'{"alerts": [{"status": "\xff"}]}',
        message(status="pending"),
        message(startsAt="now"),
    ],
)
def test_other_bodies_are_refused(body):
    with pytest.raises(TrimtabError, match="not an Alertmanager webhook message"):
        read_notices(body)
