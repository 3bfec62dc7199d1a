// The replay's steps, as series.py packs them. The scripts are joined into one module, in document.py's order.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

async function unpack(text) {
  const packed = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const values = new Uint32Array(planes.length / 4);
  for (let plane = 0; plane < 4; plane++) {
    for (let i = 0; i < values.length; i++) values[i] |= planes[plane * values.length + i] << (8 * plane);
  }
  return values;
}

async function readRun(packed, toggle, capacity) {
  const { ready, starting, firsts, lengths, depths } = packed;
  const columns = await Promise.all([firsts, lengths, depths].map(unpack));
  const pods = await unpack(ready);
  return {
    toggle,
    shown: true,
    ready: pods,
    starting: await unpack(starting),
    capacity: new Float32Array(pods).map((count) => count * capacity),
    shortfalls: Array.from(columns[0], (first, i) => ({ first, end: first + columns[1][i], depth: columns[2][i] / 100 })),
  };
}

const replay = JSON.parse(byId("series").textContent);
const toggles = document.querySelectorAll(".toggle");
const load = new Float32Array((await unpack(replay.load)).buffer);
const runs = await Promise.all(replay.runs.map((run, i) => readRun(run, toggles[i], replay.capacity)));

const shownRuns = () => runs.filter((run) => run.shown);
const timeOf = (step) => replay.start + step * replay.period;
const stepOf = (time) => (time - replay.start) / replay.period;

// The steps from `from` to `to`, in at most `most` columns. Each keeps its least and greatest value, so no peak is
// lost. A column with no data has NaN for both.
function summarise(values, from, to, most) {
  const size = Math.max(1, Math.ceil((to - from) / most));
  const columns = [];
  for (let first = Math.floor(from / size) * size; first < to; first += size) {
    const end = Math.min(first + size, values.length);
    let low = Infinity;
    let high = -Infinity;
    let hasGap = false;
    for (let step = first; step < end; step++) {
      const value = values[step];
      if (value < low) low = value;
      if (value > high) high = value;
      if (Number.isNaN(value)) hasGap = true;
    }
    if (low > high) low = high = NaN;
    columns.push({ first, end, low, high, hasGap });
  }
  return columns;
}
