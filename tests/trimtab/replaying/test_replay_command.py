import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from tests.harness.backfill import counter, prometheus_with_past
from trimtab.cli import main
from trimtab_scaler.replay.sample import generate_sample

START = 1_767_571_200
CPU = {
    "type": "Resource",
    "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}},
}
MEMORY = {"type": "Resource", "resource": CPU["resource"] | {"name": "memory"}}
LATENCY = "histogram_quantile(0.9, rate(seconds_bucket[1m]))"


def query(name, text="x", kind="AverageValue", amount=100):
    target = {"type": kind, "value" if kind == "Value" else "averageValue": amount}
    return {"type": "Prometheus", "name": name, "prometheus": {"query": text, "target": target}}


def write(file, *metrics, workload="web", **fields):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": workload}
    spec = {"scaleTargetRef": target, "maxReplicas": 100, "metrics": list(metrics)} | fields
    manifest = {"apiVersion": "trimtab.dev/v1alpha1", "kind": "Autoscaler", "metadata": {"name": "web"}}
    Path(file).write_text(yaml.safe_dump(manifest | {"spec": spec}))


def write_trace(*values):
    Path("t.csv").write_text("".join(f"{START + 60 * n},{value}\n" for n, value in enumerate(values)))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("a.yaml", query("requests"))
    write_trace(*[400] * 30)


def replay(line, stdin=None, code=0):
    result = CliRunner().invoke(main, ["replay", *line.split()], input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def summary(line):
    return json.loads(replay(f"{line} -o json").stdout)


def test_csv_has_every_step_of_the_first_manifest_and_nothing_else():
    write("b.yaml", query("requests", amount=50))
    trace = f"timestamp,value\n{START},250.5\n{START + 60},\n{START + 120},250\n"
    result = replay("a.yaml b.yaml --trace - --period 30s -o csv", trace)
    loads = ["250.5", "250.5", "", "", "250", "250"]
    rows = [f"{START + 30 * n},{load},3" for n, load in enumerate(loads)]
    assert result.stdout.splitlines() == ["timestamp,load,replicas", *rows]
    assert "the steps of web (a.yaml)" in result.stderr


def test_manifests_stand_side_by_side_with_the_stock_hpa():
    window = {"start": "0 0 * * *", "end": "0 1 * * *", "minReplicas": 9}
    write("a.yaml", query("requests"), {"type": "Schedule", "schedule": window})
    write("b.yaml", query("requests", amount=200))
    found = summary("a.yaml b.yaml --trace t.csv --capacity 160")
    figures = {run["name"]: (run["podHours"] * 3, run["unserved"]) for run in found["runs"]}
    assert figures == {
        "web (a.yaml)": pytest.approx((9, 0)),
        "web (b.yaml)": pytest.approx((2, 0.2)),
        "stock HPA": pytest.approx((4, 0)),
    }
    assert (found["scoredFrom"], found["generated"]) == ("2026-01-05T00:10:00Z", False)


@pytest.mark.parametrize(
    ("metric", "flags", "capacity", "note"),
    [
        pytest.param(query("q", kind="Capacity"), "", 100, "is held at 80 a pod", id="a Capacity target"),
        pytest.param(query("q"), "", 125, "assumed to serve 125", id="a plain target"),
        pytest.param(CPU, "--request 500m", 0.5, "up to its CPU request", id="a request"),
        pytest.param(CPU, "workload.yaml", 0.3, "up to its CPU request", id="the workload's own request"),
        pytest.param(CPU, "", 1, "request is assumed to be 1.", id="no request"),
    ],
)
def test_capacity_is_known_or_said_to_be_assumed(metric, flags, capacity, note):
    write("a.yaml", metric)
    containers = [{"resources": {"requests": {"cpu": "100m"}}}, {"resources": {"limits": {"cpu": 0.2}}}]
    workload = {
        "kind": "Deployment",
        "metadata": {"name": "web"},
        "spec": {"template": {"spec": {"containers": containers}}},
    }
    Path("workload.yaml").write_text(json.dumps(workload))
    found = summary(f"a.yaml --trace t.csv {flags}")
    assert found["capacity"] == capacity
    assert note in json.dumps(found)


@pytest.mark.parametrize("order", ["cpu.yaml a.yaml", "a.yaml cpu.yaml"])
@pytest.mark.parametrize(
    ("kind", "flags", "capacity", "pods"),
    [("Capacity", "", 100, 8), ("AverageValue", "", 125, 7), ("Capacity", "--capacity 200", 200, 4)],
)
def test_cpu_beside_another_metric_follows_that_load(order, kind, flags, capacity, pods):
    write("cpu.yaml", CPU)
    write("a.yaml", query("requests", kind=kind))
    found = summary(f"{order} --trace t.csv {flags}")
    cpu = next(run for run in found["runs"] if run["name"] == "web (cpu.yaml)")
    assert (found["capacity"], cpu["podHours"] * 3) == pytest.approx((capacity, pods))
    assert [run["unserved"] for run in found["runs"]] == [0, 0, 0]
    assert f"reach a pod's request at {capacity}." in cpu["notes"][0]


@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("a.yaml --trace t.csv", None),
        ("a.yaml --trace t.csv --period 1.2s --startup 8.4s", None),
        ("a.yaml --trace t.csv --startup 20s", "rounded up to whole periods: from 20s to 30s."),
        ("a.yaml --trace t.csv --period 3m", "one value for each 3m, so shorter peaks are not scored"),
        ("ahead.yaml --trace t.csv", None),
        ("ahead.yaml --trace t.csv --startup 5m", "startupSeconds of 90, though pods start in 5m"),
        ("a.yaml cpu.yaml --trace t.csv --request 500m", "aims at 0.25 a pod, and a pod serves 125."),
        ("a.yaml --trace zeros.csv", "The scored load is all zero"),
        ("a.yaml --trace rows.csv", "read as seconds since 1970"),
    ],
)
def test_what_would_mislead_has_a_note(line, note):
    write("cpu.yaml", CPU)
    write("ahead.yaml", query("requests"), forecast={"mode": "Active", "startupSeconds": 90})
    Path("zeros.csv").write_text(f"{START},0\n{START + 60},0\n")
    Path("rows.csv").write_text("minute,value\n0,400\n1,400\n2,400\n")
    notes = summary(f"{line} --capacity 125")["notes"]
    assert [note in each for each in notes] == ([True] if note else [])


