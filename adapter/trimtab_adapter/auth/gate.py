"""Who a request is from, and whether it may pass."""

from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from multidict import MultiMapping

from trimtab_adapter.auth.reviews import Reviews
from trimtab_adapter.auth.trust import Peer
from trimtab_adapter.auth.user import ANONYMOUS, UNAUTHENTICATED, Access, User
from trimtab_core.errors import TrimtabError

OPEN_PATHS = ("/healthz", "/readyz", "/livez")
_SERVICE_ACCOUNT = "system:serviceaccount:"


class Unauthorized(TrimtabError):
    pass


class Forbidden(TrimtabError):
    pass


class Gate:
    def __init__(self, reviews: Reviews, open_paths: Sequence[str] = OPEN_PATHS) -> None:
        self._reviews = reviews
        self._open_paths = frozenset(open_paths)
        self._open_prefixes = tuple(path[:-1] for path in open_paths if path.endswith("*"))

    async def admit(self, peer: Peer, headers: MultiMapping[str], access: Access) -> None:
        if access.path and (access.path in self._open_paths or access.path.startswith(self._open_prefixes)):
            return
        # The API server has authorised what it passes on. If discovery had to wait for a review as well, a
        # fault in those would block the deletion of every namespace.
        if peer.is_proxy and _is_discovery(access.path) and _first(headers, peer.trust.user_headers):
            return
        user = await self._authenticate(peer, headers)
        if "Impersonate-User" in headers:
            user = await self._impersonate(user, headers)
        await self._require(user, access)

    async def _authenticate(self, peer: Peer, headers: MultiMapping[str]) -> User:
        trust = peer.trust
        if peer.is_proxy and (name := _first(headers, trust.user_headers)):
            groups = tuple(group for header in trust.group_headers for group in headers.getall(header, ()))
            uid = _first(headers, trust.uid_headers)
            return User(name, groups, uid, _extras(headers, trust.extra_prefixes)).authenticated()
        if peer.user:
            return peer.user
        scheme, _, token = headers.get("Authorization", "").strip().partition(" ")
        has_token = scheme.lower() == "bearer" and bool(token)
        if has_token and token.isascii() and (user := await self._reviews.token_user(token)):
            return user
        if has_token or peer.presented:
            raise Unauthorized("Unauthorized")
        return ANONYMOUS

    async def _impersonate(self, actor: User, headers: MultiMapping[str]) -> User:
        target = User(
            headers["Impersonate-User"],
            tuple(headers.getall("Impersonate-Group", ())),
            headers.get("Impersonate-Uid", ""),
            _extras(headers, ("Impersonate-Extra-",)),
        )
        for access in _impersonation_rights(target):
            await self._require(actor, access)
        if target.name == ANONYMOUS.name:
            return target._replace(groups=(*target.groups, UNAUTHENTICATED))
        if (account := _service_account(target.name)) and not target.groups:
            target = target._replace(
                groups=("system:serviceaccounts", f"system:serviceaccounts:{account[0]}")
            )
        return target.authenticated()

    async def _require(self, user: User, access: Access) -> None:
        if not await self._reviews.allows(user, access):
            raise Forbidden(_refusal(user, access))


def _is_discovery(path: str) -> bool:
    return f"{path}/".startswith(("/apis/", "/openapi/"))


def _first(headers: MultiMapping[str], names: Sequence[str]) -> str:
    return next(filter(None, map(headers.get, names)), "")


def _extras(headers: MultiMapping[str], prefixes: Sequence[str]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    extras: dict[str, tuple[str, ...]] = {}
    for prefix in map(str.lower, prefixes):
        for header, value in headers.items():
            if header.lower().startswith(prefix):
                key = unquote(header[len(prefix) :].lower())
                extras[key] = (*extras.get(key, ()), value)
    return tuple(sorted(extras.items()))


def _service_account(user_name: str) -> tuple[str, str] | None:
    namespace, _, name = user_name.removeprefix(_SERVICE_ACCOUNT).partition(":")
    return (namespace, name) if user_name.startswith(_SERVICE_ACCOUNT) and namespace and name else None


def _impersonation_rights(target: User) -> Iterator[Access]:
    right = Access("impersonate")
    if account := _service_account(target.name):
        yield right._replace(resource="serviceaccounts", namespace=account[0], name=account[1])
    else:
        yield right._replace(resource="users", name=target.name)
    for group in target.groups:
        yield right._replace(resource="groups", name=group)
    right = right._replace(group="authentication.k8s.io")
    if target.uid:
        yield right._replace(resource="uids", name=target.uid)
    for key, values in target.extra:
        for value in values:
            yield right._replace(resource="userextras", subresource=key, name=value)


def _refusal(user: User, access: Access) -> str:
    """Worded as the API server words it, since people search for these messages."""
    cannot = f'User "{user.name}" cannot {access.verb}'
    if access.path:
        return f'forbidden: {cannot} path "{access.path}"'
    subject = ".".join(filter(None, (access.resource, access.group))) + (access.name and f' "{access.name}"')
    resource = "/".join(filter(None, (access.resource, access.subresource)))
    scope = f'in the namespace "{access.namespace}"' if access.namespace else "at the cluster scope"
    return f'{subject} is forbidden: {cannot} resource "{resource}" in API group "{access.group}" {scope}'
