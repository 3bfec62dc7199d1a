"""One run of the command: choose the scalers, examine them, judge and print."""

import asyncio
from contextlib import AsyncExitStack
from difflib import get_close_matches

from trimtab.doctor.facts import AUTOSCALER, HPA, Unknown
from trimtab.doctor.finding.apis import Apis
from trimtab.doctor.finding.examining import Examiner
from trimtab.doctor.finding.installations import Given
from trimtab.doctor.finding.lookups import Lookups
from trimtab.doctor.finding.routes import Routes
from trimtab.doctor.finding.tracing import Tracers
from trimtab.doctor.finding.workloads import Workloads
from trimtab.doctor.judging.chain import Diagnosis, diagnose
from trimtab.doctor.judging.checks import State
from trimtab.doctor.printing import as_data, print_text
from trimtab.operating.store import Stores
from trimtab.output import print_data, remark
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.objects import key_of
from trimtab_scaler.resources.stored import Stored

_AT_ONCE = 16
_MANY = 10


async def visit(stores: Stores, kind: str, name: str, given: Given, output: str | None) -> bool:
    """Whether anything is broken."""
    diagnoses = await diagnose_all(stores, kind, name, given)
    if output:
        print_data(as_data(diagnoses), output)
    elif diagnoses:
        print_text(diagnoses, with_namespaces=not stores.namespace)
    else:
        remark(
            f"No HPAs or Autoscalers in {_place(stores.namespace)}."
            + " -A looks in all." * bool(stores.namespace)
        )
    return any(diagnosis.state is State.BROKEN for diagnosis in diagnoses)


async def diagnose_all(stores: Stores, kind: str, name: str, given: Given) -> list[Diagnosis]:
    lookups = Lookups(stores.kube, stores.clock)
    await lookups.discovery.refresh()
    workloads = Workloads(lookups, stores.namespace)
    chosen = await _choose(workloads, kind, name, stores.namespace)
    slots = asyncio.Semaphore(_AT_ONCE)
    async with AsyncExitStack() as stack:
        tracers = Tracers(lookups, Routes(lookups, stack))
        examiner = Examiner(lookups, workloads, Apis(lookups, given), tracers, len(chosen) > _MANY)

        async def one(kind: str, stored: Stored) -> Diagnosis:
            async with slots:
                return diagnose(await examiner.examine(kind, stored))

        return await asyncio.gather(*(one(*each) for each in chosen))


def _place(namespace: str) -> str:
    return f"namespace {namespace}" if namespace else "any namespace"


async def _choose(workloads: Workloads, kind: str, name: str, namespace: str) -> list[tuple[str, Stored]]:
    found: list[tuple[str, Stored]] = []
    refusals = []
    for each in [kind] if kind else [HPA, AUTOSCALER]:
        listed = await workloads.scalers(each)
        if isinstance(listed, Unknown):
            refusals.append(f"{listed.why}. {listed.remedy}")
        else:
            found += [(each, stored) for stored in listed]
    chosen = [entry for entry in found if name in ("", entry[1].metadata.name)]
    if refusals and not chosen:
        raise TrimtabError(refusals[0])
    if name and not chosen:
        close = get_close_matches(name, [stored.metadata.name for _, stored in found], 1)
        hint = f"Did you mean {close[0]!r}?" if close else "`trimtab doctor -A` looks at them all"
        raise TrimtabError(
            f"no {kind or 'HPA or Autoscaler'} is named {name!r} in {_place(namespace)}. {hint}"
        )
    for refusal in refusals:
        remark(f"Some are left out: {refusal}")
    return sorted(chosen, key=lambda entry: key_of(entry[1]))
