"""Running `trimtab release`, and the commands that it prints."""

import os
from functools import partial

from tests.harness.services import eventually, run
from trimtab.sandbox.install import PROGRAM


async def trimtab(sandbox, *arguments, kubeconfig=None):
    where = f"--kubeconfig={kubeconfig or sandbox.control_plane.kubeconfig}"
    code, output, errors = await run(*PROGRAM, *arguments, where)
    assert "Traceback" not in errors
    return code, output, errors


async def succeed(sandbox, *arguments):
    code, output, errors = await trimtab(sandbox, *arguments)
    assert code == 0, errors
    return output


def commands_in(output):
    return [line.strip() for line in output.splitlines() if line.startswith("    ")]


async def paste(sandbox, command):
    """Into a shell that has kubectl, and knows of no cluster."""
    path = f"{sandbox.binaries['kubectl'].parent}:{os.environ['PATH']}"
    environment = {"PATH": path, "HOME": str(sandbox.processes.directory)}
    code, _, errors = await run("sh", "-c", command, env=environment)
    assert code == 0, f"{command}: {errors}"


async def clear_autoscalers(admin):
    """`--all` would meet those of earlier tests, while their namespaces are being deleted."""
    for kind in "autoscalers", "sizers":
        for each in await admin.items(kind):
            await admin.delete(kind, each["metadata"]["namespace"], each["metadata"]["name"])
        await eventually(partial(admin.items, kind), [])
