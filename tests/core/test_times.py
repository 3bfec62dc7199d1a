import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab_core.times import format_duration, parse_duration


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
