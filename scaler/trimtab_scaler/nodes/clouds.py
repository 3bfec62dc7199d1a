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
        now = self._clock.monotonic()
        due = now - known.asked_at >= (_RETRY_SECONDS if known.error else _REFRESH_SECONDS)
        if due or (not known.error and fresh_since is not None and known.asked_at < fresh_since):
            try:
                known.state, known.error = (
                    await self.call(address, lambda cloud: cloud.describe(address.id)),
                    "",
                )
            except ProviderError as error:
                known.error = str(error)
            known.asked_at = self._clock.monotonic()
        return known

    def changed(self, address: Address) -> None:
        self._descriptions[address].asked_at = float("-inf")

    def keep_only(self, addresses: set[Address]) -> None:
        self._descriptions = {a: known for a, known in self._descriptions.items() if a in addresses}
