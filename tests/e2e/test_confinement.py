"""With `confineQueries`, an Autoscaler reads only its own namespace."""

from tests.harness.services import QUICK, condition, eventually, running, status
from tests.harness.specs import autoscaler, query_metric, scaler_spec
from trimtab.sandbox.manifests import workload


async def test_a_query_sees_only_its_own_namespace(sandbox, admin, namespace):
    for where, value in ((namespace, 2), ("rival", 90)):
        sandbox.exporter.set("revenue", value, namespace=where)
    queries = {"own": "sum(revenue)", "theirs": 'revenue{namespace="rival"}', "unparsed": "revenue default 1"}
    for name, query in queries.items():
        await admin.apply(
            workload(namespace, name, 1),
            autoscaler(namespace, name, scaler_spec(query_metric(query, average="1"), target=name)),
        )
    async with running(sandbox, ["replicas"], QUICK | {"replicas": {"confineQueries": True}}):
        await eventually(
            lambda: status(admin, namespace, "own"), lambda found: found.get("desiredReplicas") == 2
        )
        for name, words in (("theirs", "no data"), ("unparsed", "cannot be confined")):
            await eventually(
                lambda name=name: status(admin, namespace, name),
                lambda found, words=words: words in condition(found, "ScalingActive").get("message", ""),
            )
