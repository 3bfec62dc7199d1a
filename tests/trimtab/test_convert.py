import json

import pytest
import yaml
from click.testing import CliRunner

from tests.harness.services import kubectl, run
from trimtab.cli import main
from trimtab.sandbox.install import PROGRAM
from trimtab.sandbox.manifests import manifest, workload
from trimtab.sandbox.waiting import until

WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
OLD = "autoscaling.alpha.kubernetes.io/"
CPU = {
    "type": "Resource",
    "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}},
}
CPU_TRIGGER = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "50"}}
KAFKA = {"type": "kafka", "metadata": {"topic": "orders"}}
LADDER = '{"nodesToReplicas": [[1, 1], [10, 4]]}'


def hpa(version="v2", metadata=None, **spec):
    return {
        "apiVersion": f"autoscaling/{version}",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "web", **(metadata or {})},
        "spec": {"scaleTargetRef": WEB, "maxReplicas": 9, **spec},
    }


def query(**metadata):
    given = {"serverAddress": "http://prometheus:9090", "query": "sum(up)\n", "threshold": "5"}
    return {"type": "prometheus", "metadata": given | metadata}


def scaled_object(*triggers, annotations=None, **spec):
    return {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": "web", "annotations": annotations},
        "spec": {"scaleTargetRef": {"name": "web"}, "triggers": list(triggers or [query()]), **spec},
    }


def cpa(*flags, namespace="dns", **container):
    deployment = workload(namespace, "scaler", 0)
    command = ["/cluster-proportional-autoscaler", "--configmap=sizes", "--target=Deployment/web", "--v=2"]
    deployment["spec"]["template"]["spec"]["containers"][0] |= {"command": [*command, *flags], **container}
    return deployment


def sizes(namespace="dns", **data):
    return manifest("v1", "ConfigMap", namespace, "sizes", data=data)


def convert(*objects, flags=()):
    text = "---\n".join(o if isinstance(o, str) else yaml.safe_dump(o, sort_keys=False) for o in objects)
    return CliRunner().invoke(main, ["convert", "-", *flags], input=text, catch_exceptions=False)


def only(*objects, flags=()):
    """The one Autoscaler, and its comments as one line."""
    result = convert(*objects, flags=flags)
    assert result.exit_code == 0, result.stderr
    comments = [line[1:] for line in result.stdout.splitlines() if line.startswith("#")]
    return yaml.safe_load(result.stdout), " ".join(" ".join(comments).split())


def names(output):
    return [each["metadata"]["name"] for each in yaml.safe_load_all(output)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("resource: {name: cpu, targetAverageUtilization: 50}", CPU["resource"], id="Resource"),
        pytest.param(
            "containerResource: {name: memory, container: app, targetAverageValue: 1Gi}",
            "{name: memory, container: app, target: {type: AverageValue, averageValue: 1Gi}}",
            id="ContainerResource",
        ),
        pytest.param(
            "pods: {metricName: m, selector: {matchLabels: {code: 200}}, targetAverageValue: 1k}",
            "{metric: {name: m, selector: {matchLabels: {code: '200'}}},"
            " target: {type: AverageValue, averageValue: 1k}}",
            id="Pods",
        ),
        pytest.param(
            "object: {metricName: m, target: {apiVersion: extensions/v1beta1, kind: Ingress, name: i},"
            " targetValue: '0', averageValue: 3}",
            "{metric: {name: m}, describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: i},"
            " target: {type: AverageValue, averageValue: 3}}",
            id="Object: the average wins, and the Ingress moves",
        ),
        pytest.param(
            "external: {metricName: m, metricSelector: {matchLabels: {a: b}}, targetValue: 0.5}",
            "{metric: {name: m, selector: {matchLabels: {a: b}}}, target: {type: Value, value: 0.5}}",
            id="External",
        ),
    ],
)
def test_old_metrics_take_the_present_form(old, new):
    (key,) = written = yaml.safe_load(old)
    kind = {"type": key[0].upper() + key[1:]}
    expected = [kind | {key: yaml.safe_load(new) if isinstance(new, str) else new}]
    annotated = hpa("v1", {"annotations": {OLD + "metrics": json.dumps([kind | written])}})
    for source in (hpa("v2beta1", metrics=[kind | written]), annotated, hpa(metrics=expected)):
        assert only(source)[0]["spec"]["metrics"] == expected


