"""`trimtab doctor` on a cluster whose adapter it has to find for itself. Each link is broken in turn."""

import asyncio
import base64
import json
import shlex
from contextlib import asynccontextmanager

import pytest
import yaml
from aiohttp import ClientSession, web

from tests.harness.drop_in import drop_in, gauge_rule
from tests.harness.services import eventually, kubectl, registered, run, running
from tests.harness.specs import autoscaler, external_metric, hpa, pods_metric, resource_metric, scaler_spec
from trimtab.doctor.finding.installations import Given
from trimtab.doctor.printing import as_data
from trimtab.doctor.visit import diagnose_all
from trimtab.operating.store import Stores
from trimtab.sandbox.install import NAMESPACE, PROGRAM, serving_certificate
from trimtab.sandbox.manifests import manifest, pod_template, workload
from trimtab_core.certificates import new_authority
from trimtab_core.clock import Clock
from trimtab_core.kube.client import KubeClient, KubeError, Request, connect
from trimtab_core.kube.kubeconfig import find_cluster
from trimtab_core.selectors import Selector
from trimtab_core.serving import listen

HOME = "doctor"
APIS = ("custom.metrics.k8s.io/v1beta1", "external.metrics.k8s.io/v1beta1")
CUSTOM = "v1beta1.custom.metrics.k8s.io"
RBAC = "rbac.authorization.k8s.io/v1"
RULES = {
    "rules": [
        gauge_rule("dr_busy"),
        gauge_rule("dr_sesions"),
        gauge_rule('dr_old{namespace!="",pod!=""}'),
        gauge_rule("dr_relabelled"),
        gauge_rule("dr_summed", "sum(<<.Series>>{<<.LabelMatchers>>})"),
        gauge_rule("dr_narrow", "sum(rate(<<.Series>>{<<.LabelMatchers>>}[1ms])) by (<<.GroupBy>>)"),
        gauge_rule("dr_invalid", "summ(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)"),
    ],
    "externalRules": [
        gauge_rule(name, "sum(<<.Series>>{<<.LabelMatchers>>})") for name in ("dr_queue", "dr_lag")
    ],
}


class Clinic:
    """The adapter runs on loopback, and a pod and a ConfigMap describe it as a chart would."""

    def __init__(self, sandbox):
        self.sandbox, self.admin = sandbox, sandbox.admin
        self.file = sandbox.processes.directory / "doctor-rules.json"
        self.account = self.pod = None

    async def set_rules(self, rules):
        self.file.with_suffix(".new").write_text(json.dumps(rules))
        self.file.with_suffix(".new").rename(self.file)
        data = {"config.yaml": yaml.safe_dump(rules)}
        await self.admin.apply(manifest("v1", "ConfigMap", NAMESPACE, "doctor-rules", data=data))

    async def describe(self, url=None, *arguments, account=None):
        container = {
            "name": "adapter",
            "image": "simulated",
            "args": [
                "/adapter",
                "--prometheus-url=$(URL)",
                "--config",
                "/etc/adapter/config.yaml",
                *arguments,
            ],
            "env": [{"name": "URL", "value": url or self.sandbox.prometheus.url}],
            "volumeMounts": [{"name": "config", "mountPath": "/etc/adapter/"}],
        }
        spec = {
            "containers": [container],
            "volumes": [{"name": "config", "configMap": {"name": "doctor-rules"}}],
            "serviceAccountName": account or self.account,
            "schedulerName": "none",
        }
        pod = manifest("v1", "Pod", NAMESPACE, "doctor-adapter", spec=spec)
        pod["metadata"]["labels"] = {"app": "doctor-adapter"}
        await self.admin.delete("pods", NAMESPACE, "doctor-adapter")
        await self.admin.apply(pod)

    async def walk(self, kind="hpa", kubeconfig=None, **flags):
        """The first metric of `web`."""
        cluster, clock = find_cluster(kubeconfig or self.sandbox.control_plane.kubeconfig), Clock()
        given = Given.read(flags.get("url"), flags.get("rules"), None)
        async with connect(cluster, clock) as kube:
            found = await diagnose_all(Stores(kube, clock, HOME), kind, "web", given)
        return as_data(found)["items"][0]["metrics"][0]

    async def scale_on(self, metric, make=hpa, name="web", **spec):
        await self.admin.apply(make(HOME, name, scaler_spec(metric, maxReplicas=1, **spec)))

    async def broken_at(self, link, kind="hpa", **options):
        def is_there(walk):
            return (walk["links"][-1]["link"], walk["state"]) == (link, "broken")

        return (await eventually(lambda: self.walk(kind, **options), is_there, 30))["links"][-1]

    async def healthy(self, kind="hpa"):
        return await eventually(lambda: self.walk(kind), lambda walk: walk["state"] == "ok", 30)

    async def command(self, *arguments):
        return await run(
            *PROGRAM, "doctor", f"--kubeconfig={self.sandbox.control_plane.kubeconfig}", *arguments
        )


