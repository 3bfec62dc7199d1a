"""Reading what there is to convert from a cluster. Nothing is written."""

import json

from trimtab.convert.cpa_flags import cpa_containers, read_setup
from trimtab.convert.draft import Fields
from trimtab_core.clock import Clock
from trimtab_core.documents import Document, DocumentError, Problem
from trimtab_core.kube.cache import list_pages
from trimtab_core.kube.client import KubeClient, KubeError, connect
from trimtab_core.kube.cluster import Cluster
from trimtab_core.kube.resources import CONFIG_MAPS, DEPLOYMENTS, HPAS, Resource

_SCALED_OBJECTS = Resource("keda.sh", "v1alpha1", "scaledobjects", "ScaledObject")


async def read_cluster(cluster: Cluster, namespace: str, problems: list[Problem]) -> list[Document]:
    """An empty namespace means all. A kind that may not be listed is a problem, and the rest are read."""
    objects = []
    async with connect(cluster, Clock()) as kube:
        for resource in (HPAS, _SCALED_OBJECTS, DEPLOYMENTS):
            try:
                pages = list_pages(kube, resource.path(namespace), {})
                listed = [each async for items, _ in pages for each in items]
            except KubeError as error:
                if error.code == 403:
                    problems.append(Problem("the cluster", None, f"{error}. Ask for that permission"))
                elif error.code != 404 or resource is not _SCALED_OBJECTS:  # KEDA need not be installed
                    raise
                continue
            for item in (_document(resource, json.loads(bytes(each))) for each in listed):
                objects += await _cpa(kube, item, problems) if resource is DEPLOYMENTS else [item]
    return objects


async def _cpa(kube: KubeClient, deployment: Document, problems: list[Problem]) -> list[Document]:
    """The Deployment and its ConfigMaps, if it runs CPA."""
    containers, config_maps = list(cpa_containers(deployment)), []
    for container in containers:
        try:
            setup = read_setup(container, deployment.get("metadata", "namespace"))
            found = await kube.get(CONFIG_MAPS.path(setup.namespace, setup.config_map), Fields)
            config_maps.append(_document(CONFIG_MAPS, found))
        except DocumentError:
            continue  # the conversion meets the same fault, and reports it
        except KubeError as error:
            if error.code != 404:
                # --default-params is no substitute: the ConfigMap outranks it.
                name = deployment.get("metadata", "name")
                problems.append(Problem(deployment.source, None, f"Deployment {name}: {error}"))
                return []
    return [deployment, *config_maps] if containers else []


def _document(resource: Resource, item: Fields) -> Document:
    typed = {"apiVersion": resource.api_version, "kind": resource.kind}
    return Document(f"namespace {item['metadata']['namespace']}", item | typed)
