"""One fault as it happens, and the record that it leaves."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from soak.rig import Rig
from soak.rig.chart import DEPLOYMENTS, NODES, Deployment
from soak.rig.link import Answer, Call, Forward, Link, Rule
from soak.rig.pod import Pod
from soak.schedule import Planned
from trimtab.sandbox.admin import Manifest
from trimtab.sandbox.waiting import until

T = TypeVar("T")

_LEADER_SHARE = 0.75


@dataclass(eq=False, slots=True)
class Episode:
    kind: str
    target: str
    """The victims' names, an object's `Kind/name`, or "" for a server that all share."""
    started: float
    ended: float = math.inf
    """Unix time, like `started`. It is infinite while the fault lasts."""
    victims: tuple[str, ...] = ()
    """The members' names."""


class Missed(Exception):
    """There is nothing for the fault to hit just now."""


@dataclass(frozen=True, slots=True)
class Campaign:
    """What all strikes of a run share."""

    rig: Rig
    episodes: list[Episode]
    recreatable: Sequence[Manifest]
    claimed: set[str] = field(default_factory=set)


class Strike:
    def __init__(self, campaign: Campaign, planned: Planned) -> None:
        self.rig = campaign.rig
        self.recreatable = campaign.recreatable
        self.random = random.Random(planned.seed)
        self.seconds = planned.seconds
        self.took_effect = False
        self._campaign = campaign
        self._planned = planned
        self._episode: Episode | None = None

    def begin(self, pods: Sequence[Pod] = (), target: str = "", *, took_effect: bool = False) -> None:
        victims = tuple(pod.member.name for pod in pods if pod.member)
        target = target or ",".join(victims)
        self._episode = Episode(self._planned.kind, target, time.time(), victims=victims)
        self._campaign.episodes.append(self._episode)
        self.took_effect = took_effect

    def end(self) -> None:
        if self._episode:
            self._episode.ended = time.time()
            if not self.took_effect:
                self._campaign.episodes.remove(self._episode)

    async def last(self) -> None:
        await asyncio.sleep(self.seconds)

    async def apply(self, rule: Rule, pods: Sequence[Pod], link: Callable[[Pod], Link]) -> None:
        """The whole of a fault that is a rule on links. The rule says when it has taken effect."""
        self.begin(pods)
        with ExitStack() as stack:
            for pod in pods:
                stack.enter_context(link(pod).applying(rule))
            await self.last()

    async def ambush(self, is_awaited: Callable[[Call], bool], rule: Rule | None = None) -> tuple[Pod, Call]:
        """Waits for one of the nodes role's rare calls. The caller's next steps, up to an `await`, come
        before the call goes on, through `rule` if there is one."""
        caught: asyncio.Future[tuple[Pod, Call]] = asyncio.get_running_loop().create_future()

        async def watch(pod: Pod, call: Call, forward: Forward) -> Answer:
            if caught.done() or not is_awaited(call):
                return await forward(call)
            caught.set_result((pod, call))
            await asyncio.sleep(0)
            return await (rule(call, forward) if rule else forward(call))

        with ExitStack() as stack:
            for pod in self.rig.pods_of(NODES.name):
                stack.enter_context(pod.api.applying(partial(watch, pod)))
                stack.enter_context(pod.cloud.applying(partial(watch, pod)))
            try:
                async with asyncio.timeout(self._planned.patience):
                    return await caught
            except TimeoutError:
                raise Missed from None

    @contextmanager
    def alone_on(self, *things: str) -> Iterator[None]:
        """For faults that would undo each other."""
        claimed = self._campaign.claimed
        if claimed.intersection(things):
            raise Missed
        claimed.update(things)
        try:
            yield
        finally:
            claimed.difference_update(things)

    def pick(self, choices: Sequence[T]) -> T:
        if not choices:
            raise Missed
        return self.random.choice(choices)

    def deployment(self) -> Deployment:
        place = self._planned.leader_of
        return self.pick(DEPLOYMENTS) if place is None else DEPLOYMENTS[place]

    def one_pod(self) -> Pod:
        """A leader, mostly, and never one whose process another fault has."""
        pods = [pod for pod in self.live_pods(self.deployment()) if pod.name not in self._campaign.claimed]
        wants_leader = self.random.random() < _LEADER_SHARE or self._planned.leader_of is not None
        return self.pick([pod for pod in pods if pod.is_leading == wants_leader] or pods)

    def some_pods(self, among: Sequence[Deployment] = DEPLOYMENTS) -> list[Pod]:
        """A leader alone, a Deployment's replicas, or all."""
        replicas = self.live_pods(self.pick(among))
        leader = [pod for pod in replicas if pod.is_leading]
        return self.pick([leader or replicas, replicas, self.live_pods(*among)])

    def live_pods(self, *deployments: Deployment) -> list[Pod]:
        return [pod for pod in self.rig.pods if pod.member and pod.deployment in deployments]


async def insist(action: Callable[[], Awaitable[object]]) -> None:
    """Another fault may have the API server."""

    async def done() -> bool:
        await action()
        return True

    await until("the API server", done, seconds=180)
