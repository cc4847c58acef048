// The servers' logs, one under another, so that a difference at an index stands out.

import { write } from "../display/canvas.js";
import { nameText, valueText } from "../display/format.js";
import { line, paint, stroke } from "../display/shapes.js";
import { termWord } from "../run/describe.js";

/** @import { Sheet } from "../display/canvas.js" */
/** @import { Run } from "../run/run.js" */
/** @import { ClusterState, Entry } from "../run/state.js" */

/**
 * @typedef {object} Cell
 * @property {string} term
 * @property {unknown} value
 * @property {boolean} committed
 * @property {Entry} [overruled] What the node accepted, if it decided something else.
 */

const COMPARED_CHARACTERS = 2000;
const HEADING = 50;
const FOOT = 10;
const LEFT = 64;
const MAX_ROWS = 15;
const WIDEST_CELL = 300;

/**
 * @param {Run} run
 * @param {string[]} servers
 * @param {number} height
 */
export function logsHeight(run, servers, height) {
  const consensus = run.info.models.some((model) => model === "raft" || model === "paxos");
  if (!consensus && !run.eventNames.has("append") && !run.eventNames.has("accept")) return 0;
  if (!consensus && servers.every((name) => run.state.node(name).log.length === 0)) return 0;
  return Math.min(height * 0.45, HEADING + FOOT + 24 * Math.min(MAX_ROWS, servers.length));
}

/**
 * @param {Sheet} sheet
 * @param {number} top
 * @param {string[]} servers
 * @param {Run} run
 * @param {ClusterState} state
 * @param {unknown} watched The value of the request that is being watched.
 */
export function drawLogs(sheet, top, servers, run, state, watched) {
  const { pen, colors, width, height } = sheet;
  const rows = servers.slice(0, MAX_ROWS);
  const row = (height - top - HEADING - FOOT) / Math.max(1, rows.length);
  const highest = Math.max(1, ...rows.map((name) => state.node(name).log.at(-1)?.index ?? 0));
  const room = width - LEFT - 16;
  // While the logs are short there is room to spell each command out.
  const cell = highest * 150 <= room ? Math.min(WIDEST_CELL, Math.floor(room / highest)) : 34;
  const columns = Math.floor(room / cell);
  const lowest = Math.max(1, highest - columns + 1);
  pen.fillStyle = colors.panel;
  pen.fillRect(0, top, width, height - top);
  line(pen, { x: 0, y: top }, { x: width, y: top });
  stroke(pen, colors.line);
  const muted = { color: colors.muted, size: 11 };
  write(pen, "Logs", 16, top + 18, { color: colors.text, weight: 600, size: 13 });
  const key =
    termWord(run) === "ballot"
      ? "Each entry shows its ballot. Filled: decided. Dashed: only accepted. ≠: accepted another."
      : "Each entry shows its term. Filled: committed. Dashed: not yet.";
  write(pen, key, LEFT, top + 18, { ...muted, most: room });
  write(pen, "index", 16, top + HEADING - 9, muted);
  for (let index = lowest; index < lowest + columns; index++) {
    const x = LEFT + (index - lowest + 0.5) * cell - 2;
    if (highest < 10_000 || index % 2 === 0) {
      write(pen, String(index), x, top + HEADING - 9, { ...muted, size: 10, align: "center" });
    }
  }
  rows.forEach((name, place) => {
    const node = state.node(name);
    const y = top + HEADING + place * row;
    const label = node.role === "leader" ? `${name} ★` : name;
    write(pen, label, 16, y + row / 2, { color: colors.text, weight: 600, most: LEFT - 20 });
    pen.globalAlpha = node.status === "crashed" ? 0.45 : 1;
    const entries = new Map(node.log.slice(-columns).map((entry) => [entry.index, entry]));
    for (let column = 0; column < columns; column++) {
      const shown = cellOf(entries.get(lowest + column), lowest + column <= node.commit);
      const box = { x: LEFT + column * cell, y: y + 2, width: cell - 4, height: row - 4 };
      drawCell(sheet, box, shown, watched !== undefined && shown?.value === watched);
    }
    pen.globalAlpha = 1;
    const last = node.log.at(-1)?.index ?? 0;
    if (last < lowest && lowest > 1 && node.commit < lowest) {
      const behind = `← ends at ${Math.max(last, node.commit)}`;
      write(pen, behind, LEFT + 4, y + row / 2, { ...muted, halo: colors.panel });
    }
  });
}

/**
 * In Paxos a slot within the committed prefix need not hold the value that was chosen, so only a
 * decision gives a filled cell its value, and only an accept of that value gives it a ballot.
 * @param {Entry | undefined} entry
 * @param {boolean} inPrefix
 * @returns {Cell | undefined}
 */
function cellOf(entry, inPrefix) {
  const unknown = { term: "", value: undefined, committed: true };
  if (!entry) return inPrefix ? unknown : undefined;
  const { term, value, decision } = entry;
  if (decision === undefined) return { term, value, committed: inPrefix };
  if (decision === null) return inPrefix ? unknown : { term, value, committed: false };
  const decided = { ...unknown, value: decision.value };
  // Steps before the page's window come without their values.
  if (!term || value === undefined || decision.value === undefined) return decided;
  const [held, chosen] = [value, decision.value].map((it) => valueText(it, COMPARED_CHARACTERS));
  return held === chosen ? { ...decided, term } : { ...decided, overruled: entry };
}

/** @param {unknown} value */
function commandText(value) {
  return value === undefined ? "" : nameText(value ?? "no-op");
}

/**
 * @param {Sheet} sheet
 * @param {{x: number, y: number, width: number, height: number}} box
 * @param {Cell | undefined} entry
 * @param {boolean} watched
 */
function drawCell({ pen, colors }, { x, y, width, height }, entry, watched) {
  pen.beginPath();
  pen.roundRect(x, y, width, height, 4);
  // Neighbouring terms differ in tint, which makes a change of term easy to find.
  const even = entry?.term && Number(entry.term) % 2 === 0;
  if (!entry) {
    paint(pen, colors.bg);
    return;
  }
  const { committed, overruled } = entry;
  const tint = watched ? "violet" : overruled ? "warn" : even ? "good" : "accent";
  paint(pen, committed ? colors[`${tint}-soft`] : colors.panel);
  if (!committed) stroke(pen, colors[tint], 1, [3, 2]);
  const middle = y + height / 2 + 0.5;
  const term = `${watched ? "◆" : ""}${entry.term || (overruled ? "≠" : "·")}`;
  const style = { color: colors[tint], size: 11, weight: 600 };
  if (width < 100) {
    write(pen, term, x + width / 2, middle, { ...style, align: "center", most: width });
  } else {
    const used = 14 + write(pen, term, x + 7, middle, { ...style, most: 40 });
    const other = overruled && ` (accepted ${commandText(overruled.value)} in ${overruled.term})`;
    const value = commandText(entry.value) + (other ?? "");
    write(pen, value, x + used, middle, { color: colors.text, size: 11, most: width - used - 4 });
  }
}
