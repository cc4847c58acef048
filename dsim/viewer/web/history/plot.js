// Draws operations as bars in lanes, with the order that was found running through them.

import { cross, dot, hatching, line } from "../charts/marks.js";
import { font, ticks, write } from "../display/canvas.js";
import { count } from "../display/format.js";
import { countBefore } from "../run/sorted.js";

/** @import { Sheet } from "../display/canvas.js" */
/** @import { Layout } from "./layout.js" */

/**
 * @typedef {object} Scene
 * @property {Layout} layout
 * @property {number} from
 * @property {number} to
 * @property {number} scroll Pixels of lanes that are above the top.
 * @property {number | null} selected
 * @property {boolean} showsOrder
 * @property {boolean} showsKeys
 * @property {number} [step] The playhead's.
 */

const LEFT = 96;
const RIGHT = 20;
const TOP = 34;
const BAR = 9;
// Below this many pixels a unit, bars are only texture.
const DETAIL = 1.5;

export class Geometry {
  /**
   * @param {Scene} scene
   * @param {number} width
   * @param {number} height
   */
  constructor(scene, width, height) {
    this.scene = scene;
    this.left = LEFT;
    this.right = Math.max(LEFT + 1, width - RIGHT);
    this.top = TOP;
    this.room = Math.max(1, height - TOP - 6);
    const rows = scene.layout.rows.length;
    this.pitch = Math.max(25, Math.min(104, Math.floor(this.room / Math.max(1, rows))));
    this.mostScroll = Math.max(0, rows * this.pitch - this.room);
    this.scale = (this.right - LEFT) / (scene.to - scene.from);
  }

  /** @param {number} unit */
  x(unit) {
    // Far outside the canvas, dashes would take long to draw.
    return Math.max(-1e4, Math.min(2e4, LEFT + (unit - this.scene.from) * this.scale));
  }

  /** @param {number} x */
  unit(x) {
    return this.scene.from + (x - LEFT) / this.scale;
  }

