// The chart, with a lane of shortfalls for each run under it, and the overview strip.

const plot = byId("plot");
const overview = byId("overview");
const LEFT = 44;
const TOP = 24;
const AXIS = 26;
const LANE = 20;

const cssValue = (name, element = plot) => getComputedStyle(element).getPropertyValue(name);
const colourOf = (run) => cssValue("--run", run.toggle);
const plotWidth = () => plot.clientWidth - LEFT;
const lanesTop = () => plot.clientHeight - LANE * runs.length;

// A cleared canvas, and where a step falls on it.
function surface(canvas, from, to) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const pixel = 1 / devicePixelRatio;
  const snap = (place) => Math.round(place / pixel) * pixel;
  canvas.width = Math.round(width / pixel);
  canvas.height = Math.round(height / pixel);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `${cssValue("font-size")} ${cssValue("font-family")}`;
  pen.textBaseline = "middle";
  const x = (step) => snap(LEFT + clamp((step - from) / (to - from), 0, 1) * (width - LEFT));
  return { pen, width, height, x, pixel };
}

function box({ pen }, colour, left, top, width, height, alpha = 1) {
  pen.fillStyle = colour;
  pen.globalAlpha = alpha;
  pen.fillRect(left, top, width, height);
  pen.globalAlpha = 1;
}

