// How long each node kept a role or was down, and how long each fault was in force.

import { ownerOf } from "./state.js";

/** @import { ClusterState } from "./state.js" */
/** @import { Step } from "../types.js" */

/** @typedef {{from: Step, to: Step | null}} Span */
/** @typedef {Span & {phase: string, term: string}} Phase */
/** @typedef {Span & {struck: number, fault: Record<string, unknown>}} FaultSpan */

const SHOWN_PHASES = ["crashed", "paused", "leader", "candidate"];

export class Spans {
  /** @type {Map<string, Phase[]>} By node, in order. Plain following has none. */
  phases = new Map();
  /** @type {FaultSpan[]} */
  faults = [];
  /** @type {ClusterState["faults"] | null} */
  #inForce = null;

  /**
   * @param {Step} step
   * @param {ClusterState} state The state after it.
   */
  add(step, state) {
    if (this.#inForce === null)
      for (const name of state.nodes.keys()) this.#note(name, step, state);
    if (step.kind === "boot") this.#note(step.node, step, state);
    for (const effect of step.effects) {
      if (effect.event !== undefined) this.#note(ownerOf(step, effect), step, state);
    }
    if (state.faults === this.#inForce) return;
    const before = new Set(this.#inForce?.map((active) => active.step));
    const now = new Set(state.faults.map((active) => active.step));
    for (const span of this.faults) if (!span.to && !now.has(span.struck)) span.to = step;
    for (const { step: struck, fault } of state.faults) {
      if (!before.has(struck)) this.faults.push({ from: step, to: null, struck, fault });
    }
    this.#inForce = state.faults;
  }

  /** @param {number} first The first step that is still held. */
  forgetBefore(first) {
    const lasts = (/** @type {Span} */ span) => !span.to || span.to.step >= first;
    this.faults = this.faults.filter(lasts);
    for (const [name, phases] of this.phases) this.phases.set(name, phases.filter(lasts));
  }

  /**
   * @param {string | undefined} name
   * @param {Step} step
   * @param {ClusterState} state
   */
  #note(name, step, state) {
    if (name === undefined) return;
    const { status, role, term } = state.node(name);
    const phase = status === "up" ? role : status;
    const phases = this.phases.get(name) ?? [];
    const open = phases.at(-1);
    if (open && !open.to) {
      if (open.phase === phase && (status !== "up" || open.term === term)) return;
      open.to = step;
    }
    if (!SHOWN_PHASES.includes(phase)) return;
    phases.push({ from: step, to: null, phase, term });
    this.phases.set(name, phases);
  }
}
