// Marks that differ in shape, so that no chart depends on colour, and the legend that names them.

import { el } from "../display/dom.js";

/** @typedef {CanvasRenderingContext2D} Pen */
/** @typedef {(pen: Pen, x: number, y: number, size: number, color: string) => void} Mark */

/** @type {Mark} */
export const dot = (pen, x, y, size, color) => {
  pen.beginPath();
  pen.arc(x, y, size, 0, 2 * Math.PI);
  pen.fillStyle = color;
  pen.fill();
};

/** @type {Mark} */
export const cross = (pen, x, y, size, color) => {
  line(pen, [x - size, y - size, x + size, y + size], color, 1.5);
  line(pen, [x - size, y + size, x + size, y - size], color, 1.5);
};

/** @type {Mark} */
export const diamond = (pen, x, y, size, color) => {
  polygon(pen, [x, y - size, x + size, y, x, y + size, x - size, y], color);
};

/** @type {Mark} */
export const wedge = (pen, x, y, size, color) => {
  polygon(pen, [x - size, y - size, x + size, y - size, x, y + size], color);
};

/**
 * @param {Pen} pen
 * @param {number[]} points x, y, x, y and so on.
 * @param {string} color
 * @param {number[]} [dash]
 */
export function line(pen, points, color, width = 1, dash = []) {
  trace(pen, points);
  pen.strokeStyle = color;
  pen.lineWidth = width;
  pen.lineJoin = "round";
  pen.setLineDash(dash);
  pen.stroke();
  pen.setLineDash([]);
}

/**
 * @param {Pen} pen
 * @param {number[]} points
 * @param {string} color
 */
export function polygon(pen, points, color) {
  trace(pen, points);
  pen.closePath();
  pen.fillStyle = color;
  pen.fill();
}

/** @type {Map<string, CanvasPattern | string>} */
const patterns = new Map();

/**
 * Diagonal stripes to fill with.
 * @param {Pen} pen
 * @param {string} color
 */
export function hatching(pen, color) {
  if (!patterns.has(color)) {
    const tile = el("canvas", { width: 5, height: 5 });
    const tilePen = /** @type {Pen} */ (tile.getContext("2d"));
    for (const shift of [-5, 0, 5]) line(tilePen, [shift - 1, 6, shift + 6, -1], color, 1.2);
    patterns.set(color, pen.createPattern(tile, "repeat") ?? color);
  }
  return patterns.get(color) ?? color;
}

/** @param {[string, string][]} entries A class of charts.css that draws the mark, and its meaning. */
export function legend(...entries) {
  const items = entries.map(([mark, text]) => el("span", {}, el("i", { class: mark }), text));
  return el("div", { class: "chart-legend" }, ...items);
}

/**
 * @param {Pen} pen
 * @param {number[]} points
 */
function trace(pen, points) {
  pen.beginPath();
  for (let at = 0; at < points.length; at += 2) pen.lineTo(points[at], points[at + 1]);
}
