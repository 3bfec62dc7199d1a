"""The committed dashboards and alert rules, and as much of Grafana as it takes to send their queries."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import yaml

ROOT = Path(__file__).parents[2]
BOARDS = {
    path.stem: json.loads(path.read_text()) for path in sorted((ROOT / "grafana/dashboards").glob("*.json"))
}
RULES_FILE = ROOT / "deploy/alerts/trimtab.rules.yaml"
RULES = {
    rule["alert"]: rule
    for group in yaml.safe_load(RULES_FILE.read_text())["groups"]
    for rule in group["rules"]
}


def panels(board):
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def variables(board):
    return {each["name"]: each for each in board["templating"]["list"]}


def targets(board):
    """Every panel's and annotation's query, by the title and then the legend or the letter."""
    found = [
        ((panel["title"], target.get("legendFormat", target["refId"])), target)
        for panel in panels(board)
        for target in panel["targets"]
    ]
    found += [((each["name"], "annotation"), each) for each in board["annotations"].get("list", ())]
    assert len(dict(found)) == len(found), "two queries have one name"
    return dict(found)


@dataclass
class View:
    """A dashboard, opened on some seconds with some choices. A variable with no choice is at All."""

    prometheus_url: str
    board: dict
    start: int
    end: int
    chosen: dict

    def fill(self, query):
        values = {"__interval": "1s", "__rate_interval": "30s"}
        for name, variable in variables(self.board).items():
            choice = self.chosen.get(name)
            if choice is None:
                values[name] = variable.get("allValue")
            elif variable["multi"]:  # escaped for RE2, and again for the string
                values[name] = re.sub(r"[$^*{}\[\]+?.()|]", r"\\\\\g<0>", choice)
            else:
                values[name] = choice
        return re.sub(r"\$(\w+)", lambda match: values[match[1]], query)

    async def options(self, name):
        query = variables(self.board)[name]["query"]
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
        return await self._get(f"label/{label}/values", {"match[]": self.fill(series)})

    async def run(self, target):
        """The labels and the values of each series that Grafana would have something to draw for."""
        call, times = ("query", {"time": self.end}) if target.get("instant") else ("query_range", {"step": 1})
        data = await self._get(call, {"query": self.fill(target["expr"]), **times})
        series = [
            (each["metric"], [float(value) for _, value in each.get("values") or [each["value"]]])
            for each in data["result"]
        ]
        return [(labels, values) for labels, values in series if any(map(math.isfinite, values))]

    async def shows(self, title, legend="A", by=None, reduce=lambda values: values[-1]):
        """One figure, or one for each value of the label `by`."""
        series = await self.run(targets(self.board)[title, legend])
        figures = {labels.get(by): reduce(values) for labels, values in series}
        assert len(figures) == len(series), series
        return figures if by else figures.get(None)

    async def _get(self, call, parameters):
        url, span = f"{self.prometheus_url}/api/v1/{call}", {"start": self.start, "end": self.end}
        async with aiohttp.ClientSession() as session, session.get(url, params=span | parameters) as response:
            assert response.status == 200, (parameters, await response.text())
            return (await response.json())["data"]
