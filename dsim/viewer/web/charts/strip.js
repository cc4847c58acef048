// A chart over virtual time: its heading, its axes, the playhead, and what the pointer does.

import { Surface, ticks, write } from "../display/canvas.js";
import { el } from "../display/dom.js";
import { count } from "../display/format.js";
import { line } from "./marks.js";

/** @import { Sheet } from "../display/canvas.js" */
/** @import { Run } from "../run/run.js" */
/** @import { ViewContext } from "../types.js" */

/** @typedef {{from: number, to: number}} Span */
/** @typedef {{x: number, y: number, text: string, step?: number}} Spot What a pointer can ask about. */
/** @typedef {Sheet & Span & {left: number, right: number, x: (time: number) => number, spots: Spot[]}} Plot */

const LEFT = 76;
const RIGHT = 20;
const REACH = 9;

export class Strip {
  summary = el("span", { class: "chart-summary" });
  #head = el("div", { class: "chart-playhead" });
  #tip = el("div", { class: "chart-tip", hidden: true });
  /** @type {Plot | undefined} */
  #plot;

  /**
   * @param {ViewContext} context
   * @param {string} name
   * @param {string} label What it shows.
   * @param {{title: string, legend: HTMLElement}} [heading]
   */
  constructor({ run, playhead }, name, label, heading) {
    this.run = run;
    this.playhead = playhead;
    this.surface = new Surface(label);
    this.surface.element.append(this.#head, this.#tip);
    this.title = el("h3", {}, heading?.title);
    const header = heading && el("header", {}, this.title, this.summary, heading.legend);
    this.element = el("section", { class: `chart chart-${name}` }, header, this.surface.element);
    const { canvas } = this.surface;
    canvas.addEventListener("pointerdown", (event) => this.#seek(event, this.#spotAt(event)));
    canvas.addEventListener("pointermove", (event) => {
      if (event.buttons === 1) this.#seek(event, undefined);
      this.#explain(this.#spotAt(event));
    });
    canvas.addEventListener("pointerleave", () => this.#explain(undefined));
  }

  /** Changes whenever the picture would, apart from the data. */
  get look() {
    const { clientWidth, clientHeight } = this.surface.element;
    const ink = getComputedStyle(this.element).color;
    return [clientWidth, clientHeight, devicePixelRatio, ink].join();
  }

  /**
   * @param {Span} span
   * @returns {Plot}
   */
  begin({ from, to }) {
    const sheet = this.surface.begin();
    const right = Math.max(LEFT + 1, sheet.width - RIGHT);
    const x = (/** @type {number} */ time) => LEFT + ((time - from) / (to - from)) * (right - LEFT);
    this.#plot = { ...sheet, from, to, left: LEFT, right, x, spots: [] };
    return this.#plot;
  }

  placePlayhead() {
    if (!this.#plot) return;
    const { time } = this.playhead;
    this.#head.hidden = time < this.#plot.from || time > this.#plot.to;
    this.#head.style.left = `${Math.round(this.#plot.x(time))}px`;
  }

  /** @param {PointerEvent} event */
  #spotAt({ offsetX, offsetY }) {
    let [nearest, least] = [/** @type {Spot | undefined} */ (undefined), REACH];
    for (const spot of this.#plot?.spots ?? []) {
      const distance = Math.hypot(spot.x - offsetX, spot.y - offsetY);
      if (distance < least) [nearest, least] = [spot, distance];
    }
    return nearest;
  }

  /**
   * @param {PointerEvent} event
   * @param {Spot | undefined} spot
   */
  #seek({ offsetX }, spot) {
    if (!this.#plot) return;
    const { from, to, left, right } = this.#plot;
    if (spot?.step !== undefined && this.run.step(spot.step)) {
      this.playhead.select(spot.step);
    } else {
      const time = from + ((offsetX - left) / (right - left)) * (to - from);
      this.playhead.deselect();
      this.playhead.seekTime(Math.min(this.run.endTime, time));
    }
  }

  /** @param {Spot | undefined} spot */
  #explain(spot) {
    this.#tip.hidden = !spot;
    if (!spot || !this.#plot) return;
    this.#tip.textContent = spot.text;
    const flips = spot.x > this.#plot.width / 2;
    this.#tip.style.left = `${flips ? spot.x - this.#tip.offsetWidth - 10 : spot.x + 10}px`;
    this.#tip.style.top = `${spot.y - 12}px`;
  }
}

/**
 * The unit in which times up to `most` read best.
 * @param {Run} run
 * @param {number} most
 */
export function unitFor(run, most) {
  if (!run.microseconds) return { size: 1, name: "" };
  return most >= 3e6 ? { size: 1e6, name: "s" } : { size: 1e3, name: "ms" };
}

/**
 * A duration to three digits.
 * @param {Run} run
 * @param {number} time
 */
export function durationText(run, time) {
  const { size, name } = unitFor(run, time);
  return `${count(Number((time / size).toPrecision(3)))} ${name}`.trim();
}

/**
 * @param {Plot} plot
 * @param {Run} run
 * @param {number} y The top of the labels' row.
 */
export function drawTimeAxis(plot, run, y) {
  const { pen, colors, left, right } = plot;
  const { size, name } = unitFor(run, plot.to);
  for (const time of ticks(plot.from, plot.to, (right - left) / 80)) {
    const x = Math.round(plot.x(time)) + 0.5;
    line(pen, [x, y, x, y + 4], colors.faint);
    write(pen, count(time / size), x, y + 13, { color: colors.muted, size: 11, align: "center" });
  }
  const title = name ? `virtual time (${name})` : "virtual time";
  write(pen, title, (left + right) / 2, y + 28, { color: colors.muted, size: 11, align: "center" });
}

/**
 * Draws the grid and its labels, and gives the height of a value. A wide range gets a log scale.
 * @param {Plot} plot
 * @param {{low?: number, high: number, unit: string, per?: number}} range `per` values make a unit.
 */
export function drawValueAxis(plot, { low = 0, high, unit, per = 1 }) {
  const { pen, colors, left, right } = plot;
  const [top, bottom] = [14, plot.height - 10];
  const most = high / per || 1;
  const logarithmic = low > 0 && high / low > 40;
  const rows = Math.max(2, Math.min(4, (bottom - top) / 28));
  const gap = ticks(0, most, rows)[1] ?? most;
  const [first, last] = logarithmic
    ? [Math.floor(Math.log10(low / per)), Math.ceil(Math.log10(most))]
    : [0, Math.ceil(most / gap - 1e-9)];
  const height = (/** @type {number} */ row) =>
    bottom - ((Math.max(row, first) - first) / (last - first)) * (bottom - top);
  const every = Math.ceil(((last - first) * 14) / Math.max(14, bottom - top));
  for (let row = first; row <= last; row += every) {
    const y = Math.round(height(row)) + 0.5;
    line(pen, [left, y, right, y], row === first ? colors.faint : colors.line);
    const text = count(logarithmic ? 10 ** row : row * gap);
    write(pen, text, left - 8, y, { color: colors.muted, size: 11, align: "right" });
  }
  pen.save();
  pen.translate(20, (top + bottom) / 2);
  pen.rotate(-Math.PI / 2);
  const title = logarithmic ? `${unit}, log scale` : unit;
  write(pen, title, 0, 0, { color: colors.muted, size: 11, align: "center" });
  pen.restore();
  const y = (/** @type {number} */ value) =>
    height(logarithmic ? Math.log10(value / per) : value / per / gap);
  return { y, top, bottom };
}

/**
 * The time of all the steps held, which is never empty.
 * @param {Run} run
 */
export function wholeSpan({ startTime, endTime }) {
  return { from: startTime, to: endTime > startTime ? endTime : startTime + 1 };
}
