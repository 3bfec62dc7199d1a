import time

import pytest

from trimtab_core.clock import Clock

TRUE_TIME = 1_800_000_000.0


class Machine:
    """Its wall clock is `off` from the true time."""

    def __init__(self, monkeypatch, off):
        self.elapsed, self.off = 0.0, off
        monkeypatch.setattr(time, "time", lambda: TRUE_TIME + self.elapsed + self.off)
        monkeypatch.setattr(Clock, "monotonic", lambda _: self.elapsed)
        self.clock = Clock()

    def hear(self, server_off=0, taking=0.1):
        asked_at, date = self.elapsed, int(TRUE_TIME + self.elapsed + server_off)
        self.elapsed += taking
        if self.clock.is_in_doubt:
            self.clock.compare(date, asked_at)

    @property
    def error(self):
        return self.clock.now() - TRUE_TIME - self.elapsed


@pytest.mark.parametrize(
    ("at_start", "wall", "server", "followed"),
    [
        pytest.param(0, 3600, 0, 0, id="this machine jumps ahead"),
        pytest.param(0, -3600, 0, 0, id="this machine jumps back"),
        pytest.param(0, 0, 3600, 0, id="the server jumps"),
        pytest.param(0, 3600, -3600, 0, id="both jump, apart"),
        pytest.param(0, 3600, 3600, 3600, id="both agree, as after a suspension"),
        pytest.param(3600, 3600, 0, 0, id="this machine is wrong from the start"),
        pytest.param(3600, 0, 0, 0, id="and is then corrected"),
    ],
)
def test_it_takes_two_clocks_to_move_the_time(monkeypatch, at_start, wall, server, followed):
    machine = Machine(monkeypatch, at_start)
    machine.hear()
    machine.off = wall
    assert machine.error == pytest.approx(0, abs=0.5)
    machine.hear(server)
    assert machine.error == pytest.approx(followed, abs=0.5)


@pytest.mark.parametrize("off", [3600, -30])
def test_an_answer_that_waited_for_a_stopped_process_settles_nothing(monkeypatch, off):
    machine = Machine(monkeypatch, off)
    machine.hear(taking=60)
    machine.hear()
    assert machine.error == pytest.approx(0, abs=0.5)
