"""The way to the learners' process: new minutes go in batches, and histories one at a time between them."""

import asyncio
from collections import deque
from itertools import islice
from typing import NamedTuple

import structlog

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.worker import Worker, WorkerFailed
from trimtab_scaler.forecast.advice import Advice
from trimtab_scaler.forecast.roster import Defect, Lesson, Reply, Roster

log = structlog.get_logger()

_NICENESS = 4  # at 10, a busy machine left it a minute to start
_GATHER_SECONDS = 0.25
_BATCH = 100
_LONGEST_REST_SECONDS = 1  # a backtest that seems longer was waiting for a core
_DEFECT = "the learner failed, which is a defect in trimtab. The log has the traceback"


class _Waiting(NamedTuple):
    lesson: Lesson
    reply: "asyncio.Future[Reply]"


class Dispatcher:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._worker = Worker(Roster, niceness=_NICENESS)
        self._minutes: deque[_Waiting] = deque()
        self._histories: deque[_Waiting] = deque()
        self._learners: set[int] = set()
        self._dropped: list[int] = []
        self._has_work = asyncio.Event()
        self._rested_at = 0.0

    @property
    def pid(self) -> int | None:
        return self._worker.pid

    async def teach(self, lesson: Lesson) -> Advice | None:
        """None if the learner has been lost, and needs its history again."""
        waiting = _Waiting(lesson, asyncio.get_running_loop().create_future())
        (self._histories if lesson.is_first else self._minutes).append(waiting)
        self._learners.add(lesson.learner)
        self._has_work.set()
        reply = await waiting.reply
        if isinstance(reply, Defect):
            log.error("a learner failed", error=reply.traceback)
            raise TrimtabError(_DEFECT)
        return reply

    def drop(self, learner: int) -> None:
        if learner in self._learners:
            self._learners.remove(learner)
            self._dropped.append(learner)
            self._has_work.set()

    async def run(self) -> None:
        """The process lasts from the first lesson until the last learner is dropped."""
        try:
            while True:
                await self._has_work.wait()
                await self._clock.sleep(_GATHER_SECONDS)
                self._has_work.clear()
                await self._send_what_is_due()
                if self._histories:
                    self._has_work.set()
                elif not self._learners:
                    await self._worker.stop()
        finally:
            await self._worker.stop()

    async def _send_what_is_due(self) -> None:
        while True:
            started = self._clock.monotonic()
            if self._minutes or self._dropped:
                await self._send(self._minutes, _BATCH)
            elif self._histories and started >= self._rested_at:
                await self._send(self._histories, 1)
                # A rest as long as the backtest, so that a thousand of them take half a core at most.
                ended = self._clock.monotonic()
                self._rested_at = ended + min(ended - started, _LONGEST_REST_SECONDS)
            else:
                return

    async def _send(self, queue: deque[_Waiting], most: int) -> None:
        while queue and queue[0].reply.cancelled():
            queue.popleft()  # its learner may have been dropped already, and would then stay for good
        lessons = [waiting.lesson for waiting in islice(queue, most)]
        dropped, self._dropped = self._dropped, []
        replies: list[Reply] = [None] * len(lessons)
        try:
            if self._worker.is_running or any(lesson.is_first for lesson in lessons):
                replies = await self._worker.call(Roster.teach, lessons, dropped)
        except TrimtabError as error:
            log.warning("the learners are lost", error=str(error))
        except WorkerFailed as error:
            replies = [Defect(str(error))] * len(lessons)
        for reply in replies:
            if not (future := queue.popleft().reply).cancelled():
                future.set_result(reply)
