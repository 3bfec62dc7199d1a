"""Seeded nodes, volumes and pods. They draw on few names and small amounts, so that they often collide."""

import itertools
from random import Random

from tests.harness.clusters import REQUIRED, owned_by
from trimtab.sandbox.manifests import manifest
from trimtab_scaler.nodes.scheduling.rooms import HOSTNAME
from trimtab_scaler.providers.shapes import ZONE_LABEL as ZONE

ZONES = ("a", "b", "c")
DRIVER = "ebs.csi.aws.com"
DRIVER_ZONE = "topology.ebs.csi.aws.com/zone"
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
GPU = "example.com/gpu"
CORDON = "node.kubernetes.io/unschedulable"
THEMES = ("spread", "resources", "volumes", "affinity", "spread", "ports", "nodes")
_APPS = ("web", "db", "cache")
_TEAMS = {"shop": "red", "bank": "red", "lab": "blue"}
_STORAGE = "storage.k8s.io/v1"


def lasting_objects():
    """Those that every case shares."""
    for name, team in _TEAMS.items():
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"team": team}}}
    overhead = {"podFixed": {"cpu": "750m", "memory": "1Gi"}}
    yield manifest("node.k8s.io/v1", "RuntimeClass", "", "boxed", handler="boxed", overhead=overhead)


def node_objects(name, allocatable, labels, taints, attach_limit, **spec):
    zone = {DRIVER_ZONE: labels[ZONE]} if ZONE in labels else {}
    status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]}
    spec = {"providerID": f"cloud://{name}", "taints": taints, **spec}
    node = manifest("v1", "Node", "", name, spec=spec, status=status)
    node["metadata"]["labels"] = {HOSTNAME: name, "kubernetes.io/os": "linux", **zone, **labels}
    limit = {"allocatable": {"count": attach_limit}} if attach_limit else {}
    csi_node = manifest(
        _STORAGE, "CSINode", "", name, spec={"drivers": [{"name": DRIVER, "nodeID": name, **limit}]}
    )
    csi_node["metadata"]["annotations"] = {
        "storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"
    }
    return [node, csi_node]


def _expression(key, operator, *values):
    return {"key": key, "operator": operator, **({"values": list(values)} if values else {})}


