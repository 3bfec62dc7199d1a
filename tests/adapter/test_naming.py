import pytest

from trimtab_adapter.rules.naming import Namer


@pytest.mark.parametrize(
    ("matches", "name", "expected"),
    [
        pytest.param("", "", "http_requests_total", id="the whole name by default"),
        pytest.param("^(.*)_total$", "", "http_requests", id="the only group by default"),
        pytest.param("^(.*)_total$", "${1}_rate", "http_requests_rate", id="braces"),
        pytest.param("^(.*)_total$", "x$1_rate", "x", id="$1_rate is a group that does not exist"),
        pytest.param("requests", "got_$0", "got_requests", id="an expansion, not a substitution"),
        pytest.param("(?P<what>[a-z]+)_total", "$what$$", "requests$", id="named group and dollar"),
        pytest.param("(x)?http", "a${1}${7}b", "ab", id="groups that took no part"),
        pytest.param("^grpc", "", None, id="no match"),
    ],
)
def test_renaming(matches, name, expected):
    namer = Namer(matches, name, [], [])
    assert namer.rename("http_requests_total") == expected
    assert expected is None or namer.could_give(expected)


def test_every_filter_must_pass():
    namer = Namer("", "", required=["^http"], excluded=["_bucket$"])
    assert [namer.rename(name) for name in ("http_a", "http_bucket", "grpc_a")] == ["http_a", None, None]
