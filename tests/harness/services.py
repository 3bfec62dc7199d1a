"""Running trimtab in the sandbox for the length of a test or a module, and looking at what it did."""

import asyncio
import itertools
from contextlib import asynccontextmanager

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from trimtab.sandbox.install import CUSTOM_AND_EXTERNAL, api_service_name, register_apis, start_service
from trimtab.sandbox.waiting import until

QUICK = {
    "metrics": {"cacheTtl": "500ms", "rateWindow": "4s", "relistInterval": "2s"},
    "replicas": {"scaleDownWindow": "0s", "step": "0s", "statusRefresh": "1s"},
}
_numbers = itertools.count()


@asynccontextmanager
async def running(sandbox, roles, settings=QUICK, flags=None, **options):
    name = f"trimtab-{next(_numbers)}"
    service = await start_service(
        sandbox, name, roles, settings, {"period": "500ms", **(flags or {})}, **options
    )
    async with supervised(service):
        yield service


@asynccontextmanager
async def supervised(service):
    try:
        await service.wait_ready()
        yield
    finally:
        await service.process.stop()
        print(service.process.log[-20_000:])
    assert "Traceback" not in service.process.log


@asynccontextmanager
async def registered(sandbox, port, api_versions=CUSTOM_AND_EXTERNAL):
    try:
        await register_apis(sandbox, port, api_versions)
        yield
    finally:
        for api_version in api_versions:
            await sandbox.admin.delete("apiservices", "", api_service_name(api_version))


async def own_metric(service, name, **labels):
    async with aiohttp.ClientSession() as session, session.get(f"{service.probe_url}/metrics") as response:
        lines = (await response.text()).splitlines()
    # Tests poll this, and parsing the whole page would cost more than the service's own work.
    families = text_string_to_metric_families("\n".join(line for line in lines if line.startswith(name)))
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


async def more_passes(service, count=4):
    """Lets the controllers look again several times, before a test checks that they did nothing."""

    async def passes():
        return await own_metric(service, "trimtab_reconcile_duration_seconds_count")

    goal = await passes() + count
    await eventually(passes, lambda seen: seen >= goal)


async def eventually(read, wanted, seconds=60):
    """Waits until what `read` gives equals `wanted`, or passes it if it is a test."""
    last = None

    async def check():
        nonlocal last
        last = read()
        last = await last if asyncio.iscoroutine(last) else last
        return wanted(last) if callable(wanted) else last == wanted

    try:
        await until("a condition", check, seconds=seconds)
    except Exception as error:
        raise AssertionError(f"wanted {wanted!r}, but the last value was {last!r}") from error
    return last


async def replicas(admin, namespace, name="web", kind="deployments"):
    return (await admin.get(kind, namespace, name, "scale"))["spec"].get("replicas", 0)


async def status(admin, namespace, name="web", kind="autoscalers"):
    return (await admin.get(kind, namespace, name)).get("status", {})


def condition(status, name):
    return next((each for each in status.get("conditions", ()) if each["type"] == name), {})


async def event_messages(admin, namespace, reason):
    return [event["message"] for event in await admin.items("events", namespace) if event["reason"] == reason]


async def run(*command, stdin=b"", **options):
    """The exit code, standard output and standard error. It leaves the event loop free for the sandbox."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *map(str, command), stdin=pipe, stdout=pipe, stderr=pipe, **options
    )
    output, errors = await process.communicate(stdin)
    return process.returncode, output.decode(), errors.decode()


async def kubectl(sandbox, *arguments, stdin=b""):
    cache = sandbox.processes.directory / "kubectl-cache"
    flags = f"--kubeconfig={sandbox.control_plane.kubeconfig}", f"--cache-dir={cache}"
    return await run(sandbox.binaries["kubectl"], *flags, *arguments, stdin=stdin)
