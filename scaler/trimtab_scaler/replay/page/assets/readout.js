// The figures under the pointer.

const cursor = byId("cursor");
const readout = byId("readout");

const stepAt = (x) => view.from + clamp((x - LEFT) / plotWidth(), 0, 1) * view.span;

function element(name, children, className = "") {
  const made = Object.assign(document.createElement(name), { className });
  made.append(...children);
  return made;
}

// One pixel can hold many steps. The busiest is the one that the eye sees.
function busiestStepAt(x) {
  let busiest = Math.min(Math.floor(stepAt(x - 1)), load.length - 1);
  for (let step = busiest; step < stepAt(x + 1); step++) {
    if (load[step] > load[busiest] || Number.isNaN(load[busiest])) busiest = step;
  }
  return busiest;
}

function runRow(run, step) {
  const isShort = load[step] > run.capacity[step] * (1 + 2 ** -15); // beyond the rounding of the load
  const starting = run.starting[step] ? ` + ${run.starting[step]} starting` : "";
  return element("tr", [
    element("th", [run.toggle.firstChild.cloneNode(true)]),
    element("td", [precise(run.capacity[step])]),
    element("td", [`${run.ready[step]} ready${starting}`], "aside"),
    ...(isShort ? [element("td", [`short by ${rough(load[step] - run.capacity[step])}`], "short")] : []),
  ]);
}

function showReadout({ offsetX: x, offsetY: y }) {
  const step = busiestStepAt(x);
  const { weekday, date, second } = calendar(timeOf(step));
  const loadRow = element("tr", [
    element("th", [element("span", [element("span", [], "key load"), "Load"], "name")]),
    element("td", [Number.isNaN(load[step]) ? "no data" : precise(load[step])]),
  ]);
  readout.replaceChildren(
    element("p", [`${weekday} ${date}, ${second} UTC`, step < replay.scoredFrom ? " · not scored" : ""], "aside"),
    element("table", [loadRow, ...shownRuns().map((run) => runRow(run, step))]),
  );
  showCursor(x, x);
  readout.hidden = false;
  const beside = x > plot.clientWidth / 2 ? x - 14 - readout.offsetWidth : x + 14;
  readout.style.left = `${clamp(beside, 0, plot.clientWidth - readout.offsetWidth)}px`;
  readout.style.top = `${y > lanesTop() ? lanesTop() - AXIS - 24 - readout.offsetHeight : y + 16}px`;
}

function showCursor(from, to) {
  const [left, right] = [Math.min(from, to), Math.max(from, to)].map((x) => clamp(x, LEFT, plot.clientWidth - 1));
  Object.assign(cursor.style, { left: `${left}px`, width: `${right - left}px` });
  cursor.classList.toggle("selecting", right > left);
  cursor.hidden = false;
}

function hideReadout() {
  cursor.hidden = readout.hidden = true;
}
