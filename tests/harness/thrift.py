"""A pytest plugin that spends memory to save CPU, and starts the longest files first."""

import gc
import os

import pytest

# The workers fill every core already, so more threads would only spin. Benchmarks do not run under these.
_ENVIRONMENT = {"GOGC": "400", "GOMAXPROCS": "1", "OPENBLAS_NUM_THREADS": "1"}
_LONGEST_FIRST = (
    "e2e/test_installed.py",
    "e2e/test_nodes.py",
    "e2e/test_helm.py",
    "e2e/test_scheduler_differential.py",
    "e2e/test_release.py",
    "e2e/test_kustomize.py",
    "e2e/test_drains.py",
    "e2e/",
    "trimtab/",
    "deploy/",
    "watching/",
    "",
)


def pytest_configure():
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    gc.set_threshold(50_000)


def _rank(item):
    path = item.nodeid.removeprefix("tests/")
    return next(rank for rank, start in enumerate(_LONGEST_FIRST) if path.startswith(start))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):  # or else one worker ends the run alone
        items.sort(key=_rank)


def pytest_collection_finish():
    gc.freeze()
