"""Calls to providers, each bounded in time, and their last answers."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import structlog

from trimtab_core.clock import Clock
from trimtab_scaler.providers.protocol import CloudProvider, GroupState, ProviderError

T = TypeVar("T")
log = structlog.get_logger()

_CALL_SECONDS = 20
_REFRESH_SECONDS = 30
_RETRY_SECONDS = 5


class Address(NamedTuple):
    provider: str
    id: str


@dataclass(slots=True)
class Description:
    state: GroupState | None = None
    """The last good answer, kept through failures."""
    error: str = ""
    asked_at: float = float("-inf")
    retry: asyncio.Task[None] | None = None


class Clouds:
    def __init__(self, providers: Mapping[str, CloudProvider], clock: Clock) -> None:
        self._providers = providers
        self._clock = clock
        self._descriptions: dict[Address, Description] = {}

    async def call(self, address: Address, action: Callable[[CloudProvider], Awaitable[T]]) -> T:
        """Whatever a provider raises becomes a ProviderError, and so stays with its own group."""
        provider = self._providers.get(address.provider)
        if provider is None:
            raise ProviderError(
                f"the provider {address.provider!r} is not on. Add it to nodes.providers in the settings"
            )
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                return await action(provider)
        except ProviderError:
            raise
        except TimeoutError:
            raise ProviderError(f"the provider gave no answer in {_CALL_SECONDS} s") from None
        except Exception as error:
            log.exception("provider failed", provider=address.provider)
            raise ProviderError(
                f"the provider failed with {type(error).__name__}; see trimtab's log"
            ) from None

    async def describe(self, address: Address, fresh_since: float | None) -> Description:
        """Asks again if the last answer is from before `fresh_since`, and otherwise only now and then."""
        known = self._descriptions.setdefault(address, Description())
        age = self._clock.monotonic() - known.asked_at
        if known.error:
            # A provider that hangs holds up the other groups once, and is then retried on the side.
            if age >= _RETRY_SECONDS and (known.retry is None or known.retry.done()):
                known.retry = asyncio.create_task(self._ask(address, known))
        elif age >= _REFRESH_SECONDS or (fresh_since is not None and known.asked_at < fresh_since):
            await self._ask(address, known)
        return known

    async def _ask(self, address: Address, known: Description) -> None:
        try:
            known.state, known.error = await self.call(address, lambda cloud: cloud.describe(address.id)), ""
        except ProviderError as error:
            known.error = str(error)
        known.asked_at = self._clock.monotonic()

    def changed(self, address: Address) -> None:
        self._descriptions[address].asked_at = float("-inf")

    def keep_only(self, addresses: set[Address]) -> None:
        self._descriptions = {a: known for a, known in self._descriptions.items() if a in addresses}
