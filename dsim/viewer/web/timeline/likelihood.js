// The chance of the violation after each step, from `dsim explain`, above the timeline's lanes.

import { Surface, write } from "../display/canvas.js";
import { button, el } from "../display/dom.js";
import { count } from "../display/format.js";
import { circle, line, paint, stroke } from "../display/shapes.js";
import { GUTTER } from "./frame.js";

/** @import { Playhead } from "../run/playhead.js" */
/** @import { Frame } from "./frame.js" */

/**
 * @typedef {object} Curve
 * @property {"jump" | "certain" | "gradual" | "unsure"} finding
 * @property {{step: number, share: number}[]} likelihood
 * @property {{step: number, share: number, share_before: number}[]} jumps The largest first.
 */

const PADDING = 10;
const FINDINGS = {
  jump: "It jumps in",
  certain: "It was certain from the start.",
  gradual: "No step stands out.",
  unsure: "The budget ran out before any step stood out.",
};

export class Likelihood {
  #surface = new Surface("The chance of the violation after each step");

  /**
   * @param {Curve} curve
   * @param {Frame} frame
   * @param {Playhead} playhead
   */
  constructor(curve, frame, playhead) {
    this.curve = curve;
    this.frame = frame;
    const jumps = curve.jumps.map(({ step, share, share_before: before }) => {
      const label = `step ${count(step)}: ${percent(before)} → ${percent(share)}`;
      const isShown = frame.run.step(step) !== undefined;
      const title = isShown ? "Go to this step" : "This page does not hold that step";
      return button(label, () => playhead.select(step), { disabled: !isShown, title });
    });
    const words = el(
      "div",
      { class: "likelihood-words" },
      el("b", {}, "Chance of the violation"),
      el("span", { class: "muted" }, FINDINGS[curve.finding]),
      ...jumps,
    );
    this.element = el("div", { class: "likelihood" }, words, this.#surface.element);
  }

  draw() {
    const { pen, colors, width, height } = this.#surface.begin();
    const yOf = (/** @type {number} */ share) => PADDING + (1 - share) * (height - 2 * PADDING);
    for (const share of [0, 0.5, 1]) {
      const y = yOf(share);
      line(pen, { x: GUTTER, y }, { x: width, y });
      stroke(pen, colors.sunken);
      write(pen, percent(share), GUTTER - 8, y, { color: colors.muted, size: 11, align: "right" });
    }
    pen.beginPath();
    pen.rect(GUTTER, 0, width - GUTTER, height);
    pen.clip();
    const points = this.#inWindow().map(({ step, share }) => ({
      x: this.#xOf(step),
      y: yOf(share),
    }));
    const trace = () => {
      pen.beginPath();
      for (const { x, y } of points) pen.lineTo(x, y);
    };
    trace();
    pen.lineTo(points[points.length - 1].x, yOf(0));
    pen.lineTo(points[0].x, yOf(0));
    paint(pen, colors["bad-soft"]);
    trace();
    stroke(pen, colors.bad, 2);
    for (const { step, share } of this.curve.jumps) {
      if (!this.frame.run.step(step)) continue;
      circle(pen, { x: this.#xOf(step), y: yOf(share) }, 4);
      paint(pen, colors.bad);
    }
  }

  /** The points among the page's steps. A jump comes at its step, however long after the last. */
  #inWindow() {
    const { first, last } = this.frame.run;
    const { likelihood } = this.curve;
    const edge = (/** @type {number} */ step) => ({
      step,
      share: (likelihood.findLast((point) => point.step <= step) ?? likelihood[0]).share,
    });
    const within = likelihood.flatMap((point, at) => {
      if (point.step < first || point.step > last) return [];
      const before = likelihood[at - 1];
      return before?.step === point.step - 1 ? [{ ...before, step: point.step }, point] : [point];
    });
    return [{ ...edge(first - 1), step: first }, ...within, edge(last)];
  }

  /** @param {number} number */
  #xOf(number) {
    const step = this.frame.run.step(number);
    return step ? this.frame.xOf(step) : GUTTER;
  }
}

/** @param {number} share */
export function percent(share) {
  return `${Math.round(100 * share)}%`;
}
