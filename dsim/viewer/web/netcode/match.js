// What each peer of a game did and showed, from the events in docs/desync.md.

import { byName, isRecord } from "../display/format.js";
import { countBefore } from "../run/sorted.js";
import { ownerOf } from "../run/state.js";

/** @import { Run } from "../run/run.js" */
/** @import { Effect, Step } from "../types.js" */

/** @typedef {{step: number, time: number}} Moment */
/** @typedef {Moment & {frame: number, confirmed: number, checksum?: unknown}} Progress */
/** @typedef {Moment & {kind: string, text: string, frames: number}} Incident */
/** @typedef {Moment & {kind: "stall" | "crash", until: number}} Wait */
/** @typedef {{isSphere: boolean, size: number[], player: unknown}} Shape */

// Poses are logged about every 100 ms. Across a longer gap, a body is not taken to have glided.
const LONGEST_GLIDE_US = 150_000;
const BODIES_LOGGER = "dsim.bodies";

export class Peer {
  /** @type {Progress[]} */
  progress = [];
  /** @type {Incident[]} Rollbacks, resyncs and desyncs that it noticed. */
  incidents = [];
  /** @type {Wait[]} */
  waits = [];
  /** @type {(Moment & {frame: number, state: unknown})[]} */
  states = [];
  /** @type {Moment[]} When it logged poses. */
  samples = [];
  /** @type {Map<string, {sample: number, pose: number[]}[]>} A body is logged only if it moved. */
  tracks = new Map();
  /** @type {Map<string, {sample: number, isGone: boolean}[]>} When a body went or came back. */
  #absences = new Map();
  /** A boot's first poses are of all its bodies. */
  hasBooted = false;
  deepest = 0;
  #depth = 0;

  /** @param {string} name */
  constructor(name) {
    this.name = name;
  }

  /**
   * @param {Step} at
   * @param {Effect} effect
   */
  add({ step, time, notes = [] }, effect) {
    const last = this.progress.at(-1);
    const frame = typeof effect.frame === "number" ? effect.frame : (last?.frame ?? 0);
    const moment = { step, time };
    const note = (/** @type {string} */ text, frames = 0) =>
      this.incidents.push({ ...moment, kind: effect.event ?? "", text, frames });
    switch (effect.event) {
      case "session":
        this.#depth = 0;
        this.hasBooted = true;
        this.#reach({ ...moment, frame, confirmed: frame });
        break;
      case "frame":
      case "sync":
        if (effect.confirmed === false) return;
        this.#reach({
          ...moment,
          frame: last?.frame ?? 0,
          confirmed: frame,
          checksum: effect.checksum,
        });
        break;
      case "advance":
      case "poses": {
        const confirmed = typeof effect.confirmed === "number" ? effect.confirmed : frame;
        this.#depth = frame - confirmed;
        if (effect.event === "poses") this.addPoses(moment, effect.bodies, changesIn(notes));
        // A client that interpolates draws frames behind the newest that it has.
        this.#reach({ ...moment, frame, confirmed, checksum: last?.checksum }, true);
        break;
      }
      case "rollback":
        note(`rolled back from frame ${frame} to ${effect.to}`, frame - Number(effect.to) || 0);
        break;
      case "resync":
        note(`took frame ${frame} from ${effect.source}`);
        this.#reach({ ...moment, frame, confirmed: frame, checksum: effect.checksum });
        break;
      case "desync":
        note(`noticed a desync at frame ${frame}`);
        break;
      case "stall":
      case "crash":
        this.#endWait(time);
        this.waits.push({ ...moment, kind: effect.event, until: Infinity });
    }
    if (effect.state !== undefined) this.states.push({ ...moment, frame, state: effect.state });
  }

  /** @param {number} step */
  progressAt(step) {
    return this.progress[countBefore(this.progress, (each) => each.step <= step) - 1];
  }

  /** @param {Moment} moment */
  waitAt({ step, time }) {
    const wait = this.waits[countBefore(this.waits, (each) => each.step <= step) - 1];
    return wait && time < wait.until ? wait : undefined;
  }

  /**
   * Each body's position and rotation, blended between the two samples around a moment. Before
   * the first sample, it is that one.
   * @param {Moment} moment
   */
  posesAt({ step, time }) {
    const sample = Math.max(0, countBefore(this.samples, (each) => each.step <= step) - 1);
    const gap = (this.samples[sample + 1]?.time ?? Infinity) - (this.samples[sample]?.time ?? 0);
    const share =
      gap > 0 && gap <= LONGEST_GLIDE_US ? (time - this.samples[sample]?.time) / gap : 0;
    /** @type {Map<string, number[]>} */
    const poses = new Map();
    for (const [body, track] of this.tracks) {
      const past = countBefore(track, (each) => each.sample <= sample);
      const [now, next] = [track[past - 1], track[past]];
      const absences = this.#absences.get(body) ?? [];
      const isGone = absences[countBefore(absences, (each) => each.sample <= sample) - 1]?.isGone;
      if (now && !isGone)
        poses.set(body, next?.sample === sample + 1 ? blend(now.pose, next.pose, share) : now.pose);
    }
    return poses;
  }

  /** @param {Progress} progress */
  #reach(progress, isExact = false) {
    const last = this.progress.at(-1);
    // `advance` is logged only when the depth changes, so the depth holds until the next one.
    if (!isExact) progress.frame = progress.confirmed + Math.max(0, this.#depth);
    if (last?.step === progress.step) this.progress.pop();
    const moved = !last || progress.confirmed !== last.confirmed || progress.frame > last.frame;
    if (moved && this.waits.at(-1)?.step !== progress.step) this.#endWait(progress.time);
    this.progress.push(progress);
    this.deepest = Math.max(this.deepest, progress.frame - progress.confirmed);
  }

  /** @param {number} time */
  #endWait(time) {
    const wait = this.waits.at(-1);
    if (wait) wait.until = Math.min(wait.until, time);
  }

  /**
   * @param {Moment} moment
   * @param {unknown} bodies
   * @param {{removed?: unknown, returned?: unknown}} changes Lists of names.
   */
  addPoses(moment, bodies, { removed, returned }) {
    const sample = this.samples.push(moment) - 1;
    const mark = (/** @type {unknown} */ names, /** @type {boolean} */ isGone) => {
      for (const body of Array.isArray(names) ? names : []) {
        const absences = this.#absences.get(body) ?? [];
        this.#absences.set(body, absences);
        if ((absences.at(-1)?.isGone ?? false) !== isGone) absences.push({ sample, isGone });
      }
    };
    if (this.hasBooted) mark([...this.tracks.keys()], true);
    this.hasBooted = false;
    for (const [body, given] of Object.entries(isRecord(bodies) ? bodies : {})) {
      const pose = numbers(given, 7);
      if (pose || given === null) mark([body], !pose);
      if (!pose) continue;
      const track = this.tracks.get(body) ?? [];
      this.tracks.set(body, track);
      // A restart logs every body again, and a wall that seemed to move would be drawn as a box.
      const isStill = track.at(-1)?.pose.every((value, at) => value === pose[at]);
      if (!isStill) track.push({ sample, pose });
    }
    mark(returned, false);
    mark(removed, true);
  }
}

