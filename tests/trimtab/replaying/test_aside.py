import operator
import sys

import pytest

from trimtab.replaying.aside import aside
from trimtab_core.errors import TrimtabError


def test_progress_and_the_result_come_back():
    shares = []
    with aside(operator.methodcaller("__call__", 0.5)) as wait:
        assert wait(shares.append) is None
    assert shares == [0.5]


def test_a_process_that_dies_is_an_error_and_not_a_hang():
    with aside(sys.exit) as wait, pytest.raises(TrimtabError, match="ended early"):
        wait(print)
