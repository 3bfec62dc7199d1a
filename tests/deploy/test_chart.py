"""What the chart and the bases render. tests/e2e installs them."""

import json
import os
import re
import subprocess
from importlib.metadata import version

import pytest
import yaml

from deploy import generate
from deploy.generate import BASES, CHART, DEPLOY, VARIANTS
from tests.harness.real_pods import expand
from tests.harness.services import kubectl
from trimtab import roles
from trimtab.operating.releasing.owners import may_be_owner
from trimtab.registration.apis import GROUPS, versions_of
from trimtab.sandbox.binaries import find_binary
from trimtab.settings import Settings
from trimtab_adapter.rules.finding import find_rules, split_rules
from trimtab_core.documents import parse_documents, validate

DOCS = DEPLOY.parent / "docs"
URL = {"prometheus": {"url": "http://prometheus:9090"}}
AWKWARD = [
    "{{ .Release.Name }}",
    'a: "b"\n---\nkind: Secret\n',
    "$(HOME) $$ \\n # é'",
    "no",
    "1e3",
    "0777",
    " x",
]
EVERYTHING = {
    "prometheus": {
        "url": "https://a,https://b",
        "basicAuth": {"username": "trimtab", "secretName": "login"},
        "authority": {"secretName": "authority"},
        "clientCertificate": {"secretName": "client"},
    },
    "image": {"digest": "sha256:" + "0" * 64, "pullSecrets": ["registry"]},
    "roles": {"nodes": True, "sizing": True, "proportional": True},
    "rules": {"existing": "rules"},
    "settings": {
        "prometheus": {"tls": {"serverName": "prometheus"}},
        "nodes": {"providers": {"clusterapi": None}},
    },
    "alertWebhook": {"token": {"secretName": "webhook"}},
    "proportional": {"targets": ["deployment/dns", "statefulset/7"], "ladder": {"nodesToReplicas": [[1, 2]]}},
    "apiServices": {"takeOver": ["resource"]},
    "tls": {"mode": "secret", "secretName": "serving"},
    "deployments": {"all": {"tolerations": [{"operator": "Exists"}]}},
    "networkPolicy": {"enabled": True, "egress": [{"ports": [{"port": 443}]}]},
    "dashboards": {"enabled": True},
    "commonLabels": {"team": "7"},
}


def load(text):
    return list(filter(None, yaml.load_all(text, yaml.CSafeLoader)))


@pytest.fixture(scope="module")
async def helm():
    return await find_binary("helm")


@pytest.fixture(scope="module")
def template(helm):
    def call(values, *options):
        command = [helm, "template", "trimtab", CHART, "--namespace=default", "--values=-", *options]
        return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)

    return call


def by_name(result):
    assert result.returncode == 0, result.stderr
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in load(result.stdout)}


@pytest.fixture(scope="module")
def render(template):
    return lambda values, *options: by_name(template(URL | values, *options))


@pytest.fixture
async def build(tmp_path):
    kustomize = await find_binary("kustomize")

    def call(kustomization):
        (tmp_path / "kustomization.yaml").write_text(json.dumps(kustomization))
        return by_name(subprocess.run([kustomize, "build", tmp_path], capture_output=True, text=True))

    return call


def names(objects, kind):
    return sorted(name.partition("/")[2] for name in objects if name.startswith(f"{kind}/"))


def pod(objects, name="trimtab"):
    return objects[f"Deployment/{name}"]["spec"]["template"]["spec"]


def settings(objects, name="trimtab"):
    (document,) = parse_documents(objects[f"ConfigMap/{name}-config"]["data"]["settings.yaml"], name)
    return validate(document, Settings)


def test_the_generated_files_are_current(helm):
    wanted = generate.chart_files() | generate.base_files(helm)
    present = {path for top in generate.GENERATED_DIRECTORIES for path in top.rglob("*") if path.is_file()}
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text() != text]
    assert stale + sorted(present - set(wanted)) == [], "run `make generate`"


def test_the_chart_has_the_programs_version_and_passes_lint(helm):
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version("trimtab")
    subprocess.run([helm, "lint", "--strict", CHART, "--set=prometheus.url=http://prometheus"], check=True)


def test_rendering_is_repeatable(template):
    assert template(EVERYTHING).stdout == template(EVERYTHING).stdout != ""