def exported(pod):
    usual = {"namespace": HOME, "pod": pod}
    names = ("busy", "sessions", "summed", "narrow", "invalid", "jobs_total", "unruled")
    return [
        *((f"dr_{name}", usual) for name in names),
        ("dr_old", {"kubernetes_namespace": HOME, "kubernetes_pod_name": pod}),
        ("dr_relabelled", {"namespace": HOME, "pod": "exporter-0", "exported_pod": pod}),
        ("dr_queue", {"namespace": HOME, "queue": "orders"}),
        ("dr_lag", {"topic": "orders"}),
    ]


@asynccontextmanager
async def open_clinic(sandbox, start=drop_in):
    made, admin = Clinic(sandbox), sandbox.admin
    await admin.apply(*(manifest("v1", "Namespace", "", name) for name in (HOME, NAMESPACE)))
    template = pod_template("web")
    template["spec"]["containers"].append({"name": "sidecar", "image": "simulated"})
    await admin.apply(workload(HOME, "web", 1, template))
    await made.set_rules(RULES)
    (pod,) = await eventually(
        lambda: admin.items("pods", HOME), lambda pods: pods and pods[0]["status"]["phase"] == "Running"
    )
    made.pod = pod["metadata"]["name"]
    for name, labels in exported(made.pod):
        sandbox.exporter.set(name, 7, **labels)
    certificate, key = serving_certificate(sandbox, "doctor")
    tls = f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}"
    try:
        async with start(sandbox, made.file, *tls) as adapter, registered(sandbox, adapter.secure_port, APIS):
            made.account = adapter.process.name
            await admin.patch(
                "services", NAMESPACE, "metrics", {"spec": {"selector": {"app": "doctor-adapter"}}}
            )
            await made.describe()
            yield made
    finally:
        for name, labels in exported(made.pod):
            sandbox.exporter.set(name, None, **labels)
        await admin.delete("services", NAMESPACE, "metrics")
        await admin.delete("pods", NAMESPACE, "doctor-adapter")
        await admin.delete("namespaces", "", HOME)


@pytest.fixture(scope="module")
async def clinic(sandbox):
    async with open_clinic(sandbox) as made:
        await made.scale_on(pods_metric("dr_busy", "10"))
        await made.healthy()
        yield made


@pytest.fixture
async def own_pod(clinic):
    """For a test that changes the adapter's pod."""
    yield
    await clinic.describe()


def links(walk, state):
    return [link["link"] for link in walk["links"] if link["state"] == state]


async def test_a_healthy_hpa_takes_one_line(clinic):
    await clinic.scale_on(pods_metric("dr_busy", "10"))
    walk = await clinic.healthy()
    assert " ".join(links(walk, "ok")) == "target APIService TLS RBAC rule series labels query rivals answer"
    code, output, _ = await clinic.command("-n", HOME)
    assert code == 0
    assert output.startswith("ok         hpa/web: dr_busy 7 a pod, from 1 pod")
    assert output.count("\n") == 1


async def test_a_broken_one_shows_the_link_the_query_and_the_fix(clinic):
    await clinic.scale_on(pods_metric("dr_summed", "10"))
    text, data, misspelt = await asyncio.gather(
        clinic.command("-n", HOME),
        clinic.command("hpa/web", "-A", "-oyaml"),
        clinic.command("wbe", "-n", HOME),
    )
    assert (text[0], data[0], misspelt[0]) == (1, 1, 1)
    assert text[1].strip().splitlines() == [
        "BROKEN     hpa/web",
        "  dr_summed: broken at query",
        "    why:   the query of rules[4] drops the label pod",
        f'    query: sum(dr_summed{{namespace="doctor",pod="{clinic.pod}"}})',
        "    fix:   End its aggregation with: by (<<.GroupBy>>)",
    ]
    assert {"namespace": HOME, "state": "broken"} in [
        {key: item[key] for key in ("namespace", "state")} for item in yaml.safe_load(data[1])["items"]
    ]
    assert "Did you mean 'web'?" in misspelt[2]


