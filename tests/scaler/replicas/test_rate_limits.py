"""Rate limits hold for the counts that were really written, however unsure memory is of when that was."""

import random

import pytest
from msgspec.structs import replace

from tests.harness.decisions import NOW, spec
from tests.harness.specs import external_metric, policy
from tests.harness.story import Story

PERIOD, UP, DOWN = 60, 3, 2


def limited(pods):
    return {"stabilizationWindowSeconds": 0, "policies": [policy("Pods", pods, PERIOD)]}


def crash(story, seconds):
    story.memory = story.memory.unconfirmed()
    story.restart(seconds)


def slow_write(story, seconds):
    story.time += seconds
    story.memory = story.memory.written_at(NOW + story.time)


def lost_answer(story, seconds):
    *earlier, last = story.memory.changes
    story.memory = replace(story.memory, changes=tuple(earlier), unseen=last)
    story.time += seconds


def slow_write_then_restart(story, seconds):
    slow_write(story, seconds)
    story.restart()


@pytest.mark.parametrize("mishap", [crash, slow_write, lost_answer, slow_write_then_restart])
def test_no_period_sees_more_than_its_limit(mishap):
    behavior = {"scaleUp": limited(UP), "scaleDown": limited(DOWN)}
    story, seeded = (
        Story(spec(external_metric("queue", average="1"), behavior=behavior), 20),
        random.Random(1),
    )
    for _ in range(600):
        before = story.count
        if story.run(5, seeded.choice((5, 40))).count != before and seeded.random() < 0.3:
            mishap(story, seeded.choice((5, 30, 55)))
    assert len(story.changes) > 50
    for time, count in story.changes:
        at_start = [20, *(earlier for then, earlier in story.changes if then <= time - PERIOD)][-1]
        before = [20, *(earlier for then, earlier in story.changes if then < time)][-1]
        assert count <= at_start + UP if count > before else count >= at_start - DOWN
