"""A place for one replica: its account, ports and links, and a kubelet's care for its process."""

import asyncio
import itertools
import json
import signal
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import aiohttp

from soak.rig import chart, skewed
from soak.rig.account import Account
from soak.rig.ledger import CloudCall, record
from soak.rig.link import Link
from soak.rig.member import Member
from soak.rig.traffic import Traffic
from trimtab.sandbox.cluster import Sandbox
from trimtab.sandbox.control_plane import flags
from trimtab.sandbox.install import NAMESPACE
from trimtab.sandbox.processes import LOOPBACK

_TICK_SECONDS = 0.1
_CRASH_BACK_OFF_SECONDS = 1.0
_ENDPOINT_LAG_SECONDS = 1.0
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "TRIMTAB_TRACEBACK": "1"}


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What all pods share."""

    sandbox: Sandbox
    session: aiohttp.ClientSession
    traffic: Traffic
    members: list[Member] = field(default_factory=list)
    cloud_calls: list[CloudCall] = field(default_factory=list)
    numbers: Iterator[int] = field(default_factory=partial(itertools.count, 1))


class Pod:
    def __init__(self, name: str, deployment: chart.Deployment, around: Surroundings) -> None:
        sandbox = around.sandbox
        self.name = name
        self.deployment = deployment
        self.account = Account(sandbox, name)
        self.api = Link(around.session, sandbox.control_plane.url, around.traffic.observe)
        self.prometheus = Link(around.session, sandbox.prometheus.url)
        self.cloud = Link(around.session, sandbox.cloud_url, partial(record, around.cloud_calls))
        self.secure_port = sandbox.processes.free_port()
        self.member: Member | None = None
        """The process that runs now."""
        self._around = around
        self._probe_port = sandbox.processes.free_port()
        self._clock_file = sandbox.processes.directory / f"{name}.clock"
        self._command: list[object] = []
        self._wanted = asyncio.Event()
        self._passes_probe = False
        self._routed_until = 0.0

    @property
    def is_serving(self) -> bool:
        return self._passes_probe and (self._wanted.is_set() or time.monotonic() < self._routed_until)

    @property
    def is_leading(self) -> bool:
        return (
            self.member is not None and self._around.traffic.holder(self.deployment.lease) == self.member.name
        )

    async def install(self, settings: Mapping[str, Any], period: float) -> None:
        """The links must be listening."""
        sandbox = self._around.sandbox
        await sandbox.admin.apply(*chart.rbac(self.deployment, self.name))
        await self.account.renew_token()
        self.skew_clock(0)
        if self.deployment is chart.NODES:
            settings = chart.merged(settings, {"nodes": {"providers": {"sandbox": {"url": self.cloud.url}}}})
        settings_file = sandbox.processes.directory / f"{self.name}.settings.json"
        settings_file.write_text(json.dumps(settings))
        user = {"tokenFile": str(self.account.token_file)}
        options = {
            "roles": ",".join(self.deployment.roles),
            "kubeconfig": sandbox.control_plane.write_kubeconfig(self.name, user, NAMESPACE, self.api.url),
            "prometheus-url": self.prometheus.url,
            "settings": settings_file,
            "period": f"{period:g}s",
            "bind-address": LOOPBACK,
            "metrics-port": self._probe_port,
            **({"secure-port": self.secure_port} if self.deployment is chart.MAIN else {}),
        }
        self._command = [sys.executable, "-P", skewed.__file__, self._clock_file, "serve", *flags(options)]

    def skew_clock(self, seconds: float) -> None:
        skewed.set_offset(self._clock_file, seconds)

    def start(self) -> None:
        self._wanted.set()

    def kill(self) -> None:
        """It stays down until `start`."""
        self._wanted.clear()
        self._signal(signal.SIGKILL)

    async def terminate(self) -> None:
        """As when a pod is deleted: the Service hears of it only after the process has."""
        self._wanted.clear()
        self._signal(signal.SIGTERM)
        self._routed_until = time.monotonic() + _ENDPOINT_LAG_SECONDS
        deadline = time.monotonic() + chart.GRACE_SECONDS
        while self.member:
            if time.monotonic() > deadline:
                self.member.process.signal_tree(signal.SIGKILL)
            await asyncio.sleep(_TICK_SECONDS)

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            member = self._launch()
            probing = asyncio.create_task(self._probe())
            try:
                while member.process.handle.poll() is None:  # noqa: ASYNC110 - Popen has nothing to await
                    await asyncio.sleep(_TICK_SECONDS)
            except asyncio.CancelledError:
                member.process.signal_tree(signal.SIGKILL)
                raise
            finally:
                probing.cancel()
            member.ended, self.member, self._passes_probe = time.time(), None, False
            if member.stop_signal is None:
                await asyncio.sleep(_CRASH_BACK_OFF_SECONDS)

    def _launch(self) -> Member:
        name = f"{self.deployment.name}-{next(self._around.numbers)}"
        process = self._around.sandbox.processes.start(name, self._command, _ENVIRONMENT)
        self.member = Member(name, self.deployment.roles, self.account.user, process, time.time())
        self.api.member = self.prometheus.member = self.cloud.member = name
        self._around.members.append(self.member)
        return self.member

    def _signal(self, sent: signal.Signals) -> None:
        if (member := self.member) is None:
            return
        member.signalled, member.stop_signal = time.time(), sent
        if sent == signal.SIGKILL:
            member.process.signal_tree(sent)
        else:
            member.process.handle.send_signal(sent)

    async def _probe(self) -> None:
        failures, pause = 0, 2 * _TICK_SECONDS
        while True:
            if await self._is_ready():
                failures, pause, self._passes_probe = 0, chart.PROBE_SECONDS, True
            elif (failures := failures + 1) >= chart.PROBE_FAILURES:
                self._passes_probe = False
            await asyncio.sleep(pause)

    async def _is_ready(self) -> bool:
        url = f"http://{LOOPBACK}:{self._probe_port}/readyz"
        with suppress(aiohttp.ClientError, TimeoutError):
            async with (
                asyncio.timeout(chart.PROBE_TIMEOUT_SECONDS),
                self._around.session.get(url, headers={"Connection": "close"}) as reply,
            ):
                return reply.ok
        return False