class Case(Random):
    """`objects` gathers what the pods that it gives out rely on. Constraints of the `theme` fall thickly."""

    def __init__(self, seed, theme):
        super().__init__(seed)
        self._theme = theme
        self._numbers = itertools.count()
        self._nodes = []
        self._shared_claims = {}
        topologies = [
            {"matchLabelExpressions": [{"key": ZONE, "values": [z]}]} for z in self.sample(ZONES, 2)
        ]
        late = {"provisioner": DRIVER, "volumeBindingMode": "WaitForFirstConsumer"}
        self.objects = [
            manifest(_STORAGE, "StorageClass", "", "late", **late),
            manifest(_STORAGE, "StorageClass", "", "zonal", **late, allowedTopologies=topologies),
            manifest(_STORAGE, "StorageClass", "", "early", provisioner=DRIVER),
        ]

    def chance(self, probability):
        return self.random() < probability

    def some(self, probability, **fields):
        return {name: value for name, value in fields.items() if self.chance(probability)}

    def machine(self):
        """Allocatable resources, labels, taints and an attach limit."""
        allocatable = {
            "cpu": self.choice(["2", "3900m", "4", "8"]),
            "memory": self.choice(["4Gi", "8Gi", "16G"]),
            "pods": self.choice(["4", "12", "110", "110"]),
            **self.some(
                0.5, **{GPU: self.choice("124"), "ephemeral-storage": "10Gi", "hugepages-2Mi": "8Mi"}
            ),
        }
        labels = self.some(0.88, **{ZONE: self.choice(ZONES)}) | self.some(
            0.7, rack=self.choice("xy"), disk=self.choice(["ssd", "hdd"]), age=self.choice(["2", "10", "old"])
        )
        effect = self.choice(["NoSchedule", "NoExecute", "PreferNoSchedule"])
        taints = [{"key": "team", "value": self.choice(["red", "blue"]), "effect": effect}] * self.chance(
            0.35
        )
        return allocatable, labels, taints, self.choice([None, 1, 2, 3])

    def add_node(self, *, cordoned=False):
        self._nodes.append(name := self._name("node"))
        allocatable, labels, taints, attach_limit = self.machine()
        labels |= self.some(0.2, **{OLD_ZONE: self.choice(ZONES)})
        taints += [{"key": CORDON, "effect": "NoSchedule"}] * cordoned  # as the node controller adds it
        self.objects += node_objects(name, allocatable, labels, taints, attach_limit, unschedulable=cordoned)

    def add_resident(self):
        """Put on a node by force, so it may overfill it or break a rule."""
        [pod] = self.workload(1, is_resident=True)
        pod["spec"]["nodeName"] = self.choice(self._nodes)
        match self.randrange(8):
            case 0 | 1:
                pod["metadata"]["deletionGracePeriodSeconds"] = 30
            case 2:
                pod["status"] = {"phase": self.choice(["Succeeded", "Failed"])}
            case 3 | 4:
                has = {"cpu": self.choice(["100m", "2", "3"])}
                status = {"name": "app", "resources": {"requests": has}, "allocatedResources": has}
                pod["spec"] = {
                    "nodeName": pod["spec"]["nodeName"],
                    "containers": [self._container("app", ["1", "7"])],
                }
                reason = self.choice(["Deferred", "Infeasible"])
                pod["status"] = {
                    "containerStatuses": [status],
                    "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
                }
        self.objects.append(pod)

    def add_daemon_set(self):
        """Gives a function from a node's name to the set's pod for it."""
        name = self._name("agent")
        resources = {self.choice(["requests", "limits"]): {"cpu": self.choice(["100m", "400m"])}}
        container = {"name": "app", "image": "none"}
        spec = {"containers": [container], **self.some(0.3, nodeSelector={"disk": "ssd"})}
        spec |= self.some(0.6, tolerations=[{"operator": "Exists"}])
        self.choice([container, container, spec])["resources"] = resources
        if self.chance(0.4):
            spec["hostNetwork"], container["ports"] = True, [{"containerPort": 80 + len(self._daemon_sets())}]
        labels = {"app": name}
        template = {"metadata": {"labels": labels}, "spec": spec}
        wanted = {"selector": {"matchLabels": labels}, "template": template}
        self.objects.append(manifest("apps/v1", "DaemonSet", "shop", name, spec=wanted))

        def pod_for(node):
            pod = manifest("v1", "Pod", "shop", f"{name}-{node}", spec=spec)
            pod["metadata"] |= {"labels": labels, "ownerReferences": owned_by("DaemonSet", name)}
            return pod

        return pod_for

    def workload(self, replicas, *, is_resident=False):
        namespace = self.choice(["shop", "shop", "shop", *_TEAMS])
        labels = {"app": self.choice(_APPS), **self.some(0.8, version=self.choice("12"))}
        spec = self._containers() | self._node_rules() | self._pod_rules(labels["app"])
        volumes = [self._shared_volume(namespace)] if self._often("volumes", 1.2) else []
        volumes += [self._inline_disk()] if is_resident and self._often("volumes") else []
        has_own = self._often("volumes", 1.5)
        own = self.getrandbits(32)
        pods = []
        for _ in range(replicas):
            name = self._name(labels["app"])
            mine = [self._own_volume(namespace, name, Random(own))] if has_own else []
            pod = manifest("v1", "Pod", namespace, name, spec={**spec, "volumes": volumes + mine})
            pod["metadata"]["labels"] = labels
            pods.append(pod)
        return pods

    def _daemon_sets(self):
        return [each for each in self.objects if each["kind"] == "DaemonSet"]

    def _name(self, stem):
        return f"{stem}-{next(self._numbers)}"

    def _often(self, theme, weight=1.0):
        return self.chance(weight * (0.3 if theme == self._theme else 0.08))

    def _container(self, name, cpus):
        amounts = {"cpu": self.choice(cpus), "memory": self.choice(["64Mi", "0.4Gi", "1Gi", "2G"])}
        resources = {self.choice(["requests", "requests", "limits"]): self.some(0.85, **amounts)}
        return {"name": name, "image": "none", "resources": resources}

    def _containers(self):
        app = self._container("app", ["0", "100m", "250m", "500m", "1"])
        spec = {"containers": [app]}
        if self._often("resources"):
            spec["containers"].append(self._container("second", ["250m", "1"]))
        if self._often("resources", 1.5):
            spec["initContainers"] = [
                self._container(f"init-{number}", ["250m", "1", "2"]) | self.some(0.5, restartPolicy="Always")
                for number in range(self.randint(1, 3))
            ]
        elif self._often("resources"):
            spec["containers"] = [app := {"name": "app", "image": "none"}]
            amounts = self.some(0.7, cpu=self.choice(["500m", "3"]), memory="3Gi")
            spec["resources"] = {self.choice(["requests", "limits"]): amounts}
        if "resources" not in spec and self._often("resources"):
            name, amount = self.choice(
                [(GPU, "1"), (GPU, "2"), ("ephemeral-storage", "6Gi"), ("hugepages-2Mi", "6Mi")]
            )
            app["resources"] = {"limits": {"cpu": "100m", name: amount}}
        if self._often("resources", 0.7):
            spec["runtimeClassName"] = "boxed"
        if self._often("ports", 2.5):
            port = {"containerPort": self.choice([80, 80, 80, 81]), **self.some(0.3, protocol="UDP")}
            if self.chance(0.25):
                spec["hostNetwork"] = True
            elif self.chance(0.9):
                address = self.choice(["0.0.0.0", "127.0.0.2", "127.0.0.3", "127.0.0.4"])
                port |= {
                    "hostPort": port["containerPort"],
                    "containerPort": 8080,
                    **self.some(0.7, hostIP=address),
                }
            self.choice([app, *spec.get("initContainers", ())])["ports"] = [port]
        return spec

    def _node_rules(self):
        spec = {}
        if self._often("nodes"):
            spec["nodeSelector"] = self.choice([{"disk": "ssd"}, {ZONE: self.choice(ZONES)}, {"rack": "x"}])
        if self._often("nodes", 2.5):
            effect = self.some(0.5, effect=self.choice(["NoSchedule", "NoExecute"]))
            tolerations = [
                {"key": "team", "value": self.choice(["red", "blue"]), **effect},
                {"key": self.choice(["team", CORDON]), "operator": "Exists", **effect},
                {"operator": "Exists", **effect},
            ]
            spec["tolerations"] = self.sample(tolerations, self.randint(1, 2))
        return spec

    def _node_term(self):
        expressions = [
            _expression(ZONE, "In", *self.sample(ZONES, 2)),
            _expression("disk", "NotIn", "hdd"),
            _expression("rack", "Exists"),
            _expression("rack", "DoesNotExist"),
            _expression("age", "Gt", self.choice(["2", "9"])),
            _expression("age", "Lt", self.choice(["3", "10"])),
            _expression(self.choice([HOSTNAME, "metadata.name"]), "NotIn", self.choice(self._nodes)),
        ]
        field = _expression("metadata.name", self.choice(["In", "NotIn"]), self.choice(self._nodes))
        return self.some(0.85, matchExpressions=self.sample(expressions, self.choice([1, 1, 2]))) | self.some(
            0.25, matchFields=[field]
        )

    def _selector(self, app):
        if self.chance(0.75):
            return {"labelSelector": {"matchLabels": {"app": self.choice([app, app, *_APPS])}}}
        expressions = [
            [_expression("app", "In", *self.sample(_APPS, 2))],
            [_expression("app", "NotIn", app), _expression("version", "Exists")],
            [_expression("version", "DoesNotExist")],
            [],
        ]
        return self.some(0.9, labelSelector={"matchExpressions": self.choice(expressions)})

    def _pod_term(self, app, keys):
        term = {"topologyKey": self.choice(keys), **self._selector(app)}
        # A selector that a namespace without labels would match is left out: see the test's docstring.
        teams = self.choice([{}, {"matchLabels": {"team": "red"}}, {"matchLabels": {"team": "blue"}}])
        term |= self.some(0.2, namespaces=self.sample(list(_TEAMS), 2), namespaceSelector=teams)
        if "matchLabels" in term.get("labelSelector", {}) and self.chance(0.2):
            term[self.choice(["matchLabelKeys", "mismatchLabelKeys"])] = ["version"]
        return term

    def _spread(self, app, key):
        spread = {
            "topologyKey": key,
            "maxSkew": self.choice([1, 1, 2]),
            "whenUnsatisfiable": "DoNotSchedule",
            **self._selector(app),
            **self.some(0.35, nodeAffinityPolicy="Ignore", nodeTaintsPolicy="Honor"),
        }
        if "matchLabels" in spread.get("labelSelector", {}):
            spread |= self.some(0.3, matchLabelKeys=["version"])
        if self.chance(0.1):
            return spread | {"whenUnsatisfiable": "ScheduleAnyway"}
        return spread | self.some(0.35, minDomains=self.choice([2, 3, 4, 4]))

    def _pod_rules(self, app):
        spec = {"affinity": {}}
        if self._often("nodes", 2.5):
            terms = [self._node_term() for _ in range(self.choice([1, 1, 2]))]
            spec["affinity"]["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": terms}}
        for kind, weight, keys in (
            ("podAffinity", 1.5, [HOSTNAME, ZONE, "rack"]),
            ("podAntiAffinity", 1.2, [HOSTNAME, HOSTNAME, HOSTNAME, ZONE, "rack"]),
        ):
            if self._often("affinity", weight):
                terms = [self._pod_term(app, keys) for _ in range(self.choice([1, 1, 2]))]
                spec["affinity"][kind] = {REQUIRED: terms}
        if self._often("spread", 3):
            keys = dict.fromkeys(self.choices([HOSTNAME, ZONE, "rack"], [1, 2, 2], k=self.choice([1, 1, 2])))
            spec["topologySpreadConstraints"] = [self._spread(app, key) for key in keys]
        return spec

    def _inline_disk(self):
        return {"name": "inline", "awsElasticBlockStore": {"volumeID": f"vol-{next(self._numbers)}"}}

    def _shared_volume(self, namespace):
        mode = self.choice(["ReadWriteMany", "ReadWriteMany", "ReadWriteOncePod"])
        key = namespace, mode, self.randrange(2)
        if key not in self._shared_claims:
            self._shared_claims[key] = self._name("shared")
            self._add_bound_claim(namespace, self._shared_claims[key], mode, self)
        return {"name": "shared", "persistentVolumeClaim": {"claimName": self._shared_claims[key]}}

    def _own_volume(self, namespace, pod, alike):
        """`alike` gives every replica the same kind of claim."""
        name = f"{pod}-own"
        kind = alike.choice(
            ["bound"] * 6 + ["late", "zonal", "zonal", "zonal", "early", "absent", "reserved", "promised"]
        )
        if kind == "bound":
            self._add_bound_claim(namespace, name, "ReadWriteOnce", alike)
        elif kind == "reserved":
            claim = self._add_bound_claim(namespace, name, "ReadWriteOnce", alike)
            del claim["metadata"]["annotations"], claim["status"]
        elif kind == "promised":
            claim = self._add_claim(namespace, name, "ReadWriteOnce", storageClassName="late")
            claim["metadata"]["annotations"] = {
                "volume.kubernetes.io/selected-node": self.choice(self._nodes)
            }
        elif kind != "absent":
            self._add_claim(namespace, name, "ReadWriteOnce", storageClassName=kind)
        return {"name": "own", "persistentVolumeClaim": {"claimName": name}}

    def _add_claim(self, namespace, name, mode, **spec):
        spec |= {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
        self.objects.append(claim := manifest("v1", "PersistentVolumeClaim", namespace, name, spec=spec))
        return claim

    def _add_bound_claim(self, namespace, name, mode, alike):
        spec = {"accessModes": [mode], "capacity": {"storage": "1Gi"}}
        spec["claimRef"] = {"namespace": namespace, "name": name}
        volume = manifest("v1", "PersistentVolume", "", name, spec=spec)
        place = alike.choice(["anywhere", "anywhere", "affinity", "label", "in-tree"])
        if place == "in-tree" and mode == "ReadWriteOnce":
            spec["awsElasticBlockStore"] = {"volumeID": f"vol-{next(self._numbers)}"}
        else:
            spec["csi"] = {"driver": DRIVER, "volumeHandle": name}
        zones = self.sample(ZONES, self.randint(1, 2))
        if place == "affinity":
            term = {"matchExpressions": [_expression(alike.choice([ZONE, DRIVER_ZONE]), "In", *zones)]}
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
        elif place == "label":
            volume["metadata"]["labels"] = {alike.choice([ZONE, OLD_ZONE]): "__".join(zones)}
        self.objects.append(volume)
        claim = self._add_claim(namespace, name, mode, volumeName=name)
        claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        claim["status"] = {"phase": "Bound"}
        return claim
