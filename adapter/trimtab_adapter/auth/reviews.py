"""Asking the API server whose token this is, and whether a user may do something."""

import hashlib
from dataclasses import dataclass

import msgspec

from trimtab_adapter.auth.user import Access, User
from trimtab_adapter.seats import Seats
from trimtab_core.backoff import Backoff
from trimtab_core.clock import Clock
from trimtab_core.expiring import ExpiringCache
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.objects import Slim

_CAPACITY = 8192
_TRIES = 3
_NOBODY = User("")
_BACKOFF = Backoff(0.1, 1.0)


@dataclass(frozen=True, slots=True)
class ReviewLifetimes:
    """For how many seconds each kind of answer is reused."""

    token: float = 10.0
    allowed: float = 10.0
    denied: float = 10.0


class _UserInfo(Slim, frozen=True):
    username: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, tuple[str, ...]] = {}


class _Status(Slim, frozen=True):
    authenticated: bool = False
    user: _UserInfo = _UserInfo()
    allowed: bool = False


class _Review(Slim, frozen=True):
    status: _Status = _Status()


def _digest(question: object) -> bytes:
    """A key of fixed size, whatever the client sent, and one that gives no token away."""
    return hashlib.sha256(msgspec.msgpack.encode(question)).digest()


class Reviews:
    """A review that fails raises KubeError. It never grants anything, and is not remembered."""

    def __init__(
        self, authenticator: KubeClient, authorizer: KubeClient, clock: Clock, lifetimes: ReviewLifetimes
    ) -> None:
        self._authenticator = authenticator.lane()
        self._authorizer = authorizer.lane()
        self._clock = clock
        self._lifetimes = lifetimes
        self._tokens: ExpiringCache[bytes, User] = ExpiringCache(clock, capacity=_CAPACITY)
        self._verdicts: ExpiringCache[bytes, bool] = ExpiringCache(clock, capacity=_CAPACITY)
        # All unknown tokens are one flow, and each user is another, so strangers cannot crowd out the HPA.
        self._seats = Seats(clock, "reviews", seats=32, places=256)

    async def token_user(self, token: str) -> User | None:
        key = _digest(token)
        if (user := self._tokens.get(key)) is None:
            async with self._seats.seat(None):
                user = await self._tokens.get_or_fetch(
                    key, lambda: self._ask_user(token), lambda _: self._lifetimes.token
                )
        return None if user is _NOBODY else user

    async def _ask_user(self, token: str) -> User:
        status = await self._review(
            self._authenticator, "/apis/authentication.k8s.io/v1/tokenreviews", {"token": token}
        )
        user = status.user
        found = User(user.username, user.groups, user.uid, tuple(sorted(user.extra.items())))
        return found.authenticated() if status.authenticated else _NOBODY

    async def allows(self, user: User, access: Access) -> bool:
        if "system:masters" in user.groups:
            return True
        try:
            key = _digest((user, access))
        except UnicodeEncodeError:
            return False  # the API server could not be asked about such a name
        if (known := self._verdicts.get(key)) is not None:
            return known
        async with self._seats.seat(user.name):
            return await self._verdicts.get_or_fetch(
                key,
                lambda: self._ask_allowed(user, access),
                lambda allowed: self._lifetimes.allowed if allowed else self._lifetimes.denied,
            )

    async def _ask_allowed(self, user: User, access: Access) -> bool:
        attributes = {name: value for name, value in access._asdict().items() if value}
        spec = {
            "user": user.name,
            "uid": user.uid,
            "groups": user.groups,
            "extra": dict(user.extra),
            "nonResourceAttributes" if access.path else "resourceAttributes": attributes,
        }
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return (await self._review(self._authorizer, path, spec)).allowed

    async def _review(self, kube: KubeClient, path: str, spec: object) -> _Status:
        request, failures = Request("POST", path, {"spec": spec}, timeout_seconds=3), 0
        while True:
            try:
                return (await kube.send(request)).decode(_Review).status
            except KubeError as error:
                failures += 1
                if failures == _TRIES or (0 < error.code < 500 and error.code != 429):
                    raise
            await self._clock.sleep(_BACKOFF.delay(failures))