async def test_the_api_server_accepts_everything_at_once(sandbox, template):
    rendered = template(EVERYTHING, "--set=crds.install=false")
    # Other tests leave ClusterRoles of the same names.
    apply = "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict"
    code, _, errors = await kubectl(sandbox, *apply, "-f", "-", stdin=rendered.stdout.encode())
    assert (code, errors) == (0, "")
    for each in by_name(rendered).values():
        assert each["metadata"]["labels"].items() >= {("app.kubernetes.io/name", "trimtab"), ("team", "7")}


@pytest.mark.parametrize(
    ("variant", "deployments", "granted", "has_api_services", "has_crds"),
    [
        ("default", ["trimtab"], ["adapter", "replicas"], True, True),
        ("with-nodes", ["trimtab", "trimtab-nodes"], ["adapter", "nodes", "replicas"], True, True),
        (
            "with-sizing",
            ["trimtab", "trimtab-sizing"],
            ["adapter", "admission", "replicas", "sizing"],
            True,
            True,
        ),
        ("adapter-only", ["trimtab"], ["adapter"], True, False),
        ("scaler-only", ["trimtab"], ["replicas"], False, True),
        ("proportional-only", ["trimtab-proportional"], ["proportional"], False, False),
    ],
)
def test_a_variant_has_nothing_for_roles_that_are_off(
    render, variant, deployments, granted, has_api_services, has_crds
):
    objects = render({}, *([] if variant == "default" else [f"--values={VARIANTS / variant}.yaml"]))
    assert names(objects, "Deployment") == names(objects, "ServiceAccount") == deployments
    assert names(objects, "Role") == [f"trimtab-{role}" for role in granted]
    for_users = ["trimtab-edit", "trimtab-view"] if "replicas" in granted else []
    assert names(objects, "ClusterRole") == sorted(names(objects, "Role") + for_users)
    assert ("RoleBinding/trimtab-authentication-reader" in objects) == ("adapter" in granted)
    assert bool(names(objects, "APIService")) == has_api_services
    assert bool(names(objects, "CustomResourceDefinition")) == has_crds


def test_the_rights_are_those_of_the_source(render):
    objects = render(EVERYTHING | {"tls": {}})
    registration = [roles.owner_rules("trimtab-adapter"), *map(roles.api_service_rules, GROUPS)]
    wanted = roles.RULES | {
        "adapter": sum([*registration, roles.authority_rules("trimtab-authority")], roles.RULES["adapter"]),
        "admission": roles.webhook_rules("trimtab-sizing")
        + roles.owner_rules("trimtab-admission")
        + roles.authority_rules("trimtab-sizing-authority"),
        "proportional": roles.proportional_rules("trimtab-proportional", "dns", "7"),
    }
    for role, rules in wanted.items():
        assert objects[f"ClusterRole/trimtab-{role}"]["rules"] == list(rules.cluster)
        assert objects[f"Role/trimtab-{role}"]["rules"] == list(rules.namespaced)
    assert objects["ClusterRole/trimtab-clusterapi"]["rules"] == roles.CLUSTER_API_RULES
    assert objects["ClusterRoleBinding/trimtab-clusterapi"]["subjects"][0]["name"] == "trimtab-nodes"


def test_without_the_webhook_sizing_has_neither_its_rights_nor_its_port(render):
    objects = render({"roles": {"sizing": True}, "admissionWebhook": {"enabled": False}})
    assert "ClusterRole/trimtab-admission" not in objects
    assert not settings(objects, "trimtab-sizing").admission.service
    assert [port["name"] for port in objects["Service/trimtab-sizing"]["spec"]["ports"]] == ["http"]


def test_the_built_in_roles_can_be_left_as_they_are(render):
    assert "aggregate-to" not in json.dumps(render({"rbac": {"aggregate": False}}))


def test_a_release_marks_the_owner_and_no_role_of_another_deployment_or_for_people(render):
    objects = render(EVERYTHING)
    labels = {
        name: objects[f"ClusterRole/{name}"]["metadata"]["labels"] for name in names(objects, "ClusterRole")
    }
    marked = [name for name in labels if may_be_owner(labels[name])]
    assert marked == [
        settings(objects).registration.owner,
        "trimtab-admission",
        "trimtab-replicas",
        "trimtab-sizing",
    ]


