import itertools
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.harness.clock import ManualClock
from tests.harness.pools import Pool
from tests.harness.sandboxes import roomy_sandbox
from trimtab.sandbox.manifests import manifest

pytest_plugins = ["tests.harness.thrift"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_namespace_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="fail a test that lacks a program, instead of skipping it"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    # The shared files are outside the project, so no installation can supply them.
    if report.skipped and item.config.getoption("--no-skips") and "shared" not in item.fixturenames:
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def shared():
    directory = Path(__file__).parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("../shared is absent")
    return directory


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture(scope="session")
async def sandbox():
    """One cluster for the whole run."""
    async with roomy_sandbox() as box:
        yield box


@pytest.fixture
def admin(sandbox):
    return sandbox.admin


@pytest.fixture
async def namespace(admin):
    name = f"test-{next(_namespace_numbers)}"
    await admin.apply(manifest("v1", "Namespace", "", name))
    yield name
    await admin.delete("namespaces", "", name)


@pytest.fixture
async def pool(sandbox, namespace):
    made = Pool(sandbox, namespace)
    yield made
    await made.clear()
