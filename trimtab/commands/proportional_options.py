"""From cluster-proportional-autoscaler's flags to the options of the shared code."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trimtab.commands.proportional_flags import read_target
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.kubeconfig import find_cluster
from trimtab_core.selectors import Selector, SelectorError, parse_selector
from trimtab_scaler.proportional.config_map import default_data
from trimtab_scaler.proportional.poller import PollOptions, Target
from trimtab_scaler.proportional.standalone import StandaloneOptions


def standalone_options(values: Mapping[str, Any]) -> StandaloneOptions:
    polling = poll_options(values)
    cluster = find_cluster(Path(values["kubeconfig"]) if values["kubeconfig"] else None)
    return StandaloneOptions(polling, cluster, *values["bind-address"])


def poll_options(values: Mapping[str, Any]) -> PollOptions:
    if not values["target"]:
        raise TrimtabError("there is nothing to scale. Give --target, such as --target=deployment/coredns")
    if not values["configmap"]:
        raise TrimtabError("there are no parameters. Give --configmap, the name of the ConfigMap with them")
    namespace = values["namespace"] or os.environ.get("MY_POD_NAMESPACE")
    if not namespace:
        raise TrimtabError("there is no namespace. Give --namespace, or set MY_POD_NAMESPACE")
    if values["poll-period-seconds"] < 1:
        raise TrimtabError("--poll-period-seconds is too small. Give 1 or more")
    defaults = values["default-params"]
    return PollOptions(
        namespace=namespace,
        config_map=values["configmap"],
        default_data=default_data(defaults, "--default-params") if defaults else None,
        targets=tuple(map(_target, values["target"].split(","))),
        node_selector=_selector(values["nodelabels"]),
        period_seconds=values["poll-period-seconds"],
        max_failures=max(0, values["max-sync-failures"]),
    )


def _target(text: str) -> Target:
    try:
        return Target(*read_target(text))
    except ValueError as error:
        raise TrimtabError(f"--target: {error}") from None


def _selector(text: str) -> Selector:
    try:
        return parse_selector(text)
    except SelectorError as error:
        raise TrimtabError(f"--nodelabels: {error}") from None
