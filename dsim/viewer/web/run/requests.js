// Follows a client's request through the cluster: who logged it, and which messages carried it.

import { isRecord, nameText } from "../display/format.js";
import { isOperation, OUTCOMES } from "./describe.js";
import { laneOf } from "./run.js";
import { countBefore } from "./sorted.js";
import { ownerOf } from "./state.js";

/** @import { Run } from "./run.js" */
/** @import { Effect, Step } from "../types.js" */

/**
 * @typedef {object} Request
 * @property {string} client
 * @property {Step} invoked
 * @property {Effect} call
 * @property {Step | null} ended
 * @property {Effect | null} result
 */

/** @typedef {{label: string, step: number}} Stage */
/** @typedef {{stages: Stage[], messages: Set<number>, value: unknown}} Journey */

const MAX_STEPS_FOLLOWED = 5000;
const NEARBY_REQUESTS = 64;

export class Requests {
  /** @type {Request | undefined} The user's choice, which holds at every step. */
  chosen;

  /** @type {Request[]} In order of invocation. */
  #all = [];
  /** @type {Map<string, Request>} */
  #open = new Map();
  /** @type {Request | undefined} */
  #followed;

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    run.follow((step) => {
      for (const effect of step.effects) if (isOperation(effect)) this.#add(step, effect);
    });
  }

  /**
   * The request to watch at a step. It stays with one until that ends, so that the eye can.
   * @param {number} step
   * @param {boolean} isSelected The user went to this very step, so an answer in it comes first.
   */
  at(step, isSelected) {
    if (this.chosen && this.chosen.invoked.step < this.run.first) this.chosen = undefined;
    const begun = this.near(step).filter((request) => request.invoked.step <= step);
    const answered = begun.find((request) => request.ended?.step === step);
    const kept = this.#followed && covers(this.#followed, step) ? this.#followed : undefined;
    this.#followed =
      this.chosen ??
      (isSelected ? (answered ?? kept) : (kept ?? answered)) ??
      begun.findLast((request) => covers(request, step)) ??
      begun.find((request) => request === this.#followed) ??
      begun.at(-1);
    return this.#followed;
  }

  /**
   * Those invoked shortly before and after a step.
   * @param {number} step
   */
  near(step) {
    const begun = countBefore(this.#all, (request) => request.invoked.step <= step);
    return this.#all.slice(Math.max(0, begun - NEARBY_REQUESTS), begun + NEARBY_REQUESTS);
  }

  /**
   * @param {Step} step
   * @param {Effect} effect
   */
  #add(step, effect) {
    const process = nameText(effect.process);
    const open = this.#open.get(process);
    if (OUTCOMES.includes(effect.event ?? "")) {
      if (open) Object.assign(open, { ended: step, result: effect });
      this.#open.delete(process);
      return;
    }
    const client = ownerOf(step, effect) ?? process;
    const request = { client, invoked: step, call: effect, ended: null, result: null };
    this.#open.set(process, request);
    this.#all.push(request);
    while (this.#all[0].invoked.step < this.run.first) this.#all.shift();
  }
}

/**
 * Whether a step lies between a request's invocation and its answer.
 * @param {Request} request
 * @param {number} step
 */
export function covers({ invoked, ended }, step) {
  return invoked.step <= step && step <= (ended?.step ?? Infinity);
}

/**
 * @param {Run} run
 * @param {Request} request
 * @returns {Journey}
 */
export function journeyOf(run, { client, invoked, ended, result }) {
  const last = Math.min(ended?.step ?? run.last, invoked.step + MAX_STEPS_FOLLOWED);
  const steps = run.steps.slice(Math.max(0, invoked.step - run.first), last + 1 - run.first);
  const messages = new Set();
  const isOtherClient = (/** @type {string | undefined} */ name) =>
    name !== undefined && name !== client && run.state.node(name).role === "client";
  /** @param {Step | null | undefined} step */
  const followBack = (step) => {
    for (let at = step; at && at.step > invoked.step; at = run.step(at.cause)) {
      // Another client's message may have set this one going, but it did not carry it.
      if (isOtherClient(at.node) || isOtherClient(at.from)) break;
      if (at.message !== undefined) messages.add(at.message);
    }
  };
  const value = loggedValue(steps, invoked, ended);
  /** @type {Map<string, number>} */
  const holders = new Map();
  /** @type {Step | undefined} */
  let arrival;
  /** @type {Stage[]} */
  const stages = [{ label: "Sent", step: invoked.step }];
  for (const step of steps) {
    // What the client sent before this request, or as it ended, belongs to another.
    const isOurs = step.from === client && messages.has(step.message);
    if (step.kind === "deliver" && isOurs && holders.size === 0) arrival = step;
    for (const effect of step.effects) {
      const node = ownerOf(step, effect) ?? laneOf(step);
      if (effect.event === undefined) {
        if ((node === client && step !== ended) || effect.to === client) messages.add(effect.send);
      } else if (value !== undefined && effect.value === value) {
        if (effect.event === "acknowledge") {
          stages.push({ label: `${node} acknowledges`, step: step.step });
        } else if (["append", "accept"].includes(effect.event) && !holders.has(node)) {
          holders.set(node, step.step);
          followBack(step);
        }
      }
    }
  }
  followBack(ended);
  if (arrival) stages.push({ label: `Reaches ${arrival.node}`, step: arrival.step });
  const [first, ...copies] = holders;
  if (first) stages.push({ label: `${first[0]} logs it`, step: first[1] });
  if (copies.length > 0) {
    const names =
      copies.length > 4 ? `${copies.length} more` : copies.map(([name]) => name).join(" ");
    const acknowledged = stages[1]?.label.endsWith("acknowledges") ? stages[1].step : Infinity;
    const reached = copies.findLast(([, step]) => step <= acknowledged) ?? copies[0];
    stages.push({ label: `Copied to ${names}`, step: reached[1] });
  }
  if (ended) {
    const label = result?.event === "info" ? "No answer" : `Answered ${result?.event}`;
    stages.push({ label, step: ended.step });
  }
  return { stages: stages.sort((a, b) => a.step - b.step), messages, value };
}

/**
 * What stands for the request in the logs. dsim's own clients number their commands, and the
 * entry starts with that. For others, it is what was acknowledged in the step that answered.
 * @param {Step[]} steps
 * @param {Step} invoked
 * @param {Step | null} ended
 */
function loggedValue(steps, invoked, ended) {
  const command = invoked.effects.find((effect) => isRecord(effect.payload))?.payload;
  if (isRecord(command) && typeof command.client === "string" && "number" in command) {
    const start = `${command.client}#${nameText(command.number)} `;
    const effects = steps.flatMap((step) => step.effects);
    return effects.find(({ value }) => typeof value === "string" && value.startsWith(start))?.value;
  }
  const answering = steps.find((step) => step.step === ended?.cause);
  return answering?.effects.find((effect) => effect.event === "acknowledge")?.value ?? undefined;
}