def test_v1_brings_its_cpu_target_behavior_and_tolerance():
    policies = '"Policies": [{"Type": "Pods", "Value": 2, "PeriodSeconds": 60}]'
    annotations = {
        OLD + "behavior": f'{{"ScaleUp": {{{policies}, "SelectPolicy": null}}, "ScaleDown": null}}',
        OLD + "scale-down-tolerance": "50m",
    }
    converted, _ = only(hpa("v1", {"annotations": annotations}, targetCPUUtilizationPercentage=50))
    assert converted["metadata"] == {"name": "web"}
    assert converted["spec"]["metrics"] == [CPU]
    assert converted["spec"]["behavior"] == {
        "scaleUp": {"policies": [{"type": "Pods", "value": 2, "periodSeconds": 60}]},
        "scaleDown": {"tolerance": "50m"},
    }


@pytest.mark.parametrize("extra", [{}, {"behavior": {}}], ids=["absent", "empty"])
def test_a_v2_spec_is_unchanged_since_no_behavior_differs_from_an_empty_one(extra):
    source = hpa(metrics=[CPU], **extra)
    assert only(source)[0]["spec"] == source["spec"]


def test_what_servers_and_tools_added_is_stripped():
    written = {"labels": {"team": "a"}, "annotations": {"argocd.argoproj.io/sync-wave": "2"}}
    exported = {
        "uid": "1",
        "resourceVersion": "7",
        "finalizers": ["x"],
        "labels": written["labels"]
        | {"app.kubernetes.io/instance": "shop", "kustomize.toolkit.fluxcd.io/name": "shop"},
        "annotations": written["annotations"]
        | {"meta.helm.sh/release-name": "shop", "kubectl.kubernetes.io/last-applied-configuration": "{}"},
    }
    converted, notes = only(hpa(metadata=exported) | {"status": {"currentReplicas": 1}})
    assert converted["metadata"] == {"name": "web", **written}
    assert "status" not in converted
    assert "meta.helm.sh/release-name" in notes


@pytest.mark.parametrize(
    "misplaced",
    [
        "{type: Pods, resource: {name: rps, targetAverageValue: 7}}",
        "{type: Object, resource: {metricName: rps, target: {kind: Service, name: s}, targetValue: 7}}",
    ],
    ids=["Pods", "Object"],
)
def test_fields_under_resource_are_refused_with_a_form_that_works(misplaced):
    result = convert(hpa("v2beta1", metrics=[yaml.safe_load(misplaced)]))
    assert (result.exit_code, result.stdout) == (1, "")
    complaint, form = result.stderr.split("Write:\n")
    assert "not under `resource:`" in complaint
    (metric,) = only(hpa(metrics=yaml.safe_load(form)))[0]["spec"]["metrics"]
    source = metric[metric["type"].lower()]
    assert source["metric"] == {"name": "rps"}
    assert 7 in source["target"].values()


