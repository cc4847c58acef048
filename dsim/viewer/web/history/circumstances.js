// What a history says beside its operations: real time, and what the nemesis did.

import { line } from "../charts/marks.js";
import { ticks, write } from "../display/canvas.js";
import { countBefore } from "../run/sorted.js";

/** @import { Sheet } from "../display/canvas.js" */
/** @import { HistoryData } from "./layout.js" */
/** @import { Geometry } from "./plot.js" */

/**
 * @param {HistoryData} data
 * @param {number} time
 */
export function timeText({ timeUnit }, time) {
  if (timeUnit !== "s") return time.toLocaleString("en-US", { maximumFractionDigits: 9 });
  const [scale, unit] = Math.abs(time) < 1 && time !== 0 ? [1000, "ms"] : [1, "s"];
  return `${(time * scale).toLocaleString("en-US", { maximumFractionDigits: 3 })} ${unit}`;
}

/**
 * Such as: On node n1, from 5 s to 6 s.
 * @param {HistoryData} data
 * @param {number} op
 */
export function whereAndWhen(data, op) {
  const node = data.node?.[op] ?? -1;
  const [start, end] = [data.invokedTime?.[op] ?? null, data.completedTime?.[op] ?? null];
  const text = [
    node >= 0 && `on node ${data.texts[node]},`,
    start !== null && `from ${timeText(data, start)}`,
    end !== null && `to ${timeText(data, end)}`,
    start !== null && end !== null && `(${timeText(data, end - start)})`,
  ]
    .filter(Boolean)
    .join(" ");
  return text && `${text[0].toUpperCase()}${text.slice(1).replace(/,$/, "")}. `;
}

/**
 * The nemesis's entries that are in sight, each between the events before and after it.
 * @param {Geometry} at
 */
function nemesisInSight(at) {
  const { data, ranks } = at.scene.layout;
  return (data.nemesis ?? [])
    .map((entry) => ({ ...entry, x: at.x(countBefore(ranks, (rank) => rank < entry.rank) - 0.5) }))
    .map((entry) => ({ ...entry, x: at.scene.from <= 0 ? Math.max(at.left, entry.x) : entry.x }))
    .filter(({ x }) => x >= at.left && x <= at.right);
}

/**
 * @param {Sheet} sheet
 * @param {Geometry} at
 */
export function drawNemesisLines({ pen, colors, height }, at) {
  for (const { x } of nemesisInSight(at)) line(pen, [x, 23, x, height], colors.warn, 1, [2, 4]);
}

/**
 * The rows above the axis.
 * @param {Sheet} sheet
 * @param {Geometry} at
 */
export function drawCircumstances({ pen, colors, height }, at) {
  const { layout, from, to } = at.scene;
  const style = { color: colors.muted, size: 11 };
  if (layout.data.nemesis?.length)
    write(pen, "nemesis", at.left - 26, 12, { ...style, align: "right" });
  const entries = nemesisInSight(at);
  for (const [index, { x, text }] of entries.entries()) {
    line(pen, [x, 5, x, 19], colors.warn, 2);
    const most = (entries[index + 1]?.x ?? at.right + 16) - x - 10;
    if (most > 24) write(pen, text, x + 6, 12, { color: colors.warn, size: 11, weight: 600, most });
  }
  if (!layout.data.invokedTime) return;
  write(pen, "time", at.left - 26, height - 6, { ...style, align: "right" });
  for (const unit of ticks(from, to, (at.right - at.left) / 90)) {
    const time = layout.times[unit] ?? null;
    if (time === null) continue;
    write(pen, timeText(layout.data, time), at.x(unit), height - 6, { ...style, align: "center" });
  }
}
