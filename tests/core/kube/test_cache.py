from contextlib import asynccontextmanager

import pytest

from tests.harness.services import eventually
from tests.harness.specs import widget, widget_crd
from trimtab.sandbox.manifests import manifest
from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache, by_label
from trimtab_core.kube.client import KubeError, Request, connect
from trimtab_core.kube.kubeconfig import find_cluster
from trimtab_core.kube.objects import Metadata, MetadataOnly, Slim
from trimtab_core.kube.resources import CONFIG_MAPS, Resource
from trimtab_core.selectors import parse_selector
from trimtab_core.tasks import background


class Spy:
    """The real client, with a record of what was asked and which watches failed."""

    def __init__(self, kube):
        self._kube = kube
        self.lists, self.watches, self.failures = [], [], []

    async def send(self, request):
        self.lists.append(request.params)
        return await self._kube.send(request)

    @asynccontextmanager
    async def stream(self, request):
        self.watches.append(request.params)
        try:
            async with self._kube.stream(request) as response:
                yield response
        except KubeError as error:
            self.failures.append(error.code)
            raise


def config_map(namespace, name, **labels):
    written = manifest("v1", "ConfigMap", namespace, name)
    written["metadata"]["labels"] = labels
    return written


def names(objects):
    return sorted(item.metadata.name for item in objects)


async def test_it_pages_and_then_follows_changes_in_its_index(admin, namespace):
    await admin.apply(*(config_map(namespace, f"c{n}", parity=str(n % 2)) for n in range(5)))
    spy = Spy(admin.kube)
    cache = WatchCache(
        spy, CONFIG_MAPS, MetadataOnly, clock=Clock(), namespace=namespace, index=by_label, page_size=2
    )

    def odd():
        return names(cache.select(namespace, parse_selector("parity=1")))

    async with background(cache.run()):
        await cache.wait_listed()
        assert (odd(), len(spy.lists)) == (["c1", "c3"], 3)
        await admin.apply(config_map(namespace, "c0", parity="1"))
        await admin.delete("configmaps", namespace, "c3")
        await eventually(odd, ["c0", "c1"])
    assert len(spy.lists) == 3


async def test_bookmarks_keep_a_quiet_watch_current(admin, namespace):
    spy = Spy(admin.kube)
    quiet = "metadata.name=never"
    cache = WatchCache(spy, CONFIG_MAPS, MetadataOnly, clock=Clock(), field_selector=quiet, watch_seconds=4)
    async with background(cache.run()):
        await cache.wait_listed()
        await admin.apply(config_map(namespace, "unrelated"))
        await eventually(lambda: len(spy.watches), 2)
    assert int(spy.watches[1]["resourceVersion"]) > int(spy.watches[0]["resourceVersion"])
    assert len(spy.lists) == 1


async def test_it_lists_again_after_a_410_and_reports_what_it_missed(admin, namespace):
    resource = Resource("example.com", "v1", "relics", "Relic")
    await admin.apply(widget_crd("relics", "Relic"), widget(namespace, "old", 1, kind="Relic"))
    spy, changes = Spy(admin.kube), []
    cache = WatchCache(spy, resource, MetadataOnly, clock=Clock())
    async with background(cache.run()):
        await cache.wait_listed()
    cache.subscribe(lambda old, new: changes.append((old and old.metadata.name, new and new.metadata.name)))

    await admin.delete("relics", namespace, "old")
    await admin.apply(widget(namespace, "new", 1, kind="Relic"))
    # A changed CRD gets a new watch cache on the server, which knows nothing from before.
    await admin.apply(widget_crd("relics", "Relic", deprecated=True))
    await eventually(
        lambda: admin.kube.send(Request("GET", resource.path())), lambda reply: "Warning" in reply.headers
    )
    async with background(cache.run()):
        await eventually(lambda: changes, [("old", None), (None, "new")])
    assert 410 in spy.failures


async def test_an_object_that_cannot_be_read_is_skipped(admin, namespace):
    class Spec(Slim, frozen=True):
        size: int

    class Widget(Slim, frozen=True):
        metadata: Metadata
        spec: Spec

    await admin.apply(
        widget_crd(), manifest("example.com/v1", "Widget", namespace, "odd"), widget(namespace, "fine", 1)
    )
    cache = WatchCache(
        admin.kube,
        Resource("example.com", "v1", "widgets", "Widget"),
        Widget,
        clock=Clock(),
        namespace=namespace,
    )
    async with background(cache.run()):
        await cache.wait_listed()
    assert names(cache.values()) == ["fine"]


async def test_a_forbidden_watch_says_so(sandbox):
    async with connect(find_cluster(sandbox.control_plane.certificate_kubeconfig("nobody")), Clock()) as kube:
        cache = WatchCache(kube, CONFIG_MAPS, MetadataOnly, clock=Clock())
        async with background(cache.run()):
            await cache.wait_tried()
    with pytest.raises(Exception, match=r"cannot watch configmaps: .*forbidden"):
        cache.require_current()
