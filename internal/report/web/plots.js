// The bands that plot throughput, latency and errors, with the faults shaded.

const PLOT = 70;

/**
 * @typedef {{name: string, values: number[], colour: string, dash?: number[]}} Series
 * @typedef {{ticks: number[], place(value: number): number | undefined, word(value: number): string}} Scale
 * `place` gives a value's height from 0 to 1, or nothing where the line should break.
 */

/**
 * @param {Timeline} run
 * @returns {Band[]}
 */
function plotBands(run) {
  const { reads, writes, median, p99, refused, unknown } = run.plots;
  return [
    plotBand(run, "Throughput", rateScale, [
      { name: "writes", values: writes, colour: "leader" },
      { name: "reads", values: reads, colour: "quiet", dash: [3, 2] },
    ]),
    plotBand(run, "Latency", latencyScale, [
      { name: "median", values: median, colour: "leader" },
      { name: "99th percentile", values: p99, colour: "quiet", dash: [3, 2] },
    ]),
    plotBand(run, "Errors", rateScale, [
      { name: "outcome unknown", values: unknown, colour: "text" },
      { name: "refused", values: refused, colour: "doubt", dash: [3, 2] },
    ]),
  ];
}

/**
 * @param {number[]} values
 * @returns {Scale}
 */
function rateScale(values) {
  const top = 2 * roundUp(Math.max(...values, 2) / 2);
  return { ticks: [0, top / 2, top], place: (value) => value / top, word: (value) => `${Math.round(value).toLocaleString("en")}/s` };
}

/**
 * Logarithmic, as a fault multiplies latency by thousands.
 * @param {number[]} values
 * @returns {Scale}
 */
function latencyScale(values) {
  const powers = values.filter((value) => value > 0).map(Math.log10);
  const low = Math.floor(Math.min(...powers, -3));
  const high = Math.max(Math.ceil(Math.max(...powers, low)), low + 2);
  return {
    ticks: [low, Math.round((low + high) / 2), high].map((power) => 10 ** power),
    place: (value) => (value > 0 ? (Math.log10(value) - low) / (high - low) : undefined),
    word: (value) => (value > 0 ? lengthText(value) : "no replies"),
  };
}

/**
 * @param {Timeline} run
 * @param {string} name
 * @param {(values: number[]) => Scale} scaleOf
 * @param {Series[]} series
 * @returns {Band}
 */
function plotBand(run, name, scaleOf, series) {
  const { step } = run.plots;
  const scale = scaleOf(series.flatMap((one) => one.values));
  const top = HEADING + 4;
  /** @param {number} place */
  const y = (place) => top + (1 - place) * PLOT;
  return {
    name,
    height: top + PLOT + 8,
    draw(pen) {
      /** @type {Record<string, (x: number, y: number) => void>} */
      const legend = {};
      for (const one of series) {
        legend[one.name] = (x, y) => pen.line(one.colour, [[x, y], [x + 16, y]], { dash: one.dash, width: 1.5 });
      }
      pen.heading(name, { ...legend, fault: (x, y) => shadeFault(pen, x, y - 5, 16, 10) });
      for (const fault of run.faults.filter((fault) => fault.tookEffect && pen.view.shows(fault.at, fault.until))) {
        const [x, width] = pen.extent(fault);
        shadeFault(pen, x, top, width, PLOT);
      }
      for (const tick of scale.ticks) {
        pen.box("rule", GUTTER, Math.round(y(scale.place(tick) || 0)), pen.right - GUTTER, 1);
        pen.label(scale.word(tick), y(scale.place(tick) || 0));
      }
      pen.within(GUTTER, top - 2, pen.right - GUTTER, PLOT + 4, () => {
        for (const one of [...series].reverse()) {
          drawSeries(pen, one, step, one.values.map(scale.place), y);
        }
      });
    },
    describe(time) {
      const bin = clamp(Math.floor(time / step), 0, series[0].values.length - 1);
      const values = series.map((one) => `${one.name}: ${scale.word(one.values[bin])}`);
      return [`${timeText(bin * step)}, for ${lengthText(step)}`, ...values].join("\n");
    },
  };
}

/**
 * @param {Pen} pen
 * @param {number} x
 * @param {number} y
 * @param {number} width
 * @param {number} height
 */
function shadeFault(pen, x, y, width, height) {
  pen.box("fault-shade", x, y, width, height);
  pen.box("fault", x, y, width, 2);
}

/**
 * Draws each value level across its interval, which stays true at any zoom.
 * @param {Pen} pen
 * @param {Series} series
 * @param {number} step
 * @param {(number | undefined)[]} places
 * @param {(place: number) => number} y
 */
function drawSeries(pen, series, step, places, y) {
  /** @type {number[][][]} */
  const stretches = [[]];
  for (const [bin, place] of places.entries()) {
    const span = { at: bin * step, until: (bin + 1) * step };
    if (place === undefined) {
      stretches.push([]);
    } else if (pen.view.shows(span.at, span.until)) {
      const [x, width] = pen.extent(span, 0);
      stretches[stretches.length - 1].push([x, y(place)], [x + width, y(place)]);
    }
  }
  for (const points of stretches) {
    pen.line(series.colour, points, { dash: series.dash, width: series.dash ? 1 : 1.4 });
  }
}
