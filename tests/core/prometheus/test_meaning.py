import pytest

from trimtab_core.prometheus import meaning


@pytest.mark.parametrize(
    "query",
    [
        'sum(rate(http_requests_total{path="/quantile"}[1m]))',
        "sum(rate(http_request_duration_seconds_count[1m]))",
        "sum(rate(busy_seconds[1m]))",
        "job:http_request_duration_seconds_count:rate5m",
        "sum(increase(jobs_total[5m])) / (5 * 60)",
        "avg(queue_depth)",
        "max(delay_queue_messages)",
        "ms_ingress",
        "count(latency_seconds > 1)",
        "queue_depth and on () (errors / requests < 0.5)",
        "queue_depth > a / b",
        "sum(rate(requests_total)) default 0",
    ],
)
def test_an_amount(query):
    assert meaning.why_no_amount(query) == ""


@pytest.mark.parametrize(
    ("query", "sort"),
    [
        ("1000 * histogram_quantile(0.9, sum by (le) (rate(x_bucket[1m])))", "a quantile"),
        ('max(rpc{quantile="0.99"})', "a quantile"),
        ("job:rpc:p99", "a quantile, going by the name job:rpc:p99"),
        ("sum(rate(x_sum[1m])) / sum(rate(x_count[1m])) or vector(0)", "a ratio"),
        ("sum(x) / scalar(count(up))", "a ratio"),
        ('{__name__="cache_hit_ratio"}', "a ratio, going by"),
        ("avg(rate(requests_total[1m]))", "an average of rates"),
        ("avg_over_time(request_latency[5m])", "a latency"),
        ("max(oldest_message_age_seconds)", "a latency or an age"),
        ("time() - max(last_run)", "a latency or an age"),
        ("sum(container_memory_working_set_bytes)", "memory"),
        ("rate(a) / rate(b) default 0", "a ratio"),
    ],
)
def test_no_amount(query, sort):
    assert meaning.why_no_amount(query).startswith(sort)


@pytest.mark.parametrize(
    ("query", "seconds"),
    [
        pytest.param("queue_depth", 0, id="gauge"),
        pytest.param("max_over_time(queue_depth[1h])", 0, id="a gap does not lower a peak"),
        pytest.param("rate(a[1m]) + increase(b[3m])", 180, id="the longest"),
        pytest.param("job:requests:rate", 300, id="recorded"),
        pytest.param("rate(a)", 300, id="not PromQL"),
    ],
)
def test_the_window(query, seconds):
    assert meaning.window_seconds(query) == seconds
