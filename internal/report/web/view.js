// Which part of the run is in view, which moment is chosen, and how times are worded.

const NARROWEST_VIEW = 0.0002;

class View {
  /**
   * @param {number} end the length of the run
   * @param {() => void} changed called after every change
   */
  constructor(end, changed) {
    this.end = Math.max(end, NARROWEST_VIEW);
    this.changed = changed;
    this.from = 0;
    this.to = this.end;
    this.cursor = 0;
    /** The violation whose proof is numbered on the lanes. */
    this.violation = 0;
    /** @type {Span | undefined} the range being dragged out */
    this.selection = undefined;
  }

  get length() {
    return this.to - this.from;
  }

  /**
   * Shows a range, moved and cut to lie within the run.
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const length = clamp(to - from, NARROWEST_VIEW, this.end);
    this.from = clamp((from + to - length) / 2, 0, this.end - length);
    this.to = this.from + length;
    this.changed();
  }

  /**
   * Shows a range with some of what is around it.
   * @param {number} from
   * @param {number} to
   */
  frame(from, to) {
    const margin = to > from ? Math.max((to - from) * 0.3, 0.005) : 0.5;
    this.show(from - margin, to + margin);
  }

  /**
   * @param {number} factor below 1 zooms in
   * @param {number} [pivot] the time that stays in place; by default the cursor, if it is in view
   */
  zoom(factor, pivot = this.shows(this.cursor) ? this.cursor : this.from + this.length / 2) {
    const scale = Math.max(factor, NARROWEST_VIEW / this.length);
    this.show(pivot - (pivot - this.from) * scale, pivot + (this.to - pivot) * scale);
  }

  /** @param {number} seconds */
  pan(seconds) {
    this.show(this.from + seconds, this.to + seconds);
  }

  /**
   * Moves the cursor, and the view if it must follow.
   * @param {number} time
   */
  choose(time) {
    this.cursor = clamp(time, 0, this.end);
    this.pan(this.shows(this.cursor) ? 0 : this.cursor - this.from - this.length / 2);
  }

  /**
   * @param {number} at
   * @param {number} [until]
   */
  shows(at, until = at) {
    return until >= this.from && at <= this.to;
  }
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/**
 * The least of 1, 2 or 5 times a power of ten that is not below a value.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((step) => step * power >= value) || 10);
}

/**
 * @param {Span} span
 * @param {number} time
 */
function distance(span, time) {
  return Math.max(span.at - time, time - span.until, 0);
}

/**
 * The span closest to a time, if any is within `slack` of it.
 * @template {Span} T
 * @param {T[]} spans
 * @param {number} time
 * @param {number} slack
 */
function nearest(spans, time, slack) {
  let best;
  for (const span of spans) {
    if (distance(span, time) <= slack) {
      best = span;
      slack = distance(span, time);
    }
  }
  return best;
}

/** @param {number} seconds */
function timeText(seconds) {
  return `${seconds.toFixed(3)} s`;
}

/** @param {number} seconds */
function lengthText(seconds) {
  return seconds < 1 ? `${Number((seconds * 1000).toPrecision(3))} ms` : `${Number(seconds.toPrecision(3))} s`;
}
