import numpy as np
import pytest

from tests.harness.fitting import MI
from trimtab_scaler.sizing.limiting import recommend_limits
from trimtab_scaler.sizing.usage import Recommendation, Usage

DAY = 288


def used(cores, mib, steps=8 * DAY, *, first=None):
    """`first` is one early sample that differs."""
    cpu, memory = np.full(steps, cores, np.float32), np.full(steps, mib * 2**20, np.float32)
    if first:
        cpu[0], memory[0] = first[0], first[1] * 2**20
    return Usage(cpu, memory)


ROWS = {
    "steady": (used(1, 1000), None, (1500, 1300)),
    "idle": (used(0, 1), None, (100, 32)),
    "one peak, a week ago": (used(0.1, 100, first=(2, 1000)), (9000, 9000), (3000, 1300)),
    "near enough": (used(1, 1000), (1300, 1200), (1300, 1200)),
    "not worth a fall": (used(1, 1000), (1800, 1500), (1800, 1500)),
    "too near": (used(1, 1000), (1200, 1100), (1500, 1300)),
    "an hour makes no size": (used(1, 1000, 12), None, (None, None)),
    "and lowers none": (used(1, 1000, 12), (9000, 9000), (9000, 9000)),
    "but raises one": (used(1, 1000, 12), (1000, 1000), (1500, 1300)),
    "gaps": (used(np.nan, np.nan), (500, 500), (500, 500)),
}


@pytest.mark.parametrize(("usage", "held", "expected"), ROWS.values(), ids=ROWS)
def test_limits(usage, held, expected):
    sizes = recommend_limits(usage, held and Recommendation(held[0], held[1] * MI))
    assert (sizes.cpu, sizes.memory and sizes.memory // MI) == expected
