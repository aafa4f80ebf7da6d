// The panel beside the timeline: the chosen moment in words, which is also how a keyboard or a screen reader gets at it.

const LOG_LINES_EACH_SIDE = 40;
const NEAREST_OPERATIONS = 12;

/**
 * @param {Timeline} run
 * @param {number} time
 */
function showMoment(run, time) {
  byId("moment-title").textContent = `At ${timeText(time)}`;
  byId("moment-state").replaceChildren(...stateAt(run, time));
  showLogs(run, time);
  showOperations(run, time);
}

/**
 * @param {string} lead
 * @param {string} text
 * @param {string} [className]
 */
function listItem(lead, text, className = "") {
  const item = document.createElement("li");
  item.className = className;
  item.appendChild(document.createElement("b")).textContent = lead;
  item.append(text);
  return item;
}

/**
 * @param {Timeline} run
 * @param {number} time
 */
function stateAt(run, time) {
  /** @type {Map<string, number[]>} */
  const nodesByRole = new Map();
  for (const [index, spans] of run.roles.entries()) {
    const span = nearest(spans, time, 0);
    const role = span ? roleText(span) : "not yet seen";
    nodesByRole.set(role, [...(nodesByRole.get(role) || []), index + 1]);
  }
  return [
    ...run.violations.filter(({ at }) => Math.abs(at - time) < 1e-6).map(({ rule }) => listItem("violation", rule, "invalid")),
    ...[...nodesByRole].map(([role, nodes]) => listItem(`${nodes.length > 1 ? "nodes" : "node"} ${nodes.join(", ")}`, role)),
    ...run.faults.filter((fault) => distance(fault, time) === 0).map((fault) => listItem("fault", fault.text)),
  ];
}

/**
 * @param {Timeline} run
 * @param {number} time
 */
function showLogs(run, time) {
  const node = Number(/** @type {HTMLSelectElement} */ (byId("log-node")).value);
  const lines = run.logs.filter((line) => !node || line.node === node);
  const earlier = lines.filter((line) => line.at <= time).length;
  const around = lines.slice(Math.max(earlier - LOG_LINES_EACH_SIDE, 0), earlier + LOG_LINES_EACH_SIDE);
  showAround(byId("moment-logs"), time, around.map((line) => ({ ...line, who: `n${line.node}` })), "Nothing was logged.");
}

/**
 * @param {Timeline} run
 * @param {number} time
 */
function showOperations(run, time) {
  const closest = run.clients.flatMap((client) => {
    const next = client.marks.findIndex((mark) => mark.at > time);
    const split = next < 0 ? client.marks.length : next;
    return client.marks.slice(Math.max(split - NEAREST_OPERATIONS, 0), split + NEAREST_OPERATIONS)
      .map((mark) => ({ ...mark, who: isReplica(client) ? client.label : `c${client.id} n${mark.node}` }));
  });
  closest.sort((a, b) => distance(a, time) - distance(b, time));
  showAround(byId("moment-operations"), time, closest.slice(0, NEAREST_OPERATIONS).sort((a, b) => a.at - b.at), "There were none.");
}

/**
 * Fills a list with lines in order of time, and scrolls it to a rule drawn at the chosen moment.
 * @param {HTMLElement} list
 * @param {number} time
 * @param {{at: number, who: string, text: string, deciding?: boolean}[]} lines
 * @param {string} ifEmpty
 */
function showAround(list, time, lines, ifEmpty) {
  const items = lines.map((line) => listItem(`${line.at.toFixed(3)} ${line.who} `, line.text, line.deciding ? "deciding" : ""));
  const now = lines.length > 0 ? listItem("", timeText(time), "now") : listItem(ifEmpty, "");
  items.splice(lines.filter((line) => line.at <= time).length, 0, now);
  list.replaceChildren(...items);
  list.scrollTop = now.offsetTop - list.clientHeight * 0.7;
}
