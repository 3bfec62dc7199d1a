"""The API groups that the adapter serves, with their versions, the preferred one first."""

from trimtab_core.kube.metrics_apis import CUSTOM, EXTERNAL, RESOURCE

VERSIONS = {CUSTOM: ("v1beta2", "v1beta1"), EXTERNAL: ("v1beta1",), RESOURCE: ("v1", "v1beta1")}
