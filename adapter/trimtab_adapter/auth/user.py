"""Who is asking, and for what."""

from typing import NamedTuple

AUTHENTICATED = "system:authenticated"
UNAUTHENTICATED = "system:unauthenticated"


class User(NamedTuple):
    name: str
    groups: tuple[str, ...] = ()
    uid: str = ""
    extra: tuple[tuple[str, tuple[str, ...]], ...] = ()

    def authenticated(self) -> "User":
        """With the group that the API server gives to everyone who has signed in."""
        if self.name == ANONYMOUS.name or AUTHENTICATED in self.groups or UNAUTHENTICATED in self.groups:
            return self
        return User(self.name, (*self.groups, AUTHENTICATED), self.uid, self.extra)


ANONYMOUS = User("system:anonymous", (UNAUTHENTICATED,))


class Access(NamedTuple):
    """A verb on a resource, or else on a path."""

    verb: str
    path: str = ""
    group: str = ""
    version: str = ""
    namespace: str = ""
    resource: str = ""
    name: str = ""
    subresource: str = ""
