"""Calls to providers, each bounded in time, and their last answers. No group's call holds up another's."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Set
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

import structlog

from trimtab_core.backoff import Backoff
from trimtab_core.clock import Clock
from trimtab_core.kube.writer import NotLeading
from trimtab_scaler.providers.answers import checked_state
from trimtab_scaler.providers.protocol import CloudProvider, GroupState, ProviderError, Refused, Throttled

T = TypeVar("T")
log = structlog.get_logger()

_CALL_SECONDS = 20
_LONGEST_THROTTLE_SECONDS = 900
_RETRY = Backoff(1.0, 4.0)
_RETRY_IN_VAIN = Backoff(2.0, 60.0)
"""For a call that the cloud has refused, or that achieves nothing."""
_NEVER = float("-inf")


class Address(NamedTuple):
    provider: str
    id: str


@dataclass(slots=True)
class Listing:
    state: GroupState | None = None
    """The last good answer, kept through failures."""
    error: str = ""
    asked_at: float = _NEVER
    changed_at: float = _NEVER
    asking: asyncio.Task[None] | None = None
    failures: dict[str, tuple[int, float]] = field(default_factory=dict)
    """For each kind of call, how many have failed in a row, and when the next may be made."""


class Clouds:
    def __init__(
        self, providers: Mapping[str, CloudProvider], clock: Clock, on_news: Callable[[], None]
    ) -> None:
        self.providers = providers
        self._clock = clock
        self._turn = asyncio.Lock()
        self._on_news = on_news
        self._listings: dict[Address, Listing] = {}

    async def call(self, name: str, action: Callable[[CloudProvider], Awaitable[T]]) -> T:
        """Whatever a provider raises becomes a ProviderError, and so stays with its own group."""
        provider = self.providers.get(name)
        if provider is None:
            raise ProviderError(f"the provider {name!r} is not on. Add it to nodes.providers in the settings")
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                return await action(provider)
        except (ProviderError, NotLeading):
            raise
        except TimeoutError:
            raise ProviderError(f"the provider gave no answer in {_CALL_SECONDS} s") from None
        except Exception as error:
            log.exception("provider failed", provider=name)
            raise ProviderError(
                f"the provider failed with {type(error).__name__}; see trimtab's log"
            ) from None

    def listing(self, address: Address, max_age: float) -> Listing:
        """Never waits. If the answer is older than `max_age`, or than our last change, another is on its
        way."""
        listing = self._listings.setdefault(address, Listing())
        wants_another = listing.error or not self.is_fresh(listing, max_age)
        if wants_another and listing.asking is None and self.may(address, "describe"):
            listing.asking = asyncio.create_task(self._ask(address, listing))
        return listing

    def is_fresh(self, listing: Listing, max_age: float) -> bool:
        return listing.asked_at > listing.changed_at and self._clock.monotonic() - listing.asked_at <= max_age

    def may(self, address: Address, kind: str) -> bool:
        return self._clock.monotonic() >= self._listings[address].failures.get(kind, (0, _NEVER))[1]

    def _hold_off(self, listing: Listing, kind: str, error: ProviderError | None = None) -> None:
        failures = listing.failures
        count = failures.get(kind, (0, _NEVER))[0] + 1
        asked = min(error.retry_after, _LONGEST_THROTTLE_SECONDS) if isinstance(error, Throttled) else 0
        retry = _RETRY_IN_VAIN if error is None or isinstance(error, Refused) else _RETRY
        failures[kind] = count, self._clock.monotonic() + max(asked, retry.delay(count))

    async def change(
        self, address: Address, kind: str, action: Callable[[CloudProvider], Awaitable[None]]
    ) -> None:
        listing = self._listings.get(address) or Listing()
        try:
            await self.call(address.provider, action)
            # A cancel that achieves nothing succeeds too, and must not be sent on every pass.
            if kind != "cancel":
                listing.failures.pop(kind, None)
            else:
                self._hold_off(listing, kind)
        except ProviderError as error:
            self._hold_off(listing, kind, error)
            raise
        finally:
            # Looked up again, since the NodeGroup may have been deleted and made anew meanwhile.
            self._listings.get(address, listing).changed_at = self._clock.monotonic()

    def keep_only(self, addresses: Set[Address]) -> Set[Address]:
        """Gives those that are new."""
        for address in self._listings.keys() - addresses:
            if asking := self._listings.pop(address).asking:
                asking.cancel()
        return addresses - self._listings.keys()

    async def _ask(self, address: Address, listing: Listing) -> None:
        async with self._turn:  # or every request would be built in one turn of the loop
            await asyncio.sleep(0)
        started, before = self._clock.monotonic(), (listing.state, listing.error)
        try:
            listing.state = await self.call(address.provider, partial(_describe, address.id))
            listing.error = ""
            listing.failures.pop("describe", None)
        except ProviderError as error:
            listing.error = str(error)
            self._hold_off(listing, "describe", error)
        finally:
            listing.asking = None
        # A slow answer is as fresh as its end, unless it set out before our last change.
        listing.asked_at = self._clock.monotonic() if started > listing.changed_at else started
        if before != (listing.state, listing.error):
            self._on_news()


async def _describe(group: str, cloud: CloudProvider) -> GroupState:
    return checked_state(await cloud.describe(group))
