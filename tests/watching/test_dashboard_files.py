"""What can be told of the dashboards without a server."""

import json
import re
from collections import Counter

import pytest

from tests.harness.boards import BOARDS, panels, targets, variables

each_board = pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)


# Older Grafanas cannot import the schema that the SDK would rather we used.
@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_json_is_current():
    from grafana import generate

    committed = {path: path.read_text() for path in generate.DIRECTORY.iterdir()}
    assert committed == generate.files(), "run `make generate`"


def test_the_uids_that_people_have_bookmarked_stay():
    assert [board["uid"] for board in BOARDS.values()] == [
        "trimtab-adapter",
        "trimtab-fleet",
        "trimtab-nodes",
        "trimtab-sizing",
        "trimtab-workload",
    ]


@each_board
def test_panels_fill_the_grid_without_overlapping(board):
    cells = Counter(
        (x, y)
        for place in (panel["gridPos"] for panel in board["panels"])
        for x in range(place["x"], place["x"] + place["w"])
        for y in range(place["y"], place["y"] + place["h"])
    )
    height = max(y for _, y in cells) + 1
    assert cells == {(x, y): 1 for x in range(24) for y in range(height)}
    assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"])


@each_board
def test_each_panel_explains_itself_and_follows_the_data_source(board):
    assert {"datasource", "namespace"} <= variables(board).keys()
    for panel in panels(board):
        assert panel["description"].endswith("."), panel["title"]
        assert panel["type"] == "table" or panel["fieldConfig"]["defaults"]["unit"], panel["title"]
    for asker in (*panels(board), *targets(board).values()):
        assert asker["datasource"] == {"type": "prometheus", "uid": "${datasource}"}


@each_board
def test_a_variable_is_a_pattern_only_where_grafana_escapes_it(board):
    declared = variables(board)
    queries = [each["expr"] for each in targets(board).values()] + [v["query"] for v in declared.values()]
    assert set(re.findall(r'(=~?)"\$(\w+)"', " ".join(queries))) == {
        ("=~" if variable["multi"] else "=", name)
        for name, variable in declared.items()
        if name != "datasource"
    }


@each_board
def test_no_query_makes_up_data(board):
    assert [
        name for name, each in targets(board).items() if re.search(r"vector\(|absent", each["expr"])
    ] == []


@each_board
def test_links_lead_to_dashboards_and_set_their_variables(board):
    text = json.dumps(board)
    links = re.findall(r'"url": "/d/([\w-]+)\?([^"]*)"', text)
    assert {uid for uid, _ in links} | {board["uid"]} == BOARDS.keys()
    for uid, query in links:
        assert set(re.findall(r"var-(\w+)=", query)) <= variables(BOARDS[uid]).keys()
        for column in re.findall(r"__data\.fields\.(\w+)", query):
            assert f'"{column}"' in "".join(re.findall(r'"renameByName": {.*?}', text))
