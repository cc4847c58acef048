// Draws each chart of the Charts tab.

import { write } from "../display/canvas.js";
import { count } from "../display/format.js";
import { packRows } from "../display/rows.js";
import { PROFILE } from "./faults.js";
import { cross, diamond, dot, hatching, line, polygon } from "./marks.js";
import { quantiles } from "./metrics.js";
import { drawValueAxis, durationText, unitFor } from "./strip.js";

/** @import { FaultSpan } from "./faults.js" */
/** @import { Metrics } from "./metrics.js" */
/** @import { Plot } from "./strip.js" */
/** @import { Point } from "../types.js" */

export const FAULT_ROW = 16;
const MEDIAN_POINTS = 9;
const MOST_LABELS = 16;
const MOST_ROWS_OF_A_KIND = 4;
// A short fault keeps this share of the axis free for its node's name.
const NAME_SHARE = 0.025;

/** @typedef {{kind: string, spans: FaultSpan[], isNamed: boolean}} FaultRow */

/**
 * @param {Plot} plot
 * @param {Metrics} metrics
 */
export function drawLatency(plot, { run, totals }) {
  const { pen, colors } = plot;
  const points = within(plot, run.series("latency"));
  const [low, median, p99, high] = quantiles(points, 0, 0.5, 0.99, 1);
  const { y, top } = drawDurations(plot, run, low, high);
  pen.globalAlpha = points.length > 1000 ? 0.3 : 0.6;
  for (const { time, value, step } of points) {
    const text = `${durationText(run, value)}, answered at ${run.timeText(time)}`;
    dot(pen, plot.x(time), y(value), points.length > 300 ? 1.6 : 2.5, colors.accent);
    plot.spots.push({ x: plot.x(time), y: y(value), text, step });
  }
  pen.globalAlpha = 1;
  const reach = Math.max(MEDIAN_POINTS >> 1, Math.round(points.length / 150));
  /** @type {number[]} */
  let trend = [];
  const stride = Math.ceil(reach / 4);
  for (let at = reach; at < points.length - reach; at += stride) {
    // A line across an outage would suggest answers where there were none.
    if (points[at].time - points[Math.max(0, at - stride)].time > (plot.to - plot.from) / 20) {
      line(pen, trend, colors.accent, 1.5);
      trend = [];
    }
    const [middle] = quantiles(points.slice(at - reach, at + reach + 1), 0.5);
    trend.push(plot.x(points[at].time), y(middle));
  }
  line(pen, trend, colors.accent, 1.5);
  for (const { time, value, step } of within(plot, run.series("timeout"))) {
    const text = `no answer after ${durationText(run, value)}`;
    cross(pen, plot.x(time), top - 7, 3, colors.bad);
    plot.spots.push({ x: plot.x(time), y: top - 7, text, step });
  }
  const answers = `${count(totals.answered)} answered, ${count(totals.unanswered)} unanswered`;
  if (points.length === 0) return answers;
  return `median ${durationText(run, median)} · p99 ${durationText(run, p99)} · ${answers}`;
}

/**
 * @param {Plot} plot
 * @param {Metrics} metrics
 */
export function drawElections(plot, { run, totals, elections }) {
  const { pen, colors } = plot;
  const points = within(plot, elections);
  const [median, high] = quantiles(points, 0.5, 1);
  const { y, bottom } = drawDurations(plot, run, 0, high);
  for (const { time } of within(plot, run.series("candidate"))) {
    line(pen, [plot.x(time), bottom + 2, plot.x(time), bottom + 8], colors.muted);
  }
  points.forEach(({ time, value, step, node, term }, at) => {
    const x = plot.x(time);
    line(pen, [x, bottom, x, y(value)], colors.violet);
    diamond(pen, x, y(value), points.length > 100 ? 3 : 4.5, colors.violet);
    const text = `${node} won${term && ` term ${term}`} after ${durationText(run, value)}`;
    plot.spots.push({ x, y: y(value), text, step });
    const room = plot.x(points[at + 1]?.time ?? plot.to) - x - 10;
    if (points.length > MOST_LABELS || room < 16) return;
    const label = room > 90 ? `${node} · ${durationText(run, value)}` : node;
    write(pen, label, x + 8, y(value), {
      color: colors.text,
      size: 11,
      most: room,
      halo: colors.panel,
    });
  });
  const counts = `${count(totals.won)} won, ${count(totals.started)} started`;
  return points.length ? `median ${durationText(run, median)} · ${counts}` : counts;
}

/**
 * @param {Plot} plot
 * @param {Metrics} metrics
 */
export function drawMessages(plot, { run, totals, buckets, bucketWidth }) {
  const { pen, colors } = plot;
  const shown = buckets.filter(({ time }) => time + bucketWidth > plot.from && time <= plot.to);
  const high = Math.max(1, ...shown.map(({ sent, lost }) => Math.max(sent, lost)));
  const { y, bottom } = drawValueAxis(plot, {
    high,
    unit: `per ${durationText(run, bucketWidth)}`,
  });
  for (const { time, sent, lost } of shown) {
    const left = Math.max(plot.left, plot.x(time));
    const end = Math.min(plot.right, plot.x(time + bucketWidth));
    const right = Math.max(left + 1, end - (end - left > 4 ? 1 : 0));
    pen.globalAlpha = 0.3;
    polygon(pen, [left, bottom, left, y(sent), right, y(sent), right, bottom], colors.accent);
    pen.globalAlpha = 1;
    line(pen, [left, y(sent), right, y(sent)], colors.accent, 1.5);
    if (lost) {
      polygon(
        pen,
        [left, bottom, left, y(lost), right, y(lost), right, bottom],
        colors["bad-soft"],
      );
      pen.fillStyle = hatching(pen, colors.bad);
      pen.fill();
      line(pen, [left, y(lost), right, y(lost)], colors.bad, 1.5);
    }
    const text = `${count(sent)} sent, ${count(lost)} lost from ${run.timeText(time)}`;
    for (const value of [sent, lost]) plot.spots.push({ x: (left + right) / 2, y: y(value), text });
  }
  const share = totals.lost ? ` (${((100 * totals.lost) / totals.sent).toFixed(1)}%)` : "";
  return `${count(totals.sent)} sent, ${count(totals.lost)} lost${totals.sent ? share : ""}`;
}

