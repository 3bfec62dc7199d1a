import time

from cryptography import x509
from prometheus_client import CollectorRegistry

from tests.harness.services import eventually
from trimtab.registration.keeper import AuthorityKeeper
from trimtab.registration.owner import Owner
from trimtab_core.runtime import Election, Runtime
from trimtab_core.tasks import background


async def test_a_node_whose_clock_is_ahead_signs_by_the_clusters_time(admin, namespace, clock):
    async def adopted():
        await clock.advance(0.25)
        return changes

    clock.time, changes = time.time() - 86_400, []
    runtime = Runtime(admin.kube, clock, CollectorRegistry(), Election(namespace, "me", 15))
    keeper = AuthorityKeeper(runtime, namespace, "authority", Owner(admin.kube, ""), ["a.b.svc"])
    async with background(keeper.run(lambda: changes.append(1))):
        await eventually(adopted, [1])
    certificate = x509.load_pem_x509_certificate(keeper.current().key_pair())
    assert certificate.not_valid_before_utc.timestamp() < clock.now()
