"""`make soak`: run trimtab under faults, and judge it from outside."""

import asyncio
import shutil
import sys
import tempfile
import time
from pathlib import Path

import click
import msgspec
import structlog

from soak.faults import FAULTS
from soak.judging.invariants import violations
from soak.judging.verdict import clock_time, explain, verdict
from soak.record import Margins
from soak.running import Soak, open_soak
from trimtab_core.errors import TrimtabError
from trimtab_core.tasks import background

_CLOSING_SHARE = 0.1
_PROGRESS_SECONDS = 60


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--seed", default=1, help="Of the faults and the load.")
@click.option("--seconds", default=3600, type=click.IntRange(60), help="The last tenth is for pod churn.")
@click.option("--faults", default=1000, type=click.IntRange(1), help="The least that must take effect.")
@click.option("--only", multiple=True, type=click.Choice(list(FAULTS)), metavar="KIND", help="Repeatable.")
def main(seed: int, seconds: int, faults: int, only: tuple[str, ...]) -> None:
    # The sandbox's own caches complain of every restart of the API server.
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("critical"))
    try:
        sys.exit(0 if asyncio.run(_run(seed, seconds, faults, only)) else 1)
    except TrimtabError as error:
        raise click.ClickException(str(error)) from None


async def _run(seed: int, seconds: int, faults: int, only: tuple[str, ...]) -> bool:
    click.echo(f"Seed {seed}: {faults} faults in {seconds} s. Starting the sandbox and six members.")
    async with open_soak(seed, Margins()) as soak:
        started = time.time()
        try:
            async with background(_show_progress(soak)):
                async with soak.in_use():
                    await soak.inject(seconds * (1 - _CLOSING_SHARE), faults, only)
                faults_ended = time.time()
                await soak.quieten()
                await soak.churn(seconds * _CLOSING_SHARE)
                await soak.finish()
        except BaseException:
            _keep_logs(soak)
            raise
        record = soak.record()
        result = verdict(record, faults, started, faults_ended, time.time())
        for finding in (*result.violations, *result.misses):
            click.echo(explain(record, finding))
        if not result.passed:
            _keep_logs(soak)
    click.echo("\n".join(result.figures))
    return result.passed


async def _show_progress(soak: Soak) -> None:
    shown = set()
    while True:
        await asyncio.sleep(_PROGRESS_SECONDS)
        record, now = soak.record(), time.time()
        # The newest may yet be cleared, by a watch that is behind or a fault that proves to have met nothing.
        for finding in violations(record):
            if finding.time < now - _PROGRESS_SECONDS and finding not in shown:
                shown.add(finding)
                click.echo(explain(record, finding))
        click.echo(f"{clock_time(now)} {len(record.faults)} faults, {len(shown)} violations so far")


def _keep_logs(soak: Soak) -> None:
    folder = Path(tempfile.mkdtemp(prefix="trimtab-soak-logs-"))
    for log in (*soak.rig.sandbox.processes.directory.glob("*.log"), soak.rig.audit_log):
        shutil.copy(log, folder)
    (folder / "record.json").write_bytes(msgspec.json.encode(soak.record()))
    click.echo(f"The logs and the checker's record are in {folder}")


if __name__ == "__main__":
    main()
