"""The admission webhook's port. Every replica answers, from watch caches alone, and never with a no.

The API server has no credentials for a webhook unless its administrator configures some. So the registration
holds a secret path, and only those who may read that can call.
"""

import asyncio
import collections
import hmac
import ssl
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import structlog
from aiohttp import web
from prometheus_client import Counter

from trimtab_core.kube.cache import first_fault
from trimtab_core.kube.objects import Slim
from trimtab_core.runtime import Runtime
from trimtab_core.serving import Terms, listen
from trimtab_core.tls import load_key_pair
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.sizing.admission import Admission, Json, NewPod, admit, quota_charge, wants_admission
from trimtab_scaler.sizing.admission_mark import SIZED
from trimtab_scaler.sizing.observer import Caches

log = structlog.get_logger()

_QUOTA_LAG_SECONDS = 1.0
_MAX_ARRIVALS = 256


class _Request(Slim, frozen=True):
    uid: str
    namespace: str = ""
    operation: str = ""
    dry_run: bool = False
    object: msgspec.Raw = msgspec.Raw(b"null")


class _Review(Slim, frozen=True):
    request: _Request


class _Arrival(NamedTuple):
    time: float
    namespace: str
    controller: str
    charge: collections.Counter[str]


class AdmissionServer:
    def __init__(self, runtime: Runtime, caches: Caches, address: str, port: int, terms: Terms) -> None:
        self._clock = runtime.clock
        self._caches = caches
        self._address, self._port = address, port
        self._terms = terms
        self._context: ssl.SSLContext | None = None
        self._has_certificate = asyncio.Event()
        self._listening = False
        self.path = ""
        """The secret one. Nobody is answered until it is set."""
        self._arrivals: collections.deque[_Arrival] = collections.deque(maxlen=_MAX_ARRIVALS)
        answers = Counter(
            "trimtab_admissions_total",
            "Calls of the admission webhook.",
            ["result"],
            registry=runtime.registry,
        )
        self._answers = {
            result: answers.labels(result) for result in ("sized", "unchanged", "stale", "failed", "refused")
        }

    def present(self, key_pair: bytes) -> None:
        """From the next handshake on."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        load_key_pair(context, key_pair)
        self._context = context
        self._has_certificate.set()

    def namespaces(self) -> frozenset[str] | None:
        """Those whose pods it wants to see. None while that is not known."""
        sizers = self._caches.sizers
        if sizers.error:
            return None
        return frozenset(each.metadata.namespace for each in sizers.values() if wants_admission(each))

    def on_namespaces_change(self, call: Callable[[], None]) -> None:
        def compare(old: Stored | None, new: Stored | None) -> None:
            if bool(old and wants_admission(old)) != bool(new and wants_admission(new)):
                call()

        self._caches.sizers.subscribe(compare)

    def unready_reason(self) -> str | None:
        return None if self._listening else "the admission webhook is not listening"

    async def run(self) -> None:
        await self._has_certificate.wait()
        async with listen(self.handle, self._address, self._port, lambda: self._context, self._terms) as port:
            log.info("serving the admission webhook", address=self._address, port=port)
            self._listening = True
            await asyncio.Future()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        """With no uid to answer to, only an error can be sent. The API server then admits the pod."""
        offered = request.raw_path.partition("?")[0]
        if not (self.path and offered.isascii() and hmac.compare_digest(offered, self.path)):
            self._answers["refused"].inc()
            return web.Response(status=403, text="only the API server may call, at the registered path")
        try:
            asked = msgspec.json.decode(await request.read(), type=_Review).request
        except (ValueError, RecursionError, msgspec.DecodeError):
            self._answers["failed"].inc()
            return web.Response(status=400, text="POST an AdmissionReview of admission.k8s.io/v1")
        response: Json = {"uid": asked.uid, "allowed": True}
        if patch := self._patch_for(asked):
            response |= {"patchType": "JSONPatch", "patch": msgspec.json.encode(patch)}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        return web.Response(body=msgspec.json.encode(review), content_type="application/json")

    def _patch_for(self, asked: _Request) -> list[Json]:
        caches = self._caches
        if first_fault(
            [caches.sizers, *caches.parents.values(), caches.limit_ranges, caches.quotas, caches.nodes]
        ):
            self._answers["stale"].inc()
            return []
        try:
            patch = list(self._admit(asked).patch) if asked.operation == "CREATE" else []
        except Exception as error:
            unexpected = not isinstance(error, msgspec.DecodeError)
            log.warning(
                "left a pod unchanged", namespace=asked.namespace, error=str(error), exc_info=unexpected
            )
            self._answers["failed"].inc()
            return []
        self._answers["sized" if patch else "unchanged"].inc()
        return patch

    def _admit(self, asked: _Request) -> Admission:
        pod, namespace = msgspec.json.decode(asked.object, type=NewPod), asked.namespace
        controller = pod.metadata.controller.uid if pod.metadata.controller else ""
        now = self._clock.monotonic()
        others = [
            each
            for each in self._arrivals
            if each.namespace == namespace and now - each.time < _QUOTA_LAG_SECONDS
        ]
        # A pod with our mark is here again. It has no uid yet, so its newest sibling stands for it.
        siblings = (each for each in reversed(others) if each.controller == controller)
        if earlier := SIZED in pod.metadata.annotations and next(siblings, None):
            others.remove(earlier)

        admission = Admission(pod.spec)
        workload = self._caches.workload_of(namespace, pod.metadata)
        if sizers := workload and self._caches.sizers_of(namespace, workload):
            room = self._caches.room_for(namespace, pod.spec)
            arriving = sum((each.charge for each in others), collections.Counter[str]())
            admission = admit(pod, sizers[0], room, self._clock.now(), arriving)
        if not asked.dry_run and self._caches.quotas.lookup(namespace):
            if earlier:
                self._arrivals.remove(earlier)
            self._arrivals.append(_Arrival(now, namespace, controller, quota_charge(admission.spec)))
        return admission
