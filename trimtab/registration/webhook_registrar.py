"""The loop that keeps the MutatingWebhookConfiguration, and decides when a certificate may be served.

As with the APIServices, every replica runs it, with no Lease.
"""

from contextlib import suppress

import structlog
from prometheus_client import Gauge

from trimtab.registration.apis import LABELS, RELEASED
from trimtab.registration.identity import Identity, IdentitySource
from trimtab.registration.named import NamedObject, Overtaken
from trimtab.registration.owner import Owner
from trimtab.registration.rotation import Rotation
from trimtab.registration.webhook_plan import (
    CONFIGURATIONS,
    Configuration,
    Json,
    namespaces_of,
    secret_path,
    wanted_webhook,
)
from trimtab.registration.webhook_settings import AdmissionSettings
from trimtab_core.errors import TrimtabError
from trimtab_core.runner import Runner
from trimtab_core.runtime import Runtime
from trimtab_core.tasks import background
from trimtab_scaler.sizing.admission_server import AdmissionServer

log = structlog.get_logger()

_RECHECK_SECONDS = 60.0
_AFTER_WRITE_SECONDS = 0.25
"""The least time between writes, in case something keeps undoing them."""


class WebhookRegistrar:
    def __init__(
        self,
        runtime: Runtime,
        settings: AdmissionSettings,
        owner: Owner,
        source: IdentitySource,
        server: AdmissionServer,
    ) -> None:
        self._clock = runtime.clock
        self._owner = owner
        self._source = source
        self._server = server
        namespace = runtime.kube.cluster.namespace
        self._service = {"namespace": namespace, "name": settings.service, "port": settings.port}
        self._object = NamedObject(runtime.kube.lane(), CONFIGURATIONS, settings.name)
        self._rotation = Rotation(settings.overlap)
        self._presented: Identity | None = None
        self._runner: Runner[str] = Runner(
            "webhook", self._reconcile, clock=runtime.clock, metrics=runtime.runner_metrics
        )
        self.fault: str | None = "the webhook is starting"
        """Why the API server may not be calling the webhook."""
        Gauge(
            "trimtab_webhook_registered",
            "1 while the admission webhook is registered, with this process's authority.",
            registry=runtime.registry,
        ).set_function(lambda: self.fault is None)

    def unready_reason(self) -> str | None:
        return None if self._presented else self.fault

    async def run(self) -> None:
        def wake() -> None:
            self._runner.wake(self._object.name)

        self._server.on_namespaces_change(wake)
        async with background(
            self._source.run(wake),
            self._owner.watch(self._clock, wake),
            self._object.watch(self._clock, wake),
        ):
            await self._runner.run([self._object.name])

    async def _reconcile(self, _name: str) -> float | None:
        try:
            identity = self._source.current()
        except TrimtabError as error:
            self.fault = f"the webhook has no certificate: {error}"
            return 1
        try:
            return await self._keep(identity)
        except TrimtabError as error:
            self.fault = f"cannot keep the MutatingWebhookConfiguration {self._object.name}: {error}"
            raise TrimtabError(self.fault) from None

    async def _keep(self, identity: Identity) -> float:
        found = await self._object.read(Configuration)
        self._rotate(identity, found)
        present = found.webhook if found else {}
        known = self._server.namespaces()
        namespaces = namespaces_of(present) if known is None else known
        bundle = self._rotation.bundle(self._rotation.seen)
        path = self._server.path = secret_path(present, self._server.path)
        wanted = wanted_webhook(present, self._service | {"path": path}, bundle, namespaces)
        if found and found.webhooks == (wanted,):
            self.fault = None
            if known is None:
                return 1
            due = self._rotation.due
            return _RECHECK_SECONDS if due is None else min(due - self._clock.monotonic(), _RECHECK_SECONDS)
        with suppress(Overtaken):
            if found:
                await self._object.patch(found.metadata, {"webhooks": [wanted]})
            elif not await self._create(wanted):
                return _RECHECK_SECONDS
            log.info("registered the webhook", name=self._object.name, namespaces=len(namespaces))
        await self._clock.sleep(_AFTER_WRITE_SECONDS)
        return 0

    def _rotate(self, identity: Identity, found: Configuration | None) -> None:
        bundles = [found.authorities] if found else []
        self._rotation = self._rotation.advance(identity.authorities, bundles, self._clock.monotonic())
        if self._rotation.serving == identity.authorities and self._presented is not identity:
            self._server.present(identity.key_pair())
            self._presented = identity
            log.info("the webhook serves a new certificate")

    async def _create(self, webhook: Json) -> bool:
        ownership = await self._owner.read()
        if ownership is None or ownership.released:
            state = f"has the annotation {RELEASED}" if ownership else "is gone"
            self.fault = f"the webhook is not registered while the ClusterRole {self._owner.name} {state}"
            log.warning(self.fault)
            return False
        metadata = {"labels": LABELS, "ownerReferences": ownership.references}
        await self._object.create({"metadata": metadata, "webhooks": [webhook]})
        return True
