"""Finding and annotating objects for a person, with failures in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches

from trimtab.commands.parameters import Kind, Target
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import list_objects
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.objects import Named, key_of
from trimtab_core.kube.resources import NODES, PODS, Resource
from trimtab_scaler.resources.autoscaler import AUTOSCALERS
from trimtab_scaler.resources.node_group import NODE_GROUPS
from trimtab_scaler.resources.sizer import SIZERS
from trimtab_scaler.resources.stored import Stored

NOT_SIGNED_IN = "the API server does not accept your credentials. Log in again, or choose another --context"
_RESOURCES = {Kind(resource.kind): resource for resource in (AUTOSCALERS, SIZERS, NODE_GROUPS, NODES, PODS)}
_WORKLOAD_FIELDS = {AUTOSCALERS: "scaleTargetRef", SIZERS: "targetRef"}


@dataclass(frozen=True, slots=True)
class Store:
    """The objects of one kind."""

    kube: KubeClient
    clock: Clock
    resource: Resource
    namespace: str
    """Empty for all of them, and for a kind that has none."""

    @property
    def spans_namespaces(self) -> bool:
        return self.resource.namespaced and not self.namespace

    @property
    def none_found(self) -> str:
        hint = " -A looks in all of them." if self.namespace else ""
        return f"No {self.resource.kind}s in {self._place(self.namespace, 'any namespace')}.{hint}"

    def title(self, stored: Stored) -> str:
        namespace, name = key_of(stored)
        return f"{self.resource.singular}/{name}" + (f" in {namespace}" if self.spans_namespaces else "")

    async def find(self, names: Sequence[str] = ()) -> list[Stored]:
        """With no names, all of them."""
        if not names:
            return await self._list(self.namespace)
        return [stored for name in dict.fromkeys(names) for stored in await self._named(name)]

    async def find_one(self, name: str) -> Stored:
        found = await self._named(name)
        if len(found) > 1:
            namespaces = ", ".join(stored.metadata.namespace for stored in found)
            raise TrimtabError(
                f"{self.resource.singular}/{name} exists in each of {namespaces}. Choose one with -n"
            )
        return found[0]

    async def get(self, namespace: str, name: str) -> Stored:
        with self._attempt("get", namespace):
            return await self.kube.get(self.resource.path(namespace, name), Stored)

    async def annotate(self, stored: Stored, annotations: Mapping[str, str | None]) -> Stored:
        """None removes an annotation."""
        return await self._patch(stored, {"metadata": {"annotations": annotations}})

    async def amend_status(self, stored: Stored, fields: Mapping[str, object]) -> Stored:
        """For what a leader would record, where there may be none."""
        return await self._patch(stored, {"status": fields}, "status")

    async def _patch(self, stored: Stored, patch: Mapping[str, object], subresource: str = "") -> Stored:
        path = self.resource.path(*key_of(stored), subresource)
        with self._attempt("patch", stored.metadata.namespace):
            reply = await self.kube.send(Request("PATCH", path, patch))
        return reply.decode(Stored)

    def in_plain_words(self, error: KubeError, verb: str, namespace: str) -> KubeError:
        kind = self.resource.kind
        if self._lacks_crd(error):
            message = (
                f"the {kind} CRD is not installed in this cluster. Run: trimtab crds | kubectl apply -f -"
            )
        elif error.code == 401:
            message = NOT_SIGNED_IN
        # Not an admission policy's refusal, nor one for a subresource.
        elif error.code == 403 and f'cannot {verb} resource "{self.resource.plural}"' in str(error):
            message = (
                f"you may not {verb} {kind}s in {self._place(namespace, 'all namespaces')}. "
                f"Ask for a role with the verb {verb} on {self.resource.qualified}"
            )
        else:
            return error
        return KubeError(error.code, message)

    def _lacks_crd(self, error: KubeError) -> bool:
        # A missing object's 404 names its resource. A missing CRD's cannot.
        return error.code == 404 and bool(self.resource.group) and self.resource.qualified not in str(error)

    @contextmanager
    def _attempt(self, verb: str, namespace: str) -> Iterator[None]:
        try:
            yield
        except KubeError as error:
            raise self.in_plain_words(error, verb, namespace) from None

    def _place(self, namespace: str, everywhere: str) -> str:
        if not self.resource.namespaced:
            return "this cluster"
        return f"namespace {namespace}" if namespace else everywhere

    async def _list(self, namespace: str, name: str = "") -> list[Stored]:
        escaped = "".join(f"\\{c}" if c in "\\,=" else c for c in name)
        only = {"fieldSelector": f"metadata.name={escaped}"} if name else {}
        with self._attempt("list", namespace):
            return sorted(
                await list_objects(self.kube, self.resource.path(namespace), Stored, only), key=key_of
            )

    async def _named(self, name: str) -> list[Stored]:
        if self.spans_namespaces:
            if found := await self._list("", name):
                return found
        else:
            try:
                return [await self.get(self.namespace, name)]
            except KubeError as error:
                if error.code != 404 or self._lacks_crd(error):
                    raise
        place = self._place(self.namespace, "any namespace")
        raise TrimtabError(
            f"no {self.resource.kind} is named {name!r} in {place}. {await self._suggestion(name)}"
        )

    async def _suggestion(self, name: str) -> str:
        with suppress(KubeError):  # a suggestion is not worth asking for more rights
            for stored in await self.find() if self.resource in _WORKLOAD_FIELDS else ():
                if stored.spec.get(_WORKLOAD_FIELDS[self.resource], {}).get("name") == name:
                    return f"Did you mean {stored.metadata.name!r}?"
            nearby = await list_objects(self.kube, self.resource.path(self.namespace), Named, {})
            if close := get_close_matches(name, [each.metadata.name for each in nearby], 1):
                return f"Did you mean {close[0]!r}?"
            if self.namespace and (elsewhere := await self._list("", name)):
                return f"Did you mean -n {elsewhere[0].metadata.namespace}?"
        lister = "trimtab status" if self.resource.group else f"kubectl get {self.resource.plural}"
        return f"`{lister}` lists them"


Chosen = Sequence[tuple[Store, Stored]]


@dataclass(frozen=True, slots=True)
class Stores:
    kube: KubeClient
    clock: Clock
    namespace: str

    def of(self, kind: Kind) -> Store:
        resource = _RESOURCES[kind]
        return Store(self.kube, self.clock, resource, self.namespace if resource.namespaced else "")

    def named_by(self, targets: Sequence[Target]) -> list[tuple[Store, list[str]]]:
        """Each kind among the targets, with its names. It has none if all of that kind are meant."""
        names = {kind: [t.name for t in targets if t.kind is kind] for kind in Kind}
        return [(self.of(kind), given if all(given) else []) for kind, given in names.items() if given]

    async def choose(self, targets: Sequence[Target]) -> tuple[Chosen, str]:
        """Every name is checked before anything is written. The words tell of kinds that have no objects."""
        chosen, missing, uninstalled = [], [], []
        kinds = self.named_by(targets)
        for store, names in kinds:
            try:
                found = (
                    [await store.find_one(n) for n in dict.fromkeys(names)] if names else await store.find()
                )
            except KubeError as error:
                # One command for all of several kinds serves in a cluster that has only some.
                uninstalled.append(store)
                if names or error.code != 404 or len(uninstalled) == len(kinds):
                    raise
                found = []
            chosen += [(store, stored) for stored in found]
            missing += [] if found else [store.none_found]
        return chosen, " ".join(missing)

    async def visible(self, kind: Kind) -> list[Stored]:
        """For where they are a side matter: none if there is no CRD, or this person may not list them."""
        try:
            return await self.of(kind).find()
        except KubeError as error:
            if error.code not in (403, 404):
                raise
            return []