/**
 * A row for each kind, and more where faults of one kind overlap. Past a limit they share a last
 * row, in which only the pointer names them.
 * @param {Metrics} metrics
 * @param {{from: number, to: number}} shown
 * @returns {FaultRow[]}
 */
export function faultRows({ faults }, shown) {
  const least = (shown.to - shown.from) * NAME_SHARE;
  const visible = faults.spans.filter(({ from, to }) => to >= shown.from && from <= shown.to);
  return [...new Set(visible.map((span) => span.kind))].sort().flatMap((kind) => {
    const { rows, left } = packRows(
      visible.filter((span) => span.kind === kind),
      ({ from, to }) => [from, Math.max(to, from + least)],
      MOST_ROWS_OF_A_KIND,
    );
    const filled = [...rows, left].filter((spans) => spans.length > 0);
    return filled.map((spans) => ({ kind, spans, isNamed: spans !== left }));
  });
}

/**
 * @param {Plot} plot
 * @param {Metrics} metrics
 * @param {FaultRow[]} rows
 */
export function drawFaults(plot, { run }, rows) {
  const { pen, colors } = plot;
  rows.forEach(({ kind, spans, isNamed }, row) => {
    const y = (row + 0.5) * FAULT_ROW;
    line(pen, [plot.left, y + 0.5, plot.right, y + 0.5], colors.line);
    const style = { color: colors.muted, size: 11, most: 62 };
    if (rows[row - 1]?.kind !== kind)
      write(pen, kind, plot.left - 8, y, { ...style, align: "right" });
    spans.forEach(({ who, from, to, step }, at) => {
      const left = Math.max(plot.left, plot.x(from));
      const width = Math.max(1.5, plot.x(Math.min(to, plot.to, run.endTime)) - left);
      pen.globalAlpha = 0.28;
      pen.fillStyle = kind === PROFILE ? colors.accent : colors.warn;
      pen.fillRect(left, y - 6, width, 12);
      pen.globalAlpha = 1;
      pen.fillRect(left, y - 6, 1.5, 12);
      const lasted = to < Infinity ? `, for ${durationText(run, to - from)}` : "";
      const text = `${kind} ${who} at ${run.timeText(from)}${lasted}`;
      plot.spots.push({ x: left, y, step, text });
      const most = (spans[at + 1] ? plot.x(spans[at + 1].from) : plot.width) - left - 5;
      if (isNamed && most > 13)
        write(pen, who, left + 4, y, { color: colors.text, size: 10, most });
    });
  });
}

/**
 * Shades behind a chart when faults were in force, unless they are too many to tell apart, and
 * marks the violation.
 * @param {Plot} plot
 * @param {Metrics} metrics
 */
export function drawBackdrop(plot, { run, faults }) {
  const { pen, colors, height } = plot;
  const shown = faults.spans.filter((span) => span.to >= plot.from && span.from <= plot.to);
  const spans = shown.filter((span) => span.kind !== PROFILE);
  for (const { kind, from } of shown.length <= MOST_LABELS ? shown : []) {
    if (kind === PROFILE && from >= plot.from)
      line(pen, [plot.x(from), 14, plot.x(from), height - 10], colors.accent, 1, [2, 3]);
  }
  pen.globalAlpha = 0.45;
  pen.fillStyle = colors["warn-soft"];
  pen.beginPath();
  for (const { from, to } of spans.length <= MOST_LABELS ? spans : []) {
    const left = Math.max(plot.left, plot.x(from));
    pen.rect(
      left,
      14,
      Math.max(1.5, plot.x(Math.min(to, plot.to, run.endTime)) - left),
      height - 24,
    );
  }
  pen.fill();
  pen.globalAlpha = 1;
  for (const { step, property } of run.info.violations ?? []) {
    const time = run.step(step)?.time;
    if (time === undefined) continue;
    line(pen, [plot.x(time), 4, plot.x(time), height - 10], colors.bad, 1.5, [4, 3]);
    plot.spots.push({ x: plot.x(time), y: 8, step, text: `violated: ${property}` });
  }
}

/**
 * @param {Plot} plot
 * @param {Metrics["run"]} run
 * @param {number} [low]
 * @param {number} [high]
 */
function drawDurations(plot, run, low = 0, high = run.microseconds ? 10_000 : 1) {
  const { size, name } = unitFor(run, high / 4);
  return drawValueAxis(plot, { low, high, unit: name || "time", per: size });
}

/**
 * @template {Point} Kind
 * @param {Plot} plot
 * @param {readonly Kind[]} points
 */
function within({ from, to }, points) {
  return points.filter(({ time }) => time >= from && time <= to);
}
