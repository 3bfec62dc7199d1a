import sys

import pytest
from click.testing import CliRunner

from tests.harness.services import kubectl, run
from trimtab.cli import main
from trimtab.sandbox.install import PROGRAM

URL = "--prometheus-url=http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("arguments", "files", "message"),
    [
        pytest.param([], {}, "Give --prometheus-url", id="no Prometheus"),
        pytest.param(["--prometheus-url=prometheus:9090"], {}, "needs a scheme", id="no scheme"),
        pytest.param([URL, "--roles=adaptor"], {}, "Choose from adapter, replicas, nodes", id="unknown role"),
        pytest.param([URL, "--period=2"], {}, "such as 2s", id="no unit"),
        pytest.param([URL, "--tls-cert-file=x"], {}, "Give both", id="half a key pair"),
        pytest.param([URL, "--kubeconfig=absent"], {}, "absent: cannot read the file", id="no kubeconfig"),
        pytest.param(
            [URL, "--settings=s"],
            {"s": "replicas:\n  tolerence: 0.2"},
            "s:2: replicas.tolerence: unknown key. Did you mean 'tolerance'?",
            id="settings",
        ),
        pytest.param(
            [URL, "--rules=r"],
            {"r": "rules:\n- seriesQuery: up\n  name: {matches: '(?<=a)'}"},
            "r:3: rules[0].name.matches: not a valid regular expression",
            id="rules",
        ),
    ],
)
async def test_serve_refuses_bad_input_in_plain_words(tmp_path, arguments, files, message):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    code, output, errors = await run(*PROGRAM, "serve", "--kubeconfig=absent", *arguments, cwd=tmp_path)
    assert (code in (1, 2), output) == (True, "")
    assert message in errors
    assert "Traceback" not in errors


async def test_a_port_in_use_is_named(sandbox):
    taken = sandbox.prometheus.url.rpartition(":")[2]
    flags = [f"--kubeconfig={sandbox.control_plane.kubeconfig}", f"--prometheus-url={sandbox.prometheus.url}"]
    code, _, errors = await run(
        *PROGRAM,
        "serve",
        *flags,
        "--roles=adapter",
        "--bind-address=127.0.0.1",
        "--metrics-port=0",
        f"--secure-port={taken}",
    )
    assert code == 1
    assert f"Error: cannot listen on 127.0.0.1:{taken}: Address already in use" in errors


async def test_the_printed_crds_apply_with_kubectl(sandbox):
    printed = CliRunner().invoke(main, ["crds"]).stdout
    code, output, errors = await kubectl(
        sandbox, "apply", "--dry-run=server", "-f", "-", stdin=printed.encode()
    )
    assert code == 0, errors
    assert [line.split()[0].partition("/")[2] for line in output.splitlines()] == [
        "autoscalers.trimtab.dev",
        "nodegroups.trimtab.dev",
        "sizers.trimtab.dev",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["adapter"], "give the rules with --config"),
        (["--confg=r"], "Did you mean --config?"),
        (["/adapter", "--config"], "--config needs a value"),
        (
            ["--config=r", "--metrics-relist-interval", "5"],
            "--metrics-relist-interval: '5' is not a duration",
        ),
        (["--config=r", "--prometheus-verb=PUT"], "'GET' or 'POST'"),
        (["--config=r", "--prometheus-header=A=secret\nB: c"], "one line of text"),
        (["--config=r", "--tls-min-version=1.2"], "VersionTLS12"),
    ],
)
async def test_adapter_refuses_bad_flags_in_plain_words(tmp_path, arguments, message):
    (tmp_path / "r").write_text("rules: []")
    code, _, errors = await run(*PROGRAM, *arguments, cwd=tmp_path)
    assert code in (1, 2)
    assert message in errors
    assert "Traceback" not in errors
    assert "secret" not in errors


MANIFEST = (
    "apiVersion: trimtab.dev/v1alpha1\nkind: NodeGroup\nmetadata: {name: a}\nspec: "
    "{provider: p, maxSize: 1}\n"
)
PRIORITIES = """kind: ConfigMap
metadata: {name: cluster-autoscaler-priority-expander}
data:
  priorities: |-
    10:
      - spot-.*
"""
QUESTIONABLE = "externalRules: [{seriesQuery: up, metricsQuery: up, resources: {namespaced: false}}]"


@pytest.mark.parametrize(
    ("text", "flags", "code", "output"),
    [
        (MANIFEST, [], 0, "standard input: ok: NodeGroup a"),
        (
            MANIFEST.replace("maxSize", "maxsize"),
            [],
            1,
            ":4: error: spec.maxsize: unknown key. Did you mean 'maxSize'?",
        ),
        (PRIORITIES, [], 0, "ok: node group priorities"),
        (PRIORITIES.replace(".*", "("), [], 1, ":6: error: 10[0]: not a valid regular expression"),
        ("replicas: {tolerance: 0.2}", [], 0, "ok: settings"),
        ("leaderElektion: {}", [], 1, "Did you mean 'leaderElection'?"),
        (QUESTIONABLE, [], 0, ":1: warning: externalRules[0].metricsQuery: has no"),
        (QUESTIONABLE, ["--strict", "-o", "json"], 1, '"severity": "warning"'),
    ],
)
def test_check(text, flags, code, output):
    result = CliRunner().invoke(main, ["check", *flags, "-"], input=text)
    assert (result.exit_code, output in result.stdout) == (code, True), result.stdout


def test_a_mistyped_command_gets_a_suggestion():
    result = CliRunner().invoke(main, ["stauts"])
    assert (result.exit_code, "Did you mean 'status'?" in result.stderr) == (2, True), result.stderr


async def test_the_cluster_flags_may_come_before_the_command(sandbox, namespace):
    flags = f"--kubeconfig={sandbox.control_plane.kubeconfig}", "-n", namespace
    _, _, errors = await run(*PROGRAM, *flags, "explain", "web")
    assert f"no Autoscaler is named 'web' in namespace {namespace}" in errors


EVERY_HELP = """
import sys
before = set(sys.modules)
from trimtab.cli import main
for arguments in ([], *([name] for name in main.commands)):
    main([*arguments, "--help"], standalone_mode=False)
print(*set(sys.modules) - before, file=sys.stderr)
"""


async def test_help_loads_nothing_heavy():
    code, _, errors = await run(sys.executable, "-c", EVERY_HELP)
    assert code == 0, errors
    loaded = {name.partition(".")[0] for name in errors.split() if not name.startswith("trimtab")}
    assert loaded - sys.stdlib_module_names == {"click"}
    assert not {"asyncio", "ssl", "logging", "importlib.metadata"} & set(errors.split())
