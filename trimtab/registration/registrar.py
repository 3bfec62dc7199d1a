"""The loop that publishes the authority, serves its certificate, and keeps the APIServices.

Every replica runs it, with no Lease: each write names the version that it was decided on. Watches only wake
the loop. A pass reads afresh, since caches of separate objects could show a group as it never was.
"""

from collections.abc import Callable, Mapping
from functools import partial

import structlog
from prometheus_client import Gauge

from trimtab.registration.apis import PREVIOUS_SPEC, RELEASED, Api, Version, versions_of
from trimtab.registration.identity import Authorities, Identity, IdentitySource
from trimtab.registration.named import NamedObject, Overtaken
from trimtab.registration.owner import Owner
from trimtab.registration.plan import Action, ApiService, Step, Wishes, plan
from trimtab.registration.rotation import Rotation
from trimtab.settings import RegistrationSettings
from trimtab_adapter.role import AdapterRole
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.resources import API_SERVICES
from trimtab_core.runner import Runner
from trimtab_core.runtime import Runtime
from trimtab_core.tasks import background

log = structlog.get_logger()

Group = Mapping[Version, ApiService | None]

_KEY = "apiservices"
_RECHECK_SECONDS = 60.0
_SOON_SECONDS = 0.25
"""Also the least time between rounds of writes, in case something keeps undoing them."""


class Registrar:
    def __init__(
        self,
        runtime: Runtime,
        settings: RegistrationSettings,
        namespace: str,
        owner: Owner,
        source: IdentitySource,
        adapter: AdapterRole,
    ) -> None:
        self._clock = runtime.clock
        self._owner = owner
        self._source = source
        self._adapter = adapter
        self._wishes = {
            api: Wishes(namespace, settings.service, settings.port, owner.name, api in settings.take_over)
            for api in settings.apis
        }
        kube = runtime.kube.lane()
        self._objects = {
            version: NamedObject(kube, API_SERVICES, version.name)
            for api in settings.apis
            for version in versions_of(api)
        }
        self._rotation = Rotation(settings.overlap)
        self._presented: Identity | None = None
        self._fault = "its authority is not in every caBundle yet"
        self._said: dict[str, str] = {}
        self._runner: Runner[str] = Runner(
            "registration", self._reconcile, clock=runtime.clock, metrics=runtime.runner_metrics
        )
        self._held = Gauge(
            "trimtab_api_service_held",
            "1 while an APIService that trimtab is set to register points at it.",
            ["api_service"],
            registry=runtime.registry,
        )

    def unready_reason(self) -> str | None:
        if self._presented:
            return None
        try:
            self._source.current()
        except TrimtabError as error:
            return f"no serving certificate: {error}"
        return f"no serving certificate: {self._fault}"

    async def run(self) -> None:
        wake: Callable[[], None] = partial(self._runner.wake, _KEY)
        watches = (each.watch(self._clock, wake) for each in self._objects.values())
        async with background(self._source.run(wake), self._owner.watch(self._clock, wake), *watches):
            await self._runner.run([_KEY])

    async def _reconcile(self, _key: str) -> float | None:
        try:
            identity = self._source.current()
        except TrimtabError:
            return None  # the source says why, and wakes us
        faults: list[str] = []
        groups = await self._read_groups(faults)
        self._rotate(identity, groups)
        # An APIService with nothing behind it fails discovery for the whole cluster.
        serving = self._adapter.unready_reason() is None
        claim_for = await self._claim_for(faults) if serving else None
        busy = not serving
        for api, group in groups.items():
            steps = plan(group, self._wishes[api], self._rotation, claim_for)
            busy |= bool(steps)
            await self._carry_out(steps, group, faults)
            self._report(api, group, settled=serving and not steps)
        if busy:
            await self._clock.sleep(_SOON_SECONDS)
        if faults:
            self._fault = "; ".join(faults)
            raise TrimtabError(self._fault)
        if busy:
            return 0
        due = self._rotation.due
        return _RECHECK_SECONDS if due is None else min(due - self._clock.monotonic(), _RECHECK_SECONDS)

    async def _read_groups(self, faults: list[str]) -> dict[Api, Group]:
        groups: dict[Api, Group] = {}
        for api in self._wishes:
            versions = versions_of(api)
            try:
                # The newest first: if it went because an older one was handed back, we then see that too.
                found = {each: await self._objects[each].read(ApiService) for each in reversed(versions)}
                groups[api] = {each: found[each] for each in versions}
            except TrimtabError as error:
                faults.append(str(error))
        return groups

    def _rotate(self, identity: Identity, groups: Mapping[Api, Group]) -> None:
        bundles: list[Authorities] = [
            found.authorities
            for api, group in groups.items()
            for found in group.values()
            if found and found.holder == self._wishes[api].holder
        ]
        if len(groups) < len(self._wishes):
            bundles.append(frozenset())  # what could not be read may lack anything
        self._rotation = self._rotation.advance(identity.authorities, bundles, self._clock.monotonic())
        if self._rotation.serving == identity.authorities and self._presented is not identity:
            self._adapter.tls.present(identity.key_pair())
            self._presented = identity
            log.info("serving a new certificate")

    async def _claim_for(self, faults: list[str]) -> tuple[object, ...] | None:
        try:
            ownership = await self._owner.read()
        except TrimtabError as error:
            faults.append(str(error))
            return None
        if ownership and not ownership.released:
            self._say_once("owner", "")
            return ownership.references
        state = f"has the annotation {RELEASED}" if ownership else "is gone"
        self._say_once(
            "owner",
            f"no APIService is created or taken over while the ClusterRole {self._owner.name} {state}",
        )
        return None

    async def _carry_out(self, steps: list[Step], group: Group, faults: list[str]) -> None:
        for step in steps:
            target, found = self._objects[step.version], group[step.version]
            try:
                if found is None:
                    await target.create(step.fields)
                elif step.action is Action.DELETE:
                    await target.delete(found.metadata)
                else:
                    await target.patch(found.metadata, step.fields)
            except Overtaken:
                return
            except TrimtabError as error:
                faults.append(f"cannot write the APIService {target.name}: {error}")
                return
            log.info(step.action.value, api_service=target.name)

    def _report(self, api: Api, group: Group, *, settled: bool) -> None:
        wishes = self._wishes[api]
        for version, found in group.items():
            self._held.labels(version.name).set(found is not None and found.holder == wishes.holder)
        theirs = [found for found in group.values() if found and found.holder != wishes.holder]
        if not theirs:
            self._say_once(api, "")
        elif settled:
            fixes = [] if wishes.take_over else [f"add {api} to registration.takeOver"]
            if names := " ".join(found.metadata.name for found in theirs if found.was_taken):
                fixes.append(f"run: kubectl annotate apiservice {names} {PREVIOUS_SPEC}-")
            held = f"leaving the {api} metrics API alone: {theirs[0].holder} holds {theirs[0].metadata.name}"
            self._say_once(api, f"{held}. To take it over, {' and '.join(fixes)}" if fixes else held)

    def _say_once(self, subject: str, message: str) -> None:
        if message and message != self._said.get(subject):
            log.warning(message)
        self._said[subject] = message
