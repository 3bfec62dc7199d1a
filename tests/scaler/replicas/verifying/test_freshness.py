import pytest

from trimtab_scaler.replicas.verifying.freshness import (
    Scrapes,
    Supplier,
    arrears,
    judge,
    without_deleted,
    without_replaced,
)

TARGET = ("web", "127.0.0.1:80")


def scrapes(pattern, age=5, is_dropped=False):
    """One character for each 15 s: 1 is up, 0 is down, and a dot is no scrape."""
    return Scrapes([(15 * n, int(mark)) for n, mark in enumerate(pattern) if mark != "."], age, is_dropped)


def supplier(age=5, ready_for=9999, pod="web-0", target=TARGET, **more):
    return Supplier(target, "shop", pod, age, ready_for, **more)


DROPPED = scrapes("11111111", 100, is_dropped=True)


@pytest.mark.parametrize(
    ("history", "source", "fault"),
    [
        pytest.param(scrapes("11111111"), supplier(), "", id="healthy"),
        pytest.param(scrapes("11111111"), supplier(None), "", id="the series ended, and the target is fine"),
        pytest.param(scrapes("11111111", age=31), supplier(31), "older than two", id="ingestion stopped"),
        pytest.param(scrapes("11111111"), supplier(31), "older than two", id="only the series is late"),
        pytest.param(scrapes("11111110"), supplier(None), "is down", id="down"),
        pytest.param(scrapes("11100111"), supplier(), "back for less", id="just back"),
        pytest.param(scrapes("1111...111"), supplier(), "back for less", id="just after a gap"),
        pytest.param(scrapes("1.........1"), supplier(), "only just", id="a gap is no interval"),
        pytest.param(scrapes("1...1...1...1...1...111"), supplier(), "back for less", id="a new interval"),
        pytest.param(scrapes("110011111"), supplier(), "", id="back for a window"),
        pytest.param(scrapes("111"), supplier(), "scraped for less", id="restarted without its data"),
        pytest.param(scrapes("111"), supplier(ready_for=45), "", id="a new pod"),
        pytest.param(scrapes("000111"), supplier(ready_for=45), "", id="a pod that was slow to start"),
        pytest.param(
            scrapes("110111"), supplier(ready_for=45), "back for less", id="a new pod, an old target"
        ),
        pytest.param(DROPPED, supplier(None), "service discovery", id="dropped, and its pod runs"),
        pytest.param(DROPPED, supplier(None, ready_for=0), "", id="dropped, as its pod is not ready"),
        pytest.param(DROPPED, supplier(None, ready_for=50), "", id="dropped, and its pod has a namesake"),
        pytest.param(DROPPED, supplier(None, None, ""), "service discovery", id="dropped, of no pod"),
        pytest.param(
            scrapes("1111", 3601, is_dropped=True), supplier(None, None, ""), "", id="dropped an hour ago"
        ),
        pytest.param(DROPPED, supplier(None, None, "", is_of_node=True), "", id="dropped with its node"),
    ],
)
def test_judging_a_supplier(history, source, fault):
    found = judge(source, history, 60, 0)
    verdict = found.text if found and not found.is_start_up else ""
    assert fault in verdict
    assert bool(verdict) is bool(fault)


def test_a_target_that_recovers_between_the_reading_and_its_check_is_at_fault():
    assert "back for less" in judge(supplier(), scrapes("110011111"), 60, lag_seconds=10).text


def test_a_rate_is_in_arrears_once_it_is_no_longer_extrapolated():
    assert [arrears(supplier(age), scrapes("1111", age)) for age in (16, 25)] == [0, 25]


def test_a_deleted_pod_is_no_fault_unless_no_pod_is_known_at_all():
    here, gone = supplier(pod="here"), supplier(pod="gone", ready_for=None)
    assert without_deleted([here, gone]) == [here]
    assert without_deleted([gone]) == [gone]


def test_each_new_target_stands_for_one_that_was_dropped():
    histories = {
        ("job", "a"): scrapes("111111", 90, is_dropped=True),
        ("job", "b"): scrapes("1111111", 75, is_dropped=True),
        ("job", "old"): scrapes("111111111111"),
        ("job", "new"): scrapes("......111111"),
        ("another job", "new"): scrapes("......111111"),
    }
    left = without_replaced([supplier(pod="", target=target) for target in histories], histories)
    assert histories.keys() - {each.target for each in left} == {("job", "a")}


def test_a_pod_may_move_to_another_target():
    moved = supplier(target=("web", "new"))
    assert without_replaced([supplier(None), moved], {TARGET: DROPPED}) == [moved]
