"""Made-up advice, so that what follows a learner can be tested without days of history."""

from tests.harness.decisions import NOW, spec
from tests.harness.specs import capacity_metric
from tests.harness.story import Story
from trimtab_scaler.forecast.advice import Advice, Choice, Floor, Standing

CAPACITY = capacity_metric("load", "100") | {"name": "load"}
RECORD = {
    "headroom": 1.25,
    "hold_seconds": 900,
    "minimum": 3,
    "unserved": 0.0007,
    "saving": 0.08,
    "forecast_error": 0.04,
    "reacting_error": 0.11,
}


def advice(
    tuned=None, forecast=None, *, standing=Standing.TRUSTED, at=0, expected=None, outlook=(), **choice
):
    """A floor may be just a count, and times are from NOW."""
    floors = (Floor(held=each) if isinstance(each, int) else each for each in (tuned, forecast))
    later = tuple((NOW + seconds, count) for seconds, count in outlook)
    return Advice(NOW + at, Choice(standing, 14 * 86_400, **choice), *floors, expected, later)


def advised_story(**choice):
    """One pass of a tuned workload whose forecast takes it from 5 to 8."""
    given = advice(5, 8, expected=6.5, outlook=[(600, 12)], **RECORD | choice)
    return Story(spec(CAPACITY, forecast={}), 5).run(5, 400, advice=[given], startup_seconds=180)
