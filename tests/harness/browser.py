"""Headless Chromium, driven over the DevTools protocol on loopback."""

import asyncio
import itertools
import os
import shutil
import signal
from contextlib import asynccontextmanager

import aiohttp
import pytest

QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars"
)


class Tab:
    def __init__(self, socket):
        self._socket = socket
        self._ids = itertools.count()
        self._events = []

    async def call(self, method, **params):
        number = next(self._ids)
        await self._socket.send_json({"id": number, "method": method, "params": params})
        while (message := await self._receive()).get("id") != number:
            pass
        assert "error" not in message, message
        return message["result"]

    async def _receive(self):
        message = await self._socket.receive_json(timeout=60)
        if "method" in message:
            self._events.append(message)
        return message

    def _seen(self, *methods):
        return [event["params"] for event in self._events if event["method"] in methods]

    @property
    def complaints(self):
        """Whatever reached the console since the page was opened."""
        return self._seen("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")

    @property
    def requests(self):
        return [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]

    async def open(self, url, *, width=1200, height=1000, scale=1, scheme="light", scripts=True):
        await self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=scale,
            mobile=False,
        )
        await self.call(
            "Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}]
        )
        await self.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        self._events.clear()
        await self.call("Page.navigate", url=url)
        while not self._seen("Page.loadEventFired"):
            await self._receive()

    async def evaluate(self, expression):
        answer = await self.call(
            "Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    async def until(self, condition):
        """Also waits for the frame that shows it."""
        async with asyncio.timeout(30):
            while not await self.evaluate(f"new Promise(requestAnimationFrame).then(() => {condition})"):
                assert not self.complaints
        await self.evaluate("new Promise(requestAnimationFrame)")

    async def text(self, selector):
        return await self.evaluate(f"document.querySelector({selector!r}).innerText")

    async def place(self, selector, across=0.5, down=0.5):
        """A point of an element, which is brought into sight."""
        box = await self.evaluate(
            f"""{{ const element = document.querySelector({selector!r});
            element.scrollIntoView({{block: "nearest"}}); element.getBoundingClientRect().toJSON() }}"""
        )
        return {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}

    async def mouse(self, kind, place, **more):
        await self.call("Input.dispatchMouseEvent", type=kind, **place, **more)

    async def drag(self, start, end):
        await self.mouse("mousePressed", start, button="left", clickCount=1)
        await self.mouse("mouseMoved", end, button="left")
        await self.mouse("mouseReleased", end, button="left", clickCount=1)

    async def click(self, selector, across=0.5, down=0.5):
        place = await self.place(selector, across, down)
        await self.drag(place, place)

    async def press(self, key):
        for kind in ("keyDown", "keyUp"):
            await self.call("Input.dispatchKeyEvent", type=kind, key=key)


@asynccontextmanager
async def chromium(profile):
    program = (
        shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("chromium is missing")
    )
    flags = [*QUIET.split(), "--remote-debugging-port=0", f"--user-data-dir={profile}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")  # it refuses to start as root otherwise
    process = await asyncio.create_subprocess_exec(
        program, *flags, "about:blank", stderr=asyncio.subprocess.PIPE, start_new_session=True
    )
    try:
        said = await process.stderr.readuntil(b"/devtools/browser/")
        address = said.decode().rpartition("ws://")[2].partition("/")[0]
        async with aiohttp.ClientSession() as session:
            async with session.put(f"http://{address}/json/new") as response:
                url = (await response.json())["webSocketDebuggerUrl"]
            async with session.ws_connect(url, max_msg_size=0) as socket:
                tab = Tab(socket)
                for domain in ("Page", "Runtime", "Log", "Network"):
                    await tab.call(f"{domain}.enable")
                yield tab
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
