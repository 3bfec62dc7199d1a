// The steps in sight.

const FEWEST_STEPS = Math.min(16, load.length);

const view = {
  from: 0,
  to: load.length,

  get span() {
    return this.to - this.from;
  },

  get isWhole() {
    return this.span > load.length - 1e-6;
  },

  get isClosest() {
    return this.span < FEWEST_STEPS + 1e-6;
  },

  show(from, to) {
    const span = clamp(to - from, FEWEST_STEPS, load.length);
    this.from = clamp((from + to - span) / 2, 0, load.length - span);
    this.to = Math.min(this.from + span, load.length);
    redraw();
  },

  // With enough on either side to see what led to it.
  showAround(from, to) {
    const margin = Math.max((to - from) / 2, 1200 / replay.period);
    this.show(from - margin, to + margin);
  },

  zoom(factor, around = (this.from + this.to) / 2) {
    const span = clamp(this.span * factor, FEWEST_STEPS, load.length);
    const from = around - ((around - this.from) * span) / this.span;
    this.show(from, from + span);
  },

  move(steps) {
    this.show(this.from + steps, this.to + steps);
  },

  reset() {
    this.show(0, load.length);
  },
};
