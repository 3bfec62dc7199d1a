import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab_core.quantities import MAX_MILLI, approximate, float_to_milli, format_milli, parse_milli


@pytest.mark.parametrize(
    ("quantity", "milli"),
    [("100m", 100), ("1", 1000), ("1.5", 1500), (".5", 500), ("2k", 2_000_000), ("1Ki", 1_024_000),
     ("1e3", 1_000_000), ("1E", 10**21), ("0.0001", 1), ("1n", 1), ("-1u", -1),
     (0.05, 50), (3, 3000)],
)  # fmt: skip
def test_parsing_rounds_away_from_zero(quantity, milli):
    assert parse_milli(quantity) == milli


@pytest.mark.parametrize("text", ["", "1 k", "1K", "1mi", "ten", "1e999", "1" * 65, "NaN", "1\n", "٣"])
def test_what_is_no_quantity_is_refused(text):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_milli(text)


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.5, "500m"), (1.5, "1500m"), (1500, "1500"), (2000, "2k"), (0.0004, "0"), (1.001, "1"),
     (-2.5, "-2500m"), (1e300, f"{MAX_MILLI}m")],
)  # fmt: skip
def test_samples_print_as_prometheus_adapter_prints_them(value, text):
    assert format_milli(float_to_milli(value)) == text


@pytest.mark.parametrize(("size", "text"), [(1048576, "1Mi"), (2000, "2000"), (1000, "1k"), (1536, "1536")])
def test_whole_memory_sizes_use_binary_suffixes(size, text):
    assert format_milli(size * 1000, binary=True) == text


@given(st.integers(-MAX_MILLI, MAX_MILLI), st.booleans())
def test_printing_loses_nothing(milli, binary):
    assert parse_milli(format_milli(milli, binary=binary)) == milli


@pytest.mark.parametrize(
    ("milli", "binary", "text"),
    [
        (123_456, False, "123"),
        (250, False, "0.25"),
        (12_345_000, False, "12.3k"),
        (64 * 2**20 * 1000, True, "64Mi"),
    ],
)
def test_approximations_are_short(milli, binary, text):
    assert approximate(milli, binary=binary) == text


@given(st.lists(st.sampled_from([*"019.+-eEmkKi _\u0663", "Mi"]), max_size=6).map("".join))
def test_any_text_is_refused_or_survives_printing(text):
    with contextlib.suppress(ValueError):
        milli = parse_milli(text)
        assert not set(text) & set(" _\u0663")
        assert abs(milli) > MAX_MILLI or parse_milli(format_milli(milli)) == milli
