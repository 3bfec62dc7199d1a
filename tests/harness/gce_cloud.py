"""A simulated Google Cloud project. Each API method is named as in Google's discovery documents."""

import copy
import itertools
import re
import uuid
from dataclasses import dataclass, field

PROJECT, REGION = "shop", "europe-west1"
ZONES = [f"{REGION}-{letter}" for letter in "bcd"]
ROOT = "https://www.googleapis.com/compute/v1/"
KUBE_ENV = "AUTOSCALER_ENV_VARS: kube_reserved=cpu=80m,memory=2662Mi,ephemeral-storage=41Gi;os=linux\n"
STOCK_OUT = {"code": "ZONE_RESOURCE_POOL_EXHAUSTED", "message": "The zone does not have enough resources."}
QUOTA = {"code": "QUOTA_EXCEEDED", "message": "Quota 'CPUS' exceeded."}
MACHINE_TYPES = {
    "e2-standard-4": {"guestCpus": 4, "memoryMb": 16384},
    "n2-highcpu-8": {"guestCpus": 8, "memoryMb": 8192, "architecture": "X86_64"},
    "c4a-standard-4": {"guestCpus": 4, "memoryMb": 16384, "architecture": "ARM64"},
    "g2-standard-24": {
        "guestCpus": 24,
        "memoryMb": 98304,
        "accelerators": [{"guestAcceleratorType": "nvidia-l4", "guestAcceleratorCount": 2}],
    },
}


class ApiError(Exception):
    def __init__(self, code, reason, message="The request failed.", headers=None):
        self.code, self.headers = code, headers
        cause = {"domain": "global", "reason": reason, "message": message}
        self.body = {"error": {"code": code, "message": message, "errors": [cause]}}


@dataclass
class Mig:
    id: str
    manager: dict
    """As the API gives it. Tests edit it, and the machines, in place."""
    machines: dict = field(default_factory=dict)
    launch_error: dict | None = None
    frozen: "Mig | None" = None
    """What reads see instead, while they lag."""

    def freeze(self):
        self.frozen = copy.deepcopy(self)

    def add(self, name):
        scope = self.id.split("/")[3]
        zone = ZONES[len(self.machines) % len(ZONES)] if scope == REGION else scope
        self.machines[name] = {
            "name": name,
            "instance": f"{ROOT}projects/{PROJECT}/zones/{zone}/instances/{name}",
            "currentAction": "CREATING",
            "version": {"instanceTemplate": self.manager["instanceTemplate"]},
        }

    def staying(self):
        return [name for name, machine in self.machines.items() if machine["currentAction"] != "DELETING"]

    def running(self):
        places = (m["instance"].split("/") for m in self.machines.values() if m["currentAction"] == "NONE")
        return {f"gce://{PROJECT}/{parts[-3]}/{parts[-1]}" for parts in places}

    def settle(self):
        kept = self.staying()[: self.manager["targetSize"]]
        self.machines = {name: self.machines[name] for name in kept}
        while len(self.machines) < self.manager["targetSize"]:
            self.add(f"{self.manager['name']}-{uuid.uuid4().hex[:4]}")
        for machine in self.machines.values():
            if machine["currentAction"] == "CREATING" and self.launch_error:
                machine["lastAttempt"] = {"errors": {"errors": [self.launch_error]}}
            elif machine["currentAction"] == "CREATING":
                machine.update(currentAction="NONE", instanceStatus="RUNNING", id="7")
                machine.pop("lastAttempt", None)


