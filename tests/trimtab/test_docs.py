"""The manual's examples are real, its links lead somewhere, and its tables match the code."""

import re
from pathlib import Path

import pytest
import yaml

from docs.generate import PAGE, reference
from tests.harness.services import kubectl, run
from trimtab.checking import check_file
from trimtab.roles import RULES, api_service_rules, authority_rules, owner_rules
from trimtab.sandbox.binaries import find_binary
from trimtab.settings import Settings
from trimtab_core.documents import parse_documents, validate

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/trimtab"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
SETTINGS = Settings().model_dump()
# Pieces of other programs' files, by their first key.
NOT_OURS = {"route", "command", "data"}
EXAMPLE_PROVIDER = "nodes.providers.acme"  # a package of its own, which is not installed


def sort_of(text):
    written = next(yaml.safe_load_all(text))
    if "resources" in written:
        return "kustomization"
    if "apiVersion" in written:
        return "manifests"
    if next(iter(written)) in NOT_OURS:
        return None
    is_settings = written.keys() <= SETTINGS.keys() and "url" not in written.get("prometheus", ())
    return "file" if is_settings or isinstance(written.get("rules"), list) else "values"


def examples(sort):
    blocks = [
        (page.name, block)
        for page in PAGES
        for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    files = [(path.name, path.read_text()) for path in sorted((ROOT / "deploy/examples").glob("*.yaml"))]
    return [pytest.param(text, id=name) for name, text in blocks + files if sort_of(text) == sort]


def problems(directory, text):
    (directory / "example.yaml").write_text(text)
    return check_file(directory / "example.yaml").problems


async def assert_applies(sandbox, text):
    objects = [each for each in yaml.safe_load_all(text) if each]
    for each in objects:  # a dry run makes no namespace, and no CRD of another project
        each["metadata"].pop("namespace", None)
    known = [
        each for each in objects if not re.search(r"coreos|cert-manager|argoproj|fluxcd", each["apiVersion"])
    ]
    flags = "--dry-run=server", "--server-side", "--force-conflicts", "--validate=strict"
    code, _, errors = await kubectl(sandbox, "apply", *flags, "-f", "-", stdin=yaml.dump_all(known).encode())
    assert code == 0, errors


@pytest.mark.parametrize("text", examples("manifests"))
async def test_the_api_server_accepts_each_manifest(sandbox, tmp_path, text):
    if "apiVersion: trimtab.dev" in text:
        assert problems(tmp_path, text) == []
    await assert_applies(sandbox, text)


@pytest.mark.parametrize("text", examples("file"))
def test_rules_and_settings_pass_check(tmp_path, text):
    found = problems(tmp_path, text)
    assert [each for each in found if not each.message.startswith(f"{EXAMPLE_PROVIDER}: no such")] == []


@pytest.mark.parametrize("text", examples("values"))
async def test_the_chart_takes_each_set_of_values(sandbox, tmp_path, text):
    (tmp_path / "required.yaml").write_text("prometheus: {url: 'http://prometheus:9090'}")
    values = "--values", tmp_path / "required.yaml", "--values", "-"
    helm = await find_binary("helm")
    code, rendered, errors = await run(helm, "template", "trimtab", CHART, *values, stdin=text.encode())
    assert code == 0, errors
    await assert_applies(sandbox, rendered)
    if settings := yaml.safe_load(text).get("settings"):
        assert problems(tmp_path, yaml.dump(settings)) == []


@pytest.mark.parametrize("text", examples("kustomization"))
async def test_each_kustomization_builds_and_applies(sandbox, tmp_path, text):
    (tmp_path / "bases").symlink_to(ROOT / "deploy/kustomize")
    for name in re.findall(r"(\w+\.yaml)\]", text):  # the reader's own files
        (tmp_path / name).write_text("{}")
    (tmp_path / "kustomization.yaml").write_text(re.sub(r"[\w./]*deploy/kustomize", "bases", text))
    code, rendered, errors = await run(await find_binary("kustomize"), "build", tmp_path)
    assert code == 0, errors
    await assert_applies(sandbox, rendered)


def test_the_settings_shown_are_all_of_them_at_their_defaults():
    (text,) = re.findall(
        r"These are the defaults:\n\n```yaml\n(.*?)```", (ROOT / "docs/service.md").read_text(), re.DOTALL
    )
    (document,) = parse_documents(text, "example")
    assert validate(document, Settings) == Settings()
    assert {name: set(keys) for name, keys in document.value.items()} == {
        name: set(keys) for name, keys in Settings().model_dump().items()
    }


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(file, anchor):
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(*link)] == []


def test_the_reference_is_current():
    assert PAGE.read_text() == reference(), "run `make generate`"


@pytest.mark.parametrize("role", RULES)
def test_the_security_page_lists_exactly_each_roles_rights(role):
    section = (ROOT / "docs/security.md").read_text().partition(f"### {role}\n")[2].partition("\n#")[0]
    listed = {
        (verb, resource)
        for verbs, resources in re.findall(r"^\| ([a-z, ]+) \| (`.*?) \|", section, re.MULTILINE)
        for verb in verbs.split(", ")
        for resource in re.findall(r"`(.*?)`", resources)
    }
    rules = RULES[role]
    if role == "adapter":
        rules += api_service_rules("custom") + owner_rules("any") + authority_rules("any")
    granted = [*rules.cluster, *rules.namespaced]
    assert listed == {
        (verb, kind) for rule in granted for verb in rule["verbs"] for kind in rule["resources"]
    }
