from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.registration.authority import LIFETIME, Replace, fresh_data, review
from trimtab.registration.rotation import Rotation
from trimtab_core.certificates import new_authority, new_server_certificate

OVERLAP = 600
A, B, C = (frozenset([name]) for name in (b"a", b"b", b"c"))
SETTLED = [(-OVERLAP, A, [A, A]), (0, A, [A, A])]
PUBLISHED = [*SETTLED, (0, B, [A | B, A | B])]

# What a replica sees over time (when, wanted, bundles); then what it serves, publishes, and next wakes for.
ROWS = {
    "nothing is served before it is published": ([(0, A, [A, frozenset()])], frozenset(), A, None),
    "the first is served as soon as it is": ([(0, A, [A, A])], A, A, 600),
    "with no APIService there is nothing to wait for": ([(0, A, [])], A, A, 600),
    "the next is added beside the old": ([*SETTLED, (1, B, [A, A])], A, A | B, None),
    "one bundle behind holds all up": ([*SETTLED, (1, B, [A | B, A]), (9999, B, [A | B, A])], A, A | B, None),
    "the old is served while API servers catch up": ([*PUBLISHED, (59, B, [A | B] * 2)], A, A | B, 60),
    "then the new": ([*PUBLISHED, (60, B, [A | B] * 2)], B, A | B, 600),
    "the old leaves after the overlap": ([*PUBLISHED, (600, B, [A | B] * 2)], B, B, None),
    "another replica's newer one stays": ([*SETTLED, (1, A, [A | B, A])], A, A | B, 601),
    "a third starts the overlap again": ([*PUBLISHED, (600, C, [A | B | C] * 2)], A, A | B | C, 660),
    "a wiped bundle gets back what is served": ([*PUBLISHED, (1, B, [frozenset()] * 2)], A, A | B, None),
}


@pytest.mark.parametrize(("history", "serving", "bundle", "due"), ROWS.values(), ids=ROWS)
def test_rotation(history, serving, bundle, due):
    rotation = Rotation(OVERLAP)
    for now, wanted, bundles in history:
        rotation = rotation.advance(wanted, bundles, now)
    present = bundles[0] if bundles else frozenset()
    assert (rotation.serving, rotation.bundle(present), rotation.due) == (serving, bundle, due)


_turn = st.fixed_dictionaries(
    {
        "seconds": st.sampled_from([0, 1, 60, 150]),
        "replace": st.integers(0, 9).map(lambda roll: roll == 0),
        "replica": st.integers(0, 1),
        "learns": st.booleans(),
        "restarts": st.integers(0, 19).map(lambda roll: roll == 0),
        "writes": st.sampled_from([(0, 1), (0, 1), (0,), (1,), ()]),
    }
)


@given(st.lists(_turn, min_size=30, max_size=120))
def test_every_bundle_trusts_every_replica_through_lags_restarts_and_failed_writes(turns):
    now, stored = 0, A
    replicas, known, bundles = [Rotation(OVERLAP)] * 2, [A, A], [frozenset()] * 2
    last_learnt = [0, 0]

    def make_pass(replica, *, learns, writes):
        if learns:
            known[replica], last_learnt[replica] = stored, now
        rotation = replicas[replica] = replicas[replica].advance(known[replica], bundles, now)
        for index in writes:
            bundles[index] = rotation.bundle(bundles[index])
        assert all(each.serving <= bundle for each in replicas for bundle in bundles)

    def pass_time(seconds):
        """No replica is more than a quarter of the overlap behind."""
        nonlocal now
        for _ in range(seconds // 30):
            now += 30
            for replica in (0, 1):
                if now - last_learnt[replica] >= OVERLAP / 4:
                    make_pass(replica, learns=True, writes=())
        now += seconds % 30

    for number, turn in enumerate(turns):
        pass_time(turn["seconds"])
        if turn["replace"]:
            stored = frozenset([b"%d" % number])
        if turn["restarts"]:
            replicas[turn["replica"]] = Rotation(OVERLAP)
        make_pass(turn["replica"], learns=turn["learns"] or turn["restarts"], writes=turn["writes"])

    for replica in (0, 1) * 20:
        now += 30
        make_pass(replica, learns=True, writes=(0, 1))
    assert bundles == [each.serving for each in replicas] == [stored] * 2


NOW = datetime.now(UTC).timestamp()
YEAR = LIFETIME.total_seconds()
GOOD = fresh_data(NOW)


def stored(pair):
    return {"authority.crt": pair.certificate_pem, "authority.key": pair.key_pem}


REVIEWS = {
    "new": (GOOD, 0, None),
    "nearly due": (GOOD, 0.66 * YEAR, None),
    "made by a replica whose clock is a little ahead": (GOOD, -60, None),
    "due": (GOOD, 0.67 * YEAR, "due"),
    "expired": (GOOD, 2 * YEAR, "due"),
    "outlasts the certificates that it signs": (stored(new_authority("long")), 0.67 * YEAR, "due"),
    "from the future": (GOOD, -7200, "not valid yet"),
    "empty": ({}, 0, "none"),
    "no key": ({"authority.crt": GOOD["authority.crt"]}, 0, "damaged"),
    "cut short": (GOOD | {"authority.crt": GOOD["authority.crt"][:200]}, 0, "damaged"),
    "another's key": (GOOD | {"authority.key": fresh_data(NOW)["authority.key"]}, 0, "damaged"),
    "no authority": (stored(new_server_certificate(None, ["leaf"])), 0, "damaged"),
}


@pytest.mark.parametrize(("data", "age", "reason"), REVIEWS.values(), ids=REVIEWS)
def test_review(data, age, reason):
    verdict = review(data, NOW + age)
    if reason:
        assert isinstance(verdict, Replace)
        assert reason in verdict.reason
    else:
        assert stored(verdict) == data