@pytest.mark.parametrize(
    ("trigger", "metric", "note"),
    [
        pytest.param(
            query(),
            "{type: Prometheus,"
            " prometheus: {query: sum(up), target: {type: AverageValue, averageValue: '5'}}}",
            "KEDA reads an empty result or NaN as zero",
            id="prometheus",
        ),
        pytest.param(
            query(activationThreshold="2.5", ignoreNullValues="true") | {"name": "q", "metricType": "Value"},
            "{type: Prometheus, name: q, prometheus:"
            " {query: sum(up), target: {type: Value, value: '5'}, activation: '2.5', whenEmpty: '0'}}",
            "ignoreNullValues became whenEmpty",
            id="prometheus, with everything",
        ),
        pytest.param(
            yaml.safe_load(
                "{type: cron, metadata:"
                " {start: '0 8 ? * 1-5', end: '0 18 * * *', timezone: Asia/Tokyo, desiredReplicas: '3'}}"
            ),
            "{type: Schedule,"
            " schedule: {start: '0 8 * * 1-5', end: '0 18 * * *', timeZone: Asia/Tokyo, minReplicas: 3}}",
            "exact floor",
            id="cron",
        ),
        pytest.param(
            {"type": "memory", "metadata": {"type": "AverageValue", "value": "1Gi", "containerName": "app"}},
            "{type: ContainerResource, containerResource:"
            " {name: memory, container: app, target: {type: AverageValue, averageValue: 1Gi}}}",
            "minReplicas is 1, not 0",
            id="memory",
        ),
    ],
)
def test_triggers_become_metrics(trigger, metric, note):
    converted, notes = only(scaled_object(trigger))
    assert converted["spec"]["metrics"] == [yaml.safe_load(metric)]
    assert note in notes


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        pytest.param(
            scaled_object(),
            {"scaleTargetRef": WEB, "minReplicas": 0, "maxReplicas": 100, "idleSeconds": 300},
            id="defaults",
        ),
        pytest.param(scaled_object(cooldownPeriod=0), {"idleSeconds": 0}, id="no cooldown"),
        pytest.param(
            scaled_object(minReplicaCount=2, cooldownPeriod=60),
            {"minReplicas": 2, "idleSeconds": None},
            id="never sleeps",
        ),
        pytest.param(scaled_object(CPU_TRIGGER), {"minReplicas": 1, "metrics": [CPU]}, id="cannot wake"),
        pytest.param(
            scaled_object(idleReplicaCount=0, minReplicaCount=1), {"minReplicas": 0}, id="idle 0 of 1"
        ),
        pytest.param(
            scaled_object(idleReplicaCount=0, minReplicaCount=3), {"minReplicas": 3}, id="idle 0 of 3"
        ),
        pytest.param(
            scaled_object(annotations={"autoscaling.keda.sh/force-activation": "true"}),
            {"minReplicas": 1},
            id="forced awake",
        ),
        pytest.param(
            scaled_object(pollingInterval=10, fallback={"failureThreshold": 3, "replicas": 5}),
            {"fallback": {"afterSeconds": 30, "replicas": 5}},
            id="fallback",
        ),
        pytest.param(
            scaled_object(
                fallback={"failureThreshold": 3, "replicas": 5, "behavior": "currentReplicasIfLower"}
            ),
            {"fallback": None},
            id="a fallback that never raises",
        ),
        pytest.param(
            scaled_object(
                advanced={"horizontalPodAutoscalerConfig": {"behavior": {"scaleDown": {"tolerance": "0"}}}}
            ),
            {"behavior": {"scaleDown": {"tolerance": "0"}}},
            id="behavior",
        ),
    ],
)
def test_a_scaled_objects_settings(source, expected):
    spec = only(source)[0]["spec"]
    assert {key: spec.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("keda", "ours"),
    [
        ({"paused": "true"}, {"paused": "true"}),
        ({"paused": "anything"}, {"paused": "true"}),
        ({"paused": "false"}, {}),
        ({"paused": "false", "paused-replicas": "0"}, {"paused": "true", "paused-replicas": "0"}),
        ({"paused-scale-in": "true"}, {"paused": "scale-down"}),
        ({"paused-scale-out": "true"}, {"paused": "true"}),
    ],
    ids=str,
)
def test_a_pause_is_kept(keda, ours):
    converted, _ = only(scaled_object(annotations={f"autoscaling.keda.sh/{k}": v for k, v in keda.items()}))
    assert converted["metadata"].get("annotations", {}) == {f"trimtab.dev/{k}": v for k, v in ours.items()}


def test_the_server_is_noted_without_its_secrets():
    trigger = query(serverAddress="https://me:se/cret@thanos:9090/a?token=secret", customHeaders="X=secret")
    result = convert(scaled_object(trigger | {"authenticationRef": {"name": "reader"}}))
    assert "cret" not in result.output
    assert all(part in result.stdout for part in ("https://thanos:9090/a", "customHeaders", "reader"))


def test_a_lost_trigger_costs_its_object_unless_partial():
    objects = scaled_object(query(), KAFKA), hpa(metadata={"name": "other"})
    refused = convert(*objects)
    assert (refused.exit_code, names(refused.stdout)) == (1, ["other"])
    assert "kafka trigger cannot be carried over" in refused.stderr
    assert "--partial" in refused.stderr

    converted, notes = only(objects[0], flags=["--partial"])
    assert [metric["type"] for metric in converted["spec"]["metrics"]] == ["Prometheus"]
    assert converted["spec"]["minReplicas"] == 1
    assert "LEFT OUT: spec.triggers[1].type: a kafka trigger" in notes


def test_partial_never_falls_back_on_the_default_cpu_metric():
    result = convert(scaled_object(KAFKA), flags=["--partial"])
    assert (result.exit_code, result.stdout) == (1, "")


