"""Everything that is not a metric: probes, discovery, OpenAPI, the version and our own metrics."""

import hashlib
from collections.abc import Callable
from importlib.metadata import version

import msgspec
from multidict import MultiMapping
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from trimtab_adapter.api.accept import DISCOVERY_V2, DISCOVERY_V2BETA1, choose_form
from trimtab_adapter.api.discovery import aggregated, describe
from trimtab_adapter.api.openapi import openapi
from trimtab_adapter.api.replies import JSON, Reply
from trimtab_adapter.api.status import NotFound
from trimtab_adapter.rules.catalog import Catalog


class About:
    def __init__(
        self, catalog: Catalog, registry: CollectorRegistry, unready_reason: Callable[[], str | None]
    ) -> None:
        self._catalog = catalog
        self._registry = registry
        self._unready_reason = unready_reason
        self._encoded: dict[tuple[str, str], tuple[bytes, str]] = {}
        self._encoded_from: object = None

    def serve(self, path: str, headers: MultiMapping[str], *, pretty: bool) -> Reply:
        if path in ("/healthz", "/livez", "/readyz"):
            # prometheus-adapter's chart probes /healthz for readiness as well as for life.
            reason = self._unready_reason() if path != "/livez" else None
            return Reply(503 if reason else 200, (reason or "ok").encode(), "text/plain; charset=utf-8")
        if path == "/metrics":
            return Reply(200, generate_latest(self._registry), CONTENT_TYPE_LATEST)

        form = choose_form(
            headers.get("Accept", ""), (DISCOVERY_V2, DISCOVERY_V2BETA1) if path == "/apis" else ()
        )
        body, tag = self._encode(path, form)
        if headers.get("If-None-Match") == tag:
            return Reply(304, b"", form, (("ETag", tag),))
        return Reply(200, msgspec.json.format(body) if pretty else body, form, (("ETag", tag),))

    def _encode(self, path: str, form: str) -> tuple[bytes, str]:
        """With its ETag. It is kept, since discovery is never shed and can list thousands of metrics."""
        if self._encoded_from != self._catalog.version:
            self._encoded, self._encoded_from = {}, self._catalog.version
        if (path, form) not in self._encoded:
            document = self._document(path, form)
            if document is None:
                raise NotFound
            body = msgspec.json.encode(document)
            self._encoded[path, form] = body, f'"{hashlib.sha256(body).hexdigest()[:32]}"'
        return self._encoded[path, form]

    def _document(self, path: str, form: str) -> object | None:
        if path == "/version":
            release = version("trimtab")
            major, minor, *_ = release.split(".")
            return {"major": major, "minor": minor, "gitVersion": f"v{release}+trimtab"}
        if form != JSON:
            return aggregated("v2" if form == DISCOVERY_V2 else "v2beta1")
        return openapi(path) or describe(path, self._catalog.offer)
