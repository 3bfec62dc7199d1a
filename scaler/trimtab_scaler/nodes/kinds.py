"""The kinds of object that the node decision reads, and where each goes in `Cluster`."""

from typing import Any, NamedTuple

from trimtab_core.kube.objects import Named
from trimtab_core.kube.resources import DAEMON_SETS, NAMESPACES, NODES, PODS, Resource
from trimtab_scaler.nodes.objects import (
    Autoscaler,
    Controller,
    DisruptionBudget,
    Node,
    PlacedPod,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
)
from trimtab_scaler.nodes.scheduling.volumes import Claim, CsiNode, PersistentVolume, StorageClass
from trimtab_scaler.resources.autoscaler import AUTOSCALERS
from trimtab_scaler.resources.sizer import SIZERS
from trimtab_scaler.resources.stored import Stored


class Kind(NamedTuple):
    resource: Resource
    shape: type[Any]
    field: str
    is_optional: bool = False
    """Its CRD need not be installed."""


_STORAGE = "storage.k8s.io"
KINDS = (
    Kind(NODES, Node, "nodes"),
    Kind(PODS, PlacedPod, "pods"),
    Kind(DAEMON_SETS, Controller, "daemon_sets"),
    Kind(Resource("apps", "v1", "replicasets", "ReplicaSet"), ReplicaSet, "controllers"),
    Kind(Resource("apps", "v1", "statefulsets", "StatefulSet"), StatefulSet, "controllers"),
    Kind(Resource("batch", "v1", "jobs", "Job"), Controller, "controllers"),
    Kind(
        Resource("", "v1", "replicationcontrollers", "ReplicationController"),
        ReplicationController,
        "controllers",
    ),
    Kind(
        Resource("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget"), DisruptionBudget, "budgets"
    ),
    Kind(AUTOSCALERS, Autoscaler, "autoscalers"),
    Kind(SIZERS, Stored, "sizers", is_optional=True),
    Kind(NAMESPACES, Named, "namespaces"),
    Kind(Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim"), Claim, "claims"),
    Kind(Resource("", "v1", "persistentvolumes", "PersistentVolume", False), PersistentVolume, "volumes"),
    Kind(Resource(_STORAGE, "v1", "storageclasses", "StorageClass", False), StorageClass, "storage_classes"),
    Kind(Resource(_STORAGE, "v1", "csinodes", "CSINode", False), CsiNode, "csi_nodes"),
)
