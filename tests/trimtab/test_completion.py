"""Completion, by pressing Tab in a real bash."""

import asyncio
import os
import pty
import socket
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from tests.harness.services import run
from tests.harness.specs import hpa
from trimtab.cli import main
from trimtab.sandbox.manifests import manifest

ARN = "arn:aws:eks:eu-west-1:1:cluster/shop"
# Ctrl-T prints the line as it stands, and clears it.
BASHRC = r"""
eval "$(trimtab completion bash)"
bind -x '"\C-t": printf "%s\n" "$READLINE_LINE"; READLINE_LINE='
"""


@pytest.fixture(scope="module")
async def home(sandbox, tmp_path_factory):
    """Its kubeconfig leads to the sandbox, and to a server that never answers."""
    home = tmp_path_factory.mktemp("home")
    (home / ".bashrc").write_text(BASHRC)
    (home / "rules.yaml").touch()
    config = yaml.safe_load(sandbox.control_plane.kubeconfig.read_text())
    usual = config["contexts"][0]["context"]
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "absent"}
    spec = {"scaleTargetRef": target, "maxReplicas": 1, "mode": "Observe"}
    await sandbox.admin.apply(
        manifest("v1", "Namespace", "", "tabbing"),
        manifest("trimtab.dev/v1alpha1", "Autoscaler", "tabbing", "checkout", spec=spec),
        manifest("trimtab.dev/v1alpha1", "Sizer", "tabbing", "cache", spec={"targetRef": target}),
        hpa("tabbing", "cart", {"scaleTargetRef": target, "maxReplicas": 1}),
    )
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = f"https://127.0.0.1:{silent.getsockname()[1]}"
        config["clusters"].append({"name": "silent", "cluster": {"server": server}})
        config["contexts"] += [
            {"name": ARN, "context": usual | {"namespace": "tabbing"}},
            {"name": "me@silent", "context": {"cluster": "silent"}},
            {"name": "two words; $HOME", "context": usual},
        ]
        (home / "config").write_text(yaml.safe_dump(config))
        yield home
    await sandbox.admin.delete("autoscalers", "tabbing", "checkout")
    await sandbox.admin.delete("sizers", "tabbing", "cache")
    await sandbox.admin.delete("horizontalpodautoscalers", "tabbing", "cart")
    await sandbox.admin.delete("namespaces", "", "tabbing")


@pytest.fixture(scope="module")
def environment(home):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return {"HOME": str(home), "PATH": path, "KUBECONFIG": str(home / "config"), "TERM": "xterm"}


@pytest.fixture(scope="module")
async def press_tab(home, environment):
    keyboard, terminal = pty.openpty()
    bash = await asyncio.create_subprocess_exec(
        *("bash", "--rcfile", home / ".bashrc", "-i"),
        stdin=terminal,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        cwd=home,
        env=environment,
        start_new_session=True,
    )

    async def press(typed):
        os.write(keyboard, f"trimtab {typed}\t\x14".encode())
        return (await bash.stdout.readline()).decode().partition("trimtab ")[2].rstrip()

    os.write(keyboard, b"echo ready\n")  # until bash reads, the terminal would interpret the keys itself
    while b"ready" not in await bash.stdout.readline():
        pass
    yield press
    bash.kill()
    await bash.wait()
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(
    ("typed", "added"),
    [
        pytest.param("expl", "ain", id="a command"),
        pytest.param("pause --scale", "-down-only", id="a flag"),
        pytest.param("status --output=y", "aml", id="a choice after ="),
        pytest.param("check rul", "es.yaml", id="a file"),
        pytest.param("status -n tabb", "ing", id="a namespace"),
        pytest.param("-n tabbing pause ch", "eckout", id="an Autoscaler, with the flag first"),
        pytest.param("release -n tabbing sizer/c", "ache", id="a Sizer"),
        pytest.param(f"explain --context={ARN} ch", "eckout", id="in the context's namespace"),
        pytest.param("doctor -n tabbing ca", "rt", id="either kind: an HPA"),
        pytest.param("doctor -n tabbing ch", "eckout", id="either kind: an Autoscaler"),
        pytest.param("doctor -n tabbing hpa/c", "art", id="only HPAs"),
        pytest.param("doctor -n tabbing autoscalers/c", "heckout", id="only Autoscalers"),
        pytest.param("explain --kubeconfig ~/config no/roo", "my", id="a node"),
        pytest.param("status --context arn:aws:e", ARN.removeprefix("arn:aws:e"), id="a context with colons"),
        pytest.param("status --context=me@s", "ilent", id="a context with @"),
        pytest.param("status --context tw", r"o\ words\;\ \$HOME", id="a name stays text"),
        pytest.param("adapter --v 2 --prometheus-u", "rl", id="a Go flag"),
        pytest.param("adapter --config rul", "es.yaml", id="a Go flag's file"),
    ],
)
async def test_tab_completes(press_tab, typed, added):
    assert await press_tab(typed) == typed + added


@pytest.mark.parametrize(
    "typed",
    [
        pytest.param("explain --context me@silent ", id="no answer"),
        pytest.param("explain --kubeconfig absent ", id="no kubeconfig"),
        pytest.param("explain --kubeconfig rules.yaml --context ", id="not a kubeconfig"),
        pytest.param("pause pod/", id="a kind that does not fit"),
        pytest.param("doctor -n tabbing pod/", id="a kind that the doctor does not see"),
        pytest.param("adapter --confg x --nope", id="an unknown Go flag"),
    ],
)
async def test_a_failure_is_silent(home, environment, typed):
    request = {"_TRIMTAB_COMPLETE": "bash_complete", "TYPED": f"trimtab {typed}", "PIECE": ""}
    assert await run("trimtab", env=environment | request, cwd=home) == (0, "\n", "")


@pytest.mark.parametrize(
    ("shell", "cursor", "answer"),
    [("zsh", "2", "plain\n--output=json\n_\n"), ("fish", "--output=j", "plain,--output=json\n")],
)
def test_other_shells_get_the_whole_word(shell, cursor, answer):
    assert f"_TRIMTAB_COMPLETE={shell}_complete" in CliRunner().invoke(main, ["completion", shell]).stdout
    request = {
        "_TRIMTAB_COMPLETE": f"{shell}_complete",
        "COMP_WORDS": "trimtab status --output=j",
        "COMP_CWORD": cursor,
    }
    assert CliRunner().invoke(main, env=request, prog_name="trimtab").stdout == answer
