"""`trimtab rightsize`, from its flags to its outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
from prometheus_client import CollectorRegistry

from trimtab.commands.parameters import Scope
from trimtab.operating.phrases import span
from trimtab.operating.running import operate
from trimtab.operating.store import Stores
from trimtab.output import print_data, remark
from trimtab.progress import Advance, progress_bar
from trimtab.rightsizing.assessing import assess
from trimtab.rightsizing.data import document, print_csv
from trimtab.rightsizing.eviction import eviction_order, read_memory_use, running_pods
from trimtab.rightsizing.listing import Lister
from trimtab.rightsizing.patches import commands
from trimtab.rightsizing.report import Report, WorkloadReport
from trimtab.rightsizing.specs import present_spec
from trimtab.rightsizing.surroundings import read_surroundings
from trimtab.rightsizing.table import notes_on, print_table
from trimtab.rightsizing.workloads import Found, find_workloads, named
from trimtab.settings import load_settings
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.objects import Key, key_of
from trimtab_core.prometheus.access import parse_urls
from trimtab_core.prometheus.client import Endpoint, PrometheusClient, connect
from trimtab_core.prometheus.metrics import PrometheusMetrics
from trimtab_core.prometheus.promql import Matcher
from trimtab_core.prometheus.rewriting import parse_matchers
from trimtab_core.selectors import Selector, parse_selector
from trimtab_core.words import counted
from trimtab_scaler.resources.sizer import QosWish
from trimtab_scaler.sizing.history import Subject, read_usage
from trimtab_scaler.sizing.usage import HISTORY_SECONDS


@dataclass(frozen=True, slots=True)
class Options:
    targets: Sequence[tuple[str, str]]
    prometheus_url: str
    settings: Path | None
    match: str | None
    since: float | None
    qos: QosWish | None
    selector: str | None
    output: str


def rightsize_command(scope: Scope, options: Options) -> None:
    settings = load_settings(options.settings)
    endpoint = Endpoint(parse_urls(options.prometheus_url), settings.prometheus)
    selector = parse_selector(options.selector or "")
    matchers = parse_matchers(settings.sizing.match if options.match is None else options.match)
    reports: list[Report] = []

    async def work(stores: Stores) -> None:
        lister = Lister(stores.kube, stores.namespace)
        async with connect(endpoint, stores.clock, PrometheusMetrics(CollectorRegistry())) as client:
            with progress_bar() as stage:
                survey = _Survey(lister, client, options, matchers, stores.clock.now())
                reports.append(await survey.report(selector, stage))

    operate(scope, work)
    _print(reports[0], scope, options.output)
    if failed := sum(bool(each.error) for each in reports[0].workloads):
        raise TrimtabError(f"the history of {counted(failed, 'workload')} could not be read")


@dataclass(frozen=True, slots=True)
class _Survey:
    lister: Lister
    client: PrometheusClient
    options: Options
    matchers: Sequence[Matcher]
    now: float

    @property
    def since(self) -> float:
        return self.options.since or HISTORY_SECONDS

    async def report(self, selector: Selector, stage: Callable[[str], Advance]) -> Report:
        listed, remarks = stage("Reading the cluster"), self.lister.remarks
        workloads = await self._choose(selector)
        listed(0.5)
        if not workloads:
            hint = " -A looks in all of them." if self.lister.namespace else ""
            remarks.append(
                f"No workloads{' with those labels' * bool(selector)} in {self.lister.place}.{hint}"
            )
            return Report(self.now, self.since, [], [], remarks)
        surroundings = await read_surroundings(self.lister)
        listed(1)
        if surroundings.hidden_scalers and self.options.output == "patch":
            hidden = " or ".join(surroundings.hidden_scalers)
            raise TrimtabError(
                f"you may not list {hidden} in {self.lister.place}, so a patch could work against one. "
                "Ask for that right, or leave out -o patch to see the sizes"
            )

        if problem := (await self.client.instant("vector(1)")).problem:  # once, and not for every workload
            raise TrimtabError(problem)
        subjects = [_subject(each) for each in workloads]
        by_subject = dict(zip(subjects, workloads, strict=True))
        assessed: dict[Subject, WorkloadReport] = {}
        advance = stage(f"Reading the history of {counted(len(workloads), 'workload')}")
        async for subject, usage in read_usage(
            self.client, subjects, self.now, seconds=self.since, progress=advance, matchers=self.matchers
        ):
            assessed[subject] = assess(by_subject[subject], usage, surroundings, self.options.qos, self.now)
        reports = [assessed[each] for each in subjects]

        if self.since > HISTORY_SECONDS:
            remarks.append(
                f"Sizes go by the last {span(HISTORY_SECONDS)}. Of earlier history, OOM kills count."
            )
        if not any(each.error or any(c.history_seconds for c in each.containers) for each in reports):
            matching = f", and they must match {','.join(map(str, self.matchers))}" * bool(self.matchers)
            remarks.append(
                "Prometheus has no history of these containers. It needs the kubelets' cAdvisor series, "
                "such as container_memory_working_set_bytes, with the labels namespace, pod and container"
                f"{matching}."
            )
        order = eviction_order(zip(workloads, reports, strict=True), await self._memory_use(workloads))
        return Report(self.now, self.since, reports, order, remarks)

    async def _memory_use(self, workloads: Sequence[Found]) -> dict[Key, int]:
        try:
            used = await read_memory_use(self.client, {each.namespace for each in workloads}, self.matchers)
        except TrimtabError as error:
            self.lister.remarks.append(f"The order of eviction is left out: {error}")
            return {}
        if unknown := sum(key_of(pod) not in used for each in workloads for pod in running_pods(each)):
            self.lister.remarks.append(
                f"The order of eviction leaves out {counted(unknown, 'pod')} whose use is not known."
            )
        return used

    async def _choose(self, selector: Selector) -> list[Found]:
        workloads = await find_workloads(self.lister)
        if self.options.targets:
            return named(workloads, self.options.targets, self.lister.place)
        return [each for each in workloads if selector.matches(each.labels)]


def _subject(workload: Found) -> Subject:
    containers = tuple(each.name for each in present_spec(workload).running_containers)
    pods = tuple(pod.metadata.name for pod in workload.pods)
    return Subject(workload.namespace, workload.identity.kind, workload.identity.name, containers, pods)


def _print(report: Report, scope: Scope, output: str) -> None:
    if output in ("json", "yaml"):
        print_data(document(report), output)
    elif output == "csv":
        print_csv(report)
    elif output == "patch":
        for each in report.workloads:
            for note in notes_on(each):
                remark(f"{each.title} in {each.namespace}: {note}")
        for line in commands(report.workloads, scope):
            click.echo(line)
        if report.workloads:
            patched = sum(each.patch is not None for each in report.workloads)
            remark(f"{patched} of {counted(len(report.workloads), 'workload')} can be patched.")
    elif report.workloads:
        print_table(report)
    for line in report.remarks:
        remark(line)
