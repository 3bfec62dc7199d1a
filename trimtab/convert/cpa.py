"""A cluster-proportional-autoscaler (CPA) set-up: one Autoscaler for each of its targets."""

from trimtab.convert import cpa_parameters
from trimtab.convert.cpa_flags import Setup
from trimtab.convert.draft import Draft, Fields
from trimtab_core.documents import Document


def holds_parameters(item: Document) -> bool:
    data = item.get("data")
    is_config_map = item.get("kind") == "ConfigMap" and isinstance(data, dict)
    return is_config_map and len(data) == 1 and data.keys() <= cpa_parameters.MODES


def convert_cpa(
    where: Document, origin: str, setup: Setup, config_map: Document | None, max_replicas: int | None
) -> list[Draft]:
    """Known parameters go inline, since their ConfigMap is likely to be deleted along with CPA."""
    notes = [
        "Stop cluster-proportional-autoscaler before you apply this. trimtab cannot see it, so both would "
        "write the count.",
        "CPA undoes any change to the count; trimtab takes a zero that it did not set for a pause.",
        "CPA has no window or rate limit, so `behavior` turns trimtab's off.",
    ]
    name, parameters = setup.config_map, None
    if config_map:
        parameters = cpa_parameters.from_config_map(config_map)
        notes.append(
            f"The parameters are a copy of ConfigMap {name}. To follow it live instead, replace "
            f"`{parameters.mode}` with `configMap: {{name: {name}}}`."
        )
    elif setup.default_params:
        parameters = cpa_parameters.from_default_params(setup.default_params)
        notes.append(
            f"The parameters are --default-params. If ConfigMap {name} exists, CPA obeys that instead."
        )
    else:
        notes.append(
            f"ConfigMap {name} is read live, so keep it. If its ladder may reach 0, set minReplicas: 0. An "
            "empty or misspelt ladder holds the count, where CPA goes to 0."
        )
    if parameters and parameters.ignored:
        notes.append(f"Left out, since CPA ignores them too: {', '.join(parameters.ignored)}.")

    fewest, most = (parameters.fewest, parameters.most) if parameters else (1, None)
    if most is None:
        if max_replicas is None:
            cause = "the parameters have no max" if parameters else f"ConfigMap {name} is not in the input"
            raise where.error(f"{cause}, and an Autoscaler needs an upper bound. Give --max-replicas")
        if max_replicas < fewest:
            raise where.error(f"the parameters' min is {fewest}. Give a --max-replicas of at least that")
        most = max_replicas
        notes.append("maxReplicas is from --max-replicas, and caps whatever the parameters ask for.")

    source: Fields = {parameters.mode: parameters.values} if parameters else {"configMap": {"name": name}}
    spec = {
        "minReplicas": fewest,
        "maxReplicas": most,
        "idleSeconds": 0 if fewest == 0 else None,
        "metrics": [{"type": "Proportional", "proportional": source | {"nodeSelector": setup.node_selector}}],
        "behavior": {
            "scaleUp": {"policies": [{"type": "Pods", "value": most, "periodSeconds": 1}]},
            "scaleDown": {"stabilizationWindowSeconds": 0},
        },
    }
    scope = {"namespace": setup.namespace} if setup.namespace else {}
    return [
        Draft(origin, {"name": target["name"], **scope}, {"scaleTargetRef": target, **spec}, list(notes))
        for target in setup.targets
    ]