export class Match {
  /** @type {Map<string, Peer>} */
  #peers = new Map();
  /** @type {Map<string, Shape>} */
  shapes = new Map();

  /** @param {Run} run */
  constructor(run) {
    const before = run.info.extras?.netcode;
    if (isRecord(before) && isRecord(before.poses)) {
      this.#addShapes(before.shapes);
      for (const [name, bodies] of Object.entries(before.poses)) {
        const peer = this.#peer(name);
        const removed = isRecord(before.removed) ? before.removed[name] : [];
        peer.addPoses({ step: run.first, time: run.startTime }, bodies, { removed });
        peer.hasBooted = Array.isArray(before.booted) && before.booted.includes(name);
      }
    }
    run.follow((step) => {
      for (const effect of step.effects) {
        const name = effect.event === undefined ? undefined : ownerOf(step, effect);
        if (effect.event === "scene") this.#addShapes(effect.shapes);
        if (name !== undefined) this.#peer(name).add(step, effect);
      }
    });
  }

  /** Those that simulate or draw the game, which a relay does not. */
  get peers() {
    const plays = (/** @type {Peer} */ peer) =>
      peer.progress.some((each) => each.frame > 0 || each.checksum);
    return [...this.#peers.values()].filter(plays).sort((a, b) => byName(a.name, b.name));
  }

  /** @param {string} name */
  #peer(name) {
    const peer = this.#peers.get(name) ?? new Peer(name);
    this.#peers.set(name, peer);
    return peer;
  }

  /** @param {unknown} shapes */
  #addShapes(shapes) {
    for (const [body, shape] of Object.entries(isRecord(shapes) ? shapes : {})) {
      if (!isRecord(shape)) continue;
      const even = typeof shape.size === "number" ? shape.size : 1;
      const size = numbers(shape.size, 3) ?? [even, even, even];
      this.shapes.set(body, { isSphere: shape.shape === "sphere", size, player: shape.player });
    }
  }
}

/**
 * The bodies that a step's notes say were removed, or have returned.
 * @param {NonNullable<Step["notes"]>} notes
 */
function changesIn(notes) {
  try {
    const changes = JSON.parse(notes.find(({ logger }) => logger === BODIES_LOGGER)?.note ?? "{}");
    return isRecord(changes) ? changes : {};
  } catch {
    return {};
  }
}

/**
 * @param {unknown} value
 * @param {number} length
 * @returns {number[] | undefined}
 */
function numbers(value, length) {
  const items = isRecord(value) ? value.$tuple : value;
  return Array.isArray(items) && items.length === length && items.every(Number.isFinite)
    ? items
    : undefined;
}

/**
 * @param {number[]} one
 * @param {number[]} other
 * @param {number} share
 */
function blend(one, other, share) {
  if (!(share > 0)) return one;
  // A quaternion and its negative are the same rotation, and the nearer gives the short way round.
  const sign = [3, 4, 5, 6].reduce((sum, at) => sum + one[at] * other[at], 0) < 0 ? -1 : 1;
  return one.map((value, at) => value + (other[at] * (at < 3 ? 1 : sign) - value) * share);
}