FAULTS = {
    "a misspelt metric": (pods_metric("dr_bussy", "1"), "rule", "", "nearest metric is dr_busy"),
    "a misspelt series": (
        pods_metric("dr_sesions", "1"),
        "series",
        "dr_sesions",
        "nearest name is dr_sessions",
    ),
    "a short window": (pods_metric("dr_narrow", "1"), "query", "[1ms]", "four scrape intervals"),
    "bad PromQL": (pods_metric("dr_invalid", "1"), "query", "summ(dr_invalid{", "Correct the query"),
    "a misspelt label value": (
        external_metric("dr_queue", {"queue": "order"}, value="1"),
        "labels",
        'sum(dr_queue{queue="order",namespace="doctor"})',
        "nearest value is orders",
    ),
    "no metrics-server": (resource_metric(percent=50), "APIService", "", "Install metrics-server"),
}


@pytest.mark.parametrize(("metric", "link", "query", "fix"), FAULTS.values(), ids=FAULTS)
async def test_faults_of_a_metric(clinic, metric, link, query, fix):
    await clinic.scale_on(metric)
    found = await clinic.broken_at(link)
    assert query in found.get("query", "")
    assert fix in found["fix"]


MENDABLE = [
    (pods_metric("dr_unruled", "10"), "rule", "though Prometheus has dr_unruled"),
    (pods_metric("dr_jobs_per_second", "10"), "rule", "though Prometheus has dr_jobs_total"),
    (pods_metric("dr_old", "10"), "labels", "kubernetes_namespace, kubernetes_pod_name"),
    (pods_metric("dr_relabelled", "10"), "labels", "Its pod is exporter-0"),
    (external_metric("dr_lag", value="10"), "labels", "dr_lag has no label namespace"),
]


async def test_the_rules_that_it_prints_heal(clinic):
    mended = {section: list(rules) for section, rules in RULES.items()}
    for metric, link, detail in MENDABLE:
        await clinic.scale_on(metric)
        found = await clinic.broken_at(link)
        assert detail in found["detail"]
        assert "ConfigMap trimtab/doctor-rules (config.yaml)" in found["fix"]
        ((section, rules),) = yaml.safe_load(found["paste"]).items()
        mended[section] += rules
    await clinic.set_rules(mended)
    for metric, _, _ in MENDABLE:
        await clinic.scale_on(metric)
        await clinic.healthy()


async def test_it_only_reads_and_makes_each_look_up_once(clinic, sandbox, admin, namespace, monkeypatch):
    for name in map(str, range(20)):
        spec = scaler_spec(pods_metric("dr_busy", "1"), target=f"w{name}")
        await admin.apply(workload(namespace, f"w{name}", 1), hpa(namespace, f"w{name}", spec))
    await eventually(lambda: sum(pod.is_ready for pod in sandbox.pods.select(namespace, Selector())), 20)
    sent, stream = [], KubeClient.stream

    async with connect(find_cluster(sandbox.control_plane.kubeconfig), Clock()) as kube:

        def recording(client, request, guard=None):
            if client.cluster is kube.cluster:
                sent.append(request)
            return stream(client, request, guard)

        monkeypatch.setattr(KubeClient, "stream", recording)
        found = await diagnose_all(Stores(kube, Clock(), namespace), "", "", Given())
    assert [each.walks[0].checks[-1].link for each in found] == ["labels"] * 20
    assert {each.path.rpartition("/")[2] for each in sent if each.method != "GET"} == {"subjectaccessreviews"}
    assert len(set(map(repr, sent))) == len(sent) <= 2 * 20 + 20  # a scale and a metric for each


async def test_a_target_that_is_not_there(clinic):
    await clinic.scale_on(pods_metric("dr_busy", "10"), target="webb")
    assert "the nearest name is web" in (await clinic.broken_at("target"))["fix"]


@pytest.mark.parametrize(
    ("change", "link", "fix"),
    [
        ({"service": {"name": "gone"}}, "APIService", "name a Service and port that exist"),
        ({"caBundle": base64.b64encode(new_authority("other").certificate_pem).decode()}, "TLS", "caBundle"),
    ],
    ids=["APIService", "TLS"],
)
async def test_faults_of_the_api_service(clinic, admin, change, link, fix):
    await clinic.scale_on(pods_metric("dr_busy", "10"))
    before = (await admin.get("apiservices", "", CUSTOM))["spec"]
    await admin.patch("apiservices", "", CUSTOM, {"spec": change})
    try:
        await eventually(lambda: clinic.broken_at(link), lambda found: fix in found["fix"], 30)
    finally:
        await admin.patch("apiservices", "", CUSTOM, {"spec": before})
    await clinic.healthy()


