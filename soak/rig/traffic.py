"""The members' writes as they pass: each is stamped for the audit log, and a Lease's tell who leads."""

import json
import time
from dataclasses import replace

from soak.rig.audit import audit_id
from soak.rig.link import Answer, Call, Forward


def changes_cluster(call: Call) -> bool:
    return call.method != "GET" and not call.url.name.endswith("reviews")


class Traffic:
    def __init__(self, lease_seconds: float) -> None:
        self._lease_seconds = lease_seconds
        self._renewals: dict[str, tuple[str, float]] = {}

    def holder(self, lease: str) -> str:
        """The member that wrote the Lease last, unless it gave it up or let it lapse."""
        member, renewed = self._renewals.get(lease, ("", 0.0))
        return member if time.time() - renewed < self._lease_seconds else ""

    async def observe(self, call: Call, forward: Forward) -> Answer:
        if not changes_cluster(call):
            return await forward(call)
        stamp = {"Audit-ID": audit_id(call.member, call.sent)}
        answer = await forward(replace(call, headers={**call.headers, **stamp}))
        if answer.status in (200, 201) and call.url.path.startswith("/apis/coordination.k8s.io/"):
            lease = json.loads(answer.body)
            holder = call.member if lease["spec"].get("holderIdentity") else ""
            self._renewals[lease["metadata"]["name"]] = holder, call.sent
        return answer
