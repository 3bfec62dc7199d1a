"""`trimtab pause` and `trimtab resume`. They write annotations, never the spec."""

import asyncio
import math
from collections.abc import Callable, Mapping, Sequence

from trimtab.commands.parameters import Kind, Target
from trimtab.operating.phrases import pause_in_full
from trimtab.operating.releasing.owners import is_webhook_released, unmark_owners
from trimtab.operating.report import REPORTS, SIDE_KINDS
from trimtab.operating.store import Chosen, Store, Stores
from trimtab.output import remark, say
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import KubeError
from trimtab_core.times import format_time
from trimtab_scaler.resources.pause import (
    PAUSED,
    PAUSED_REPLICAS,
    PAUSED_UNTIL,
    RELEASED,
    SCALE_DOWN,
    Pause,
    is_released,
)
from trimtab_scaler.resources.stored import Stored

_NO_PAUSE: Mapping[str, str | None] = dict.fromkeys((PAUSED, PAUSED_REPLICAS, PAUSED_UNTIL, RELEASED))


def annotations_for(pause: Pause) -> dict[str, str | None]:
    """All three, so that nothing of an earlier pause is left."""
    return {
        PAUSED: SCALE_DOWN if pause.scale_down_only else "true",
        PAUSED_REPLICAS: None if pause.replicas is None else str(pause.replicas),
        PAUSED_UNTIL: None if pause.until is None else format_time(pause.until),
    }


async def set_pause(
    stores: Stores,
    targets: Sequence[Target],
    *,
    scale_down_only: bool,
    replicas: int | None,
    seconds: float | None,
) -> None:
    chosen, missing = await stores.choose(targets)
    if not chosen:  # whoever asked would go back to bed believing that something was paused
        raise TrimtabError(f"nothing was paused. {missing}")
    if missing:
        remark(missing)
    now = math.ceil(stores.clock.now())
    pause = Pause(scale_down_only, replicas, None if seconds is None else now + math.ceil(seconds))
    for store, stored in chosen:
        if (report := REPORTS[store.resource.kind].of(stored, now)).is_passive:
            remark(
                f"{store.title(stored)} is in {report.mode} mode, where it changes nothing, paused or not."
            )
        elif is_released(stored.metadata.annotations):
            remark(f"{store.title(stored)} is released, so trimtab changes nothing, paused or not.")

    def effect(store: Store) -> str:
        return f": {pause_in_full(pause, now, REPORTS[store.resource.kind].pause_holds)}"

    await _annotate_each(chosen, annotations_for(pause), "paused", effect)
    if _has_sizer(chosen):
        remark("Meanwhile, a new pod gets its template's requests, even a size that was OOM-killed.")
    for store, _ in await _left_out(stores, targets):
        remark(
            f"{_plural(store).capitalize()} were left as they are. {_for_all('pause', store)} pauses those."
        )


async def end_pause(stores: Stores, targets: Sequence[Target]) -> None:
    had_owners = not stores.namespace and await unmark_owners(stores, targets)
    try:
        chosen, missing = await stores.choose(targets)
    except KubeError as error:
        if had_owners and error.code == 404:  # the adapter alone needs no CRD
            return
        raise
    paused = [(store, stored) for store, stored in chosen if _has_pause(stored)]
    if missing:
        remark(missing)
    if all(target.name for target in targets):
        for store, stored in chosen:
            if not _has_pause(stored):
                remark(f"{store.title(stored)} was not paused.")
    elif chosen and not paused:
        remark(f"No {_kinds(chosen, ' or ')} was paused.")
    await _annotate_each(paused, _NO_PAUSE, "resumed")
    if _has_sizer(paused) and await is_webhook_released(stores):
        remark(
            "The webhook is still released, so new pods are not sized. Run: trimtab resume sizers --all -A"
        )
    for store, objects in await _left_out(stores, targets):
        if any(map(_has_pause, objects)):
            remark(f"Some {_plural(store)} are still paused. {_for_all('resume', store)} resumes those.")


def _has_pause(stored: Stored) -> bool:
    return bool(stored.metadata.annotations.keys() & _NO_PAUSE.keys())


def _kinds(chosen: Chosen, joint: str) -> str:
    return joint.join(dict.fromkeys(store.resource.kind for store, _ in chosen))


def _has_sizer(chosen: Chosen) -> bool:
    return any(store.resource.kind == Kind.SIZER for store, _ in chosen)


async def _left_out(stores: Stores, targets: Sequence[Target]) -> list[tuple[Store, list[Stored]]]:
    """`--all` reads as if it meant everything in the namespace, and with -A, in the cluster."""
    if Target(Kind.AUTOSCALER) not in targets:
        return []
    kinds = (kind for kind in SIDE_KINDS if Target(kind) not in targets)
    within = [kind for kind in kinds if stores.of(kind).namespace == stores.namespace]
    return [(stores.of(kind), found) for kind in within if (found := await stores.visible(kind))]


def _plural(store: Store) -> str:
    return REPORTS[store.resource.kind].plural


def _for_all(command: str, store: Store) -> str:
    where = " -A" if store.spans_namespaces else store.namespace and f" -n {store.namespace}"
    return f"`trimtab {command} {store.resource.plural} --all{where}`"


async def _annotate_each(
    chosen: Chosen,
    annotations: Mapping[str, str | None],
    done: str,
    detail: Callable[[Store], str] = lambda _: "",
) -> None:
    """One failure does not stop the others."""

    async def annotate(store: Store, stored: Stored) -> bool:
        try:
            await store.annotate(stored, annotations)
        except KubeError as error:
            if len(chosen) == 1:
                raise
            remark(f"{store.title(stored)}: {error}")
            return False
        say(f"{store.title(stored)} {done}{detail(store)}")
        return True

    outcomes = await asyncio.gather(*(annotate(*each) for each in chosen))
    if not all(outcomes):
        raise TrimtabError(
            f"{outcomes.count(False)} of {len(chosen)} {_kinds(chosen, 's and ')}s were not {done}"
        )
