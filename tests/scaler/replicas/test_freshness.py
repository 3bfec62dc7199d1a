import pytest

from trimtab_scaler.replicas.freshness import Scrapes, Supplier, judge, without_deleted

TARGET = ("web", "127.0.0.1:80")


def scrapes(pattern, age=5):
    """One character for each 15 s: 1 is up, 0 is down, and a dot is no scrape."""
    return Scrapes([(15 * n, int(mark)) for n, mark in enumerate(pattern) if mark != "."], age)


@pytest.mark.parametrize(
    ("history", "series_age", "fault"),
    [
        pytest.param(scrapes("11111111"), 5, "", id="healthy"),
        pytest.param(scrapes("11111111"), None, "", id="the series ended, and the target is fine"),
        pytest.param(
            scrapes("11111111", age=31), 31, "older than two scrape intervals", id="ingestion stopped"
        ),
        pytest.param(
            scrapes("11111111"), 31, "older than two scrape intervals", id="only the series is late"
        ),
        pytest.param(scrapes("11111110"), None, "is down", id="down"),
        pytest.param(scrapes("11100111"), 5, "less than one rate window", id="just back"),
        pytest.param(scrapes("1111...111"), 5, "less than one rate window", id="just after a gap"),
        pytest.param(scrapes("110011111"), 5, "", id="back for a window"),
        pytest.param(scrapes("11111100", age=None), None, "", id="removed from discovery"),
    ],
)
def test_judging_a_supplier(history, series_age, fault):
    verdict = judge(Supplier(TARGET, "shop", "web-0", series_age), history, 60)
    assert fault in verdict
    assert bool(verdict) is bool(fault)


def test_a_deleted_pod_is_no_fault_unless_no_pod_is_known_at_all():
    here, gone = (Supplier(TARGET, "shop", name, None) for name in ("here", "gone"))
    assert without_deleted([here, gone], {("shop", "here"): True, ("shop", "gone"): False}) == [here]
    assert without_deleted([gone], {("shop", "gone"): False}) == [gone]
