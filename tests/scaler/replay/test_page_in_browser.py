"""The page in Chromium, under a real pointer and keyboard."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from tests.harness.browser import chromium
from tests.harness.replays import replay_of
from trimtab_scaler.replay.page import render

DAY = 5760
WHOLE = "5 Jan \N{EN DASH} 4 Feb 2026, UTC"
DRAWN = "!document.getElementById('chart').hidden"


def month():
    """Day 10 has no data, day 15 a spike of one step, and day 24 a bad hour."""
    load = np.full(30 * DAY, 250.0)
    load[10 * DAY : 11 * DAY] = np.nan
    load[15 * DAY] = 1234
    load[24 * DAY : 24 * DAY + 240] = 350
    return replay_of(load, {"web": 3, "stock HPA": 4}, scored_from=3 * DAY)


@pytest.fixture(scope="module")
async def tab(tmp_path_factory):
    async with chromium(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture
async def show(tab, tmp_path):
    """Opens a replay. Whatever the test then does, the page must make no request and log nothing."""
    path = tmp_path / "replay.html"

    async def show(replay, **options):
        path.write_text(render(replay), encoding="utf-8")
        await tab.open(path.as_uri(), **options)
        if options.get("scripts", True):
            await tab.until(DRAWN)

    yield show
    assert tab.complaints == []
    assert tab.requests == [path.as_uri()]


async def in_sight(tab):
    return (await tab.text("#range")).replace("\N{EN DASH}", "to")


async def at_day(tab, day, canvas="#plot", down=0.3):
    """Where that day begins, with the whole month in sight."""
    left, right = await tab.place(canvas, 0, down), await tab.place(canvas, 1, down)
    start = left["x"] + 44
    return left | {"x": start + (right["x"] - start) * day / 30}


async def ink(tab, place):
    """The opacity of the chart's strongest pixel around a place."""
    return await tab.evaluate(
        f"""{{ const plot = document.getElementById("plot"), box = plot.getBoundingClientRect();
        const pen = new OffscreenCanvas(5, 1).getContext("2d");
        pen.drawImage(plot, Math.round(box.x - {place["x"]}) + 2, Math.round(box.y - {place["y"]}));
        Math.max(...pen.getImageData(0, 0, 5, 1).data.filter((_, i) => i % 4 === 3)) }}"""
    )


async def test_a_month_keeps_its_spike_its_gap_and_its_history(tab, show):
    await show(month())
    assert await tab.text("#range") == WHOLE
    high, low = 0.14, 0.74
    assert await ink(tab, await at_day(tab, 15, down=high)) > 100
    assert await ink(tab, await at_day(tab, 16, down=high)) < 30
    assert await ink(tab, await at_day(tab, 1, down=high)) == 255
    assert await ink(tab, await at_day(tab, 9.5, down=low)) == 255
    assert await ink(tab, await at_day(tab, 10.5, down=low)) < 30

    for day, words in {
        15: ["Tue 20 Jan, 00:00:00 UTC", "1,234", "3 ready", "short by 934"],
        10.5: ["no data"],
        1: ["not scored", "250"],
    }.items():
        await tab.mouse("mouseMoved", await at_day(tab, day))
        readout = await tab.text("#readout")
        assert [word for word in words if word not in readout] == []


async def test_zooming(tab, show):
    await show(month())
    await tab.drag(await at_day(tab, 5.5), await at_day(tab, 10.5))
    assert await in_sight(tab) == "10 Jan to 15 Jan 2026, UTC"
    await tab.drag(await at_day(tab, 8, "#overview"), await at_day(tab, 18, "#overview"))
    assert await in_sight(tab) == "20 Jan to 25 Jan 2026, UTC"

    await tab.click("#plot")
    for key, expected in (("ArrowRight", "21 Jan to 26 Jan"), ("Home", "5 Jan to"), ("0", "5 Jan to 4 Feb")):
        await tab.press(key)
        assert (await in_sight(tab)).startswith(expected)
    await tab.press("+")
    assert await in_sight(tab) == "12 Jan to 27 Jan 2026, UTC"
    await tab.click("#reset")
    assert await tab.text("#range") == WHOLE

    await tab.mouse("mouseWheel", await at_day(tab, 25), deltaX=0, deltaY=-500)
    await tab.until(f"document.getElementById('range').value !== {WHOLE!r}")
    assert await in_sight(tab) == "24 Jan to 31 Jan 2026, UTC"


