"""The cloud's record of the members' writes."""

import json
import time
from dataclasses import dataclass

from soak.rig.link import Answer, Call, Forward


@dataclass(frozen=True, slots=True)
class CloudCall:
    member: str
    action: str
    """`grow`, `delete` or `cancel`."""
    group: str
    token: str
    instances: tuple[str, ...]
    sent: float
    """When it left the member."""
    applied: float
    status: int
    """The cloud's own answer, whatever the member was told."""


def changes_cloud(call: Call) -> bool:
    return call.url.name in ("grow", "delete", "cancel")


async def record(ledger: list[CloudCall], call: Call, forward: Forward) -> Answer:
    answer = await forward(call)
    if changes_cloud(call):
        asked = json.loads(call.body)
        ledger.append(
            CloudCall(
                call.member,
                call.url.name,
                asked["group"],
                asked.get("token", ""),
                tuple(asked.get("instances", ())),
                call.sent,
                time.time(),
                answer.status,
            )
        )
    return answer
