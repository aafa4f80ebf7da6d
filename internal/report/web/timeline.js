// Loads the run's data, and keeps the bands and the panel in step with the view.

/** @returns {Promise<Timeline>} */
function loadTimeline() {
  const packed = atob(byId("timeline-data").dataset.gzip || "");
  const bytes = new Uint8Array(packed.length).map((_, index) => packed.charCodeAt(index));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/**
 * Draws what runs through every band: the violation, the cursor and a range being dragged out.
 * @param {Pen} pen
 * @param {Timeline} run
 * @param {number} top
 */
function drawOverlay(pen, run, top) {
  const { view } = pen;
  const violation = run.violations[view.violation];
  if (violation && view.shows(violation.at)) {
    pen.box("bad", pen.x(violation.at) - 0.75, top, 1.5, pen.height);
  }
  if (view.shows(view.cursor) && !(violation && violation.at === view.cursor)) {
    pen.line("link", [[pen.x(view.cursor), top], [pen.x(view.cursor), pen.height]], { dash: [4, 3], width: 1.5 });
  }
  if (view.selection) {
    const [x, width] = pen.extent(view.selection);
    pen.context.globalAlpha = 0.18;
    pen.box("link", x, 0, width, pen.height);
  }
}

/** @param {Timeline} run */
function startTimeline(run) {
  const lanes = byId("lanes");
  const bands = [axisBand(run), faultBand(run), nodeBand(run), clientBand(run), ...plotBands(run)].filter((band) => band.height > HEADING);
  const canvases = bands.map((band) => {
    const canvas = lanes.appendChild(document.createElement("canvas"));
    canvas.style.height = `${band.height}px`;
    canvas.setAttribute("role", "img");
    canvas.setAttribute("aria-label", band.name);
    return canvas;
  });

  let frame = 0;
  let described = NaN;
  const view = new View(run.end, () => {
    frame = frame || requestAnimationFrame(draw);
  });
  function draw() {
    frame = 0;
    const palette = new Palette();
    for (const [index, band] of bands.entries()) {
      const pen = new Pen(canvases[index], band.height, view, palette);
      band.draw(pen);
      drawOverlay(pen, run, HEADING);
    }
    byId("range").textContent = `${timeText(view.from)} to ${timeText(view.to)}`;
    if (described !== view.cursor) {
      described = view.cursor;
      showMoment(run, view.cursor);
    }
  }

  const logNode = byId("log-node");
  logNode.append(...run.roles.map((_, index) => new Option(`Node ${index + 1}`, String(index + 1))));
  logNode.addEventListener("change", () => showLogs(run, view.cursor));
  listenToCommands(run, view);
  listenToLinks(run, view);
  bands.forEach((band, index) => listenToPointer(run, view, canvases[index], band));
  new ResizeObserver(view.changed).observe(lanes);
  prefersDark.addEventListener("change", view.changed);
  byId("theme").addEventListener("click", view.changed);

  if (run.cause) {
    view.cursor = run.cause.at;
    view.frame(run.cause.from, run.cause.until);
    return;
  }
  // Without a cause, the most telling moment is the violation, or else the fault that hurt most.
  const worst = [...run.faults].sort((a, b) => b.writesDown - a.writesDown)[0];
  view.cursor = (run.violations[0] || worst || { at: 0 }).at;
  showActivity(run, view);
}

/**
 * Leaves out of the first view the time that went on starting and removing containers.
 * @param {Timeline} run
 * @param {View} view
 */
function showActivity(run, view) {
  const marks = run.clients.flatMap(({ marks }) => [...marks.slice(0, 1), ...marks.slice(-1)]);
  const times = [...marks, ...run.violations, ...run.faults].map(({ at }) => at).sort((a, b) => a - b);
  const [first, last] = times.length > 1 ? [times[0], times[times.length - 1]] : [0, run.end];
  const margin = (last - first) / 50;
  view.show(first - margin, last + margin);
}

loadTimeline().then(startTimeline);