async def test_a_shortfall_is_a_click_away(tab, show):
    await show(month())
    worst = "28 Jan 23:30 to 29 Jan 01:30 UTC"
    assert (await tab.text(".shortfall")).split("\t")[:3] == ["Thu 29 Jan, 00:00", "1h", "14%"]
    await tab.click(".shortfall", across=0.9)
    assert await in_sight(tab) == worst

    await tab.click("#reset")
    mark = await at_day(tab, 15, down=0.92)
    await tab.drag(mark, mark)
    assert await in_sight(tab) == "19 Jan 23:40 to 20 Jan 00:20 UTC"

    await tab.evaluate("location.hash = document.querySelector('.shortfall a').hash")
    await tab.until("document.getElementById('range').value.startsWith('28 Jan')")
    assert await in_sight(tab) == worst


async def test_a_finger_reads_and_zooms(tab, show):
    async def touch(*days):
        for index, day in enumerate(days):
            kind = "touchMove" if index else "touchStart"
            await tab.call("Input.dispatchTouchEvent", type=kind, touchPoints=[await at_day(tab, day)])
        await tab.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        await tab.until("true")

    await show(month(), width=360, height=700)
    await touch(15)
    assert await tab.evaluate("document.getElementById('readout').checkVisibility()")
    assert "1,234" in await tab.text("#readout")
    await touch(5.5, 8, 10.5)
    assert await in_sight(tab) == "10 Jan to 15 Jan 2026, UTC"


async def test_a_run_can_be_hidden(tab, show):
    await show(month())
    await tab.click(".toggle")
    await tab.until("true")
    await tab.mouse("mouseMoved", await at_day(tab, 20))
    readout = await tab.text("#readout")
    assert "stock HPA" in readout
    assert "web" not in readout


async def test_names_and_notes_stay_text(tab, show):
    text = "</script></title><!-- <b id='bold'>\"R&amp;D\" $script"
    replay = replay_of([50, 500] * 20, {text: 1, "stock HPA": 1}, source=text, metric=text, notes=[text])
    await show(replace(replay, runs=[replace(run, notes=[text]) for run in replay.runs]))
    await tab.mouse("mouseMoved", await tab.place("#plot"))
    for selector in ("h1", "h2", ".runs", ".toggle", "#readout", ".shortfalls h3", ".notes li", "dl"):
        assert text in await tab.text(selector)
    assert text in await tab.evaluate("document.title")
    assert await tab.evaluate("document.querySelectorAll('#bold').length") == 0


async def test_the_figures_need_no_script(tab, show):
    await show(month(), scripts=False)
    page = await tab.text("main")
    for words in ("25% less", "1,944", "Thu 29 Jan, 00:00", "Objective 0.1%", "needs JavaScript"):
        assert words in page


BOTH = {"web": 1, "stock HPA": 2}
EDGES = {
    "an hour with no shortfall": (replay_of([80] * 240, BOTH), "None: ready pods covered"),
    "no load or pods": (replay_of([0] * 240, dict.fromkeys(BOTH, 0)), "There was no load"),
    "no suggestion": (replay_of([900] * 240, BOTH, suggested=None, frontier=[]), "None of the settings"),
    "one step, and an objective of zero": (replay_of([1e-4], BOTH, objective=0), "Objective 0%"),
    "many long names": (
        replay_of([1e9] * 240, {letter * 63: 5 for letter in "abcdefg"}, source="sum(" * 90),
        "Of the 6 manifests",
    ),
}


@pytest.mark.parametrize(("replay", "words"), EDGES.values(), ids=EDGES)
async def test_edge_cases_fit_a_phone(tab, show, replay, words):
    await show(replay, width=360, height=700, scheme="dark")
    await tab.click("#plot")
    page = await tab.text("main")
    assert words in page
    assert not {"nan", "inf", "undefined"} & set(page.lower().replace("%", " ").split())
    assert await tab.evaluate("document.documentElement.scrollWidth") == 360
    places = await tab.evaluate(
        "[...document.querySelectorAll('.tradeoff svg[x]')].map((p) => [p.x, p.y].map((v) => "
        "v.baseVal.valueInSpecifiedUnits))"
    )
    assert len(places) >= len(replay.runs)
    assert all(0 <= place <= 100 for place in itertools.chain(*places))
