// The bands of the time axis, the faults and the nodes.

const LANE = 20;
const MOST_FAULT_LANES = 12;

/**
 * The axis, with a flag for each violation and a bar that shows which part of the run is in view.
 * @param {Timeline} run
 * @returns {Band}
 */
function axisBand(run) {
  const flags = run.violations.map((violation) => ({ ...violation, until: violation.at }));
  const height = flags.length > 0 ? 46 : 28;
  return {
    name: "Time",
    height,
    draw(pen) {
      const { view } = pen;
      const scale = (pen.right - GUTTER) / view.end;
      pen.box("rule", GUTTER, 3, pen.right - GUTTER, 3);
      pen.box("link", GUTTER + view.from * scale, 3, Math.max(view.length * scale, 3), 3);
      const step = roundUp((view.length * 80) / Math.max(pen.right - GUTTER, 80));
      const digits = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
      for (let tick = Math.ceil(view.from / step); tick * step <= view.to; tick++) {
        const x = Math.round(pen.x(tick * step));
        pen.box("quiet", x, 23, 1, 4);
        pen.text("quiet", `${(tick * step).toFixed(digits)} s`, x, 16, { align: "center", room: 2 * (pen.right + RIGHT_MARGIN - x) });
      }
      pen.box("rule", GUTTER, 27, pen.right - GUTTER, 1);
      if (flags.length > 0) {
        pen.text("text", "Violations", 0, 38, { bold: true });
      }
      for (const [index, flag] of flags.entries()) {
        if (view.shows(flag.at)) {
          drawFlag(pen, pen.x(flag.at), 38, index === view.violation ? flag.rule : "");
        }
      }
    },
    describe(time, _, slack) {
      const flag = nearest(flags, time, slack * 2);
      return flag && `${flag.rule} at ${timeText(flag.at)}\n${flag.message}`;
    },
  };
}

/**
 * @param {Pen} pen
 * @param {number} x
 * @param {number} y
 * @param {string} name
 */
function drawFlag(pen, x, y, name) {
  pen.shape("bad", [[x - 6, y - 5], [x + 6, y - 5], [x, y + 7]]);
  const leftward = x > (GUTTER + pen.right) / 2;
  pen.text("bad", name, leftward ? x - 10 : x + 10, y, { align: leftward ? "right" : "left", bold: true });
}

/**
 * Gives each kind of fault a lane, and more lanes where it overlaps itself.
 * @param {Fault[]} faults in order of starting
 */
function faultLanes(faults) {
  /** @type {Fault[][]} */
  const lanes = [];
  for (const fault of faults) {
    const ofKind = lanes.filter((lane) => lane[0].kind === fault.kind);
    const lane = ofKind.find((lane) => lane[lane.length - 1].until <= fault.at) || (lanes.length >= MOST_FAULT_LANES && ofKind[0]);
    if (lane) {
      lane.push(fault);
    } else {
      lanes.push([fault]);
    }
  }
  return lanes.sort((a, b) => a[0].kind.localeCompare(b[0].kind));
}

/**
 * @param {Timeline} run
 * @returns {Band}
 */
function faultBand(run) {
  const lanes = faultLanes(run.faults);
  return {
    name: "Faults",
    height: HEADING + lanes.length * LANE,
    draw(pen) {
      pen.heading("Faults", {
        "took effect, on these nodes": (x, y) => drawFault(pen, true, x, y - 5, 16, 10),
        "did not": (x, y) => drawFault(pen, false, x, y - 5, 16, 10),
      });
      for (const [row, lane] of lanes.entries()) {
        const top = HEADING + row * LANE;
        pen.label(lane[0].kind, top + LANE / 2);
        for (const fault of lane.filter((fault) => pen.view.shows(fault.at, fault.until))) {
          const [x, width] = pen.extent(fault, 3);
          drawFault(pen, fault.tookEffect, x, top + 2, width, LANE - 4);
          const nodes = fault.nodes.length === run.roles.length ? ["all"] : [fault.nodes.join(", "), fault.nodes.join(",")];
          pen.text("text", [fault.text, ...nodes], x + 5, top + LANE / 2, { room: width - 7 });
        }
      }
    },
    describe(time, y, slack) {
      const fault = nearest(lanes[Math.floor((y - HEADING) / LANE)] || [], time, slack);
      return fault && `${fault.text}\n${timeText(fault.at)}, for ${lengthText(fault.until - fault.at)}\n` +
        (fault.tookEffect ? `writes down for ${lengthText(fault.writesDown)}` : "did not take effect");
    },
  };
}

/**
 * @param {Pen} pen
 * @param {boolean} tookEffect
 * @param {number} x
 * @param {number} y
 * @param {number} width
 * @param {number} height
 */
function drawFault(pen, tookEffect, x, y, width, height) {
  if (tookEffect) {
    pen.box("fault", x, y, width, height);
    pen.box("doubt", x, y, 1.5, height);
  } else {
    pen.outline("doubt", x, y + 0.5, width, height - 1, { dash: [3, 2] });
  }
}

/** @param {RoleSpan} span */
function roleText(span) {
  return span.epoch ? `${span.role}, epoch ${span.epoch}` : span.role;
}

/**
 * @param {Timeline} run
 * @returns {Band}
 */
function nodeBand(run) {
  return {
    name: "Nodes",
    height: HEADING + run.roles.length * LANE,
    draw(pen) {
      /** @type {(role: string) => (x: number, y: number) => void} */
      const sample = (role) => (x, y) => drawRole(pen, role, x, y - 5, 16, 10);
      pen.heading("Nodes", {
        leader: sample("leader"), follower: sample("follower"), looking: sample("looking"),
        unreachable: sample("unreachable"), down: sample("down"),
      });
      for (const [row, spans] of run.roles.entries()) {
        const top = HEADING + row * LANE;
        pen.label(`node ${row + 1}`, top + LANE / 2);
        for (const span of spans.filter((span) => pen.view.shows(span.at, span.until))) {
          const [x, width] = pen.extent(span);
          drawRole(pen, span.role, x, top + 2, Math.max(width - 1, 1), LANE - 4);
          if (span.epoch) {
            const wordings = [roleText(span), `${span.role[0].toUpperCase()}${span.epoch}`];
            const leads = span.role === "leader";
            pen.text(leads ? "card" : "text", wordings, x + 4, top + LANE / 2, { room: width - 7, bold: leads });
          }
        }
      }
    },
    describe(time, y) {
      const row = Math.floor((y - HEADING) / LANE);
      const span = nearest(run.roles[row] || [], time, 0);
      return span && `node ${row + 1}: ${roleText(span)}\n${timeText(span.at)}, for ${lengthText(span.until - span.at)}`;
    },
  };
}

/**
 * Each role has a texture of its own, so that none is told by colour alone.
 * @param {Pen} pen
 * @param {string} role
 * @param {number} x
 * @param {number} y
 * @param {number} width
 * @param {number} height
 */
function drawRole(pen, role, x, y, width, height) {
  if (role === "looking") {
    pen.hatch("doubt", x, y, width, height);
  } else if (role === "unreachable") {
    pen.line("quiet", [[x, y + height / 2], [x + width, y + height / 2]], { dash: [2, 3], width: 2 });
  } else if (role === "down") {
    pen.box("text", x, y + height / 2 - 1, width, 2);
  } else {
    pen.box(role === "leader" ? "leader" : "follower", x, y, width, height);
  }
}
