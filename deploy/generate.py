"""Writes what the chart takes from the source, and then the Kustomize bases from the chart.

Run it as `python -m deploy.generate`.
"""

import asyncio
import json
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from deploy.values_schema import values_schema
from trimtab import roles
from trimtab.registration.apis import GROUPS, versions_of
from trimtab.roles import Manifest, Rules
from trimtab.sandbox.binaries import find_binary
from trimtab.yaml_text import yaml_text
from trimtab_core.documents.loader import parse_documents
from trimtab_scaler.resources.crds import definitions

DEPLOY = Path(__file__).parent
CHART = DEPLOY / "helm/trimtab"
VARIANTS = DEPLOY / "helm/variants"
BASES = DEPLOY / "kustomize"
GENERATED_DIRECTORIES = (CHART / "generated", BASES)

_HEADER = "# Written by deploy/generate.py. Run `make generate` to renew it.\n"
_KUSTOMIZATION = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
KUSTOMIZE_VALUES = (
    "prometheus.url=http://set-by-the-overlay",
    "apiServices.createdBy=trimtab",  # Kustomize cannot see who holds them
    "rbac.bindInKubeSystem=false",  # an overlay's `namespace` would move that binding too
    "crds.install=false",  # they have their own base, which `kubectl delete -k` then spares
)


def _yaml(*documents: object, compact: bool = False) -> str:
    return _HEADER + yaml_text(*documents, compact=compact, width=110)


def _rbac() -> dict[str, object]:
    """The words in capitals are for templates/rbac.yaml to replace."""
    parts = {
        **roles.RULES,
        **{str(api): roles.api_service_rules(api) for api in GROUPS},
        "owner": roles.owner_rules("OWNER"),
        "authority": roles.authority_rules("AUTHORITY"),
        "webhook": roles.webhook_rules("WEBHOOK") + roles.owner_rules("WEBHOOK_OWNER"),
        "webhookAuthority": roles.authority_rules("WEBHOOK_AUTHORITY"),
        "authenticationReader": Rules(roles.AUTHENTICATION_READER_RULES),
        "proportional": roles.proportional_rules("PARAMETERS", "TARGETS"),
        "clusterApi": Rules(roles.CLUSTER_API_RULES),
        "resourceMetricsReader": Rules(roles.RESOURCE_METRICS_READER_RULES),
        **{
            f"{role}-{into}": Rules(rules)
            for role, plural in (("replicas", "autoscalers"), ("sizing", "sizers"))
            for into, rules in roles.user_rules(plural).items()
        },
    }
    return {
        name: {"cluster": list(rules.cluster), "namespaced": list(rules.namespaced)}
        for name, rules in parts.items()
    }


def chart_files() -> dict[Path, str]:
    generated = CHART / "generated"
    apis = {api: [version.spec for version in versions_of(api)] for api in GROUPS}
    dashboards = sorted((DEPLOY.parent / "grafana/dashboards").glob("*.json"))
    return {
        CHART / "values.schema.json": json.dumps(values_schema(), indent=2) + "\n",
        generated / "apis.yaml": _yaml(apis, compact=True),
        generated / "rbac.yaml": _yaml(_rbac(), compact=True),
        generated / "alerts.yaml": _HEADER + (DEPLOY / "alerts/trimtab.rules.yaml").read_text(),
        **{generated / f"crds/{crd['spec']['names']['plural']}.yaml": _yaml(crd) for crd in definitions()},
        **{generated / "dashboards" / path.name: path.read_text() for path in dashboards},
    }


def _render(helm: Path, options: Iterable[str]) -> list[Manifest]:
    command = [str(helm), "template", "trimtab", str(CHART), "--namespace=trimtab", *options]
    rendered = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    # PyYAML alone would take Go's 1e-06 for text.
    return [each.value for each in parse_documents(rendered.decode(), "helm template")]


def _base(directory: Path, objects: list[Manifest]) -> dict[Path, str]:
    """ConfigMaps that pods read become generators, so that an overlay's change to one restarts them."""
    files, resources, generators = {}, [], []
    for each in objects:
        name, labels = each["metadata"]["name"], each["metadata"]["labels"]
        del labels["app.kubernetes.io/managed-by"]
        if each["kind"] == "Deployment":
            each["spec"]["template"]["metadata"].pop("annotations", None)  # Helm's way to do the same
        if each["kind"] != "ConfigMap" or name == "trimtab-proportional":
            resources.append(each)
            continue
        generator = {"name": name, "options": {"labels": labels}}
        if settings := each["data"].get("settings.yaml"):
            file = f"{labels['app.kubernetes.io/component']}.settings.yaml"
            files[directory / file] = _HEADER + settings
            generator["files"] = [f"settings.yaml={file}"]
        generators.append(generator)
    kustomization = _KUSTOMIZATION | {"resources": ["resources.yaml"]}
    return files | {
        directory / "resources.yaml": _yaml(*resources),
        directory / "kustomization.yaml": _yaml(
            kustomization | ({"namespace": "trimtab", "configMapGenerator": generators} if generators else {})
        ),
    }


def base_files(helm: Path) -> dict[Path, str]:
    variants = {path.stem: [f"--values={path}"] for path in sorted(VARIANTS.glob("*.yaml"))}
    crds = _render(helm, [f"--set={KUSTOMIZE_VALUES[0]}", "--show-only=templates/crds.yaml"])
    files = _base(BASES / "crds", crds)
    for name, options in {"default": [], **variants}.items():
        files |= _base(BASES / name, _render(helm, [*options, f"--set={','.join(KUSTOMIZE_VALUES)}"]))
    return files


def _write(files: dict[Path, str]) -> None:
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def main() -> None:
    helm = asyncio.run(find_binary("helm"))
    for directory in GENERATED_DIRECTORIES:
        shutil.rmtree(directory, ignore_errors=True)
    _write(chart_files())
    _write(base_files(helm))


if __name__ == "__main__":
    main()
