"""docs/tutorial.md, as a reader follows it: each `sh` block once, each `console` block until it is true."""

import doctest
import os
import re
import shutil
import sys
from functools import partial
from pathlib import Path

from tests.harness.services import eventually, registered, run, running

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
# The reader's sandbox is the demo's, whose two minutes of story this leaves out.
AS_IN_THE_DEMO = {"metrics": {"rateWindow": "6s", "cacheTtl": "1s"}, "replicas": {"statusRefresh": "1s"}}


def shows(promised, printed):
    return doctest.OutputChecker().check_output(
        promised, printed, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )


async def follow(page, environment):
    async def shell(script):
        return await run("bash", "-euo", "pipefail", "-c", script, env=environment)

    async def output_of(command):
        return "".join((await shell(command))[1:])

    blocks = re.findall(r"```(sh|console)\n(.*?)```", page, re.DOTALL)
    assert {kind for kind, _ in blocks} == {"sh", "console"}
    for kind, block in blocks:
        if kind == "sh":
            code, _, errors = await shell(block)
            assert code == 0, errors
        else:
            command, _, promised = block.removeprefix("$ ").partition("\n")
            print(await eventually(partial(output_of, command), partial(shows, promised)))


async def test_the_tutorial_does_what_it_says(sandbox, tmp_path):
    programs = [Path(sys.executable).parent, sandbox.binaries["kubectl"].parent, os.environ["PATH"]]
    environment = {
        "HOME": tmp_path,
        "PATH": os.pathsep.join(map(str, programs)),
        "KUBECONFIG": shutil.copy(sandbox.control_plane.kubeconfig, tmp_path),
    }
    async with (
        running(sandbox, ["adapter", "replicas"], AS_IN_THE_DEMO, {"period": "1s"}) as service,
        registered(sandbox, service.secure_port),
    ):
        try:
            await follow(PAGE.read_text(), environment)
        finally:
            await sandbox.admin.delete("namespaces", "", "tutorial")
