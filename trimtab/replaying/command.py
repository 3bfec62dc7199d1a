"""`trimtab replay`, from its flags to its outputs."""

from collections.abc import Sequence
from pathlib import Path

from trimtab.output import print_data, remark
from trimtab.progress import progress_bar
from trimtab.replaying.comparing import Stages, compare, replay_first
from trimtab.replaying.from_trace import history_of_sample, history_of_trace
from trimtab.replaying.manifests import Manifest, read_manifests
from trimtab.replaying.options import Options
from trimtab.replaying.printing import all_notes, print_steps, print_table, summary
from trimtab.replaying.subjects import History
from trimtab.settings import Settings, load_settings
from trimtab_core.errors import TrimtabError
from trimtab_scaler.replay.page import render
from trimtab_scaler.replay.result import Replay
from trimtab_scaler.replicas.rules import Defaults

SAMPLE_MANIFESTS = Path(__file__).with_name("sample.yaml")


def replay_command(options: Options) -> None:
    if options.html:
        _check_page_path(options.html, options)
    settings = load_settings(options.settings)
    manifests = read_manifests(options.manifests or [SAMPLE_MANIFESTS], options.namespace or "")
    only_steps = options.output == "csv" and not options.html
    with progress_bar() as stage:
        history = _read_history(manifests, options, settings, stage)
        replay = (replay_first if only_steps else compare)(history, options, _defaults(settings), stage)

    first = history.subjects[0]
    if options.output == "csv":
        others = " The others need a replay each." if len(history.subjects) > 1 else ""
        for line in (f"These are the steps of {first.name}, on {replay.source}.{others}", *all_notes(replay)):
            remark(line)
        print_steps(replay)
    elif options.output == "json":
        print_data(summary(replay, options), "json")
    else:
        print_table(replay)
    if options.html:
        _write_page(replay, options.html)


def _read_history(
    manifests: Sequence[Manifest], options: Options, settings: Settings, stage: Stages
) -> History:
    if options.prometheus_url:
        from trimtab.replaying.from_prometheus import history_of_prometheus

        return history_of_prometheus(manifests, options, settings, stage("Reading Prometheus"))
    return (history_of_sample if options.sample else history_of_trace)(manifests, options)


def _defaults(settings: Settings) -> Defaults:
    chosen = settings.replicas
    return Defaults(chosen.tolerance, chosen.scale_down_window, chosen.step)


def _check_page_path(path: Path, options: Options) -> None:
    """Before the work, not after it."""
    if str(path) == "-":
        raise TrimtabError("--html: give a file's name, such as replay.html")
    if not path.parent.is_dir():
        raise TrimtabError(f"--html: there is no directory {path.parent}")
    inputs = (*options.manifests, options.trace, options.rules, options.settings)
    if any(each and each.resolve() == path.resolve() for each in inputs):
        raise TrimtabError(f"--html: {path} is one of the inputs. Give the page another name")


def _write_page(replay: Replay, path: Path) -> None:
    try:
        path.write_text(render(replay), encoding="utf-8")
    except OSError as error:
        raise TrimtabError(f"cannot write {path}: {error.strerror}") from None
    remark(f"Wrote {path}")
