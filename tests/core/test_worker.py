import asyncio
import os
import threading

import pytest

from trimtab_core.worker import Worker, WorkerFailed


async def test_the_object_lasts_between_calls_and_is_made_anew_after_a_failure():
    worker = Worker(list)
    await worker.call(list.append, b"x" * 1_000_000)
    assert len(await worker.call(list.pop)) == 1_000_000
    await worker.call(list.append, 1)
    with pytest.raises(WorkerFailed, match="IndexError"):
        await worker.call(list.pop, 5)
    assert await worker.call(list.copy) == []
    await worker.stop()


async def test_a_cancelled_call_ends_the_process():
    worker = Worker(threading.Event)
    await worker.call(threading.Event.clear)
    endless = asyncio.create_task(worker.call(threading.Event.wait))
    await asyncio.sleep(0)
    endless.cancel()
    await asyncio.wait([endless])
    assert not worker.is_running


async def test_a_nice_worker_has_a_lower_priority():
    worker = Worker(int, niceness=3)
    assert await worker.call(os.nice) == min(os.nice(0) + 3, 19)
    await worker.stop()
