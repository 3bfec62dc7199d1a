import pytest

from tests.harness.azure_cloud import STOCK_OUT, ArmError
from tests.harness.azure_server import fake_azure
from tests.harness.guarding import ChecksOnceConnected
from trimtab.providers import Fault, ProviderConformance, Truth


class AzureRig:
    def __init__(self, cloud, **kind):
        self.cloud, self.kind = cloud, kind

    def connect(self, host):
        return self.cloud.connect(host)

    async def make_group(self, size, *, marked=True):
        return self.cloud.add(f"Pool-{len(self.cloud.sets)}", size, marked=marked, **self.kind).name

    async def settle(self):
        self.cloud.settle()

    async def truth(self, group):
        scale_set = self.cloud.sets[group.lower()]
        running = {scale_set.provider_id(vm) for vm in scale_set.staying if vm.power == "running"}
        return Truth(scale_set.capacity, running)

    async def begin(self, fault, group):
        scale_set = self.cloud.sets[group.lower()]
        match fault:
            case Fault.STOCK_OUT:
                scale_set.launch_error = STOCK_OUT
            case Fault.UNFILLED:
                scale_set.unfilled = True
                scale_set.resize(scale_set.capacity + 2)
            case Fault.STALE_LISTING:
                self.cloud.freeze()
            case Fault.UPGRADE:
                scale_set.rolling, scale_set.properties = (
                    "RollingForward",
                    {"upgradePolicy": {"mode": "Rolling"}},
                )
            case Fault.LOST_REPLY:
                self.cloud.after[fault] = self._lose_reply
            case _:
                self.cloud.before[fault] = lambda call: self._interfere(fault, scale_set, call)

    async def end(self, fault, group):
        scale_set = self.cloud.sets[group.lower()]
        self.cloud.before.pop(fault, None)
        self.cloud.after.pop(fault, None)
        match fault:
            case Fault.STOCK_OUT:
                scale_set.launch_error = None
            case Fault.UNFILLED:
                scale_set.unfilled = False
                scale_set.settle()
            case Fault.STALE_LISTING:
                self.cloud.stale = None
            case Fault.UPGRADE:
                scale_set.rolling = "Completed"

    def _lose_reply(self, call):
        if call.request.method != "GET":
            del self.cloud.after[Fault.LOST_REPLY]
            raise ArmError(504, "GatewayTimeout", "The provider did not answer in time.")

    @staticmethod
    def _interfere(fault, scale_set, call):
        match fault:
            case Fault.QUOTA if call.name == "update":
                raise ArmError(409, "OperationNotAllowed", "This would exceed the approved quota of cores.")
            case Fault.LATE_LAUNCH if call.request.method != "GET":
                scale_set.unfilled = False
                scale_set.settle()
            case Fault.BROKEN_PAGE if "$skiptoken" in call.request.query:
                raise ArmError(500, "InternalExecutionError", "The page could not be made.")
            case Fault.THROTTLING:
                raise ArmError(429, "OperationNotAllowed", "Too many requests.", {"Retry-After": "17"})
            case Fault.OUTAGE:
                raise ArmError(503, "ServiceUnavailable", "Try again later.")


KINDS = {
    "uniform": {},
    "uniform, capacity lags": {"capacity_lags": True, "failure_leaves": "capacity"},
    "flexible": {"flexible": True, "failure_leaves": "nothing"},
}


class TestAzure(ProviderConformance, ChecksOnceConnected):
    withdraws = False

    @pytest.fixture(params=KINDS)
    async def rig(self, request, tmp_path, monkeypatch):
        async with fake_azure(tmp_path, monkeypatch) as cloud:
            yield AzureRig(cloud, **KINDS[request.param])