@pytest.mark.parametrize(
    ("objects", "flags", "source", "bounds"),
    [
        pytest.param([sizes(ladder=LADDER), cpa()], [], {"ladder": json.loads(LADDER)}, (1, 4), id="ladder"),
        pytest.param(
            [cpa(), sizes(ladder='{"NODESTOREPLICAS": [[0, 0], [5, 2, 9]], "cores": 1}')],
            [],
            {"ladder": {"nodesToReplicas": [[0, 0], [5, 2]]}},
            (0, 2),
            id="read as Go reads it",
        ),
        pytest.param(
            [cpa('--default-params={"linear":{"nodesPerReplica":2,"min":3}}'), sizes("elsewhere", other="")],
            ["--max-replicas=20"],
            {"linear": {"nodesPerReplica": 2, "min": 3}},
            (3, 20),
            id="default parameters",
        ),
        pytest.param(
            [
                cpa(f'--default-params={{"ladder":{LADDER}}}'),
                sizes(linear='{"coresPerReplica": 8, "max": 1, "preventSinglePointFailure": true}'),
            ],
            ["--max-replicas=20"],
            {"linear": {"coresPerReplica": 8, "max": 1, "preventSinglePointFailure": True}},
            (1, 2),
            id="the ConfigMap outranks them",
        ),
        pytest.param(
            [cpa("--nodelabels", "pool=a,zone!=b,!spot")],
            ["--max-replicas=20"],
            yaml.safe_load(
                "{configMap: {name: sizes}, nodeSelector: {matchLabels: {pool: a}, matchExpressions:"
                " [{key: spot, operator: DoesNotExist}, {key: zone, operator: NotIn, values: [b]}]}}"
            ),
            (1, 20),
            id="live, with a selector",
        ),
        pytest.param(
            [sizes(ladder=LADDER)],
            ["--target=deployment/web"],
            {"ladder": json.loads(LADDER)},
            (1, 4),
            id="alone",
        ),
    ],
)
def test_cpa_set_ups(objects, flags, source, bounds):
    converted, _ = only(*objects, flags=flags)
    spec = converted["spec"]
    assert (converted["metadata"], spec["scaleTargetRef"]) == ({"name": "web", "namespace": "dns"}, WEB)
    assert spec["metrics"] == [{"type": "Proportional", "proportional": source}]
    assert (spec["minReplicas"], spec["maxReplicas"]) == bounds