def test_a_note_that_runs_share_is_said_once():
    write("a.yaml", query("requests"), MEMORY)
    write("b.yaml", query("requests"), MEMORY)
    assert "- web (a.yaml), web (b.yaml): Left out memory" in replay("a.yaml b.yaml --trace t.csv").stdout


def test_the_page_suggests_a_utilisation_as_the_summary_does():
    write("a.yaml", CPU)
    found = summary("a.yaml --trace t.csv --request 50 --lag 45s --html page.html")
    percent = found["suggested"]["target"]["averageUtilization"]
    page = Path("page.html").read_text(encoding="utf-8")
    assert f"Target utilisation</th><td>{percent}%<" in page
    assert f"Target {percent}%, scale-down window" in page
    assert found["lagSeconds"] == 45


def test_settings_change_the_manifests_defaults_and_not_the_stock_hpas():
    write_trace(*[800] * 10, *[200] * 20)
    Path("settings.yaml").write_text("replicas: {scaleDownWindow: 1h}")
    usual = summary("a.yaml --trace t.csv")["runs"]
    held, stock = summary("a.yaml --trace t.csv --settings settings.yaml")["runs"]
    assert held["podHours"] == pytest.approx(8 / 3)
    assert stock["podHours"] == usual[0]["podHours"] == usual[1]["podHours"] < 2


def test_what_cannot_be_replayed_is_named():
    metrics = (
        query("slow", LATENCY),
        MEMORY,
        query("level", kind="Value"),
        query("requests"),
        query("queue", amount=50),
    )
    write("a.yaml", *metrics)
    table = replay("a.yaml --trace t.csv").stdout
    for left_out in (
        "slow: it is a quantile",
        "memory: ",
        "level: a Value",
        "queue: the trace stands for requests",
    ):
        assert f"web: Left out {left_out}" in table
    assert replay("a.yaml --trace t.csv --metric queue -o csv").stdout.endswith(",400,8\n")


def test_a_manifest_with_no_load_does_not_stop_the_others():
    write("memory.yaml", MEMORY)
    write(
        "cron.yaml",
        {"type": "Schedule", "schedule": {"start": "0 0 * * *", "end": "0 1 * * *", "minReplicas": 2}},
    )
    found = summary("memory.yaml cron.yaml a.yaml --trace t.csv --capacity 100")
    assert [(run["name"], run["unserved"]) for run in found["runs"][:2]] == [
        ("web (a.yaml)", 0),
        ("web (cron.yaml)", 0.5),
    ]
    assert found["notes"][0].startswith("web (memory.yaml) has no metric of load")


