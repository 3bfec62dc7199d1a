import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab_core.selectors import MAX_LENGTH, SelectorError, parse_selector

LABELS = {"app": "web", "example.com/tier": "1", "blank": ""}


@pytest.mark.parametrize(
    ("text", "matches"),
    [("", True), ("app=web", True), (" app == web , blank= ", True), ("app!=web", False), ("absent!=x", True),
     ("app in (api, web)", True), ("app notin (web)", False), ("absent notin (a)", True), ("app", True),
     ("!app", False), ("example.com/tier>0", True), ("example.com/tier<1", False), ("app>0", False),
     ("app=web,absent", False)],
)  # fmt: skip
def test_matching(text, matches):
    assert parse_selector(text).matches(LABELS) is matches


@pytest.mark.parametrize(
    "text",
    ['a="b"', "a=b,", ",a", "a b", "a in b", "a in (b", "a=b}", "a in (.*)", "a>x", "=b", "a=" + "b" * 64],
)
def test_malformed_selectors_are_refused(text):
    with pytest.raises(SelectorError, match="cannot read the selector"):
        parse_selector(text)


def test_length_is_limited():
    with pytest.raises(SelectorError, match="the limit is"):
        parse_selector("a," * MAX_LENGTH)


@given(st.lists(st.sampled_from([*'ab1,=!<>() /."', " in ", " notin "])).map("".join))
def test_any_text_is_refused_or_survives_printing(text):
    with contextlib.suppress(SelectorError):
        selector = parse_selector(text)
        assert '"' not in text
        assert parse_selector(str(selector)) == selector


@pytest.mark.parametrize("value", ["1_0", "9" * 20, "1e3", "2.0"])
def test_a_label_that_is_no_integer_to_go_is_neither_greater_nor_less(value):
    assert not any(parse_selector(text).matches({"a": value}) for text in ("a>1", "a<1"))
