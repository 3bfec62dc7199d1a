import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab_core.times import format_duration, format_go_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"), [("0", 0), ("1m30s", 90), ("500ms", 0.5), ("1.5h", 5400), ("2d", 172800)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "-1s", "1 s", "1min", "s"])
def test_a_duration_needs_a_number_and_a_unit(text):
    with pytest.raises(ValueError, match="such as 2s"):
        parse_duration(text)


@given(st.integers(0, 10**9))
def test_printing_keeps_milliseconds(milliseconds):
    assert parse_duration(format_duration(milliseconds / 1000)) == pytest.approx(milliseconds / 1000)


@given(st.integers(0, 10**9))
def test_gos_spelling_keeps_microseconds(microseconds):
    assert parse_duration(format_go_duration(microseconds / 1e6)) == pytest.approx(
        microseconds / 1e6, abs=1e-9
    )


@given(st.lists(st.sampled_from([*"019.-e hmsy\u0663", "ms", "\u03bcs", "9" * 12]), max_size=6).map("".join))
def test_any_text_is_refused_or_gives_a_time_that_dates_can_hold(text):
    with contextlib.suppress(ValueError):
        seconds = parse_duration(text)
        assert 0 <= seconds < 293 * 365 * 86_400