@pytest.mark.parametrize("metric", [query("requests"), CPU], ids=["a total", "utilisation"])
def test_the_suggested_settings_do_as_they_promise(metric):
    write_trace(*generate_sample()[1][420:780])
    write("a.yaml", metric)
    flags = "--trace t.csv --capacity 125 --request 125 --max-unserved 0.5%"
    best = summary(f"a.yaml {flags}")["suggested"]
    source = metric["type"].lower()
    tuned = metric | {source: metric[source] | {"target": best["target"]}}
    write("b.yaml", tuned, minReplicas=best["minReplicas"], behavior=best["behavior"])
    run = summary(f"b.yaml {flags}")["runs"][0]
    assert 0 < run["unserved"] <= 0.005
    assert (run["podHours"], run["unserved"]) == pytest.approx((best["podHours"], best["unserved"]))


def test_every_shared_manifest_replays_or_says_why_not(shared):
    outcomes = {
        path.name: CliRunner().invoke(
            main, ["replay", str(path), "--trace=t.csv", "-o", "csv"], catch_exceptions=False
        )
        for path in shared.glob("manifests/[hk]*.yaml")
    }
    refused = [result.stderr for result in outcomes.values() if result.exit_code]
    assert len(refused) < len(outcomes) / 3
    assert [
        text for text in refused if "no metric of load" not in text and "only schedules" not in text
    ] == []


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("a.yaml", 2, "Give one of --trace"),
        ("a.yaml --trace t.csv --sample", 2, "Give one of --trace"),
        ("--trace t.csv", 2, "Give a manifest"),
        ("- --trace -", 2, "not both"),
        ("a.yaml --trace t.csv --period 0s", 2, "from 1s to 1h"),
        ("a.yaml --trace t.csv --max-unserved 0.1", 2, "such as 0.1%"),
        ("a.yaml --trace t.csv --capacity 0", 2, "above 0"),
        ("a.yaml --trace absent.csv", 1, "absent.csv: cannot read the file"),
        ("a.yaml --trace t.csv --warm-up 1h", 1, "Give a shorter --warm-up"),
        ("a.yaml --trace t.csv --metric cpu", 1, "Choose from requests"),
        ("a.yaml --trace t.csv --html absent/page.html", 1, "there is no directory absent"),
        ("a.yaml --trace t.csv --html t.csv", 1, "one of the inputs"),
        ("a.yaml --trace blank.csv", 1, "blank.csv: every value is blank"),
        ("a.yaml --trace t.csv --html -", 1, "give a file's name"),
        ("a.yaml --trace t.csv --rules r.yaml", 2, "--rules has no effect without --prometheus-url"),
        ("--sample --trace-zone Europe/Paris", 2, "--trace-zone has no effect without --trace"),
        ("a.yaml --trace t.csv --settings absent.yaml", 1, "absent.yaml: cannot read"),
        ("t.csv --sample", 1, "t.csv: holds no Autoscaler"),
        (
            "slow.yaml --trace t.csv",
            1,
            "web has no metric of load that can be replayed:\n  slow: it is a quantile",
        ),
    ],
)
def test_bad_input_is_refused_in_plain_words(line, code, message):
    write("slow.yaml", query("slow", LATENCY))
    Path("blank.csv").write_text(f"Time,web\n{START},\n{START + 60},\n")
    result = replay(line, code=code)
    assert (result.stdout, message in result.stderr) == ("", True), result.stderr


def test_the_sample_is_labelled_in_every_output():
    assert summary("--sample --since 1h")["generated"] is True
    assert "generated" in replay("a.yaml --sample --since 1h -o csv").stderr
    assert "generated" in replay("--sample --since 1h --html page.html").stdout
    assert "generated" in Path("page.html").read_text(encoding="utf-8")


