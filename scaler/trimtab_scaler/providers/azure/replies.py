"""The parts of Azure's replies that trimtab reads. The SDK's models would stall the event loop."""

from datetime import datetime

import msgspec


class _Reply(msgspec.Struct, rename="camel", frozen=True):
    pass


class Page(_Reply, frozen=True):
    value: list[msgspec.Raw]
    next_link: str | None = None


class Problem(_Reply, frozen=True):
    code: str = ""
    message: str = ""
    details: "tuple[Problem, ...] | None" = None

    def __str__(self) -> str:
        """The outer message is often just a pointer to the details."""
        return " ".join([f"{self.code}: {self.message}".strip(": "), *map(str, (self.details or ())[:1])])


class Failure(_Reply, frozen=True):
    error: Problem = Problem()


class Operation(_Reply, frozen=True):
    status: str
    end_time: datetime | None = None
    error: Problem | None = None


class Status(_Reply, frozen=True):
    code: str = ""
    message: str = ""
    time: datetime | None = None

    def __str__(self) -> str:
        return str(Problem(self.code.rpartition("/")[2], self.message))


class InstanceView(_Reply, frozen=True):
    statuses: tuple[Status, ...] = ()

    def find(self, prefix: str) -> Status | None:
        return next((each for each in self.statuses if each.code.lower().startswith(prefix.lower())), None)


class Image(_Reply, frozen=True):
    """All of it goes into the template's revision."""

    id: str = ""
    publisher: str = ""
    offer: str = ""
    sku: str = ""
    version: str = ""


class ManagedDisk(_Reply, frozen=True):
    storage_account_type: str = ""


class OsDisk(_Reply, frozen=True):
    os_type: str = ""
    size_gb: int = msgspec.field(name="diskSizeGB", default=0)
    diff_disk_settings: dict[str, object] | None = None
    managed_disk: ManagedDisk = ManagedDisk()


class Storage(_Reply, frozen=True):
    image_reference: Image = Image()
    os_disk: OsDisk = OsDisk()


class OsProfile(_Reply, frozen=True):
    windows_configuration: _Reply | None = None


class MachineProfile(_Reply, frozen=True):
    os_profile: OsProfile = OsProfile()
    storage_profile: Storage = Storage()
    priority: str = "Regular"
    time_created: datetime | None = None


class Sku(_Reply, frozen=True):
    name: str = ""
    tier: str | None = None
    capacity: int | None = None


class SkuProfile(_Reply, frozen=True):
    vm_sizes: tuple[Sku, ...] = ()


class OsUpgradePolicy(_Reply, frozen=True):
    enabled: bool = msgspec.field(name="enableAutomaticOSUpgrade", default=False)


class UpgradePolicy(_Reply, frozen=True):
    mode: str = "Manual"
    os: OsUpgradePolicy = msgspec.field(name="automaticOSUpgradePolicy", default=OsUpgradePolicy())


class ScaleSetProperties(_Reply, frozen=True):
    provisioning_state: str = ""
    orchestration_mode: str = "Uniform"
    overprovision: bool = False
    upgrade_policy: UpgradePolicy = UpgradePolicy()
    sku_profile: SkuProfile = SkuProfile()
    virtual_machine_profile: MachineProfile | None = None


class ScaleSet(_Reply, frozen=True):
    id: str
    name: str
    location: str
    etag: str = ""
    tags: dict[str, str] | None = None
    zones: tuple[str, ...] | None = None
    sku: Sku = Sku()
    properties: ScaleSetProperties = ScaleSetProperties()

    def tag(self, name: str) -> str | None:
        """Azure ignores the case of a tag's name."""
        return next((value for key, value in (self.tags or {}).items() if key.lower() == name.lower()), None)

    @property
    def capacity(self) -> int:
        return self.sku.capacity or 0

    @property
    def profile(self) -> MachineProfile:
        return self.properties.virtual_machine_profile or MachineProfile()

    @property
    def is_flexible(self) -> bool:
        return self.properties.orchestration_mode == "Flexible"

    @property
    def is_spot(self) -> bool:
        return self.profile.priority != "Regular"

    @property
    def sizes(self) -> list[str]:
        """With an instance mix, the SKU's name is just `Mix`."""
        return [size.name for size in self.properties.sku_profile.vm_sizes or (self.sku,)]

    @property
    def pool_name(self) -> str | None:
        """The AKS node pool that it belongs to."""
        return self.tag("aks-managed-poolName") or self.tag("poolName")


class Protection(_Reply, frozen=True):
    protect_from_scale_in: bool = False
    protect_from_scale_set_actions: bool = False


class MachineProperties(_Reply, frozen=True):
    provisioning_state: str = ""
    time_created: datetime | None = None
    instance_view: InstanceView = InstanceView()
    storage_profile: Storage = Storage()
    latest_model_applied: bool | None = None
    protection_policy: Protection = Protection()


class Machine(_Reply, frozen=True):
    """A member of either kind of set."""

    id: str
    properties: MachineProperties = MachineProperties()

    @property
    def provider_id(self) -> str:
        return f"azure://{self.id}"

    @property
    def instance_id(self) -> str:
        """A number in a Uniform set, and the VM's name in a Flexible one."""
        return self.id.rpartition("/")[2]


class RunningStatus(_Reply, frozen=True):
    code: str = ""


class RollingUpgradeProperties(_Reply, frozen=True):
    running_status: RunningStatus = RunningStatus()


class RollingUpgrade(_Reply, frozen=True):
    properties: RollingUpgradeProperties = RollingUpgradeProperties()


class Capability(_Reply, frozen=True, gc=False):
    name: str = ""
    value: str = ""


class ResourceSku(_Reply, frozen=True):
    resource_type: str = ""
    name: str = ""
    capabilities: tuple[Capability, ...] | None = None


class PoolProperties(_Reply, frozen=True):
    provisioning_state: str = ""
    power_state: RunningStatus = RunningStatus()
    enable_auto_scaling: bool = False
    mode: str = ""
    max_pods: int | None = None
    os_sku: str = msgspec.field(name="osSKU", default="")
    node_labels: dict[str, str] | None = None
    node_taints: tuple[str, ...] | None = None


class Pool(_Reply, frozen=True):
    name: str
    properties: PoolProperties
