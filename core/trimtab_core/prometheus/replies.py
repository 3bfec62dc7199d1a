"""The bodies of Prometheus's HTTP API, turned into answers."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from trimtab_core.errors import shorten
from trimtab_core.prometheus.answers import Answer, History, Labels, Outcome, Rule, Sample

T = TypeVar("T")


class _Envelope(msgspec.Struct, rename="camel"):
    status: str
    data: msgspec.Raw = msgspec.Raw(b"null")
    error: str = ""
    warnings: list[str] | None = None
    is_partial: bool = False  # VictoriaMetrics


class _Annotated(msgspec.Struct):
    warnings: list[object] | None = None


class _Result(msgspec.Struct, rename="camel"):
    result_type: str
    result: msgspec.Raw


class _Instant(msgspec.Struct, gc=False):
    metric: dict[str, str]
    value: tuple[float, str] | None = None
    histogram: tuple[float, msgspec.Raw] | None = None


class _Point(msgspec.Struct, array_like=True, gc=False):
    """Thousands of tuples would set off a garbage collection in the middle of decoding them."""

    time: float
    value: str


class RangeSeries(msgspec.Struct):
    metric: dict[str, str]
    values: list[_Point] = msgspec.field(default_factory=list)


class _Unread(msgspec.Struct):
    metric: dict[str, str]
    values: msgspec.Raw = msgspec.Raw(b"[]")


class _RuleGroup(msgspec.Struct):
    rules: list[Rule] | None = None
    interval: float = 0.0


class _RuleGroups(msgspec.Struct):
    groups: list[_RuleGroup] | None = None


def read_reply(status: int, body: bytes, read_data: Callable[[msgspec.Raw], Sequence[T]]) -> Answer[T]:
    try:
        envelope = msgspec.json.decode(body, type=_Envelope)
    except msgspec.DecodeError:
        return Answer(Outcome.FAILED, problem=_not_the_api(status, body))
    if envelope.status != "success" or status != 200:
        return Answer(Outcome.FAILED, problem=f"Prometheus answered {status}: {shorten(envelope.error, 400)}")
    try:
        items = read_data(envelope.data)
    except (msgspec.DecodeError, ValueError) as error:
        return unusable(error)

    # Late Prometheus 2 releases put remarks on style among the warnings. Those lose no data.
    warnings = [
        text
        for text in envelope.warnings or _warnings_in_data(body, envelope.data)
        if not text.startswith("PromQL info")
    ]
    if warnings or envelope.is_partial:
        detail = shorten("; ".join(sorted(warnings)), 400) or "some storage nodes did not answer"
        return Answer(Outcome.PARTIAL, items, f"Prometheus's answer is partial: {detail}")
    return Answer(Outcome.VALUES if items else Outcome.EMPTY, items)


def unusable(error: Exception) -> Answer[T]:
    return Answer(Outcome.FAILED, problem=f"Prometheus's answer cannot be used: {error}")


def _warnings_in_data(body: bytes, data: msgspec.Raw) -> list[str]:
    """Where Thanos's documentation puts them."""
    if b'"warnings"' not in body:
        return []
    try:
        return [str(warning) for warning in msgspec.json.decode(data, type=_Annotated).warnings or ()]
    except msgspec.DecodeError:
        return []


def _not_the_api(status: int, body: bytes) -> str:
    # The body is not quoted: a proxy's error page can echo credentials.
    if status in (401, 403):
        return f"Prometheus answered {status}. Check the credentials"
    if status >= 500 or status == 429:
        return f"Prometheus answered {status}"
    if body.startswith(b"{"):
        return f"Prometheus answered {status} with JSON that is cut short or is not its API's"
    return f"Prometheus answered {status}, but not with its API. Check the URL and its path prefix"


def read_samples(data: msgspec.Raw) -> list[Sample]:
    result = msgspec.json.decode(data, type=_Result)
    if result.result_type == "scalar":
        time, value = msgspec.json.decode(result.result, type=tuple[float, str])
        return [Sample(None, float(value), time)]
    return list(map(_sample, msgspec.json.decode(_vector(result), type=list[_Instant] | None) or ()))


def split_vector(data: msgspec.Raw) -> list[msgspec.Raw]:
    vector = _vector(msgspec.json.decode(data, type=_Result))
    return msgspec.json.decode(vector, type=list[msgspec.Raw] | None) or []


def read_sample(undecoded: msgspec.Raw) -> Sample:
    return _sample(msgspec.json.decode(undecoded, type=_Instant))


def _vector(result: _Result) -> msgspec.Raw:
    if result.result_type != "vector":
        raise ValueError(f"it is a {result.result_type}. Wrap a range in a function such as rate()")
    return result.result


def _sample(series: _Instant) -> Sample:
    if series.value is None:  # a native histogram has no one value
        return Sample(series.metric, math.nan, 0.0)
    return Sample(series.metric, float(series.value[1]), series.value[0])


def read_history(undecoded: msgspec.Raw) -> History:
    series = read_range_series(undecoded)
    return History(series.metric, [(point.time, float(point.value)) for point in series.values])


def split_histories(data: msgspec.Raw) -> list[msgspec.Raw]:
    result = msgspec.json.decode(data, type=_Result).result
    return msgspec.json.decode(result, type=list[msgspec.Raw] | None) or []


def read_range_series(undecoded: msgspec.Raw) -> RangeSeries:
    return msgspec.json.decode(undecoded, type=RangeSeries)


def read_range_numbers(undecoded: msgspec.Raw) -> tuple[Labels, list[float]]:
    """A series' times and values by turns. As one flat list they decode several times as fast."""
    series = msgspec.json.decode(undecoded, type=_Unread)
    points = bytes(series.values)
    try:
        numbers = msgspec.json.decode(b"[%b]" % points.translate(None, b'[]"'), type=list[float])
        if len(numbers) == 2 * (points.count(b"[") - 1):
            return series.metric, numbers
    except msgspec.DecodeError:
        pass  # such as NaN, which is no number in JSON
    listed = msgspec.json.decode(points, type=list[_Point])
    return series.metric, [number for point in listed for number in (point.time, float(point.value))]


def read_series(data: msgspec.Raw, keep: Callable[[Labels], T]) -> list[T]:
    """The distinct results of `keep`, in order. A large listing is never held decoded as a whole."""
    decode = msgspec.json.Decoder(dict[str, str]).decode
    listed = msgspec.json.decode(data, type=list[msgspec.Raw] | None) or ()
    return list(dict.fromkeys(keep(decode(series)) for series in listed))


def read_rules(data: msgspec.Raw) -> list[Rule]:
    groups = msgspec.json.decode(data, type=_RuleGroups).groups or ()
    return [
        replace(rule, duration=rule.duration + group.interval)
        for group in groups
        for rule in group.rules or ()
    ]


def read_names(data: msgspec.Raw) -> list[str]:
    return msgspec.json.decode(data, type=list[str] | None) or []
