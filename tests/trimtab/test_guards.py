"""What docs/security.md says that an Autoscaler cannot reach, and that no role may do."""

from itertools import product
from types import SimpleNamespace

import pytest

from trimtab.roles import (
    CLUSTER_API_RULES,
    ROLES,
    RULES,
    api_service_rules,
    authority_rules,
    owner_rules,
    webhook_rules,
)
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.discovery import Kinds
from trimtab_core.kube.resources import DEPLOYMENTS, NAMESPACES, Resource
from trimtab_core.kube.scale import Scales
from trimtab_core.prometheus.answers import Answer, Outcome
from trimtab_scaler.replicas.queries import Queries
from trimtab_scaler.replicas.reader import described
from trimtab_scaler.resources.metrics import ObjectReference
from trimtab_scaler.resources.sources import AlertSource, Query

FLEETS = Resource("example.com", "v1", "fleets", "Fleet", namespaced=False, scalable=True)


class Discovered:
    kinds = Kinds([NAMESPACES, FLEETS])

    async def find(self, search):
        return search(self.kinds)


async def test_a_cluster_scoped_kind_is_no_target():
    with pytest.raises(TrimtabError, match="not a namespaced kind"):
        await Scales(None, Discovered(), None).read("mine", "example.com/v1", "Fleet", "all")


def test_a_name_is_one_step_of_a_path():
    for name in ("..", ".", "../../theirs/deployments/web"):
        with pytest.raises(TrimtabError, match="cannot be a name"):
            DEPLOYMENTS.path("mine", name, "scale")
    assert DEPLOYMENTS.path("mine", "%2E%2E?a#b").endswith("/mine/deployments/%252E%252E%3Fa%23b")


async def test_a_described_namespace_is_always_ones_own():
    reference = ObjectReference.model_validate({"apiVersion": "v1", "kind": "Namespace", "name": "theirs"})
    assert await described(reference, "mine", Discovered()) == (NAMESPACES, "", "mine")


async def test_a_query_goes_only_to_a_server_that_the_settings_name():
    with pytest.raises(TrimtabError, match="no server is named 'elsewhere'"):
        await Queries({None: None}, None, None).read(Query(query="up", server="elsewhere"), "mine")


@pytest.mark.parametrize("asked", [{}, {"namespace": "theirs"}], ids=["of any namespace", "of theirs"])
async def test_confinement_covers_the_webhooks_alerts(asked):
    firing = {"alertname": "Slow", "namespace": "theirs"}

    async def nothing(*_, **__):
        return Answer(Outcome.EMPTY)

    async def seen_from(namespace):
        servers = {None: SimpleNamespace(batched=nothing)}
        queries = Queries(servers, "namespace", lambda labels: int(labels.items() <= firing.items()))
        alert = AlertSource.model_validate({"name": "Slow", "matchLabels": asked, "replicas": 2})
        return (await queries.read_alert(alert, namespace)).total > 0

    assert [await seen_from("mine"), await seen_from("theirs")] == [False, True]


def test_no_role_may_read_anothers_secret_make_or_change_a_pod_or_raise_its_rights():
    rules = api_service_rules("custom") + webhook_rules("own") + owner_rules("own") + authority_rules("own")
    rules = sum((RULES[role] for role in ROLES), rules)
    for rule in (*rules.cluster, *rules.namespaced, *CLUSTER_API_RULES):
        for group, resource, verb in product(rule["apiGroups"], rule["resources"], rule["verbs"]):
            assert verb not in ("*", "escalate", "bind", "impersonate")
            if resource == "secrets":
                assert rule["resourceNames"] == ["own"]
            if resource == "*":
                assert group.endswith((".metrics.k8s.io", ".cluster.x-k8s.io"))
            if verb not in ("get", "list", "watch"):
                assert group not in ("rbac.authorization.k8s.io", "apps", "batch")
                assert resource.split("/")[0] not in ("*", "pods", "serviceaccounts") or resource in (
                    "*/scale",
                    "pods/eviction",
                    "pods/resize",
                )
