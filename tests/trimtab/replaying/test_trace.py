import contextlib
import math
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.replaying import trace
from trimtab.replaying.options import Options
from trimtab_core.errors import TrimtabError

START = 1_768_395_600  # 2026-01-14T13:00:00Z
CLEAN = f"timestamp,value\n{START},1234.5\n{START + 60},7\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return trace.read_trace(path.relative_to(tmp_path), Options(**options))

    return read


def rows(first, second, header="timestamp,value\n"):
    return f"{header}{first},1234.5\n{second},7\n"


SAVED = {
    "clean": CLEAN,
    "a byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "German thousands": "Zeit;Wert\n14.01.2026 13:00;1.234,5\n14.01.2026 13:01;7\n",
    "quoted thousands": f'"timestamp","value"\n"{START}","1,234.5"\n"{START + 60}","7"\n',
    "full-width digits": CLEAN.translate({ord(c): ord(c) + 0xFEE0 for c in "0123456789."}),
    "spaces": CLEAN.replace(",", "   "),
    "title rows and empty ones": f"Requests, 2026\n# exported\n\n{CLEAN},\n\n",
    "a date for a title": f"Requests,\n2026-01-14,\n{CLEAN}",
    "a column that is always empty": f"time,notes,rps\n{START},,1234.5\n{START + 60},,7\n",
    "no header": rows(START, START + 60, ""),
    "the columns swapped": f"value,timestamp\n1234.5,{START}\n7,{START + 60}\n",
    "an index column": f",time,rps\n0,{START},1234.5\n1,{START + 60},7\n",
    "unsorted, repeated and joined": f"timestamp,value\n{START + 60},7\n{START},\n{CLEAN}",
    "milliseconds": rows(START * 1000, (START + 60) * 1000),
    "nanoseconds": rows(START * 10**9, (START + 60) * 10**9),
    "ISO with offsets": rows("2026-01-14T14:00:00.000+01:00", "2026-01-14T13:01:00Z"),
    "compact": rows("20260114T130000Z", "20260114130100"),
    "American": rows("1/14/2026 1:00 PM", "1/14/26 1:01:00 pm"),
    "British": rows("14/01/2026 13:00", "14/01/2026 13:01"),
    "month names": rows('"Wed, 14 Jan 2026 13:00:00 GMT"', '"January 14, 2026 at 1:01 PM"'),
    "a spreadsheet's day numbers": rows("46036.541666667", "46036.542361111"),
    "date and time apart": rows("2026-01-14,13:00", "2026-01-14,13:01", "Date,Time,Load\n"),
    "Grafana": rows(
        "2026-01-14 13:00:00", "2026-01-14 13:01:00", 'sep=,\n"Time","sum(rate(x{a=""b""}[1m]))"\n'
    ),
    "old Grafana": 'Series;Time;Value\n"web";2026-01-14T13:00:00Z;1234.5\n"web";2026-01-14T13:01:00Z;7\n',
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_however_it_was_saved_it_reads_the_same(read, content):
    found = read(content)
    assert (found.times.tolist(), found.values.tolist()) == ([START, START + 60], [1234.5, 7])


@pytest.mark.parametrize("blank", ["", "NaN", "null", "undefined", "#N/A"])
def test_a_blank_is_a_gap(read, blank):
    np.testing.assert_equal(read(f"{CLEAN}{START + 120},{blank}\n").values, [1234.5, 7, math.nan])


@pytest.mark.parametrize(
    ("content", "message", "option", "time", "value"),
    [
        pytest.param(
            "t,v\n01/02/1970,5\n",
            "t.csv:2: '01/02/1970' could have the day",
            {"date_order": "mdy"},
            86_400,
            5,
            id="date",
        ),
        pytest.param(
            "t;v\n60;1,234\n",
            "t.csv:2: '1,234' could be 1234 or 1.234",
            {"decimal": "comma"},
            60,
            1.234,
            id="comma",
        ),
        pytest.param(
            "t;v\n60;1.234\n",
            "t.csv:2: '1.234' could be 1.234 or 1234",
            {"decimal": "comma"},
            60,
            1234,
            id="point",
        ),
        pytest.param(
            "t,a,b\n60,1,2\n", "Give --column with one of 'a', 'b'", {"column": "b"}, 60, 2, id="column"
        ),
    ],
)
def test_what_is_ambiguous_is_asked_about(read, content, message, option, time, value):
    with pytest.raises(TrimtabError, match=message):
        read(content)
    found = read(content, **option)
    assert (found.times.tolist(), found.values.tolist()) == ([time], [value])


@pytest.mark.parametrize("times", [("2026-01-14 13:00:00", "2026-01-14 13:01:00"), (START, START + 60)])
def test_series_that_are_named_by_numbers_are_not_a_row_of_data(read, times):
    content = '"Time","200","500"\n{},1234.5,1\n{},7,2\n'.format(*times)
    with pytest.raises(TrimtabError, match="Give --column with one of '200', '500'"):
        read(content)
    found = read(content, column="200")
    assert (found.times.tolist(), found.values.tolist()) == ([START, START + 60], [1234.5, 7])


def test_an_export_may_begin_long_before_its_series_does(read):
    early = "".join(f"{START - 60 * n},\n" for n in range(500, 0, -1))
    found = read(rows(START, START + 60, f"Time,web\n{early}"))
    assert np.isnan(found.values[:500]).all()
    assert found.values[500:].tolist() == [1234.5, 7]
    with pytest.raises(TrimtabError, match="Give --column with one of 'web', 'api'"):
        read(f"Time,web,api\n{early}{START},1,2\n")


def test_a_series_that_takes_over_late_is_not_passed_over(read):
    early = "".join(f"{START - 60 * n},5,\n" for n in range(500, 0, -1))
    with pytest.raises(TrimtabError, match="Give --column with one of 'old-pod', 'new-pod'"):
        read(f"Time,old-pod,new-pod\n{early}{START},,7\n")


def test_an_hour_that_the_clocks_repeat_needs_the_zone(read):
    clocks = ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")
    content = "".join(f"2025-10-26 {clock},{n}\n" for n, clock in enumerate(clocks))
    with pytest.raises(TrimtabError, match=r"t\.csv:4: .* is also the time of line 2.* --trace-zone"):
        read(content)
    found = read(content, trace_zone=ZoneInfo("Europe/Paris"))
    assert (np.diff(found.times).tolist(), found.values.tolist()) == ([1800] * 5, list(range(6)))


REFUSED = {
    "empty": ("", "t.csv: expected rows of timestamp,value.* the file is empty"),
    "one column": ("value\n1\n2\n", "t.csv:3: expected rows of timestamp,value"),
    "a workbook": (b"PK\x03\x04", "Save or unpack it as text"),
    "a unit": (f"{CLEAN}{START + 120},1.2 K\n", "t.csv:4: '1.2 K' is not a plain number.*Formatted data"),
    "negative": (f"{CLEAN}{START + 120},-1\n", "t.csv:4: '-1' is not a load"),
    "infinite": (f"{CLEAN}{START + 120},+Inf\n", "t.csv:4: '.Inf' is not a load"),
    "two decimal marks": (
        f'{CLEAN}{START + 120},"1,5"\n',
        "t.csv:4: '1,5' does not have '.' as its decimal mark",
    ),
    "a bare comma in a number": (f"{CLEAN}{START + 120},1,5\n", "t.csv:4: this row has more fields"),
    "a total": (f"{CLEAN}Total,1241.5\n", "t.csv:4: 'Total' is not a time"),
    "no such day": (rows("2026-02-28", "2026-02-30"), "t.csv:3: '2026-02-30' is not a time: day"),
    "a bad first row": (rows("yesterday", START), "t.csv:2: 'yesterday' is not a time"),
    "a bad first value": (
        f"t,v\n{START - 60},about 5\n{START},1\n",
        "t.csv:2: 'about 5' is not a plain number",
    ),
    "a zone by its initials": (rows("2026-01-14 13:00", "2026-01-14 13:01 CST"), "t.csv:3: .* is not a time"),
    "a time cut short": (f"{CLEAN}176839,1\n", "t.csv:4: '176839' is over ten years from"),
    "too many lines": ("1,1\n" * (trace.MAX_LINES + 1), "limited to 1,500,000 lines"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_fault_is_named_with_its_line(read, content, message):
    with pytest.raises(TrimtabError, match=message):
        read(content)


def test_a_word_in_a_cell_does_not_make_spaces_the_delimiter(read):
    with pytest.raises(TrimtabError, match=r":2: 'about 9' is not a plain number"):
        read("time,value\n2026-01-14 13:00:00,about 9\n2026-01-14 13:01:00,7\n")


def test_times_alone_are_no_trace(read):
    with pytest.raises(TrimtabError, match="times here, but no values"):
        read("time\n2026-01-14 13:00:00\n2026-01-14 13:01:00\n")


@given(st.sampled_from(sorted(SAVED)), st.data())
def test_a_damaged_file_is_refused_or_gives_rising_times_and_loads(read, name, data):
    content = SAVED[name].encode() if isinstance(SAVED[name], str) else SAVED[name]
    at = data.draw(st.integers(0, len(content)))
    damage = data.draw(st.sampled_from([*'9,;.:"\n\r -+e/\0\u0663', "9" * 12, "+99:99", ""])).encode()
    with contextlib.suppress(TrimtabError):
        found = read(content[:at] + damage + content[at + data.draw(st.integers(0, 3)) :])
        assert (np.diff(found.times) > 0).all()
        assert not (found.values < 0).any()
