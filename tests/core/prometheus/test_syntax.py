import contextlib

import promql_parser
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab_core.prometheus import syntax

NOISE = st.lists(st.sampled_from([*"\"'`#+(~ a", "\\\\", '\\"', " or "]), max_size=5).map("".join)
TERMS = st.one_of(
    NOISE.map(lambda noise: f"a #{noise}\n"),
    st.builds(
        lambda quote, noise: f"a{{b={quote}{noise.replace(quote, '')}{quote}}}",
        st.sampled_from("\"'`"),
        NOISE,
    ),
)


@given(st.lists(TERMS, min_size=1, max_size=5))
def test_the_scan_sees_each_operator_that_the_parser_sees(terms):
    query = "+".join(terms)
    with contextlib.suppress(ValueError):
        operators = [
            node for node in syntax.nodes(syntax.parse(query)) if isinstance(node, promql_parser.BinaryExpr)
        ]
        assert syntax.without_strings(query).count("+") == len(operators)


@pytest.mark.parametrize(
    "pattern",
    [
        r'"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"',
        r'"web-\\w{8,10}-\\w{5}"',
        r'"\\d{1,3}(\\.\\d+){3}"',
        r"'a\'{b'",
    ],
)
def test_everyday_patterns_are_within_the_limit(pattern):
    assert len(syntax.nodes(syntax.parse("+".join([f"a{{b=~{pattern}}}"] * 4)))) == 7


@pytest.mark.parametrize(
    "query", ["a[1e99]", "a[1m:2e19]", "a offset -1e99", "a OFFSET nan", "a offset #\n+Inf"]
)
def test_an_absurd_duration_is_refused_with_no_backtrace(query, capfd):
    with pytest.raises(ValueError, match="duration out of range"):
        syntax.parse(query)
    assert capfd.readouterr().err == ""
