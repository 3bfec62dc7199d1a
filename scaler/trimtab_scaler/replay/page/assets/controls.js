// The pointer, the wheel, the keys and the links.

const DRAG_PIXELS = 5;

// Calls `move(from, to)` while the pointer is held down, and then `drop(from, event)`.
function onDrag(canvas, { move, drop, hover }) {
  let from = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    from = event.offsetX;
    move(from, from);
  });
  canvas.addEventListener("pointermove", (event) => (from === null ? hover?.(event) : move(from, event.offsetX)));
  canvas.addEventListener("pointerup", (event) => from !== null && drop?.(from, event));
  canvas.addEventListener("lostpointercapture", () => (from = null));
}

// The worst of those whose mark is under the pointer.
function shortfallAt({ offsetX: x, offsetY: y }) {
  const run = runs[Math.floor((y - lanesTop()) / LANE)];
  return run?.shown ? run.shortfalls.find(({ first, end }) => end > stepAt(x - 4) && first < stepAt(x + 4)) : null;
}

onDrag(plot, {
  hover(event) {
    plot.style.cursor = shortfallAt(event) ? "zoom-in" : "";
    showReadout(event);
  },
  move(from, to) {
    readout.hidden = true;
    showCursor(from, to);
  },
  drop(from, event) {
    const to = event.offsetX;
    const shortfall = shortfallAt(event);
    if (Math.abs(to - from) >= DRAG_PIXELS) view.show(stepAt(Math.min(from, to)), stepAt(Math.max(from, to)));
    else if (shortfall) view.showAround(shortfall.first, shortfall.end);
    else showReadout(event);
  },
});
plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hideReadout());
plot.addEventListener("pointercancel", hideReadout);
plot.addEventListener("blur", hideReadout);
plot.addEventListener("dblclick", () => view.reset());

// With everything in sight there is nowhere to move to, so a drag on the strip picks a range.
let held = null;
onDrag(overview, {
  move(from, to) {
    const [pressed, now] = [from, to].map((x) => ((x - LEFT) / plotWidth()) * load.length);
    if (from === to && !held) {
      const isInside = view.from <= pressed && pressed <= view.to;
      held = { isPicking: view.isWhole, offset: isInside ? pressed - view.from : view.span / 2 };
    }
    if (!held.isPicking) view.move(now - held.offset - view.from);
    else if (Math.abs(to - from) >= DRAG_PIXELS) view.show(Math.min(pressed, now), Math.max(pressed, now));
  },
});
overview.addEventListener("lostpointercapture", () => (held = null));

plot.addEventListener(
  "wheel",
  (event) => {
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) view.move((event.deltaX * unit * view.span) / plotWidth());
    else if (event.deltaY > 0 && view.isWhole) return; // the reader is scrolling down the page
    else view.zoom(Math.exp(event.deltaY * unit * (event.ctrlKey ? 0.01 : 0.003)), stepAt(event.offsetX));
    event.preventDefault();
  },
  { passive: false },
);

const KEYS = {
  "+": () => view.zoom(0.5),
  "=": () => view.zoom(0.5),
  "-": () => view.zoom(2),
  0: () => view.reset(),
  Escape: () => view.reset(),
  ArrowLeft: () => view.move(-view.span / 5),
  ArrowRight: () => view.move(view.span / 5),
  Home: () => view.move(-load.length),
  End: () => view.move(load.length),
};
byId("chart").addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
});
byId("in").addEventListener("click", KEYS["+"]);
byId("out").addEventListener("click", KEYS["-"]);
byId("reset").addEventListener("click", KEYS[0]);

for (const run of runs) {
  run.toggle.addEventListener("click", () => {
    run.shown = !run.shown;
    run.toggle.setAttribute("aria-pressed", run.shown);
    redraw();
  });
}

// An address that ends in #START/END opens on that time, so a shortfall's link can be passed on.
function follow(hash) {
  const [from, to] = hash.slice(1).split("/").map((time) => stepOf(Date.parse(time) / 1000));
  if (from <= to) view.showAround(from, to);
}

for (const link of document.querySelectorAll(".shortfall a")) {
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow(link.hash);
    byId("timeline").scrollIntoView({ block: "nearest" });
    plot.focus({ preventScroll: true });
  });
}
addEventListener("hashchange", () => follow(location.hash));

plot.style.setProperty("--lanes", `${LANE * runs.length}px`);
byId("unscripted").hidden = true;
byId("chart").hidden = false;
new ResizeObserver(redraw).observe(plot);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
addEventListener("beforeprint", draw);
follow(location.hash);
redraw();
