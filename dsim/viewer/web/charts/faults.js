// When each fault was in force.

import { isRecord, nameText } from "../display/format.js";
import { faultDetails } from "../run/describe.js";
import { LIVE_POINTS_KEPT } from "../run/run.js";
import { ownerOf } from "../run/state.js";

/** @import { Run } from "../run/run.js" */
/** @import { Step } from "../types.js" */

/** @typedef {{kind: string, who: string, from: number, to: number, step: number}} FaultSpan */

const EVENTS = ["crash", "pause", "resume", "partition", "heal"];

/** The kind of a span in which a profile that was switched to holds. It is no fault to shade. */
export const PROFILE = "network";

export class FaultSpans {
  /** @type {FaultSpan[]} In order of their start. One that goes on ends at Infinity. */
  spans = [];
  /** @type {Map<unknown, FaultSpan>} By the active fault, or by the name of the node that is down. */
  #open = new Map();
  /** @type {FaultSpan | undefined} */
  #profile;

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    this.state = run.stateAt(run.first - 1).copy();
    this.#compare(run.startTime, run.first, this.state.nodes.keys());
  }

  /** @param {Step} step */
  add(step) {
    const effects = step.effects.filter(({ event }) => EVENTS.includes(event ?? ""));
    if (effects.length === 0 && !step.fault && step.kind !== "boot") return;
    if (isRecord(step.fault) && step.fault.kind === "profile") this.#switch(step, step.fault);
    this.state.apply({ ...step, effects });
    const nodes = [step.node, ...effects.map((effect) => ownerOf(step, effect))];
    this.#compare(step.time, step.step, nodes);
    if (this.run.live && this.spans.length > LIVE_POINTS_KEPT) {
      const ended = this.spans.findIndex((span) => span.to < Infinity);
      this.spans.splice(Math.max(0, ended), 1);
    }
  }

  /**
   * @param {Step} step
   * @param {Record<string, unknown>} fault
   */
  #switch({ time, step }, { name, loss }) {
    if (this.#profile) this.#profile.to = time;
    const lossy = typeof loss === "number" ? `, ${Math.round(loss * 100)}% loss` : "";
    this.#profile = { kind: PROFILE, who: nameText(name) + lossy, from: time, to: Infinity, step };
    this.spans.push(this.#profile);
  }

  /**
   * @param {number} time
   * @param {number} step
   * @param {Iterable<string | undefined>} nodes Those whose status may have changed.
   */
  #compare(time, step, nodes) {
    /** @type {(key: unknown, kind: string, who: string) => void} */
    const hold = (key, kind, who) => {
      const open = this.#open.get(key);
      if ((open?.kind ?? "") === kind) return;
      if (open) open.to = time;
      this.#open.delete(key);
      if (!kind) return;
      const span = { kind, who, from: time, to: Infinity, step };
      this.#open.set(key, span);
      this.spans.push(span);
    };
    const active = new Set(/** @type {readonly unknown[]} */ (this.state.faults));
    for (const key of this.#open.keys()) {
      if (typeof key !== "string" && !active.has(key)) hold(key, "", "");
    }
    for (const each of this.state.faults) {
      hold(each, nameText(each.fault.kind), faultDetails(this.run, each.fault));
    }
    for (const node of nodes) {
      if (node === undefined) continue;
      hold(node, { up: "", crashed: "crash", paused: "pause" }[this.state.node(node).status], node);
    }
  }
}