  /** @param {number} row The middle of its bars. */
  y(row) {
    return Math.round(TOP + (row + 0.5) * this.pitch + 6 - this.scene.scroll);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  operationAt(x, y) {
    const { rows, start, end } = this.scene.layout;
    const row = rows[Math.floor((y - TOP + this.scene.scroll) / this.pitch)];
    if (!row || x < LEFT || y < TOP) return null;
    const op = row[countBefore(row, (each) => this.x(start[each]) <= x + 2) - 1];
    return op !== undefined && x <= this.x(end[op]) + 2 ? op : null;
  }
}

/**
 * @param {Sheet} sheet
 * @param {Geometry} at
 */
export function drawHistory(sheet, at) {
  const { pen, colors, height } = sheet;
  const { layout, from, to, step } = at.scene;
  const lit = new Set(layout.data.counterexample);
  drawAxis(sheet, at);
  const rows = layout.rows.map((row, index) => {
    if (at.y(index) < TOP || at.y(index) > height + 20) return [];
    const first = countBefore(row, (op) => layout.end[op] < from);
    const past = countBefore(row, (op) => layout.start[op] <= to);
    drawLane(
      sheet,
      at,
      index,
      row.slice(Math.min(first, row.length - 1), Math.max(past, first + 1)),
    );
    return row.slice(first, past);
  });
  pen.save();
  pen.beginPath();
  pen.rect(LEFT, TOP - 2, at.right - LEFT + RIGHT / 2, height);
  pen.clip();
  for (const row of rows) {
    let covered = -Infinity;
    for (const op of row) {
      const right = at.x(layout.end[op]);
      if (right < covered && !lit.has(op) && op !== at.scene.selected) continue;
      covered = right + 1;
      drawBar(sheet, at, op, lit);
    }
  }
  if (at.scene.showsOrder && at.scale >= DETAIL) drawOrder(sheet, at);
  for (const row of at.scale >= DETAIL ? rows : []) {
    for (const [index, op] of row.entries()) drawLabel(sheet, at, op, row[index + 1], lit);
  }
  if (step !== undefined) {
    const x = at.x(countBefore(layout.positions, (position) => position <= step) - 0.7);
    pen.globalAlpha = 0.6;
    line(pen, [x, TOP, x, height], colors.text);
  }
  pen.restore();
  drawCulprit(sheet, at);
  if (at.mostScroll > 0) {
    const share = at.room / (at.room + at.mostScroll);
    pen.fillStyle = colors.faint;
    pen.fillRect(sheet.width - 7, TOP + at.scene.scroll * share, 4, at.room * share);
  }
}

/**
 * @param {Sheet} sheet
 * @param {Geometry} at
 */
function drawAxis({ pen, colors }, at) {
  const { layout, from, to } = at.scene;
  const style = { color: colors.muted, size: 11 };
  write(pen, layout.data.unit, LEFT - 26, 10, { ...style, align: "right" });
  write(pen, "process", 16, TOP - 6, style);
  for (const unit of ticks(from, to, (at.right - LEFT) / 90)) {
    if (layout.positions[unit] === undefined) continue;
    const x = Math.round(at.x(unit)) + 0.5;
    line(pen, [x, 18, x, 22], colors.faint);
    write(pen, count(layout.positions[unit]), x, 10, { ...style, align: "center" });
  }
  line(pen, [LEFT, 22.5, at.right, 22.5], colors.line);
}

/**
 * @param {Sheet} sheet
 * @param {Geometry} at
 * @param {number} row
 * @param {number[]} ops Those in sight, or else the nearest.
 */
function drawLane({ pen, colors }, at, row, ops) {
  const { data } = at.scene.layout;
  const y = at.y(row);
  if (y < TOP + 8) return;
  line(pen, [LEFT, y + 0.5, at.right, y + 0.5], colors.sunken);
  const names = [...new Set(ops.map((op) => data.texts[data.process[op]]))];
  const text =
    names.length > 3 || (names.join().length > 8 && names.length > 2)
      ? `${names[0]} … ${names.at(-1)}`
      : names.join(", ");
  write(pen, text, 16, y, { color: colors.text, weight: 600, most: LEFT - 22 });
  const nodes = [...new Set(ops.map((op) => data.node?.[op] ?? -1))].filter((node) => node >= 0);
  if (nodes.length === 0 || at.pitch < 32) return;
  const places = nodes.map((node) => data.texts[node]).join(", ");
  write(pen, places, 16, y + 14, { color: colors.muted, size: 11, most: LEFT - 22 });
}

/**
 * @param {Sheet} sheet
 * @param {Geometry} at
 * @param {number} op
 * @param {Set<number>} lit
 */
function drawBar({ pen, colors }, at, op, lit) {
  const { layout, selected } = at.scene;
  const { data } = layout;
  const [left, y] = [at.x(layout.start[op]), at.y(layout.row[op])];
  const width = Math.max(1, at.x(layout.end[op]) - left);
  const status = data.status[op];
  const plain = { o: colors.accent, f: colors.muted }[status] ?? colors.warn;
  const color = op === data.culprit ? colors.bad : lit.has(op) ? colors.violet : plain;
  const outline = (/** @type {number} */ margin) => {
    pen.beginPath();
    pen.roundRect(
      left - margin,
      y - BAR / 2 - margin,
      width + 2 * margin,
      BAR + 2 * margin,
      3 + margin,
    );
  };
  outline(0);
  pen.fillStyle = colors.panel;
  pen.fill();
  pen.globalAlpha = (lit.has(op) ? 1 : status === "o" ? 0.5 : 0.7) * (isLater(data, op) ? 0.4 : 1);
  pen.fillStyle = status === "o" ? color : hatching(pen, color);
  if (status !== "f") pen.fill();
  pen.strokeStyle = color;
  pen.lineWidth = 1;
  if (status !== "o") pen.stroke();
  if (status === "f" && width > 12) cross(pen, left + width - 6, y, 2, color);
  pen.globalAlpha = 1;
  if (lit.has(op) || op === selected) {
    outline(2.5);
    pen.strokeStyle = op === selected && op !== data.culprit ? colors.text : color;
    pen.lineWidth = op === selected ? 2 : 1;
    pen.stroke();
  }
}

/**
 * @param {Sheet} sheet
 * @param {Geometry} at
 * @param {number} op
 * @param {number | undefined} next
 * @param {Set<number>} lit
 */
function drawLabel({ pen, colors }, at, op, next, lit) {
  const { layout, showsKeys } = at.scene;
  const { data } = layout;
  const key = showsKeys && data.key[op] >= 0 ? `${data.texts[data.key[op]]}: ` : "";
  const text = key + data.texts[data.label[op]].replace(" -> ", " → ");
  const left = Math.max(LEFT + 2, at.x(layout.start[op]));
  const most = (next === undefined ? at.right + 10 : at.x(layout.start[next])) - left - 6;
  const isTight = lit.has(op) && most < 110 && at.scale > 6;
  if (most < 34 && !isTight) return;
  pen.globalAlpha = isLater(data, op) ? 0.6 : 1;
  const strong = op === data.culprit ? colors.bad : colors.text;
  const color = lit.has(op) || (lit.size === 0 && data.status[op] === "o") ? strong : colors.muted;
  const [size, rise] = at.pitch < 32 ? [11, 12] : [12, 16];
  const style = { color, size, weight: lit.has(op) ? 700 : 400, most, halo: colors.panel };
  const y = at.y(layout.row[op]);
  // The counterexample must be readable, so its crowded labels take turns above and below.
  const side = isTight && data.counterexample.indexOf(op) % 2 ? 1 : -1;
  if (isTight) {
    pen.font = font(size, 700);
    const width = Math.min(220, pen.measureText(text).width + 2);
    const x = Math.max(at.x(layout.end[op]), LEFT + 2 + width);
    write(pen, text, x, y + side * rise, { ...style, most: 220, align: "right" });
  } else write(pen, text, left, y - rise, style);
  pen.globalAlpha = 1;
}

/**
 * Whether it began after the violation, and so has no bearing on it.
 * @param {Layout["data"]} data
 * @param {number} op
 */
function isLater({ culprit, invoked, completed, property }, op) {
  return !property && culprit !== null && invoked[op] > (completed[culprit] ?? Infinity);
}

/**
 * @param {Sheet} sheet
 * @param {Geometry} at
 */
function drawOrder({ pen, colors }, at) {
  const { layout, from, to } = at.scene;
  const { order, point } = layout;
  const first = Math.max(0, countBefore(order, (op) => point[op] < from) - 1);
  const ops = order.slice(first, countBefore(order, (op) => point[op] <= to) + 1);
  pen.globalAlpha = 0.35;
  const path = ops.flatMap((op) => [at.x(point[op]), at.y(layout.row[op])]);
  line(pen, path, colors.text, 1.2);
  pen.globalAlpha = 1;
  for (const op of ops) {
    const [x, y] = [at.x(point[op]), at.y(layout.row[op])];
    const late = point[op] > layout.end[op];
    if (late) line(pen, [at.x(layout.end[op]), y, x, y], colors.warn, 1.5, [2, 3]);
    dot(pen, x, y, at.scale > 6 ? 3 : 1.8, colors.text);
  }
}

/**
 * Marks the moment from which no order exists.
 * @param {Sheet} sheet
 * @param {Geometry} at
 */
function drawCulprit({ pen, colors, height }, at) {
  const { layout } = at.scene;
  const op = layout.data.culprit;
  if (op === null || !layout.shows(op)) return;
  const [x, y] = [at.x(layout.end[op]), at.y(layout.row[op])];
  if (x < LEFT || x > at.right) return;
  line(pen, [x, 23, x, height], colors.bad, 1.2, [4, 3]);
  if (y < TOP) return;
  const fits = at.right - x > 160;
  const badge = fits ? x + 16 : x;
  dot(pen, badge, y, 8, colors.bad);
  cross(pen, badge, y, 3, colors.panel);
  const style = { color: colors.bad, weight: 700, halo: colors.panel };
  if (!fits) return;
  pen.fillStyle = colors.panel;
  pen.fillRect(x + 25, y - 8, Math.min(128, at.right - x - 25), 16);
  write(pen, layout.data.property ? "shows the violation" : "cannot be placed", x + 29, y, style);
}

/**
 * The whole history in one line, with the part that is in sight.
 * @param {Sheet} sheet
 * @param {Scene} scene
 */
export function drawOverview({ pen, colors, width, height }, { layout, from, to }) {
  const x = (/** @type {number} */ unit) =>
    LEFT + Math.max(0, Math.min(1, unit / (layout.length || 1))) * (width - LEFT - RIGHT);
  const y = height / 2;
  write(pen, "overview", 16, y, { color: colors.muted, size: 11 });
  line(pen, [LEFT, y, width - RIGHT, y], colors.line, 4);
  pen.beginPath();
  pen.roundRect(x(from) - 3, y - 7, x(to) - x(from) + 6, 14, 4);
  pen.fillStyle = colors["accent-soft"];
  pen.strokeStyle = colors.accent;
  pen.lineWidth = 1;
  pen.fill();
  pen.stroke();
  const { culprit } = layout.data;
  if (culprit !== null && layout.shows(culprit))
    cross(pen, x(layout.end[culprit]), y, 3, colors.bad);
}
