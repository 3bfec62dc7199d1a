"""The alert rules pass their cases, and each leads to a runbook whose commands exist."""

import re
import shlex
import shutil
import subprocess

import click
import pytest
import yaml

from tests.harness.boards import BOARDS, ROOT, RULES, RULES_FILE
from trimtab.cli import main

CASES = RULES_FILE.with_name("trimtab.test.yaml")
RUNBOOKS = (ROOT / "docs/runbooks.md").read_text()
SECTIONS = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", RUNBOOKS, re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize(
    "arguments", [("check", "rules", RULES_FILE), ("test", "rules", CASES)], ids=["check", "test"]
)
def test_promtool_is_satisfied(arguments):
    binary = shutil.which("promtool")
    if binary is None:
        pytest.skip("needs promtool")
    result = subprocess.run([binary, *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_alert_has_a_case_that_fires_and_one_that_does_not():
    tests = yaml.safe_load(CASES.read_text())["tests"]
    cases = [case for test in tests for case in test.get("alert_rule_test", ())]
    assert {(case["alertname"], bool(case["exp_alerts"])) for case in cases} == {
        (name, fires) for name in RULES for fires in (True, False)
    }


def test_each_alert_links_to_its_runbook():
    assert {name: rule["annotations"]["runbook_url"] for name, rule in RULES.items()} == {
        heading: f"docs/runbooks.md#{heading.lower()}" for heading in SECTIONS
    }
    for text in SECTIONS.values():
        assert re.findall(r"^\*\*(\w+)", text, re.MULTILINE) == ["Symptom", "Check", "Fix"]


def test_the_manual_lists_each_alert_as_it_is():
    row = r"^\| \[(\w+)\]\(runbooks.md#(\w+)\) \| (\w+) \|.*\| (\w+) \|$"
    assert set(re.findall(row, (ROOT / "docs/dashboards.md").read_text(), re.MULTILINE)) == {
        (name, name.lower(), rule["labels"]["severity"], rule["for"]) for name, rule in RULES.items()
    }


def test_the_runbooks_that_panels_name_exist():
    named = set(re.findall(r"Runbook: (\w+)", str(BOARDS)))
    assert named
    assert named <= SECTIONS.keys()


@pytest.mark.parametrize(("page", "anchor"), sorted(set(re.findall(r"\]\(([\w.]*)#([\w-]+)\)", RUNBOOKS))))
def test_the_runbooks_links_lead_to_headings(page, anchor):
    headings = re.findall(r"^#+ (.*)", (ROOT / "docs" / (page or "runbooks.md")).read_text(), re.MULTILINE)
    assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("line", sorted(set(re.findall(r"(?:^|`)trimtab ([^`\n]+)", RUNBOOKS, re.MULTILINE))))
def test_the_runbooks_commands_parse(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.yaml").touch()
    name, *arguments = shlex.split(re.sub(r"[A-Z]{2,}", lambda placeholder: placeholder[0].lower(), line))
    command = main.get_command(click.Context(main), name)
    assert command.make_context(name, arguments).args == []
