// One run: its steps, and what follows from them. A file gives them at once, and the playground as
// they happen. Nothing here is shared between runs.

import { count, typeOf } from "../display/format.js";
import { countBefore } from "./sorted.js";
import { Spans } from "./spans.js";
import { ClusterState, ownerOf } from "./state.js";

/** @import { Effect, Flight, Point, RunInfo, Step } from "../types.js" */

export const LIVE_STEPS_KEPT = 20_000;
export const LIVE_POINTS_KEPT = 500;
/** The lane of steps that belong to no node or process, such as faults. */
export const WORLD = "";

const CHECKPOINT_STEPS = 512;
const DELAYS_SAMPLED = 255;

export class Run {
  /** @type {Step[]} The steps held, in order and without gaps. */
  steps = [];
  /** @type {Flight[]} In order of sending. */
  flights = [];
  /** @type {Step[]} Those in which a fault struck or was repaired, from before the window too. */
  strikes = [];
  /** @type {Set<string>} In order of first appearance. */
  nodes = new Set();
  /** @type {Set<string>} Every node, every process that has no node, and every thread. */
  lanes = new Set();
  /** @type {Map<string, string>} The name of the thread in each lane that is a thread's. */
  threads = new Map();
  /** @type {Set<string>} The name of every event so far. */
  eventNames = new Set();
  /** The state after the last step. Read it, and do not change it. */
  state = new ClusterState();
  spans = new Spans();
  /** Whether times are microseconds, and not a SimPy model's own unit. */
  microseconds;
  /** The longest that any message took. */
  longestDelay = 0;
  /** Grows at every change, for caches. */
  version = 0;

  /** @type {Map<number, Flight>} */
  #flightsById = new Map();
  /** @type {Set<string>} Services that have only booted. They are in no picture. */
  #unused;
  /** @type {ClusterState[]} Number n is the state before `steps[n * CHECKPOINT_STEPS]`. */
  #checkpoints = [];
  #cursor = { step: -1, state: new ClusterState() };
  /** @type {number[]} */
  #delays = [];
  /** @type {Map<string, Point[]>} */
  #series = new Map();
  /** @type {Set<() => void>} */
  #listeners = new Set();
  /** @type {Set<(step: Step) => void>} */
  #followers = new Set();

  /**
   * @param {RunInfo} info
   * @param {{live?: boolean, prelude?: Step[]}} [options] A live run forgets its oldest steps and
   *   points. The prelude is earlier steps, which count only towards the state.
   */
  constructor(info, { live = false, prelude = [] } = {}) {
    this.info = info;
    this.live = live;
    this.#unused = new Set(info.services);
    this.microseconds = !info.ownUnits;
    for (const name of info.clients ?? [])
      this.state.nodes.set(name, { ...this.state.node(name), role: "client" });
    for (const step of prelude) {
      this.#name(step);
      this.state.apply(step);
    }
  }

  /** The number of the first step held. */
  get first() {
    return this.steps[0]?.step ?? 1;
  }

  get last() {
    return this.first + this.steps.length - 1;
  }

  get startTime() {
    return this.steps[0]?.time ?? 0;
  }

  get endTime() {
    return this.steps.at(-1)?.time ?? 0;
  }

  /** The median delay of recent messages, or 0 before any arrived. */
  get usualDelay() {
    return this.#delays.toSorted((a, b) => a - b)[this.#delays.length >> 1] ?? 0;
  }

