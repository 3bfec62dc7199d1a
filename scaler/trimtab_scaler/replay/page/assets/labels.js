// Numbers, times and where an axis has its ticks. Times are in UTC.

const DAY = 86400;
const TICK_SECONDS = [
  ...[1, 5, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * 60),
  ...[1, 2, 3, 6, 12].map((hours) => hours * 3600),
  ...[1, 2, 3, 5, 7, 14, 28, 91, 364].map((days) => days * DAY),
];

const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 }).format;
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

function calendar(time) {
  const [weekday, day, month, year, clock] = new Date(time * 1000).toUTCString().split(/,? /);
  return { weekday, date: `${Number(day)} ${month}`, year, minute: clock.slice(0, 5), second: clock };
}

function rangeLabel(from, to) {
  const [a, b] = [calendar(from), calendar(to)];
  if (to - from > 3 * DAY) return `${a.date} – ${b.date} ${b.year}, UTC`;
  return `${a.date} ${a.minute} – ${a.date === b.date ? "" : `${b.date} `}${b.minute} UTC`;
}

function timeTicks(from, to, most) {
  const every = TICK_SECONDS.find((seconds) => (to - from) / seconds <= most) ?? TICK_SECONDS.at(-1);
  const ticks = [];
  for (let time = Math.ceil(from / every) * every; time <= to; time += every) {
    const { weekday, date, minute, second } = calendar(time);
    const day = every <= DAY && most > 6 ? `${weekday} ${date}` : date;
    ticks.push({ time, label: time % DAY === 0 ? day : every < 60 ? second : minute });
  }
  return ticks;
}

// Round values from zero up to `top`.
function valueTicks(top) {
  const power = 10 ** Math.floor(Math.log10(top / 6));
  const every = power * [1, 2, 2.5, 5, 10, 20].find((factor) => power * factor * 6 >= top);
  return Array.from({ length: Math.floor(top / every) + 1 }, (_, i) => i * every);
}
