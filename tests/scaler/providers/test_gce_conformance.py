import pytest

from tests.harness.gce import GceRig, serve_google
from tests.harness.gce_cloud import REGION
from tests.harness.guarding import ChecksOnceConnected
from trimtab.providers import Fault, ProviderConformance

_NAMED = "a group lists each machine by name from the moment it is asked for"


class TestGce(ProviderConformance, ChecksOnceConnected):
    impossible = {Fault.UNFILLED: _NAMED, Fault.LATE_LAUNCH: _NAMED}
    withdraws = False

    @pytest.fixture(params=[{}, {"location": REGION}, {"gke": True}], ids=["zonal", "regional", "gke"])
    async def rig(self, request, tmp_path):
        async with serve_google(tmp_path) as google:
            yield GceRig(google, **request.param)