def test_every_file_that_a_pod_is_told_of_is_mounted_and_no_secret_besides(render):
    objects = render(EVERYTHING)
    for name in ("trimtab", "trimtab-nodes", "trimtab-sizing"):
        (container,) = pod(objects, name)["containers"]
        told = settings(objects, name).model_dump_json() + " ".join(container["args"])
        mounted = {mount["mountPath"] for mount in container["volumeMounts"]}
        assert set(re.findall(r"(/etc/trimtab/[-\w]+)/", told)) == mounted
    assert settings(objects).prometheus.tls.server_name == "prometheus"
    assert settings(objects, "trimtab-nodes").alerts.webhook_token_file is None
    assert "Role/trimtab-adapter" not in objects  # with the user's certificate, it reads no Secret


def test_users_text_stays_text(render):
    texts = {f"key-{index}": text for index, text in enumerate(AWKWARD)}
    url = "http://prometheus/$(HOME)?a={{b}}&c='d'#$$"
    rules = {"custom": [{"seriesQuery": text} for text in AWKWARD], "external": [{"z": "last\n\n"}]}
    objects = render(
        {
            "prometheus": {"url": url},
            "roles": {"nodes": True, "proportional": True},
            "rules": rules,
            "settings": {"nodes": {"providers": {"any": texts}}},
            "proportional": EVERYTHING["proportional"] | {"nodeLabels": AWKWARD[2]},
            "deployments": {"all": {"podAnnotations": texts, "serviceAccountAnnotations": texts}},
        }
    )
    assert objects["ConfigMap/trimtab-prometheus"]["data"] == {"url": url}
    (written,) = parse_documents(objects["ConfigMap/trimtab-config"]["data"]["rules.yaml"], "rules")
    assert written.value == {"rules": rules}
    assert settings(objects, "trimtab-nodes").nodes.providers == {"any": texts}
    assert objects["ServiceAccount/trimtab"]["metadata"]["annotations"] == texts
    assert (
        objects["Deployment/trimtab"]["spec"]["template"]["metadata"]["annotations"].items() > texts.items()
    )
    selector = pod(objects, "trimtab-proportional")["containers"][0]["args"][-1]
    assert expand(selector, {"HOME": "/"}) == f"--nodelabels={AWKWARD[2]}"


def test_prometheus_adapters_rules_paste_in(render, shared):
    def rules_in(text):
        (found,) = find_rules(parse_documents(text, "rules"))
        written = split_rules(found)
        parts = written.chart_defaults, written.custom, written.external, filter(None, [written.usage])
        return [[rule.value for rule in part] for part in parts]

    paths = sorted((shared / "adapter-configs").glob("*.values.yaml"))
    assert paths
    for path in paths:
        objects = render({"roles": {"replicas": False}, "rules": yaml.safe_load(path.read_text())["rules"]})
        assert rules_in(objects["ConfigMap/trimtab-config"]["data"]["rules.yaml"]) == rules_in(
            path.read_text()
        )


def test_each_rendered_api_service_warns_that_nothing_has_looked(template):
    rendered = template(URL).stdout
    assert rendered.count("apiServices.createdBy=trimtab") == rendered.count("kind: APIService") == 3
    assert "kind: APIService" not in template(URL | {"apiServices": {"createdBy": "trimtab"}}).stdout


def test_resource_rules_register_their_api(render):
    objects = render({"rules": {"resource": {"window": "1m"}}, "apiServices": {"apis": []}})
    assert settings(objects).registration.apis == ("resource",)
    assert names(objects, "APIService") == sorted(each.name for each in versions_of("resource"))


def test_new_settings_restart_the_pods_and_new_rules_do_not(render):
    def pods(**values):
        return render({"rules": {"default": True}} | values)["Deployment/trimtab"]["spec"]["template"]

    usual = pods()
    assert pods(rules={"default": False}) == usual
    assert pods(settings={"replicas": {"tolerance": 0}}) != usual
    assert pods(prometheus={"url": "http://another"}) != usual


@pytest.mark.parametrize("issuer", [{}, {"name": "company", "kind": "ClusterIssuer"}], ids=["own", "given"])
def test_cert_manager_fills_the_secret_that_is_mounted(render, issuer):
    objects = render({"roles": {"sizing": True}, "tls": {"mode": "cert-manager", "issuerRef": issuer}})
    for name in ("trimtab", "trimtab-sizing"):
        certificate = objects[f"Certificate/{name}"]["spec"]
        assert certificate["secretName"] == f"{name}-tls"
        assert {"name": "tls", "secret": {"secretName": f"{name}-tls"}} in pod(objects, name)["volumes"]
        assert certificate["dnsNames"] == [f"{name}.default.svc"]
        assert certificate["issuerRef"] == (issuer or {"name": "trimtab"})
    assert ("Issuer/trimtab" in objects) == (not issuer)


