import pytest

from tests.harness.guarding import ChecksOnceConnected
from trimtab.providers import ProviderConformance

pytest_plugins = ["tests.harness.aws"]


class TestAws(ProviderConformance, ChecksOnceConnected):
    @pytest.fixture(params=[1, 2], ids=["by LaunchInstances", "by SetDesiredCapacity"])
    def rig(self, request, aws):
        return aws.rig(zones=request.param)