async def test_an_hpa_controller_that_may_not_read_the_metric(clinic, sandbox, admin):
    await clinic.scale_on(pods_metric("dr_busy", "10"))
    role, granted = (
        "system:controller:horizontal-pod-autoscaler",
        "horizontal-pod-autoscaler-custom.metrics.k8s.io",
    )
    rules = (await admin.get("clusterroles", "", role))["rules"]
    fewer = [rule for rule in rules if "custom.metrics.k8s.io" not in rule["apiGroups"]]
    await admin.patch("clusterroles", "", role, {"rules": fewer})
    try:
        found = await clinic.broken_at("RBAC")
        assert "horizontal-pod-autoscaler may not get pods/dr_busy" in found["detail"]
        await admin.apply(*yaml.safe_load_all(found["paste"]))
        await clinic.healthy()
    finally:
        await admin.patch("clusterroles", "", role, {"rules": rules})
        for kind in ("clusterroles", "clusterrolebindings"):
            await admin.delete(kind, "", granted)


@pytest.mark.usefixtures("own_pod")
async def test_an_adapter_that_may_not_delegate(clinic, sandbox, admin):
    await clinic.scale_on(pods_metric("dr_busy", "10"))
    await clinic.describe(account="bare")
    found = await clinic.broken_at("RBAC")
    assert "trimtab:bare may not create subjectaccessreviews" in found["detail"]
    try:
        assert (await kubectl(sandbox, *shlex.split(found["paste"])[1:]))[0] == 0
        await eventually(lambda: clinic.broken_at("RBAC"), lambda found: "configmaps" in found["detail"])
    finally:
        await admin.delete("clusterrolebindings", "", "bare-subjectaccessreviews")


async def test_two_hpas_on_one_workload(clinic, admin):
    for name in ("web", "second"):
        await clinic.scale_on(pods_metric("dr_busy", "10"), name=name)
    try:
        assert "hpa/second scales the same pods" in (await clinic.broken_at("rivals"))["detail"]
    finally:
        await admin.delete("horizontalpodautoscalers", HOME, "second")


async def test_what_it_may_not_see_is_unchecked_until_it_is_passed(clinic, sandbox, admin):
    await clinic.scale_on(pods_metric("dr_summed", "10"))
    rule = {
        "apiGroups": ["", "apps", "autoscaling", "trimtab.dev"],
        "resources": ["*"],
        "verbs": ["get", "list"],
    }
    binding = {"roleRef": {"kind": "Role", "name": "dev"}, "subjects": [{"kind": "User", "name": "dev"}]}
    await admin.apply(
        manifest(RBAC, "Role", HOME, "dev", rules=[rule]),
        manifest(RBAC, "RoleBinding", HOME, "dev", **binding),
    )
    kubeconfig = sandbox.control_plane.certificate_kubeconfig("dev")
    walk = await clinic.walk(kubeconfig=kubeconfig)
    assert walk["state"] == "unchecked"
    assert links(walk, "unchecked") == ["RBAC", "rule", "series", "labels", "query", "answer"]
    assert walk["links"][4]["fix"] == "Pass --rules and --prometheus-url"
    await clinic.broken_at("query", kubeconfig=kubeconfig, url=sandbox.prometheus.url, rules=clinic.file)


@pytest.mark.usefixtures("own_pod")
@pytest.mark.parametrize(
    ("user", "arguments", "asked"),
    [("", (), True), ("me:hunter2@", (), False), ("", ("--prometheus-header=Authorization=hunter2",), False)],
    ids=["plain", "a password", "a header"],
)
async def test_a_discovered_url_gets_no_credentials(clinic, user, arguments, asked):
    seen = []

    async def refuse(request):
        seen.append(request.headers.get("Authorization"))
        return web.Response(status=401)

    await clinic.scale_on(pods_metric("dr_summed", "10"))
    async with listen(refuse, "127.0.0.1", 0) as port:
        await clinic.describe(f"http://{user}127.0.0.1:{port}", *arguments)
        walk = await clinic.walk()
    assert seen == [None] * asked
    assert links(walk, "unchecked") == ["rule", "series", "labels", "query"]
    assert links(walk, "broken") == ["answer"]
    assert walk["links"][-1]["detail"].startswith("trimtab answers: the query drops the label")
    assert "hunter2" not in json.dumps(walk)