function write({ pen }, text, x, y, align) {
  pen.fillStyle = cssValue("--muted");
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

// The runs of neighbouring columns that pass a test.
function stretches(columns, test) {
  const found = [];
  columns.forEach((column, i) => {
    if (!test(column)) return;
    if (i === 0 || !test(columns[i - 1])) found.push([]);
    found.at(-1).push(column);
  });
  return found;
}

// Lines and areas are made of rectangles: as a path, a noisy month takes seconds to fill in without a GPU.
function drawLine({ pen, x }, y, columns, colour, width) {
  const stroke = (left, right, high, low) =>
    pen.fillRect(left - width / 2, y(high) - width / 2, right - left + width, y(low) - y(high) + width);
  pen.fillStyle = colour;
  let last = null;
  for (const column of columns) {
    const { first, end, low, high } = column;
    const inset = low < high ? Math.min(width, x(end) - x(first)) / 2 : 0; // a spike is no wider than the line
    if (!Number.isNaN(low)) stroke(x(first) + inset, x(end) - inset, high, low);
    if (last?.high < low) stroke(x(first), x(first), low, last.high);
    if (last?.low > high) stroke(x(first), x(first), last.low, high);
    last = column;
  }
}

function drawArea({ pen, x, pixel }, y, columns) {
  pen.fillStyle = cssValue("--area");
  for (const { first, end, high } of columns) {
    const width = Math.max(x(end) - x(first), pixel);
    if (high > 0) pen.fillRect(x(first), y(high), width, y(0) - y(high));
  }
}

function writeIfItFits(on, text, left, right, y) {
  if (on.pen.measureText(text).width + 8 < right - left) write(on, text, (left + right) / 2, y, "center");
}

// A gap too short for a column of its own still gets a mark on the axis.
function drawGaps(on, columns, bottom) {
  for (const stretch of stretches(columns, ({ hasGap }) => hasGap)) {
    const [left, right] = [on.x(stretch[0].first), on.x(stretch.at(-1).end)];
    for (let x = left; x < right; x += 4) box(on, cssValue("--ink"), x, bottom - 2, 2, 2);
  }
  for (const stretch of stretches(columns, ({ high }) => Number.isNaN(high))) {
    writeIfItFits(on, "No data", on.x(stretch[0].first), on.x(stretch.at(-1).end), bottom - 14);
  }
}

function drawAxes(on, y, top, bottom) {
  for (const value of valueTicks(top)) {
    box(on, cssValue("--ink"), LEFT, Math.round(y(value)), on.width, 1, value ? 0.07 : 0.4);
    write(on, compact(value), LEFT - 8, y(value), "right");
  }
  for (const { time, label } of timeTicks(timeOf(view.from), timeOf(view.to), plotWidth() / 76)) {
    const x = Math.round(on.x(stepOf(time)));
    box(on, cssValue("--ink"), x, bottom, 1, 4, 0.4);
    if (x + on.pen.measureText(label).width / 2 < on.width) write(on, label, x, bottom + 14, "center");
  }
}

const inSight = (run) => run.shortfalls.filter(({ first, end }) => end > view.from && first < view.to);

// The load that a run left unserved, in its colour.
function drawUnserved(on, y, run) {
  if (view.span > 8 * plotWidth()) return; // too thin to see; the lanes mark it
  const colour = colourOf(run);
  for (const { first, end } of inSight(run)) {
    for (let step = Math.max(first, Math.floor(view.from)); step < Math.min(end, view.to); step++) {
      const [width, height] = [on.x(step + 1) - on.x(step), y(run.capacity[step]) - y(load[step])];
      if (width > 0 && height > 0) box(on, colour, on.x(step), y(load[step]), width, height, 0.45);
    }
  }
}

// The deeper a shortfall, the taller its mark.
function drawLane(on, run, top) {
  const colour = colourOf(run);
  const height = LANE - 3;
  box(on, colour, LEFT, top, on.width, height, 0.09);
  on.pen.save();
  on.pen.translate(LEFT - 14, top + height / 2);
  on.pen.scale(0.75, 0.75);
  on.pen.fill(new Path2D(run.toggle.querySelector("path").getAttribute("d")));
  on.pen.restore();
  for (const { first, end, depth } of inSight(run)) {
    const tall = 3 + (height - 3) * Math.sqrt(depth);
    on.pen.fillRect(on.x(first), top + height - tall, Math.max(1.5, on.x(end) - on.x(first)), tall);
  }
}

function drawPlot() {
  const on = surface(plot, view.from, view.to);
  const bottom = lanesTop() - AXIS - 18;
  const columnsOf = (values) => summarise(values, view.from, view.to, plotWidth() * devicePixelRatio);
  const loads = columnsOf(load);
  const lines = shownRuns().reverse().map((run) => ({ run, columns: columnsOf(run.capacity) }));
  const top = 1.08 * (peak([loads, ...lines.map(({ columns }) => columns)].flat()) || replay.capacity);
  const y = (value) => bottom - (value / top) * (bottom - TOP);

  const scored = on.x(replay.scoredFrom);
  box(on, cssValue("--shade"), LEFT, TOP - 18, scored - LEFT, bottom - TOP + 18);
  writeIfItFits(on, "History, not scored", LEFT, scored, TOP - 6);
  drawArea(on, y, loads);
  drawAxes(on, y, top, bottom);
  drawGaps(on, loads, bottom);
  for (const { run } of lines) drawUnserved(on, y, run);
  drawLine(on, y, loads, cssValue("--load"), 1);
  for (const { run, columns } of lines) drawLine(on, y, columns, colourOf(run), 1.5);
  box(on, cssValue("--shade"), LEFT, TOP, scored - LEFT, bottom - TOP, 0.45);

  write(on, "Shortfalls", LEFT, lanesTop() - 9, "left");
  runs.forEach((run, i) => run.shown && drawLane(on, run, lanesTop() + i * LANE));
}

const peak = (columns) => columns.reduce((most, { high }) => (high > most ? high : most), 0);

const wholeLoad = summarise(load, 0, load.length, 2000);

function drawOverview() {
  const on = surface(overview, 0, load.length);
  const top = peak(wholeLoad) || 1;
  box(on, cssValue("--shade"), LEFT, 0, on.x(replay.scoredFrom) - LEFT, on.height);
  drawArea(on, (value) => on.height - (value / top) * (on.height - 5), wholeLoad);
  const [left, width] = [on.x(view.from), Math.max(3, on.x(view.to) - on.x(view.from))];
  if (!view.isWhole) box(on, cssValue("--link"), left, 0, width, on.height, 0.14);
  on.pen.strokeStyle = cssValue(view.isWhole ? "--rule" : "--link");
  on.pen.strokeRect(left + 0.5, 0.5, width - 1, on.height - 1);
}

function draw() {
  drawPlot();
  drawOverview();
}

let frame = 0;

function redraw() {
  byId("range").value = rangeLabel(timeOf(view.from), timeOf(view.to));
  for (const id of ["out", "reset"]) byId(id).setAttribute("aria-disabled", view.isWhole);
  byId("in").setAttribute("aria-disabled", view.isClosest);
  hideReadout();
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}
