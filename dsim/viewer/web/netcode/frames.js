// Draws how far each peer ran ahead of its confirmed frame, and when it rolled back or waited.

import { cross, diamond, hatching, line, polygon, wedge } from "../charts/marks.js";
import { drawTimeAxis, durationText } from "../charts/strip.js";
import { write } from "../display/canvas.js";
import { count } from "../display/format.js";

/** @import { Plot } from "../charts/strip.js" */
/** @import { Difference } from "./difference.js" */
/** @import { Peer } from "./match.js" */
/** @import { Run } from "../run/run.js" */

export const AXIS_HEIGHT = 38;
const TOP = 16;
const MARKS_ROW = 13;

/**
 * @param {Plot} plot
 * @param {Run} run
 * @param {Peer[]} peers
 * @param {Difference | undefined} difference
 */
export function drawFrames(plot, run, peers, difference) {
  const { pen, colors } = plot;
  const bottom = plot.height - AXIS_HEIGHT;
  const pitch = (bottom - TOP) / Math.max(1, peers.length);
  const deepest = Math.max(0, ...peers.map((peer) => peer.deepest));
  peers.forEach((peer, row) => {
    const base = Math.round(TOP + (row + 1) * pitch) - 5.5;
    const top = base - pitch + 6 + MARKS_ROW;
    write(pen, peer.name, 16, (top + base) / 2, {
      color: colors.text,
      size: 11,
      weight: 600,
      most: 50,
    });
    if (peer.deepest > 0 && base - top > 11) {
      const style = { color: colors.muted, size: 10 };
      line(pen, [plot.left, top, plot.right, top], colors.sunken);
      write(pen, `+${count(deepest)}`, plot.left - 4, top, { ...style, align: "right" });
      write(pen, "0", plot.left - 4, base, { ...style, align: "right" });
    }
    drawDepth(plot, peer, base, (base - top) / Math.max(1, deepest));
    drawWaits(plot, run, peer, top, base);
    drawIncidents(plot, peer, top - MARKS_ROW / 2);
  });
  drawTimeAxis(plot, run, bottom);
  if (difference?.frame === undefined) return;
  const { frame } = difference;
  const firsts = peers
    .filter((peer) => difference.peers.includes(peer.name))
    .map((peer) => peer.progress.find((each) => each.confirmed >= frame)?.time ?? -Infinity);
  const x = plot.x(Math.max(...firsts));
  if (!(x >= plot.left)) return;
  line(pen, [x, 2, x, bottom], colors.bad, 1.5, [4, 3]);
  const flips = x > plot.width / 2;
  write(
    pen,
    `frame ${count(frame)}${difference.broken ? ": violated" : " differs"}`,
    x + (flips ? -6 : 6),
    8,
    {
      color: colors.bad,
      size: 11,
      weight: 700,
      align: flips ? "right" : "left",
    },
  );
}

/**
 * @param {Plot} plot
 * @param {Peer} peer
 * @param {number} base
 * @param {number} perFrame Pixels.
 */
function drawDepth({ pen, colors, x, right }, { progress }, base, perFrame) {
  /** @type {Map<number, number>} The deepest in each column of pixels. */
  const columns = new Map();
  for (const { time, frame, confirmed } of progress) {
    const column = Math.round(x(time));
    columns.set(column, Math.max(columns.get(column) ?? 0, frame - confirmed));
  }
  const starts = [...columns.keys()];
  const outline = [...columns.values()].flatMap((depth, at) => {
    const y = base - depth * perFrame;
    return [starts[at], y, starts[at + 1] ?? right, y];
  });
  pen.globalAlpha = 0.3;
  polygon(pen, [starts[0], base, ...outline, right, base], colors.accent);
  pen.globalAlpha = 0.7;
  line(pen, outline, colors.accent);
  pen.globalAlpha = 1;
  line(pen, [starts[0], base, right, base], colors.text, 1.5);
}

/**
 * @param {Plot} plot
 * @param {Run} run
 * @param {Peer} peer
 * @param {number} top
 * @param {number} base
 */
function drawWaits(plot, run, { name, waits }, top, base) {
  const { pen, colors } = plot;
  for (const { kind, time, until, step } of waits) {
    const [left, end] = [plot.x(time), Math.min(until, plot.to)];
    const width = Math.max(1.5, plot.x(end) - left);
    pen.fillStyle = kind === "stall" ? colors["warn-soft"] : colors.sunken;
    pen.fillRect(left, top, width, base - top + 1);
    pen.fillStyle = width < 4 ? colors.warn : hatching(pen, colors.warn);
    if (kind === "stall") pen.fillRect(left, top, width, base - top + 1);
    else if (width > 30)
      write(pen, "crashed", left + 4, (top + base) / 2, {
        color: colors.muted,
        size: 11,
        most: width - 6,
      });
    const text = `${name} ${kind === "stall" ? "stalled" : "was down"} for ${durationText(run, end - time)}`;
    plot.spots.push({ x: left + width / 2, y: (top + base) / 2, text, step });
  }
}

/**
 * @param {Plot} plot
 * @param {Peer} peer
 * @param {number} y
 */
function drawIncidents(plot, { name, incidents }, y) {
  const { pen, colors } = plot;
  const rollbacks = incidents.filter(({ kind }) => kind === "rollback");
  const crowded = rollbacks.length * 12 > plot.right - plot.left;
  for (const { time, frames } of rollbacks) {
    wedge(pen, plot.x(time), y, crowded ? 2 : Math.min(5, 4 + frames / 8), colors.violet);
  }
  for (const { kind, time, step, text } of incidents) {
    if (kind === "resync") diamond(pen, plot.x(time), y, 6, colors.good);
    if (kind === "desync") cross(pen, plot.x(time), y, 3.5, colors.bad);
    plot.spots.push({ x: plot.x(time), y, step, text: `${name} ${text}` });
  }
}