def test_each_cpa_target_gets_an_autoscaler_in_the_namespace_that_cpa_was_told():
    script = "exec /cpa --configmap=sizes \\\n --namespace=$(THERE) --target 'deployment/a, replicaset/b'"
    source = cpa(command=["/bin/sh", "-c", script], env=[{"name": "THERE", "value": "apps"}])
    listed = json.loads(convert(source, sizes("apps", ladder=LADDER), flags=["-ojson"]).stdout)
    assert [(each["metadata"], each["spec"]["scaleTargetRef"]["kind"]) for each in listed["items"]] == [
        ({"name": "a", "namespace": "apps"}, "Deployment"),
        ({"name": "b", "namespace": "apps"}, "ReplicaSet"),
    ]


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([hpa(minReplica=2)], "input:11: error: HorizontalPodAutoscaler web: spec.minReplica: unknown key"),
        ([scaled_object() | {"kind": "scaledobject"}], "Did you mean 'ScaledObject'?"),
        ([hpa("v3")], "apiVersion: should be one of"),
        ([hpa(metrics="cpu")], "spec.metrics: expected a list"),
        ([hpa(metrics=[None])], "spec.metrics[0]: is missing or empty"),
        ([hpa(minReplicas=0)], "nothing here could wake"),
        ([hpa(metadata={"name": "Web"})], "metadata.name: 'Web' is not a Kubernetes name"),
        ([hpa("v1", {"annotations": {OLD + "metrics": "[{"}})], "not valid JSON"),
        ([hpa(metadata={"name": "sound"}, scaleTargetRef=WEB | {"name": "b"})], "also named sound"),
        ([scaled_object(query(threshold="five"))], "metadata.threshold: 'five' is not a quantity"),
        ([scaled_object(advanced={"scalingModifiers": {"formula": "a+b"}})], "a formula cannot be carried"),
        ([scaled_object(maxReplicas=3)], "Did you mean 'maxReplicaCount'?"),
        ([cpa(), sizes(linear='{"nodesPerReplica": 1}')], "no max, and an Autoscaler needs an upper bound"),
        ([cpa()], "Give --max-replicas"),
        ([cpa(), sizes(ladder='{"nodeToReplicas": [[1, 1]]}')], "Did you mean 'nodesToReplicas'?"),
        ([cpa("--target=daemonset/a")], "cannot use 'daemonset/a'. Write KIND/NAME"),
        ([cpa("--nodelabel=a")], "Did you mean --nodelabels?"),
        ([sizes(ladder=LADDER)], "Give its Deployment too, or --target"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_explained_and_the_rest_converts(objects, message):
    sound = hpa(metadata={"name": "sound"})
    result = convert(*([sound, *objects] if "also named" in message else [*objects, sound]))
    assert (result.exit_code, names(result.stdout)) == (1, ["sound"])
    assert message in result.stderr


def test_an_unreadable_file_does_not_stop_the_next(tmp_path):
    result = convert(hpa(), flags=[str(tmp_path / "absent")])
    assert (result.exit_code, names(result.stdout)) == (1, ["web"])
    assert "absent: error: cannot read the file" in result.stderr


@pytest.mark.parametrize(
    "skipped",
    [
        pytest.param(scaled_object() | {"kind": "ScaledJob"}, id="a ScaledJob"),
        pytest.param(hpa() | {"apiVersion": "example.com/v1", "kind": "Scaler"}, id="another tool's"),
        pytest.param(
            hpa(metadata={"labels": {"scaledobject.keda.sh/name": "absent"}}), id="KEDA's HPA alone"
        ),
    ],
)
def test_a_scaler_that_is_passed_over_gets_a_warning(skipped):
    result = convert(skipped, hpa(metadata={"name": "sound"}))
    assert (result.exit_code, names(result.stdout)) == (0, ["sound"])
    assert f"warning: {skipped['kind']} web: skipped" in result.stderr


def test_nothing_to_convert_is_an_error():
    result = convert(workload("", "web", 1))
    assert (result.exit_code, result.stdout) == (1, "")
    assert "has no HorizontalPodAutoscaler" in result.stderr


def test_the_servers_own_lists_are_read_and_a_namespace_fills_only_gaps():
    items = [hpa(), hpa(metadata={"name": "placed", "namespace": "other"})]
    bare = [{key: each[key] for key in ("metadata", "spec")} for each in items]
    listed = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscalerList", "items": bare}
    result = convert(json.dumps(listed), flags=["-n", "shop", "-o", "json"])
    assert json.loads(result.stdout)["metadata"] == {"name": "web", "namespace": "shop"}
    assert "note: No metric is set" in result.stderr
    assert "is other, but --namespace is shop" in result.stderr


async def accepted(sandbox, text):
    """The Autoscalers as the API server would store them."""
    code, output, errors = await kubectl(
        sandbox, "create", "--dry-run=server", "--validate=strict", "-ojson", "-f-", stdin=text.encode()
    )
    assert code == 0, errors
    return json.loads("[" + output.replace("}\n{", "},{") + "]")


async def test_the_api_server_accepts_every_shared_manifest(sandbox, admin, shared):
    outputs = []
    for path in sorted((shared / "manifests").glob("*.yaml")):
        result = CliRunner().invoke(
            main, ["convert", str(path), "--max-replicas=50", "--target=deployment/a"]
        )
        if path.name == "cpa-linear-defaultparams.yaml":  # as published, one line lacks a space
            assert "not valid YAML" in result.stderr
            result = convert(
                path.read_text().replace("\n selector:", "\n  selector:"), flags=["--max-replicas=50"]
            )
        assert (result.exit_code, result.stderr) == (0, ""), path.name
        outputs.append(result.stdout)
    text = "---\n".join(outputs)
    printed = list(yaml.safe_load_all(text))
    for name in {each["metadata"].get("namespace", "default") for each in printed}:
        await admin.apply(manifest("v1", "Namespace", "", name))
    assert len(await accepted(sandbox, text)) == len(printed) > len(outputs)


async def test_kubectl_reads_back_text_that_looks_like_other_things(sandbox):
    labels = {"a": "y", "b": "1e3", "c": "0o17", "d": "08"}
    source = scaled_object(query(query='sum(up{a="#"})\n  / 2', serverAddress="http://a\nkind: Pod\x1b"))
    source["metadata"]["labels"] = labels
    (stored,) = await accepted(sandbox, convert(source).stdout)
    assert stored["metadata"]["labels"] == labels
    assert stored["spec"]["metrics"][0]["prometheus"]["query"] == 'sum(up{a="#"})\n  / 2'


async def test_kubectl_autoscale_can_be_piped_in(sandbox, admin, namespace):
    await admin.apply(workload(namespace, "web", 0))
    flags = "--min=2", "--max=9", "--cpu-percent=50", "--dry-run=client", "-oyaml"
    _, printed, _ = await kubectl(sandbox, "-n", namespace, "autoscale", "deployment/web", *flags)
    code, output, errors = await run(*PROGRAM, "convert", "-", stdin=printed.encode())
    assert (code, errors) == (0, "")
    (stored,) = await accepted(sandbox, output)
    bounds = {"minReplicas": 2, "maxReplicas": 9}
    assert stored["spec"] == {"scaleTargetRef": WEB, "mode": "Active", "metrics": [CPU], **bounds}


@pytest.fixture
async def keda(admin):
    """Enough of KEDA's CRD to store a ScaledObject."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "keda.sh",
        "scope": "Namespaced",
        "names": {"kind": "ScaledObject", "plural": "scaledobjects"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    name = "scaledobjects.keda.sh"
    await admin.apply(manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", name, spec=spec))
    yield
    await admin.delete("customresourcedefinitions", "", name)


async def from_cluster(sandbox, *flags):
    kubeconfig = f"--kubeconfig={sandbox.control_plane.kubeconfig}"
    return await run(*PROGRAM, "convert", "--from-cluster", kubeconfig, *flags)


async def test_a_cluster_without_keda_is_read(sandbox, admin, namespace):
    await admin.apply(
        hpa(metadata={"name": "plain", "namespace": namespace}, metrics=[CPU]),
        cpa(namespace=namespace),
        sizes(namespace, ladder=LADDER),
        workload(namespace, "bystander", 0),
    )
    code, output, errors = await from_cluster(sandbox, "-n", namespace)
    assert (code, errors, names(output)) == (0, "", ["plain", "web"])
    plain, proportional = await accepted(sandbox, output)
    assert plain["spec"]["metrics"] == [CPU]
    assert proportional["spec"]["maxReplicas"] == 4
    assert namespace not in (await from_cluster(sandbox))[1]
    assert namespace in (await from_cluster(sandbox, "-A"))[1]


async def test_a_kind_that_may_not_be_listed_is_named_and_the_rest_is_read(
    sandbox, admin, namespace, tmp_path
):
    rbac = "rbac.authorization.k8s.io"
    rule = {"apiGroups": ["autoscaling"], "resources": ["horizontalpodautoscalers"], "verbs": ["list"]}
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "hpas"},
        "subjects": [{"kind": "ServiceAccount", "name": "reader"}],
    }
    await admin.apply(
        hpa(metadata={"namespace": namespace}),
        manifest(f"{rbac}/v1", "Role", namespace, "hpas", rules=[rule]),
        manifest(f"{rbac}/v1", "RoleBinding", namespace, "hpas", **binding),
    )
    config = yaml.safe_load(sandbox.control_plane.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": await admin.token(namespace, "reader")}
    config["contexts"][0]["context"]["namespace"] = namespace
    (tmp_path / "config").write_text(yaml.safe_dump(config))

    async def once_authorised():
        result = await from_cluster(sandbox, f"--kubeconfig={tmp_path / 'config'}")
        return result if result[1] else None

    code, output, errors = await until("the role to take effect", once_authorised, seconds=30)
    assert (code, names(output)) == (1, ["web"])
    assert 'cannot list resource "deployments"' in errors


async def test_a_scaled_object_is_read_in_place_of_its_hpa(sandbox, admin, namespace, keda):
    await admin.apply(scaled_object() | {"metadata": {"name": "web", "namespace": namespace}})
    uid = (await admin.get("scaledobjects", namespace, "web"))["metadata"]["uid"]
    owner = {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "web", "uid": uid}
    await admin.apply(
        hpa(metadata={"name": "keda-hpa-web", "namespace": namespace, "ownerReferences": [owner]})
    )
    code, output, errors = await from_cluster(sandbox, "-n", namespace)
    assert (code, errors) == (0, "")
    (stored,) = await accepted(sandbox, output)
    assert [metric["type"] for metric in stored["spec"]["metrics"]] == ["Prometheus"]