  /** @param {Iterable<Step>} steps Those that come next. */
  add(steps) {
    for (const step of steps) {
      if (this.steps.length % CHECKPOINT_STEPS === 0) this.#checkpoints.push(this.state.copy());
      this.steps.push(step);
      if (!Number.isInteger(step.time)) this.microseconds = false;
      this.#name(step);
      this.#track(step);
      this.state.apply(step);
      this.spans.add(step, this.state);
      for (const follower of this.#followers) follower(step);
    }
    while (this.live && this.steps.length > LIVE_STEPS_KEPT) this.#forgetOldest();
    this.#changed();
  }

  /** @param {Partial<RunInfo>} info What became known, such as a violation. */
  update(info) {
    this.info = { ...this.info, ...info };
    this.#changed();
  }

  /** @param {() => void} listener Called after each `add` or `update`. */
  subscribe(listener) {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** @param {(step: Step) => void} follower Given each step held, and then each new one. */
  follow(follower) {
    for (const step of this.steps) follower(step);
    this.#followers.add(follower);
    return () => this.#followers.delete(follower);
  }

  /**
   * Adds a point to a metric. A live run keeps the last LIVE_POINTS_KEPT of each.
   * @param {string} name
   * @param {Point} point
   */
  record(name, point) {
    const points = this.#series.get(name) ?? [];
    this.#series.set(name, points);
    if (points.push(point) > LIVE_POINTS_KEPT && this.live) points.shift();
  }

  /**
   * @param {string} name
   * @returns {readonly Point[]}
   */
  series(name) {
    return this.#series.get(name) ?? [];
  }

  /**
   * @param {number} number
   * @returns {Step | undefined}
   */
  step(number) {
    return this.steps[number - this.first];
  }

  /**
   * The number of the last step at or before a time, or else of the first.
   * @param {number} time
   */
  stepAt(time) {
    return this.first + Math.max(0, countBefore(this.steps, (step) => step.time <= time) - 1);
  }

  /**
   * The message that a step delivers, receives or drops.
   * @param {Step} step
   */
  flightOf(step) {
    return step.message === undefined ? undefined : this.#flightsById.get(step.message);
  }

  /**
   * The timeline's lane for a step. A main thread has its node's, and the others have their own.
   * @param {Step} step
   */
  rowOf(step) {
    if (this.threads.size === 0 || step.process === undefined) return laneOf(step);
    return this.threads.has(threadLane(step)) ? threadLane(step) : laneOf(step);
  }

  /** @param {number} id */
  flight(id) {
    return this.#flightsById.get(id);
  }

  /**
   * The state after a step. It is good until the next call.
   * @param {number} number
   */
  stateAt(number) {
    if (number >= this.last) return this.state;
    const target = Math.max(number, this.first - 1);
    const checkpoint = Math.floor((target + 1 - this.first) / CHECKPOINT_STEPS);
    const from = this.first - 1 + checkpoint * CHECKPOINT_STEPS;
    if (this.#cursor.step < from || this.#cursor.step > target) {
      this.#cursor = { step: from, state: this.#checkpoints[checkpoint].copy() };
    }
    const cursor = this.#cursor;
    while (cursor.step < target) cursor.state.apply(this.steps[++cursor.step - this.first]);
    return cursor.state;
  }

  /**
   * A time or a duration, with its unit.
   * @param {number} time
   */
  timeText(time) {
    if (!this.microseconds) return count(Number(time.toPrecision(9)));
    return `${count(Math.round(time) / 1000)} ms`;
  }

  /** @param {Step} step */
  #name(step) {
    if (isStrike(step)) this.strikes.push(step);
    if (step.node !== undefined && step.kind !== "boot") this.#unused.delete(step.node);
    if (step.node !== undefined) this.#addNode(step.node);
    else if (step.process !== undefined) this.lanes.add(step.process);
    const { node, process = "main" } = step;
    if (node !== undefined && process !== "main" && step.effects.some(isOfThread)) {
      this.threads.set(threadLane(step), process);
      this.lanes.add(threadLane(step));
    }
    for (const effect of step.effects) {
      if (effect.event !== undefined) this.eventNames.add(effect.event);
      else if (typeof effect.to === "string") {
        this.#unused.delete(effect.to);
        this.#addNode(effect.to);
      }
      if (effect.node !== undefined) this.#addNode(ownerOf(step, effect));
    }
  }

  /** @param {string | undefined} name */
  #addNode(name) {
    if (name === undefined || this.nodes.has(name) || this.#unused.has(name)) return;
    this.nodes.add(name);
    this.lanes.add(name);
  }

  /** @param {Step} step */
  #track(step) {
    let flight = step.kind === "receive" ? undefined : this.flightOf(step);
    if (flight) {
      if (flight.ended) {
        const { sent } = flight;
        flight = { ...flight };
        const place = countBefore(this.flights, (each) => each.sent.step <= sent.step);
        this.flights.splice(place, 0, flight);
      }
      flight.ended = step;
      flight.lost = step.kind === "drop" ? (step.reason ?? "dropped") : null;
      const delay = step.time - flight.sent.time;
      this.longestDelay = Math.max(this.longestDelay, delay);
      if (this.#delays.push(delay) > DELAYS_SAMPLED) this.#delays.shift();
    }
    for (const effect of step.effects) {
      if (effect.event !== undefined || effect.send === undefined) continue;
      const sent = {
        id: effect.send,
        from: ownerOf(step, effect) ?? laneOf(step),
        to: effect.to ?? "",
        payload: effect.payload,
        type: typeOf(effect.payload),
        sent: step,
        ended: null,
        lost: typeof effect.lost === "string" ? effect.lost : null,
      };
      this.flights.push(sent);
      this.#flightsById.set(sent.id, sent);
    }
  }

  #forgetOldest() {
    this.steps.splice(0, CHECKPOINT_STEPS);
    this.#checkpoints.shift();
    this.spans.forgetBefore(this.first);
    this.strikes = this.strikes.filter(({ step }) => step >= this.first);
    const old = countBefore(this.flights, (flight) => flight.sent.step < this.first);
    for (const flight of this.flights.splice(0, old)) this.#flightsById.delete(flight.id);
  }

  #changed() {
    this.version++;
    for (const listener of this.#listeners) listener();
  }
}

/**
 * Whether an effect is a fault that the scenario's own code may bring about, without a plan.
 * @param {Effect} effect
 */
export function isOutage(effect) {
  return effect.event === "crash" || (effect.event === "partition" && "groups" in effect);
}

/** @param {Step} step */
function isStrike(step) {
  return step.kind === "fault" || step.effects.some(isOutage);
}

/**
 * Whether an effect says how a thread's turn ended.
 * @param {Effect} effect
 */
export function isOfThread(effect) {
  return effect.event === "thread" && ["waits", "preempted", "ends"].some((key) => key in effect);
}

/** @param {Step} step */
function threadLane(step) {
  return `${step.node} › ${step.process}`;
}

/** @param {Step} step */
export function laneOf(step) {
  return step.node ?? step.process ?? WORLD;
}