def without(modules, *arguments):
    program = (
        f"import signal, sys; sys.modules.update(dict.fromkeys({modules.split()}));"
        "del signal.SIGHUP, signal.SIGKILL, signal.SIGUSR1, signal.SIGCHLD, signal.set_wakeup_fd;"
        "from trimtab.cli import main; main()"
    )
    result = subprocess.run(
        [sys.executable, "-c", program, "replay", *arguments], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_sample_needs_nothing_that_windows_lacks():
    output = without(
        "uvloop rattler fcntl resource termios pwd grp pty", "--sample", "--since=1h", "--html=p.html"
    )
    assert "stock HPA" in output
    assert output.isascii()


def test_help_loads_nothing_heavy():
    assert "--trace" in without("numpy pydantic aiohttp rich", "--help")


@pytest.fixture(scope="module")
async def server():
    """The flags that read two hours of a real Prometheus."""
    past = {
        "requests_total": counter(lambda _: 250),
        "queue_depth": lambda _: 70,
        'jobs{namespace="shop",pod="web-7d9f8b6c5d-bcdfg"}': lambda _: 20,
        'jobs{namespace="shop",pod="web-7d9f8b6c5d-hjklm"}': lambda _: 30,
        'jobs{namespace="shop",pod="web-admin-7d9f8b6c5d-hjklm"}': lambda _: 1000,
    }
    async with prometheus_with_past(past, days=1 / 12) as prometheus:
        yield f"--prometheus-url {prometheus.url} --since 6h --warm-up 1h"


async def test_every_metric_is_read_from_prometheus_and_one_is_scored(server):
    requests = query("requests", "sum(rate(requests_total[2m]))")
    write("a.yaml", requests, query("queue", "queue_depth", amount=10), query("slow", LATENCY))
    write("b.yaml", requests)
    write("c.yaml", query("queue", "queue_depth"), workload="worker")
    found = await asyncio.to_thread(summary, f"a.yaml b.yaml {server}")
    steps = await asyncio.to_thread(replay, f"a.yaml {server} -o csv")
    apart = await asyncio.to_thread(replay, f"a.yaml c.yaml {server}", code=1)
    both, one, stock = found["runs"]
    assert both["podHours"] / one["podHours"] == pytest.approx(7 / 3)
    assert stock["podHours"] == both["podHours"]
    assert "Left out slow: it is a quantile" in both["notes"][0]
    assert "Prometheus has nothing for requests before" in found["notes"][0]
    assert steps.stdout.splitlines()[200].endswith(",250,7")
    assert "Replay them one at a time" in apart.stderr


@pytest.mark.parametrize(
    ("other", "capacity"),
    [pytest.param("sum(queue_depth)", 100, id="the same load"), ("sum(rate(requests_total[2m]))", 12.5)],
)
async def test_a_capacity_counts_only_for_the_load_that_it_is_of(server, other, capacity):
    write("a.yaml", query("queue", "queue_depth", amount=10))
    write("b.yaml", query("other", other, kind="Capacity"))
    assert (await asyncio.to_thread(summary, f"a.yaml b.yaml {server}"))["capacity"] == capacity


async def test_rules_find_a_pods_metric_which_is_summed_over_the_workload(server):
    target = {"type": "AverageValue", "averageValue": 10}
    write("a.yaml", {"type": "Pods", "pods": {"metric": {"name": "doubled"}, "target": target}})
    rule = {
        "seriesQuery": 'jobs{pod!=""}',
        "resources": {"template": "<<.Resource>>"},
        "name": {"as": "doubled"},
        "metricsQuery": "2 * sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)",
    }
    Path("rules.yaml").write_text(yaml.safe_dump({"rules": [rule]}))
    line = f"a.yaml {server} -n shop -o csv"
    steps = await asyncio.to_thread(replay, f"{line} --rules rules.yaml")
    built_in = await asyncio.to_thread(replay, line, code=1)
    assert steps.stdout.splitlines()[200].endswith(",100,10")
    assert "could not find the metric doubled" in built_in.stderr


async def test_settings_name_the_server_of_a_query(server):
    metric = query("queue", "queue_depth", amount=10)
    write("a.yaml", metric | {"prometheus": metric["prometheus"] | {"server": "other"}})
    url = server.split()[1]
    Path("settings.yaml").write_text(yaml.safe_dump({"servers": {"other": {"url": url}}}))
    line = f"a.yaml --prometheus-url {url}/elsewhere --since 6h -o csv"
    steps = await asyncio.to_thread(replay, f"{line} --settings settings.yaml")
    unknown = await asyncio.to_thread(replay, line, code=1)
    assert steps.stdout.splitlines()[200].endswith(",70,7")
    assert "no server is named 'other'. Pass --settings" in unknown.stderr


async def test_pods_that_are_not_found_may_be_in_another_namespace(server):
    write("a.yaml", CPU)
    result = await asyncio.to_thread(replay, f"a.yaml {server}", code=1)
    assert "in the namespace default. If they run in another, give -n" in result.stderr
