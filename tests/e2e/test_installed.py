"""trimtab as a user gets it: installed, and run outside the checkout."""

import asyncio
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.harness.services import eventually, run, running

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


async def succeed(*command, **options):
    code, output, errors = await run(*command, **options)
    assert code == 0, errors
    return output


async def install(directory, requirement):
    """A new environment with only what the project declares, at the locked versions."""
    await succeed(UV, "venv", "--python", sys.executable, directory)
    locked = "--constraints", ROOT / "requirements/lock.txt"
    await succeed(UV, "pip", "install", "--python", directory, *locked, requirement)
    return directory / "bin/trimtab"


@pytest.fixture(autouse=True)
def _compile_on_first_use(monkeypatch):
    """The program imports a small part of what is installed, so compiling it all would be a waste."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture(scope="module")
async def from_wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    await succeed(
        UV, "build", "--wheel", "--no-build-isolation", "--python", sys.executable, "-o", directory, ROOT
    )
    return await install(directory / "venv", next(directory.glob("*.whl")))


@pytest.fixture(scope="module")
async def from_git(tmp_path_factory):
    """From a fresh repository, so that this works in an export too, and tests the working tree."""
    directory = tmp_path_factory.mktemp("git")
    source = shutil.copytree(
        ROOT, directory / "source", ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache")
    )
    git = (
        "git",
        "-C",
        source,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    )
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        await succeed(*git, *arguments)
    return await install(directory / "venv", f"git+file://{source}")


async def test_both_installs_serve(sandbox, from_wheel, from_git):
    for program in (from_wheel, from_git):
        async with running(
            sandbox,
            ["adapter", "replicas", "nodes"],
            {"nodes": {"providers": {"sandbox": {"url": sandbox.cloud_url}}}},
            program=[program],
        ) as service:
            assert await service.process.stop() == 0


def processes_mentioning(text):
    def mentions(path):
        try:
            return text.encode() in path.read_bytes()
        except OSError:
            return False

    return [path.parent.name for path in Path("/proc").glob("[0-9]*/cmdline") if mentions(path)]


async def start_demo(program, directory, *flags):
    environment = {**os.environ, "TMPDIR": str(directory)}
    return await asyncio.create_subprocess_exec(
        program, "demo", *flags, cwd=directory, env=environment, stdout=asyncio.subprocess.PIPE
    )


async def test_the_demo_tells_its_story_and_exits_by_itself(from_wheel, tmp_path):
    demo = await start_demo(from_wheel, tmp_path)
    output = (await demo.communicate())[0].decode()
    assert demo.returncode == 0, output
    story = [
        "== Surge",
        r"\d+ pending",
        "general: Growing",
        "web: New size",
        "== The load falls",
        "general: Removing",
        "== A cheaper node",
        "saves 0.07 an hour",
        "waiting for the PodDisruptionBudget default/web",
        "checkout: New size: 3; reason: node .* is being drained",
        "== Done.*: web 1 of 2, checkout 2 of 2",
    ]
    assert all(re.search(beat, output) for beat in story), output
    assert re.search(r"checkout: New size: \d+; reason: (qps|p95|queue) is", output)
    assert "\x1b" not in output
    assert (processes_mentioning(str(tmp_path)), list(tmp_path.iterdir())) == ([], [])


async def test_a_kept_demo_serves_kubectl_and_leaves_nothing_when_killed(sandbox, from_git, tmp_path):
    demo = await start_demo(from_git, tmp_path, "--keep")
    try:
        while not (line := (await demo.stdout.readline()).decode()).startswith("export KUBECONFIG="):
            assert line, "the demo ended"
            print(line, end="")
        kubeconfig = line.partition("=")[2].strip()
        flags = f"--kubeconfig={kubeconfig}", f"--cache-dir={Path(kubeconfig).parent / 'cache'}"
        assert "Deployment/checkout" in await succeed(
            sandbox.binaries["kubectl"], *flags, "get", "autoscalers"
        )
        assert len(processes_mentioning(str(tmp_path))) >= 7
    finally:
        if demo.returncode is None:
            demo.send_signal(signal.SIGKILL)
        await demo.wait()
    await eventually(lambda: (processes_mentioning(str(tmp_path)), list(tmp_path.iterdir())), ([], []))
