// Turns a run's steps into the points that the charts show.

import { nameText } from "../display/format.js";
import { Elections } from "../run/elections.js";
import { LIVE_POINTS_KEPT } from "../run/run.js";
import { FaultSpans } from "./faults.js";

/** @import { Election } from "../run/elections.js" */
/** @import { Run } from "../run/run.js" */
/** @import { Effect, Point, Step } from "../types.js" */

/** @typedef {{time: number, sent: number, lost: number}} Bucket */

const LIVE_BUCKET_US = 250_000;
const BUCKETS = 100;

/** Records the series "latency", "timeout", "candidate" and "election" in the run. */
export class Metrics {
  /** @type {Bucket[]} Only those in which something was sent or lost. */
  buckets = [];
  totals = { answered: 0, unanswered: 0, won: 0, started: 0, sent: 0, lost: 0 };

  /** @type {Map<string, number>} */
  #invoked = new Map();
  #elections;

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    this.bucketWidth = run.live ? LIVE_BUCKET_US : roundWidth(run.endTime - run.startTime);
    this.#elections = new Elections(run.stateAt(run.first - 1), run.startTime);
    this.faults = new FaultSpans(run);
    run.follow((step) => this.#add(step));
  }

  get elections() {
    return /** @type {readonly Election[]} */ (this.run.series("election"));
  }

  /** Before this time, a live run has forgotten some points. */
  get wholeSince() {
    if (!this.run.live) return this.run.startTime;
    const series = ["latency", "timeout", "election"].map((name) => this.run.series(name));
    const full = [...series, this.buckets].filter((points) => points.length >= LIVE_POINTS_KEPT);
    return Math.max(0, ...full.map((points) => points[0].time));
  }

  /** @param {Step} step */
  #add(step) {
    this.faults.add(step);
    for (const election of this.#elections.add(step)) {
      this.totals.won++;
      this.run.record("election", election);
    }
    if (step.kind === "drop") this.#count(step.time, "lost");
    for (const effect of step.effects) {
      if (effect.event !== undefined) {
        this.#noteOperation(step, effect);
        if (effect.event !== "candidate") continue;
        this.totals.started++;
        this.run.record("candidate", { time: step.time, step: step.step, value: 1 });
      } else if (effect.send !== undefined) {
        this.#count(step.time, "sent");
        if (effect.lost) this.#count(step.time, "lost");
      }
    }
  }

  /**
   * @param {number} at
   * @param {"sent" | "lost"} what
   */
  #count(at, what) {
    const time = Math.floor(at / this.bucketWidth) * this.bucketWidth;
    if (this.buckets.at(-1)?.time !== time) this.buckets.push({ time, sent: 0, lost: 0 });
    this.buckets[this.buckets.length - 1][what]++;
    this.totals[what]++;
    if (this.run.live && this.buckets.length > LIVE_POINTS_KEPT) this.buckets.shift();
  }

  /**
   * @param {Step} step
   * @param {Effect} effect
   */
  #noteOperation({ time, step }, { event, process }) {
    if (process === undefined) return;
    const client = nameText(process);
    if (event === "invoke") this.#invoked.set(client, time);
    const since = this.#invoked.get(client);
    if (since === undefined || !(event === "ok" || event === "fail" || event === "info")) return;
    this.#invoked.delete(client);
    this.totals[event === "info" ? "unanswered" : "answered"]++;
    this.run.record(event === "info" ? "timeout" : "latency", { time, step, value: time - since });
  }
}

/** @param {number} span */
function roundWidth(span) {
  const rough = span / BUCKETS || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough * 0.7) ?? 10);
}

/**
 * By nearest rank.
 * @param {readonly Point[]} points
 * @param {number[]} shares
 */
export function quantiles(points, ...shares) {
  const sorted = Float64Array.from(points, (point) => point.value).sort();
  return shares.map((share) => sorted[Math.max(0, Math.ceil(share * sorted.length) - 1)]);
}