@pytest.mark.usefixtures("own_pod")
async def test_a_prometheus_in_the_cluster_is_reached_through_the_service_proxy(
    clinic, sandbox, admin, tmp_path
):
    await clinic.scale_on(pods_metric("dr_summed", "10"))
    await clinic.describe(f"http://prometheus.{HOME}.svc:9090")
    assert "the Service doctor/prometheus does not exist" in (await clinic.broken_at("series"))["detail"]
    await admin.apply(manifest("v1", "Service", HOME, "prometheus", spec={"ports": [{"port": 9090}]}))
    assert "the API server's proxy cannot reach" in json.dumps(await clinic.walk())

    # An endpoint cannot be on loopback, so this stands in for the proxy, and passes on all else.
    proxy = f"/api/v1/namespaces/{HOME}/services/http:prometheus:9090/proxy"

    async def front(request):
        if request.path.startswith(proxy):
            url = sandbox.prometheus.url + request.path.removeprefix(proxy)
            async with ClientSession() as session, session.get(url, params=request.query) as reply:
                return web.Response(status=reply.status, body=await reply.read())
        body = await request.json() if request.method == "POST" else None
        path = request.rel_url.raw_path
        try:
            reply = await admin.kube.send(
                Request(request.method, path, body, request.query, request.headers["Accept"])
            )
        except KubeError as error:
            return web.json_response({"message": str(error)}, status=error.code)
        return web.Response(body=reply.body)

    async with listen(front, "127.0.0.1", 0) as port:
        config = json.loads(sandbox.control_plane.write_kubeconfig("front", {}).read_text())
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{port}"}
        (tmp_path / "config").write_text(json.dumps(config))
        await clinic.broken_at("query", kubeconfig=tmp_path / "config")


def inline(query, **fields):
    return {
        "type": "Prometheus",
        "prometheus": {"query": query, "target": {"type": "Value", "value": "9"}, **fields},
    }


async def test_autoscalers(clinic, sandbox, admin):
    files = {"url": sandbox.prometheus.url, "settings.yaml": "servers: {near: {url: 'http://near'}}"}
    await admin.apply(manifest("v1", "ConfigMap", HOME, "trimtab", data=files))
    container = {
        "name": "trimtab",
        "image": "simulated",
        "args": ["serve", "--roles=replicas", "--prometheus-url=$(URL)", "--settings=/etc/t/settings.yaml"],
        "env": [{"name": "URL", "valueFrom": {"configMapKeyRef": {"name": "trimtab", "key": "url"}}}],
        "volumeMounts": [{"name": "config", "mountPath": "/etc/t"}],
    }
    volumes = [{"name": "config", "configMap": {"name": "trimtab"}}]
    spec = {"containers": [container], "volumes": volumes, "schedulerName": "none"}
    pod = manifest("v1", "Pod", HOME, "trimtab", spec=spec)
    pod["metadata"]["labels"] = {"app.kubernetes.io/name": "trimtab"}
    await admin.apply(pod)
    usage = {"namespace": HOME, "pod": clinic.pod, "container": "app"}
    sandbox.exporter.set("container_memory_working_set_bytes", 1e6, **usage)

    async def fault(metric, link):
        await clinic.scale_on(metric, autoscaler)
        return await clinic.broken_at(link, "autoscaler")

    try:
        await clinic.scale_on(pods_metric("dr_busy", "10"))
        assert "hpa/web scales the same" in (await fault(inline("dr_busy"), "rivals"))["detail"]
        await admin.delete("horizontalpodautoscalers", HOME, "web")
        assert "nearest name is dr_busy" in (await fault(inline("sum(dr_bussy)"), "series"))["fix"]
        found = await fault(inline('sum(dr_queue{name="orders"})'), "labels")
        assert (found["query"], found["fix"]) == (
            'sum(dr_queue{name="orders"})',
            "Use the label queue, which has that value",
        )
        assert "NaN" in (await fault(inline("dr_busy * 0 / 0"), "query"))["detail"]
        assert "which has: near" in (await fault(inline("dr_busy", server="far"), "series"))["fix"]
        found = await fault(resource_metric("memory", percent=50), "requests")
        assert (
            found["paste"]
            == "kubectl -n doctor set resources deployment/web -c sidecar --requests=memory=128Mi"
        )
        await clinic.scale_on(inline("dr_busy"), autoscaler)
        async with running(sandbox, ["replicas"]):
            assert (await clinic.healthy("autoscaler"))["value"] == "7"
        for lease in await admin.items("leases"):  # a killed leader's, from another file, would still count
            if lease["metadata"]["name"] == "trimtab-replicas":
                await admin.delete("leases", lease["metadata"]["namespace"], "trimtab-replicas")
        assert "no trimtab holds the Lease" in (await clinic.broken_at("answer", "autoscaler"))["detail"]
    finally:
        sandbox.exporter.set("container_memory_working_set_bytes", None, **usage)
        await admin.delete("autoscalers", HOME, "web")
        await admin.delete("pods", HOME, "trimtab")
