"""`trimtab explain`: getting the leader's latest decision."""

import asyncio
import secrets

from trimtab.operating.autoscalers import Autoscalers
from trimtab.operating.explanation import explanation
from trimtab.operating.output import Table, print_data
from trimtab.operating.report import Report
from trimtab_core.kube.cache import key_of
from trimtab_core.kube.client import KubeError
from trimtab_scaler.resources.autoscaler import REFRESH
from trimtab_scaler.resources.stored import Stored

_WAIT_SECONDS = 3.0
_POLL_SECONDS = 0.1


async def show_explanation(autoscalers: Autoscalers, name: str, form: str | None) -> None:
    stored, why_stored = await _refresh(autoscalers, await autoscalers.find_one(name))
    report = Report.of(stored, autoscalers.clock.now())
    if form:
        print_data(report.data() | {"live": why_stored is None, "notLiveBecause": why_stored}, form)
    else:
        Table().print(explanation(report, why_stored))


async def _refresh(autoscalers: Autoscalers, stored: Stored) -> tuple[Stored, str | None]:
    """The newest object, and if its status is not the leader's answer, why."""
    nonce = secrets.token_hex(8)
    try:
        stored = await autoscalers.annotate(stored, {REFRESH: nonce})
        async with asyncio.timeout(_WAIT_SECONDS):
            # Someone who asks just after us replaces our nonce, and the answer to theirs is as fresh.
            while stored.status.get("refreshed") not in (
                nonce,
                stored.metadata.annotations.get(REFRESH, nonce),
            ):
                await autoscalers.clock.sleep(_POLL_SECONDS)
                stored = await autoscalers.get(*key_of(stored))
    except TimeoutError:
        return (
            stored,
            f"no leader answered in {_WAIT_SECONDS:g} s. Is `trimtab serve` running its replicas role?",
        )
    except KubeError as error:
        if error.code == 404:
            raise
        return stored, f"the leader could not be asked: {error}"
    return stored, None
