"""`trimtab pause` and `trimtab resume`. They write annotations, never the spec."""

import asyncio
import math
from collections.abc import Mapping, Sequence

from trimtab.operating.autoscalers import Autoscalers
from trimtab.operating.output import remark, say
from trimtab.operating.phrases import pause_in_full
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import KubeError
from trimtab_core.mode import Mode
from trimtab_core.times import format_time
from trimtab_scaler.resources.pause import PAUSED, PAUSED_REPLICAS, PAUSED_UNTIL, SCALE_DOWN, Pause
from trimtab_scaler.resources.stored import Stored

_NO_PAUSE: Mapping[str, str | None] = dict.fromkeys((PAUSED, PAUSED_REPLICAS, PAUSED_UNTIL))


def annotations_for(pause: Pause) -> dict[str, str | None]:
    """All three, so that nothing of an earlier pause is left."""
    return {
        PAUSED: SCALE_DOWN if pause.scale_down_only else "true",
        PAUSED_REPLICAS: None if pause.replicas is None else str(pause.replicas),
        PAUSED_UNTIL: None if pause.until is None else format_time(pause.until),
    }


async def set_pause(
    autoscalers: Autoscalers,
    names: Sequence[str],
    *,
    scale_down_only: bool,
    replicas: int | None,
    seconds: float | None,
) -> None:
    chosen = await _choose(autoscalers, names)
    if not chosen:  # whoever asked would go back to bed believing that something was paused
        raise TrimtabError(f"nothing was paused. {autoscalers.none_found}")
    now = math.ceil(autoscalers.clock.now())
    pause = Pause(scale_down_only, replicas, None if seconds is None else now + math.ceil(seconds))
    for stored in chosen:
        if stored.spec.get("mode") == Mode.OBSERVE:
            remark(
                f"{autoscalers.title(stored)} is in Observe mode, so a pause does not affect its workload."
            )
    await _annotate_each(
        autoscalers, chosen, annotations_for(pause), "paused", f": {pause_in_full(pause, now)}"
    )


async def end_pause(autoscalers: Autoscalers, names: Sequence[str]) -> None:
    chosen = await _choose(autoscalers, names)
    paused = [stored for stored in chosen if stored.metadata.annotations.keys() & _NO_PAUSE.keys()]
    if not chosen:
        remark(autoscalers.none_found)
    elif names:
        for stored in chosen:
            if stored not in paused:
                remark(f"{autoscalers.title(stored)} was not paused.")
    elif not paused:
        remark("No Autoscaler was paused.")
    await _annotate_each(autoscalers, paused, _NO_PAUSE, "resumed")


async def _choose(autoscalers: Autoscalers, names: Sequence[str]) -> list[Stored]:
    """Every name is checked before anything is written."""
    if not names:
        return await autoscalers.find(())
    return [await autoscalers.find_one(name) for name in dict.fromkeys(names)]


async def _annotate_each(
    autoscalers: Autoscalers,
    chosen: Sequence[Stored],
    annotations: Mapping[str, str | None],
    done: str,
    detail: str = "",
) -> None:
    """One failure does not stop the others."""

    async def annotate(stored: Stored) -> bool:
        try:
            await autoscalers.annotate(stored, annotations)
        except KubeError as error:
            if len(chosen) == 1:
                raise
            remark(f"{autoscalers.title(stored)}: {error}")
            return False
        say(f"{autoscalers.title(stored)} {done}{detail}")
        return True

    outcomes = await asyncio.gather(*map(annotate, chosen))
    if not all(outcomes):
        raise TrimtabError(f"{outcomes.count(False)} of {len(chosen)} Autoscalers were not {done}")
