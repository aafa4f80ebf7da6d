// What the pointer, the keyboard, the buttons and the page's links do to the timeline.

/** How far a pointer may move, in pixels, and still be clicking or pointing at something. */
const POINTER_SLACK = 4;

/** @type {Record<string, string>} */
const KEYS = {
  ArrowLeft: "cursor-earlier", ArrowRight: "cursor-later", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out",
  0: "reset", n: "next", p: "previous", Home: "start", End: "end",
};

/**
 * @param {Timeline} run
 * @param {View} view
 */
function listenToCommands(run, view) {
  const landmarks = [...run.violations, ...run.faults, ...run.roles.flat()].map(({ at }) => at).sort((a, b) => a - b);
  /** @type {Record<string, () => void>} */
  const commands = {
    earlier: () => view.pan(-view.length / 3),
    later: () => view.pan(view.length / 3),
    "zoom-in": () => view.zoom(0.5),
    "zoom-out": () => view.zoom(2),
    reset: () => view.show(0, view.end),
    "cursor-earlier": () => view.choose(view.cursor - view.length / 50),
    "cursor-later": () => view.choose(view.cursor + view.length / 50),
    next: () => view.choose(landmarks.find((at) => at > view.cursor) || view.end),
    previous: () => view.choose(landmarks.filter((at) => at < view.cursor).pop() || 0),
    start: () => view.choose(0),
    end: () => view.choose(view.end),
  };
  for (const button of byId("timeline").querySelectorAll("button")) {
    button.addEventListener("click", commands[button.dataset.command || ""]);
  }
  byId("lanes").addEventListener("keydown", (event) => {
    if (event.key in KEYS && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      commands[KEYS[event.key]]();
    }
  });
}

/**
 * @param {Timeline} run
 * @param {View} view
 * @param {number} index
 */
function goToViolation(run, view, index) {
  const { at, proof } = run.violations[index];
  view.violation = index;
  view.cursor = at;
  view.frame(Math.min(at, ...proof.map((step) => step.at)), Math.max(at, ...proof.map((step) => step.until)));
}

/**
 * @param {Timeline} run
 * @param {View} view
 */
function listenToLinks(run, view) {
  const cards = [...document.querySelectorAll(".violation")];
  for (const link of document.querySelectorAll("a")) {
    const { violation, at, from, to } = link.dataset;
    if (!violation && !from) {
      continue;
    }
    link.addEventListener("click", (event) => {
      event.preventDefault();
      if (violation) {
        goToViolation(run, view, Number(violation));
      } else {
        const card = cards.findIndex((card) => card.contains(link));
        view.violation = card < 0 ? view.violation : card;
        view.cursor = Number(at || from);
        view.frame(Number(from), Number(to));
      }
      byId("timeline").scrollIntoView();
      byId("lanes").focus({ preventScroll: true });
    });
  }
}

/**
 * @param {Timeline} run
 * @param {View} view
 * @param {HTMLCanvasElement} canvas
 * @param {Band} band
 */
function listenToPointer(run, view, canvas, band) {
  const perPixel = () => view.length / (canvas.clientWidth - GUTTER - RIGHT_MARGIN);
  /** @param {MouseEvent} event */
  const timeAt = (event) => clamp(view.from + (event.offsetX - GUTTER) * perPixel(), view.from, view.to);
  /** @type {number | undefined} */
  let pressedAt;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button === 0) {
      pressedAt = timeAt(event);
      canvas.setPointerCapture(event.pointerId);
    }
  });
  canvas.addEventListener("pointermove", (event) => {
    const time = timeAt(event);
    const slack = POINTER_SLACK * perPixel();
    if (pressedAt !== undefined && (view.selection || Math.abs(time - pressedAt) > slack)) {
      view.selection = { at: Math.min(pressedAt, time), until: Math.max(pressedAt, time) };
      view.changed();
    }
    showTooltip(event, view.selection || event.offsetX < GUTTER ? undefined : band.describe(time, event.offsetY, slack));
  });
  canvas.addEventListener("pointerup", (event) => {
    const flag = run.violations.findIndex(({ at }) => Math.abs(at - timeAt(event)) <= 2 * POINTER_SLACK * perPixel());
    if (view.selection) {
      view.show(view.selection.at, view.selection.until);
    } else if (band.name === "Time" && flag >= 0) {
      goToViolation(run, view, flag);
    } else if (pressedAt !== undefined) {
      view.choose(pressedAt);
    }
  });
  canvas.addEventListener("lostpointercapture", () => {
    pressedAt = view.selection = undefined;
    view.changed();
  });
  canvas.addEventListener("pointerleave", (event) => showTooltip(event, undefined));
  canvas.addEventListener("wheel", (event) => {
    // A plain vertical scroll is left to the page. A pinch arrives as Ctrl and the wheel.
    if (event.ctrlKey || event.metaKey) {
      event.preventDefault();
      view.zoom(Math.exp(clamp(event.deltaY, -40, 40) / 100), timeAt(event));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      event.preventDefault();
      view.pan((event.deltaX || event.deltaY) * perPixel());
    }
  }, { passive: false });
}

/**
 * @param {MouseEvent} event
 * @param {string | undefined} text
 */
function showTooltip(event, text) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !text;
  tooltip.textContent = text || "";
  tooltip.style.left = "0";
  tooltip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - tooltip.offsetWidth - 20)}px`;
  const below = event.clientY + 18 + tooltip.offsetHeight < innerHeight;
  tooltip.style.top = `${below ? event.clientY + 18 : event.clientY - tooltip.offsetHeight - 10}px`;
}
