// The part of a run that the timeline shows, and where each step falls on the canvas.

import { packRows } from "../display/rows.js";
import { countBefore } from "../run/sorted.js";

/** @import { Playhead } from "../run/playhead.js" */
/** @import { Run } from "../run/run.js" */
/** @import { FaultSpan } from "../run/spans.js" */
/** @import { Step } from "../types.js" */
/** @import { Curve } from "./likelihood.js" */

export const GUTTER = 96;
export const AXIS = 28;
export const BAND = 18;

const LANE_PIXELS = { least: 20, most: 112 };
const OPENING_STEPS = { least: 100, most: 200 };
const MARGIN = 0.04;
// The most of the height that the faults' bands may take.
const BANDS_SHARE = 0.3;

export class Frame {
  /** Whether the axis counts steps, and not time. */
  even = false;
  start = 0;
  /** How much of the axis shows. It is 0 until the playhead is first followed. */
  span = 0;
  scroll = 0;
  maxScroll = 0;
  width = 0;
  height = 0;
  laneHeight = 0;
  /** @type {Map<string, number>} */
  rows = new Map();
  /** @type {{rows: FaultSpan[][], left: FaultSpan[]}} Lasting faults, under the first lane. */
  bands = { rows: [], left: [] };
  #bandsHeight = 0;

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
  }

  get key() {
    return [this.even, this.start, this.span, this.scroll, this.width, this.height].join();
  }

  /**
   * @param {string[]} lanes
   * @param {number} width
   * @param {number} height
   */
  arrange(lanes, width, height) {
    [this.width, this.height] = [width, height];
    this.rows = new Map(lanes.map((lane, row) => [lane, row]));
    this.bands = packRows(
      this.run.spans.faults,
      ({ from, to }) => [from.step, to?.step ?? Infinity],
      Math.max(1, Math.floor((height * BANDS_SHARE) / BAND) - 1),
    );
    this.#bandsHeight = BAND * (this.bands.rows.length + Math.sign(this.bands.left.length));
    const room = height - AXIS - this.#bandsHeight;
    this.laneHeight = clamp(room / lanes.length, LANE_PIXELS.least, LANE_PIXELS.most);
    this.maxScroll = Math.max(0, Math.round(lanes.length * this.laneHeight - room));
    this.scroll = clamp(this.scroll, 0, this.maxScroll);
  }

  /** @param {number} position A time, or a step's number if the spacing is even. */
  xAt(position) {
    return GUTTER + ((position - this.start) / this.span) * (this.width - GUTTER);
  }

  /** @param {Step} step */
  xOf(step) {
    return this.xAt(this.#positionOf(step));
  }

  /** @param {Playhead} playhead */
  xOfPlayhead(playhead) {
    return this.xAt(this.even ? playhead.step : playhead.time);
  }

  /** @param {string} lane */
  yOf(lane) {
    const row = this.rows.get(lane);
    if (row === undefined) return undefined;
    return AXIS + (row + 0.5) * this.laneHeight + (row && this.#bandsHeight) - this.scroll;
  }

  /**
   * @param {number} left
   * @param {number} right
   */
  stepsBetween(left, right) {
    const { steps } = this.run;
    return steps.slice(
      countBefore(steps, (step) => this.xOf(step) < left),
      countBefore(steps, (step) => this.xOf(step) <= right),
    );
  }

  /**
   * @param {number} factor
   * @param {number} x The point that stays where it is.
   */
  zoom(factor, x) {
    const share = (x - GUTTER) / (this.width - GUTTER);
    const whole = this.#whole();
    const least = this.even ? 5 : this.run.microseconds ? 5 : whole * 1e-9;
    const span = clamp(this.span / factor, least, Math.max(this.span, whole * 1.2));
    this.start += (this.span - span) * share;
    this.span = span;
  }

  /**
   * @param {number} across
   * @param {number} down
   */
  pan(across, down) {
    const [first, last] = this.#ends();
    const start = this.start + (across / (this.width - GUTTER)) * this.span;
    this.start = clamp(start, first - this.span * 0.9, last - this.span * 0.1);
    this.scroll = clamp(this.scroll + down, 0, this.maxScroll);
  }

  fit() {
    this.#cover(...this.#ends());
  }

  toggleSpacing() {
    const shown = this.stepsBetween(GUTTER, this.width);
    this.even = !this.even;
    if (shown.length < 2) this.fit();
    else this.#cover(this.#positionOf(shown[0]), this.#positionOf(shown[shown.length - 1]));
  }

  /**
   * Brings the playhead into view.
   * @param {Playhead} playhead
   */
  follow(playhead) {
    const { run } = this;
    if (this.span === 0) this.#open(playhead.step);
    const position = this.even ? playhead.step : playhead.time;
    const share = (position - this.start) / this.span;
    const [first, last] = this.#ends();
    const rolling = playhead.playing || (run.live && playhead.step >= run.last);
    if (rolling && share > 0.85 && (run.live || this.start + this.span < last)) {
      this.start = position - 0.85 * this.span;
    } else if (share < 0 || share > 1) {
      const latest = Math.min(position - this.span / 2, last - this.span * (1 - MARGIN));
      this.start = Math.max(latest, first - this.span * MARGIN);
    }
    const step = run.step(playhead.step);
    const y = step && !rolling ? this.yOf(run.rowOf(step)) : undefined;
    if (y !== undefined && (y < AXIS || y > this.height)) this.pan(0, y - this.height / 2);
  }

  /**
   * The first picture holds the evidence too, unless that would crowd it.
   * @param {number} step
   */
  #open(step) {
    const { run } = this;
    if (run.live) {
      this.span = 60 * run.usualDelay || 200_000;
      return;
    }
    // Threads take many turns within one instant.
    this.even = run.startTime === run.endTime || run.threads.size > 0;
    const evidence = run.info.violations?.[0]?.evidence.map((line) => line.step) ?? [];
    const near = evidence.filter((each) => each > step - OPENING_STEPS.most);
    const least = Math.max(OPENING_STEPS.least, 3 * run.lanes.size);
    // The step in which the run went wrong is worth a crowded picture.
    const curve = /** @type {Curve | undefined} */ (run.info.extras?.likelihood);
    const turning = curve?.jumps[0]?.step ?? step;
    const lead = turning - Math.ceil((step - turning) / 10);
    const from = Math.max(run.first, Math.min(step - least, lead, ...near));
    const to = Math.min(run.last, Math.max(step + 5, from + least));
    const [a, b] = [run.step(from), run.step(to)];
    if (a && b && this.#positionOf(a) < this.#positionOf(b)) {
      this.#cover(this.#positionOf(a), this.#positionOf(b));
    } else {
      this.fit();
    }
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  #cover(from, to) {
    const length = to - from || 1;
    this.start = from - length * MARGIN;
    this.span = length * (1 + 3 * MARGIN);
  }

  /** @param {Step} step */
  #positionOf(step) {
    return this.even ? step.step : step.time;
  }

  /** @returns {[number, number]} */
  #ends() {
    const { run } = this;
    return this.even ? [run.first, run.last] : [run.startTime, run.endTime];
  }

  #whole() {
    const [first, last] = this.#ends();
    return last - first || 1;
  }
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}