class Cloud:
    def __init__(self):
        self.groups, self.templates, self.pools, self.operations = {}, {}, [], {}
        self.absent_types = set()
        self.page_size = 2
        self.operation_error = None
        """An HTTP status and an error, with which changes finish instead of being made."""
        self.operations_hang = False
        self.request_ids = {}
        self._numbers = itertools.count(1)

    def add_template(self, machine_type="e2-standard-4", kube_env=KUBE_ENV, scope="global", **properties):
        number = next(self._numbers)
        path = f"projects/{PROJECT}/{scope}/instanceTemplates/template-{number}"
        self.templates[path] = {
            "id": str(number),
            "name": f"template-{number}",
            "properties": {
                "machineType": machine_type,
                "disks": [{"boot": True, "initializeParams": {"diskSizeGb": "100"}}],
                "metadata": {"items": [{"key": "kube-env", "value": kube_env}] if kube_env else []},
                **properties,
            },
        }
        return ROOT + path

    def add_group(self, size=0, prefix="workers-", location=ZONES[0], template=None, **fields):
        name, kind = f"{prefix}{next(self._numbers)}", "regions" if location == REGION else "zones"
        manager = {
            "name": name,
            "baseInstanceName": name,
            "targetSize": size,
            "instanceTemplate": template or self.add_template(),
            "listManagedInstancesResults": "PAGINATED",
            "updatePolicy": {"type": "OPPORTUNISTIC"},
            "status": {"versionTarget": {"isReached": True}},
        }
        if location == REGION:
            zones = [{"zone": f"{ROOT}projects/{PROJECT}/zones/{zone}"} for zone in ZONES]
            manager["distributionPolicy"] = {"zones": zones}
            manager["updatePolicy"]["instanceRedistributionType"] = "NONE"
        group = Mig(f"projects/{PROJECT}/{kind}/{location}/instanceGroupManagers/{name}", manager | fields)
        self.groups[group.id] = group
        group.settle()
        return group

    def add_pool(self, *groups, **fields):
        urls = [ROOT + group.id for group in groups]
        self.pools.append({"name": "web", "status": "RUNNING", "instanceGroupUrls": urls, **fields})
        return self.pools[-1]

    def answer(self, method, path, query, body):
        """Regional methods behave as their zonal twins."""
        resource, verb = method.split(".")[-2:]
        resource = re.sub("^(region|zone)(?=[A-Z])", "", resource).lower()
        return getattr(self, f"_{resource}_{verb.lower()}")(path, query, body)

    def _regions_get(self, path, query, body):
        return {"zones": [f"{ROOT}projects/{PROJECT}/zones/{zone}" for zone in ZONES]}

    def _nodepools_list(self, path, query, body):
        _find({f"projects/{PROJECT}/locations/{REGION}/clusters/prod/nodePools": None}, path)
        return {"nodePools": self.pools} if self.pools else {}

    def _instancetemplates_get(self, path, query, body):
        return _find(self.templates, path)

    def _machinetypes_get(self, path, query, body):
        *_, zone, _, name = path.split("/")
        return {"name": name, **_find({} if (zone, name) in self.absent_types else MACHINE_TYPES, name)}

    def _instancegroupmanagers_list(self, path, query, body):
        pattern = re.fullmatch('name eq "(.*)"', query["filter"])[1]
        managers = [group.manager for group in self.groups.values() if group.id.startswith(path + "/")]
        # Filtered after paging, so that a page in the middle may be empty.
        page = self._page("items", managers, query)
        if items := [item for item in page.pop("items", []) if re.fullmatch(pattern, item["name"])]:
            page["items"] = items
        return page

    def _instancegroupmanagers_get(self, path, query, body):
        group = _find(self.groups, path)
        return (group.frozen or group).manager

    def _instancegroupmanagers_listmanagedinstances(self, path, query, body):
        group = self._group_of(path)
        machines = list((group.frozen or group).machines.values())
        if group.manager["listManagedInstancesResults"] == "PAGELESS":
            return {"managedInstances": machines} if machines else {}
        return self._page("managedInstances", machines, query)

    def _instancegroupmanagers_createinstances(self, path, query, body):
        group, names = self._group_of(path), [entry["name"] for entry in body["instances"]]
        if earlier := self.request_ids.get(uuid.UUID(query["requestId"])):
            return earlier
        if len(set(names)) != len(names) or not group.machines.keys().isdisjoint(names):
            raise ApiError(409, "alreadyExists")
        if len(names) > 1000 or not all(re.fullmatch("[a-z][-a-z0-9]{0,61}[a-z0-9]", name) for name in names):
            raise ApiError(400, "invalid")
        if not self.operation_error:
            group.manager["targetSize"] += len(names)
            for name in names:
                group.add(name)
        return self.request_ids.setdefault(uuid.UUID(query["requestId"]), self._operation(group))

    def _instancegroupmanagers_deleteinstances(self, path, query, body):
        group, given = self._group_of(path), body["instances"]
        if earlier := self.request_ids.get(uuid.UUID(query["requestId"])):
            return earlier
        if len(given) > 1000 or len({"/" in entry for entry in given}) != 1:
            raise ApiError(400, "invalid")
        members = {group.machines[name].get("instance", name): name for name in group.staying()}
        if not (body.get("skipInstancesOnValidationError") or members.keys() >= set(given)):
            raise ApiError(400, "invalid")
        for entry in given:
            if entry in members and not self.operation_error:
                group.machines[members[entry]]["currentAction"] = "DELETING"
                group.manager["targetSize"] -= 1
        return self.request_ids.setdefault(uuid.UUID(query["requestId"]), self._operation(group))

    def _operations_wait(self, path, query, body):
        finished = _find(self.operations, path.removesuffix("/wait"))
        return {"name": finished["name"], "status": "RUNNING"} if self.operations_hang else finished

    def _operation(self, group):
        name = f"operation-{next(self._numbers)}"
        finished = {"name": name, "status": "DONE"}
        if self.operation_error:
            status, error = self.operation_error
            finished |= {"httpErrorStatusCode": status, "error": {"errors": [error]}}
        self.operations[f"{group.id.partition('/instanceGroupManagers')[0]}/operations/{name}"] = finished
        return {"name": name, "status": "PENDING"}

    def _group_of(self, path):
        return _find(self.groups, path.rpartition("/")[0])

    def _page(self, key, items, query):
        start = int(query.get("pageToken", "+0"))
        end = start + self.page_size
        page = {key: items[start:end]} if items else {}
        return page | {"nextPageToken": f"+{end}"} if end < len(items) else page


def _find(resources, path):
    if path not in resources:
        raise ApiError(404, "notFound", f"The resource '{path}' was not found")
    return resources[path]
