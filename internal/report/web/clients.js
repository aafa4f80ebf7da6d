// The band of each client's operations and watch events.

const CLIENT_LANE = 14;
/** Later kinds are drawn over earlier ones: the rarer, the more it matters. */
const MARK_KINDS = ["output", "ok", "refused", "act", "event", "session", "unknown"];
/** The kinds that only a replica of an application has, by their names in the legend. */
const REPLICA_MARKS = { act: "act", output: "output", "session or process": "session" };

/**
 * A replica's lane begins with the start of its process.
 * @param {Client} client
 */
function isReplica(client) {
  return client.marks.length > 0 && client.marks[0].kind === "session";
}

/**
 * @param {Timeline} run
 * @returns {Band}
 */
function clientBand(run) {
  const rows = new Map(run.clients.map((client, row) => [client.id, row]));
  /** @param {number} row */
  const middle = (row) => HEADING + (row + 0.5) * CLIENT_LANE;
  const replicaMarks = Object.entries(REPLICA_MARKS)
    .filter(([, kind]) => run.clients.some((client) => client.marks.some((mark) => mark.kind === kind)));
  return {
    name: "Clients",
    height: HEADING + run.clients.length * CLIENT_LANE + 4,
    draw(pen) {
      pen.heading("Clients", {
        ok: (x, y) => drawMark(pen, "ok", x, y, 16),
        refused: (x, y) => drawMark(pen, "refused", x, y, 16),
        "outcome unknown": (x, y) => drawMark(pen, "unknown", x, y, 16),
        "watch event": (x, y) => drawMark(pen, "event", x + 8, y, 0),
        ...Object.fromEntries(replicaMarks.map(([name, kind]) => [
          name, (/** @type {number} */ x, /** @type {number} */ y) => drawMark(pen, kind, x + 8, y, 0),
        ])),
      });
      for (const [row, client] of run.clients.entries()) {
        pen.label(client.label, middle(row));
        drawMarks(pen, client.marks, middle(row));
      }
      const violation = run.violations[pen.view.violation];
      for (const [index, step] of (violation ? violation.proof : []).entries()) {
        const row = rows.get(step.client);
        if (row !== undefined && pen.view.shows(step.at, step.until)) {
          drawProofStep(pen, step, index + 1, middle(row));
        }
      }
    },
    describe(time, y, slack) {
      const client = run.clients[Math.floor((y - HEADING) / CLIENT_LANE)];
      const mark = client && nearest(client.marks, time, slack);
      return mark && `${mark.text}\n${client.label}, ${mark.node ? `node ${mark.node}, ` : ""}${timeText(mark.at)}` +
        (mark.until === mark.at ? "" : `, for ${lengthText(mark.until - mark.at)}`);
    },
  };
}

/**
 * Skips marks that would add no pixel, so that a lane costs what its width does.
 * @param {Pen} pen
 * @param {Mark[]} marks in order of starting
 * @param {number} y
 */
function drawMarks(pen, marks, y) {
  const shown = marks.filter((mark) => pen.view.shows(mark.at, mark.until));
  for (const kind of MARK_KINDS) {
    let drawnTo = -Infinity;
    for (const mark of shown) {
      if (mark.kind !== kind) {
        continue;
      }
      const [exact, length] = pen.extent(mark, 2);
      const [x, width] = [Math.round(exact), Math.round(length)];
      if (x + width > drawnTo) {
        drawMark(pen, kind, x, y, width > 4 ? width - 1 : width);
        drawnTo = x + width + (kind === "event" ? 3 : 0);
      }
    }
  }
}

/**
 * Each kind has a shape and a height in the lane of its own.
 * @param {Pen} pen
 * @param {string} kind
 * @param {number} x
 * @param {number} y
 * @param {number} width
 */
function drawMark(pen, kind, x, y, width) {
  if (kind === "ok") {
    pen.box("operation", x, y - 3, width, 7);
  } else if (kind === "refused") {
    pen.box("doubt", x, y + 4, width, 2);
  } else if (kind === "event") {
    pen.shape("event", [[x - 2.5, y - 6], [x + 2.5, y - 6], [x, y - 1]]);
  } else if (kind === "act") {
    pen.shape("leader", [[x - 4, y], [x, y - 5], [x + 4, y], [x, y + 5]]);
  } else if (kind === "output") {
    pen.box("text", x - 1, y + 4, 2, 2);
  } else if (kind === "session") {
    pen.outline("text", x - 2, y - 2, 5, 5, { width: 1 });
  } else {
    pen.box("text", x, y - 5, 1.5, 11);
    pen.line("text", [[x, y + 0.5], [x + width, y + 0.5]], { dash: [2, 2] });
  }
}

/**
 * Rings an operation, and numbers it as the violation's list does.
 * @param {Pen} pen
 * @param {ProofStep} step
 * @param {number} number
 * @param {number} y
 */
function drawProofStep(pen, step, number, y) {
  const [x, width] = pen.extent(step, 2);
  pen.outline("bad", x - 1, y - 6, width + 2, 12, { width: 2 });
  const centre = x - 11 > GUTTER + 8 ? x - 11 : Math.min(x + width + 11, pen.right);
  pen.context.beginPath();
  pen.context.arc(centre, y, 8, 0, 2 * Math.PI);
  pen.context.fillStyle = pen.palette.get("bad");
  pen.context.fill();
  pen.text("card", String(number), centre, y, { align: "center", bold: true });
}
