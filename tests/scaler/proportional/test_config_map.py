import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from trimtab_core.errors import TrimtabError
from trimtab_scaler.proportional.config_map import default_data, parse_parameters
from trimtab_scaler.proportional.counting import ClusterSize
from trimtab_scaler.proportional.modes import replicas_for
from trimtab_scaler.resources.fields import MAX_INT32
from trimtab_scaler.resources.sources import Ladder, Linear

ONE_PER_NODE = Linear(nodes_per_replica=1)
ONE_RUNG = Ladder(nodes_to_replicas=[[1, 2]])


@pytest.mark.parametrize(
    ("mode", "text", "parameters"),
    [
        ("linear", '{"NODESperreplica": 1}', ONE_PER_NODE),
        ("linear", '{"nodesPerReplica": 1, "note": [], "max": null}', ONE_PER_NODE),
        ("linear", '{"nodesPerReplica": 5, "NodesPerReplica": 1}', ONE_PER_NODE),
        ("linear", '{"nodesPerReplica": 1, "max": 9999999999}', Linear(nodes_per_replica=1, max=MAX_INT32)),
        ("ladder", '{"nodesToReplicas": [[1, 2]], "coresToReplicas": null}', ONE_RUNG),
        ("ladder", '{"nodesToReplicas": [[1, 2, 3]]}', ONE_RUNG),
        ("ladder", '{"nodesToReplicas": [[1, 2]], "comment": "a", "minReplicas": 1}', ONE_RUNG),
        ("ladder", '{"nodesToReplicas": [[1, 2]], "_nodesToReplicas": [[1, 9]]}', ONE_RUNG),
    ],
)
def test_it_is_read_as_go_reads_it(mode, text, parameters):
    assert parse_parameters({mode: text}) == parameters


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, "expected one key, linear or ladder, but found none"),
        ({"linear": "{}", "ladder": "{}"}, "found 'ladder', 'linear'"),
        ({"Linear": "{}"}, "found 'Linear'"),
        ({"linear": '{\n"min": 1,\n}'}, "linear: not valid JSON at line"),
        ({"linear": '{"nodesPerReplica": NaN}'}, "linear: not valid JSON"),
        ({"linear": "[" * 100_000}, "linear: not valid JSON"),
        ({"linear": "[]"}, "linear: expected a JSON object"),
        ({"linear": "{}"}, "Set coresPerReplica or nodesPerReplica"),
        ({"linear": '{"nodesPerReplicas": 2}'}, "Did you mean 'nodesPerReplica'?"),
        ({"linear": '{"nodesPerReplica": "2"}'}, 'linear.nodesPerReplica: cannot use "2"'),
        ({"linear": '{"nodesPerReplica": -1}'}, "linear.nodesPerReplica: cannot use -1"),
        ({"linear": '{"nodesPerReplica": 1e999}'}, "linear.nodesPerReplica: cannot use"),
        ({"linear": '{"nodesPerReplica": 1, "min": 1.0}'}, "linear.min: cannot use 1.0"),
        ({"linear": '{"nodesPerReplica": 1, "min": true}'}, "linear.min: cannot use true"),
        ({"linear": '{"nodesPerReplica": 1, "max": -1}'}, "linear.max: cannot use -1"),
        ({"linear": '{"nodesPerReplica": 1, "min": 3, "max": 2}'}, "max (2) is below min (3)"),
        ({"linear": '{"nodesPerReplica": 1, "preventSinglePointFailure": 1}'}, "Write true or false"),
        ({"ladder": "{}"}, "ladder: there are no rungs"),
        ({"ladder": '{"nodesToReplicas": [], "coresToReplicas": []}'}, "ladder: there are no rungs"),
        ({"ladder": '{"nodeToReplicas": [[1, 1]]}'}, "'nodeToReplicas'. Did you mean 'nodesToReplicas'?"),
        ({"ladder": '{"cores_to_replicas_map": [[1, 1]]}'}, "Did you mean 'coresToReplicas'?"),
        ({"ladder": '{"nodesToReplicas": [[1, 1]], "coreToReplicas": [[1, 5]]}'}, "mean 'coresToReplicas'?"),
        ({"ladder": '{"nodesToReplicas": [[1, 1], [5]]}'}, "ladder.nodesToReplicas[1]: cannot use [5]"),
        ({"ladder": '{"nodesToReplicas": [1, 1]}'}, "Write a [threshold, replicas] pair"),
        ({"ladder": '{"nodesToReplicas": [[1, -1]]}'}, "ladder.nodesToReplicas[0]: cannot use -1"),
        ({"ladder": '{"nodesToReplicas": {"1": 1}}'}, "Write a list of"),
    ],
)
def test_faults_are_explained(data, message):
    with pytest.raises(TrimtabError) as raised:
        parse_parameters(data)
    assert message in str(raised.value)


def test_a_ladder_may_be_longer_than_an_inline_one():
    ladder = parse_parameters({"ladder": json.dumps({"nodesToReplicas": [[n, n] for n in range(1000)]})})
    assert replicas_for(ladder, ClusterSize(700, 0, 700, 0)) == 700


def test_default_parameters_are_spelt_as_go_spells_them():
    data = default_data('{"linear": {"nodesPerReplica": 0.5, "min": 2.0, "max": 1e2}}', "flag")
    assert data == {"linear": '{"max":100,"min":2,"nodesPerReplica":0.5}'}


@pytest.mark.parametrize(
    ("file", "replicas"), [("cpa-ladder.yaml", 5), ("cpa-ladder-configmap-typha.yaml", 3)]
)
def test_real_config_maps(shared, file, replicas):
    config_map = next(yaml.safe_load_all((shared / "manifests" / file).read_text()))
    assert replicas_for(parse_parameters(config_map["data"]), ClusterSize(120, 960, 120, 960)) == replicas


KEYS = [field.alias for model in (Linear, Ladder) for field in model.model_fields.values()]
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "1"])
values = scalars | st.lists(scalars | st.lists(scalars, max_size=3), max_size=3)


@given(st.sampled_from(["linear", "ladder"]), st.dictionaries(st.sampled_from(KEYS), values, max_size=3))
def test_any_json_gives_a_count_or_a_plain_error(mode, fields):
    with suppress(TrimtabError):
        parameters = parse_parameters({mode: json.dumps(fields)})
        assert 0 <= replicas_for(parameters, ClusterSize(5, 20, 4, 16)) <= MAX_INT32


counts = st.integers(0, MAX_INT32)
rungs = st.lists(st.tuples(counts, counts), min_size=1)
linears = st.builds(
    Linear,
    nodes_per_replica=st.floats(0.01, 1000),
    cores_per_replica=st.floats(0, 1000),
    min=st.integers(0, 5),
    max=st.integers(5, 50),
    prevent_single_point_failure=st.booleans(),
    include_unschedulable_nodes=st.booleans(),
)
ladders = st.builds(
    Ladder, nodes_to_replicas=rungs, cores_to_replicas=rungs, include_unschedulable_nodes=st.booleans()
)


@given(linears | ladders)
def test_a_config_map_means_what_the_inline_form_means(parameters):
    mode = type(parameters).__name__.lower()
    assert parse_parameters({mode: parameters.model_dump_json()}) == parameters
