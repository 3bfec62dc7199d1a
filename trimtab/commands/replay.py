import os
from pathlib import Path
from typing import Any

import click

from trimtab.commands.history_flags import duration, prometheus_url_flag, settings_flag
from trimtab.commands.parameters import FILE, namespace_flag
from trimtab_core.times import parse_time_zone

_FILE_OR_INPUT = click.Path(dir_okay=False, path_type=Path, allow_dash=True)
_SOURCE_OF_FLAG = {
    "column": "trace",
    "trace_zone": "trace",
    "date_order": "trace",
    "decimal": "trace",
    "rules": "prometheus_url",
}


def _amount(text: str) -> float:
    from trimtab_core.quantities import parse_quantity

    if not 1e-9 <= (amount := float(parse_quantity(text))) <= 1e15:
        raise ValueError("give an amount above 0 and up to 1P, such as 140 or 500m")
    return amount


def _percentage(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / 100
    except ValueError:
        share = -1
    if not text.endswith("%") or not 0 <= share < 1:
        raise ValueError("give a percentage below 100 with its sign, such as 0.1%")
    return share


@click.command()
@click.argument("manifests", metavar="[MANIFEST]...", nargs=-1, type=_FILE_OR_INPUT)
@click.option("--trace", type=_FILE_OR_INPUT, help="A CSV file of timestamp,value, or - for standard input.")
@prometheus_url_flag(required=False)
@click.option("--sample", is_flag=True, help="Use generated load, and with no MANIFEST, two examples.")
@click.option(
    "--since", **duration(60, 3650 * 86_400), help="How much history: by default 14d, or all of a trace."
)
@click.option(
    "--startup",
    **duration(0, 86_400),
    help="Until a new pod serves. The default is forecast.startupSeconds, or 180s.",
)
@click.option("--period", **duration(1, 3600), default="15s", help="The time between decisions: 15s.")
@click.option("--lag", **duration(0, 3600), default="30s", help="The age of a reading: 30s.")
@click.option(
    "--warm-up",
    **duration(0, 3650 * 86_400),
    help="History that is not scored: 3d, or a third of the whole if that is less.",
)
@click.option(
    "--capacity",
    type=_amount,
    metavar="AMOUNT",
    help="What one pod really serves. The default is a Capacity target, or the CPU request.",
)
@click.option(
    "--max-unserved",
    type=_percentage,
    metavar="PERCENT",
    help="What the suggested HPA must meet. The default is the manifest's maxUnserved, or 0.1%.",
)
@click.option("--request", type=_amount, metavar="CPU", help="One pod's CPU request, such as 500m.")
@click.option("--metric", metavar="NAME", help="The metric that the trace stands for, and that is scored.")
@click.option("--column", metavar="NAME", help="The trace's column of load, if it has several.")
@click.option(
    "--trace-zone",
    type=parse_time_zone,
    metavar="ZONE",
    help="Of a trace's times with no offset. The default is UTC.",
)
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"]), help="For a trace's dates such as 01/02/2026."
)
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="For a trace's numbers such as 1,234.")
@click.option("--rules", type=FILE, help="prometheus-adapter's rules. The default is the built-in ones.")
@settings_flag
@namespace_flag("For a manifest that has none. The default is `default`.")
@click.option("--html", type=FILE, help="Also write a page of charts.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["json", "csv"]),
    help="The summary, or the first manifest's every step.",
)
def replay(**flags: Any) -> None:
    """Show what Autoscalers or HPAs would have done over history, beside the stock HPA.

    The history comes from --trace, --prometheus-url or --sample, and no cluster is needed. To try it:

        trimtab replay --sample --html replay.html
    """
    if sum(bool(flags[source]) for source in ("trace", "prometheus_url", "sample")) != 1:
        raise click.UsageError("Give one of --trace FILE.csv, --prometheus-url URL and --sample.")
    if not flags["manifests"] and not flags["sample"]:
        raise click.UsageError("Give a manifest: an Autoscaler or a HorizontalPodAutoscaler.")
    for flag, source in _SOURCE_OF_FLAG.items():
        if flags[flag] and not flags[source]:
            raise click.UsageError(f"--{flag} has no effect without --{source}.".replace("_", "-"))
    if flags["trace"] == Path("-") and Path("-") in flags["manifests"]:
        raise click.UsageError("Standard input can hold the trace or a manifest, not both.")

    # Before numpy loads: on the learner's small matrices, more threads only spin, for three times the CPU.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from trimtab.replaying.command import replay_command
    from trimtab.replaying.options import Options

    replay_command(Options(**flags))
