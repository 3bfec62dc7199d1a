"""Reading the members' writes from the API server's audit log."""

import json
from bisect import insort
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from soak.record import Count, Reading, Record, Renewal, Write
from soak.rig import sender
from trimtab.sandbox.admin import Manifest
from trimtab_core.quantities import parse_milli

_TIME = attrgetter("time")


class AuditReader:
    def __init__(self, log: Path, record: Record) -> None:
        self._log = log
        self._record = record
        self._offset = 0

    def catch_up(self) -> None:
        with self._log.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                with suppress(json.JSONDecodeError):  # the server was killed as it wrote the line
                    note(self._record, json.loads(line))


def note(record: Record, event: Manifest) -> None:
    member, sent = sender(event["auditID"])
    subject, body = event["objectRef"], event.get("requestObject") or {}
    resource = "/".join(filter(None, (subject["resource"], subject.get("subresource"))))
    name = subject.get("name", "")
    options = body.get("deleteOptions", body) if isinstance(body, dict) else {}
    is_dry_run = bool(options.get("dryRun")) or "dryRun" in event["requestURI"]
    took_effect = event["responseStatus"]["code"] < 300 and not is_dry_run
    write = Write(sent, member, event["verb"], resource, name, _is_guarded(event, options), took_effect)
    record.writes.append(write)
    if not took_effect:
        return
    if resource == "leases" and "spec" in body:
        spec, role = body["spec"], name.removeprefix("trimtab-")
        renewal = Renewal(sent, member, role, spec.get("holderIdentity", ""), spec["leaseDurationSeconds"])
        insort(record.renewals, renewal, key=_TIME)
    elif resource == "deployments/scale":
        metadata, spec = event["responseObject"]["metadata"], event["responseObject"]["spec"]
        version = int(metadata["resourceVersion"])
        record.counts.append(Count(sent, name, metadata["uid"], version, spec.get("replicas", 0), member))
    elif resource == "pods/resize" and (workload := name.partition("-")[0]) in record.sized:
        for container in body["spec"]["containers"]:
            if cpu := container["resources"].get("requests", {}).get("cpu"):
                record.requests.append(Reading(sent, workload, parse_milli(cpu)))


def _is_guarded(event: Manifest, options: Manifest) -> bool:
    # The log lacks the body of a Secret, and of a request that was refused unread. Neither can be judged.
    is_unread = "requestObject" not in event and event["responseStatus"]["code"] >= 400
    if event["level"] == "Metadata" or is_unread:
        return True
    # An eviction's own metadata only names the pod.
    stated = options.get("preconditions") or options.get("metadata") or {}
    return bool(stated.get("resourceVersion") or stated.get("uid"))