def test_monitoring_objects_carry_the_generated_files(render):
    on = {"enabled": True}
    objects = render({"roles": {"nodes": True}, "serviceMonitor": on, "prometheusRule": on, "dashboards": on})
    monitor = objects["ServiceMonitor/trimtab"]["spec"]
    (endpoint,) = monitor["endpoints"]
    assert endpoint["honorLabels"]
    for service in (objects["Service/trimtab"], objects["Service/trimtab-nodes"]):
        assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        assert endpoint["port"] in [port["name"] for port in service["spec"]["ports"]]
    assert [objects["PrometheusRule/trimtab"]["spec"]] == load(
        (DEPLOY / "alerts/trimtab.rules.yaml").read_text()
    )
    carried = [each["data"] for each in objects.values() if "grafana_dashboard" in each["metadata"]["labels"]]
    dashboards = sorted((DEPLOY.parent / "grafana/dashboards").glob("*.json"))
    assert carried == [{path.name: path.read_text()} for path in dashboards]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"prometheus": {}}, "set prometheus.url"),
        ({"prometheus": {"url": "prometheus:9090"}}, "/prometheus/url"),
        ({"replicaCount": 3}, "replicaCount"),
        ({"deployments": {"nodes": {"toleration": []}}}, "toleration"),
        ({"settings": {"replicas": {"tolerence": 0}}}, "tolerence"),
        ({"settings": {"servers": {"logs": {"uri": "http://logs"}}}}, "uri"),
        ({"settings": {"registration": {}}}, "registration"),
        ({"settings": {"admission": {}}}, "admission"),
        ({"apiServices": {"takeOver": ["keda"]}}, "takeOver"),
        ({"roles": {"adapter": False, "replicas": False}}, "every role is off"),
        ({"roles": {"proportional": True}}, "set proportional.targets"),
        ({"roles": {"proportional": True}, "proportional": {"targets": ["deployment/a"]}}, "exactly one of"),
        ({"tls": {"mode": "secret"}}, "set tls.secretName"),
        ({"tls": {"secretName": "mine"}}, "do nothing while tls.mode is trimtab"),
        (
            {"prometheus": {"url": "http://a", "basicAuth": {"username": "me"}}},
            "both username and secretName",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_values_are_refused(template, values, complaint):
    result = template(URL | values)
    assert result.returncode
    assert complaint in result.stderr


def examples(heading):
    pages = [DOCS / "install.md", *sorted((DOCS / "providers").glob("*.md"))]
    return [
        pytest.param(yaml.safe_load(block), id=page.name)
        for page in pages
        for block in re.findall(rf"```yaml\n# {heading}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


@pytest.mark.parametrize("values", examples("values.yaml"))
def test_the_manuals_values_render_valid_settings(render, values):
    objects = render(values)
    loaded = [
        settings(objects, name) for name in ("trimtab", "trimtab-nodes") if f"Service/{name}" in objects
    ]
    assert loaded[-1].nodes.providers == values.get("settings", {}).get("nodes", {}).get("providers", {})


@pytest.mark.parametrize("overlay", examples("my-trimtab/kustomization.yaml"))
def test_the_manuals_overlays_build(build, overlay, tmp_path):
    (base,) = overlay["resources"]
    overlay["resources"] = [os.path.relpath(DEPLOY.parent / base.removeprefix("../"), tmp_path)]
    for name in ("rules.yaml", "nodes.yaml"):
        (tmp_path / name).write_text("{}")
    objects = build(overlay)
    for name in names(objects, "Deployment"):
        assert pod(objects, name)["containers"][0]["image"].startswith(overlay["images"][0]["newName"])
        for read in re.findall(r'"configMap\w*": \{[^}]*"name": "([^"]+)"', json.dumps(pod(objects, name))):
            assert objects[f"ConfigMap/{read}"]["data"]


@pytest.mark.parametrize("base", sorted(path.name for path in BASES.iterdir()))
def test_an_overlays_namespace_moves_everything_and_changes_no_rights(build, base, tmp_path):
    objects = build({"resources": [os.path.relpath(BASES / base, tmp_path)], "namespace": "elsewhere"})
    assert objects
    assert set(re.findall(r'"namespace": "([^"]+)"', json.dumps(objects))) <= {"elsewhere"}
    written = (BASES / base / "resources.yaml").read_text()
    assert "kube-system" not in written
    for each in load(written):
        assert objects[f"{each['kind']}/{each['metadata']['name']}"].get("rules") == each.get("rules")
