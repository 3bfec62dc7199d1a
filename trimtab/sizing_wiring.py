"""Building the sizing role from the settings. It is imported only for that role, since it loads numpy."""

from contextlib import AsyncExitStack

from trimtab.registration.webhook import webhook_roles
from trimtab.registration.webhook_registrar import WebhookRegistrar
from trimtab.settings import Settings
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.rewriting import parse_matchers
from trimtab_core.runtime import Role, Runtime
from trimtab_core.serving import Terms
from trimtab_core.tasks import background
from trimtab_scaler.sizing.decide import Pace
from trimtab_scaler.sizing.role import SizingOptions, SizingRole


async def sizing_roles(
    runtime: Runtime,
    settings: Settings,
    prometheus: PrometheusClient,
    address: str,
    terms: Terms,
    stack: AsyncExitStack,
    *,
    period_seconds: float,
) -> dict[str, Role]:
    """The controller, and the webhook if there is one."""
    chosen = settings.sizing
    pace = Pace(chosen.settle_time, chosen.resize_time)
    sizing = SizingRole(
        runtime,
        prometheus,
        SizingOptions(
            period_seconds, chosen.refresh, chosen.history_budget, pace, parse_matchers(chosen.match)
        ),
    )
    await stack.enter_async_context(background(sizing.caches.run()))
    webhook = webhook_roles(runtime, sizing, settings.admission, address, terms)
    if registrar := next((role for role in webhook.values() if isinstance(role, WebhookRegistrar)), None):
        sizing.admission_fault = lambda: registrar.fault
    return {"sizing": sizing, **webhook}
