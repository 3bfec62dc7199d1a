"""Pods, LimitRanges, quotas and nodes for the tests of `fit`, written out or drawn from a seed."""

import msgspec

from trimtab_core.quantities import parse_milli
from trimtab_scaler.fitting.fit import Wish
from trimtab_scaler.fitting.objects import LimitRange, ResourceQuota, SizedNode, SizedPod, SizedSpec

MI = 2**20 * 1000
_UNITS = {"cpu": "m", "memory": "Mi"}


def container(name="app", cpu="", memory="", **fields):
    """Each size is `request/limit`, and either may be left out."""
    resources = {}
    for resource, size in (("cpu", cpu), ("memory", memory)):
        for side, amount in zip(("requests", "limits"), size.split("/"), strict=False):
            if amount:
                resources.setdefault(side, {})[resource] = amount
    return {"name": name, "image": "simulated", "resources": resources, **fields}


def sidecar(name="proxy", cpu="", memory=""):
    return container(name, cpu, memory, restartPolicy="Always")


def spec(*containers, init=(), **fields):
    return msgspec.convert({"containers": containers, "initContainers": init, **fields}, SizedSpec)


def live(pod_spec, metadata=None, **status):
    written = {"metadata": metadata or {}, "spec": msgspec.to_builtins(pod_spec), "status": status}
    return msgspec.convert(written, SizedPod)


def limit_range(type="Container", **item):
    return msgspec.convert(
        {"metadata": {"name": "lr"}, "spec": {"limits": [{"type": type, **item}]}}, LimitRange
    )


def quota(key, hard, used="0", **fields):
    status = {"hard": {key: hard}, "used": {key: used}}
    return msgspec.convert({"metadata": {"name": "q"}, "spec": fields, "status": status}, ResourceQuota)


def node(cpu, memory="64Gi", name="n", labels=None, taints=(), version=""):
    written = {
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"taints": taints},
        "status": {"allocatable": {"cpu": cpu, "memory": memory}, "nodeInfo": {"kubeletVersion": version}},
    }
    return msgspec.convert(written, SizedNode)


def wish(qos=None, killed_at=None, may_leave=False, **targets):
    """Each target is `cpu,memory`, and either may be left out. The kill is `app`'s."""
    amounts = {
        name: {
            resource: parse_milli(size)
            for resource, size in zip(_UNITS, text.split(","), strict=False)
            if size
        }
        for name, text in targets.items()
    }
    return Wish(amounts, qos, {"app": parse_milli(killed_at)} if killed_at else {}, may_leave)


def random_pod(random):
    style = random.choice(["equal", "equal", "limited", "limited", "mixed", "mixed", "nothing"])

    def size(unit):
        request = random.choice([100, 200, 300, 500])
        equal = [f"{request}{unit}/{request}{unit}", f"/{request}{unit}"]
        limited = [*equal, f"{request}{unit}/{request * 2}{unit}", f"{request}{unit}/{request + 50}{unit}"]
        choices = {"equal": equal, "limited": limited, "mixed": [*limited, "", f"{request}{unit}"]}
        return random.choice(choices.get(style, [""]))

    def one(make, name):
        return make(name, *map(size, _UNITS.values()))

    init = [
        one(make, name) for make, name in ((sidecar, "proxy"), (container, "setup")) if random.random() < 0.4
    ]
    random.shuffle(init)
    return {
        "containers": [one(container, name) for name in ("app", "worker")[: random.randint(1, 2)]],
        "initContainers": init,
        **({"activeDeadlineSeconds": 3600} if random.random() < 0.3 else {}),
    }


def random_wish(random):
    targets = {
        name: {
            resource: random.choice([20, 100, 200, 333, 600, 1000, 2500]) * unit
            for resource, unit in (("cpu", 1), ("memory", MI))
            if random.random() < 0.85
        }
        for name in ("app", "worker", "proxy", "setup")
    }
    kills = {name: random.choice([200, 500, 900]) * MI for name in targets if random.random() < 0.2}
    return Wish(
        targets, random.choice([None, None, None, "Guaranteed", "Burstable"]), kills, random.random() < 0.8
    )


def _some(random, chance, amounts):
    return {
        name: f"{random.choice(amounts)}{unit}" for name, unit in _UNITS.items() if random.random() < chance
    }


def random_limits(random):
    """The items of a LimitRange."""

    def item(kind, least, most):
        ratios = {name: random.choice(["1.1", "2", "3"]) for name in _UNITS if random.random() < 0.2}
        bounds = {"min": _some(random, 0.4, least), "max": _some(random, 0.4, most)}
        return {"type": kind, **bounds, "maxLimitRequestRatio": ratios}

    items = [item("Container", [50, 100], [500, 800, 1000]), item("Pod", [100, 250], [1200, 2000])]
    return [each for each in items if random.random() < 0.6]


def random_quota(random):
    """The spec of a ResourceQuota."""
    hard = {
        prefix + name: amount
        for prefix in (random.choice(["", "requests."]), "limits.")
        for name, amount in _some(random, 0.4, [900, 1500, 2200]).items()
    }
    scopes = random.choice([[], [], ["NotBestEffort"], ["Terminating"], ["NotTerminating"]])
    return {"hard": hard | {"pods": "10"}, "scopes": scopes}
