"""Finding and annotating Autoscalers for a person, with failures in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import key_of, list_objects
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_scaler.resources.autoscaler import AUTOSCALERS
from trimtab_scaler.resources.stored import Stored


def _lacks_crd(error: KubeError) -> bool:
    # A missing object's 404 names its resource. A missing CRD's cannot.
    return error.code == 404 and AUTOSCALERS.qualified not in str(error)


def in_plain_words(error: KubeError, verb: str, namespace: str) -> KubeError:
    if _lacks_crd(error):
        message = (
            "the Autoscaler CRD is not installed in this cluster. Run: trimtab crds | kubectl apply -f -"
        )
    elif error.code == 401:
        message = "the API server does not accept your credentials. Log in again, or choose another --context"
    elif error.code == 403 and f"cannot {verb} resource" in str(error):  # and not an admission policy's 403
        message = (
            f"you may not {verb} Autoscalers in {_place(namespace)}. "
            f"Ask for a role with the verb {verb} on {AUTOSCALERS.qualified}"
        )
    else:
        return error
    return KubeError(error.code, message)


@contextmanager
def _attempt(verb: str, namespace: str) -> Iterator[None]:
    try:
        yield
    except KubeError as error:
        raise in_plain_words(error, verb, namespace) from None


def _place(namespace: str) -> str:
    return f"namespace {namespace}" if namespace else "all namespaces"


@dataclass(frozen=True, slots=True)
class Autoscalers:
    kube: KubeClient
    clock: Clock
    namespace: str
    """Empty for all of them."""

    @property
    def none_found(self) -> str:
        if not self.namespace:
            return "No Autoscalers in any namespace."
        return f"No Autoscalers in namespace {self.namespace}. -A looks in all of them."

    def title(self, stored: Stored) -> str:
        namespace, name = key_of(stored)
        return f"autoscaler/{name}" if self.namespace else f"autoscaler/{name} in {namespace}"

    async def find(self, names: Sequence[str]) -> list[Stored]:
        """With no names, all of them."""
        if not names:
            return await self._list(self.namespace)
        return [stored for name in dict.fromkeys(names) for stored in await self._named(name)]

    async def find_one(self, name: str) -> Stored:
        found = await self._named(name)
        if len(found) > 1:
            namespaces = ", ".join(stored.metadata.namespace for stored in found)
            raise TrimtabError(f"there is an Autoscaler {name!r} in each of {namespaces}. Choose one with -n")
        return found[0]

    async def get(self, namespace: str, name: str) -> Stored:
        with _attempt("get", namespace):
            return await self.kube.get(AUTOSCALERS.path(namespace, name), Stored)

    async def annotate(self, stored: Stored, annotations: Mapping[str, str | None]) -> Stored:
        """None removes an annotation."""
        patch = {"metadata": {"annotations": annotations}}
        with _attempt("patch", stored.metadata.namespace):
            reply = await self.kube.send(Request("PATCH", AUTOSCALERS.path(*key_of(stored)), patch))
        return reply.decode(Stored)

    async def _list(self, namespace: str) -> list[Stored]:
        with _attempt("list", namespace):
            return sorted(await list_objects(self.kube, AUTOSCALERS.path(namespace), Stored, {}), key=key_of)

    async def _named(self, name: str) -> list[Stored]:
        if not self.namespace:
            if found := [stored for stored in await self._list("") if stored.metadata.name == name]:
                return found
        else:
            try:
                return [await self.get(self.namespace, name)]
            except KubeError as error:
                if error.code != 404 or _lacks_crd(error):
                    raise
        place = _place(self.namespace) if self.namespace else "any namespace"
        raise TrimtabError(f"no Autoscaler is named {name!r} in {place}. {await self._suggestion(name)}")

    async def _suggestion(self, name: str) -> str:
        with suppress(KubeError):  # a suggestion is not worth asking for more rights
            nearby = await self._list(self.namespace)
            by_workload = [s for s in nearby if s.spec.get("scaleTargetRef", {}).get("name") == name]
            names = [stored.metadata.name for stored in by_workload]
            if close := names or get_close_matches(name, [stored.metadata.name for stored in nearby], 1):
                return f"Did you mean {close[0]!r}?"
            for stored in await self._list(""):
                if stored.metadata.name == name:
                    return f"Did you mean -n {stored.metadata.namespace}?"
        return "`trimtab status` lists them"
