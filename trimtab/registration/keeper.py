"""Keeping a certificate authority in a Secret. Every replica does, and the first write wins."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import structlog

from trimtab.registration.apis import LABELS
from trimtab.registration.authority import Replace, fresh_data, renewal_time, review
from trimtab.registration.identity import Identity
from trimtab.registration.named import NamedObject, Overtaken
from trimtab.registration.owner import Owner
from trimtab_core.certificates import KeyPair, new_server_certificate
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.objects import Naming, Slim
from trimtab_core.kube.resources import Resource
from trimtab_core.runner import Runner
from trimtab_core.runtime import Runtime
from trimtab_core.tasks import background
from trimtab_core.times import to_datetime

log = structlog.get_logger()

_SECRETS = Resource("", "v1", "secrets", "Secret")
_RECHECK_SECONDS = 60.0
_AFTER_WRITE_SECONDS = 0.25


class _Secret(Slim, frozen=True):
    metadata: Naming
    data: dict[str, bytes] = {}


class AuthorityKeeper:
    def __init__(
        self, runtime: Runtime, namespace: str, name: str, owner: Owner, hosts: Sequence[str]
    ) -> None:
        self._clock = runtime.clock
        self._secret = NamedObject(runtime.kube.lane(), _SECRETS, name, namespace)
        self._owner = owner
        self._hosts = hosts
        self._runner: Runner[str] = Runner(
            "authority", self._reconcile, clock=runtime.clock, metrics=runtime.runner_metrics
        )
        self._identity: Identity | None = None
        self._fault = "not read yet"
        self._on_change: Callable[[], None] = lambda: None

    def current(self) -> Identity:
        if self._identity is None:
            raise TrimtabError(f"the Secret {self._secret.namespace}/{self._secret.name}: {self._fault}")
        return self._identity

    async def run(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        async with background(self._secret.watch(self._clock, partial(self._runner.wake, self._secret.name))):
            await self._runner.run([self._secret.name])

    async def _reconcile(self, _name: str) -> float:
        try:
            secret, now = await self._secret.read(_Secret), self._clock.now()
            verdict = review(secret.data if secret else {}, now)
            if isinstance(verdict, Replace):
                with suppress(Overtaken):
                    await self._store(secret, fresh_data(now))
                    log.info("made a certificate authority", secret=self._secret.name, reason=verdict.reason)
                await self._clock.sleep(_AFTER_WRITE_SECONDS)
                return 0
        except TrimtabError as error:
            self._fault = str(error)
            raise
        self._adopt(verdict)
        return min(renewal_time(verdict) - now, _RECHECK_SECONDS)

    async def _store(self, secret: _Secret | None, data: dict[str, bytes]) -> None:
        if secret:
            await self._secret.patch(secret.metadata, {"data": data})
        elif ownership := await self._owner.read():
            metadata = {"labels": LABELS, "ownerReferences": ownership.references}
            await self._secret.create({"metadata": metadata, "data": data})
        else:
            raise TrimtabError(
                f"not creating it, since its owner is gone. Create the ClusterRole {self._owner.name}, "
                "or change `owner` in the settings"
            )

    def _adopt(self, authority: KeyPair) -> None:
        def issue() -> bytes:
            pair = new_server_certificate(authority, self._hosts, to_datetime(self._clock.now()))
            return pair.certificate_pem + pair.key_pem

        authorities = frozenset([authority.certificate_pem])
        if self._identity is None or self._identity.authorities != authorities:
            self._identity = Identity(authorities, issue)
            self._on_change()
