// The nodes and the faults after some step. Only the maps change in place, so a copy is cheap.

import { isRecord, nameText } from "../display/format.js";
import { HOST_FAULTS, NETWORK_FAULTS } from "./fault-kinds.js";
import { countBefore } from "./sorted.js";

/** @import { Effect, Step } from "../types.js" */

export const LOG_ENTRIES_KEPT = 200;

/**
 * @typedef {object} Entry
 * @property {number} index
 * @property {string} term Or the ballot in which it was accepted. Empty if it was only learnt.
 * @property {unknown} value What was appended or accepted.
 * @property {{value: unknown} | null} [decision] Only in Paxos, where a node may learn another
 *   value than the one that it accepted.
 * @property {number} step
 */

/**
 * @typedef {object} NodeState
 * @property {"up" | "crashed" | "paused"} status
 * @property {"" | "follower" | "candidate" | "leader" | "client"} role
 * @property {string} term Or its highest ballot.
 * @property {readonly Entry[]} log The latest entries, by index. In Paxos there may be gaps.
 * @property {number} commit
 * @property {{effect: Effect, step: number} | null} request The operation that it waits for.
 * @property {{effect: Effect, step: number} | null} latest Its last event.
 */

/** @typedef {{step: number, fault: Record<string, unknown>}} ActiveFault */

/** @type {NodeState} */
const FRESH = { status: "up", role: "", term: "", log: [], commit: 0, request: null, latest: null };

export class ClusterState {
  /** @type {Map<string, NodeState>} */
  nodes = new Map();
  /**
   * Those in force on the network, clocks and disks. Crashes and pauses are a node's `status`.
   * @type {readonly ActiveFault[]}
   */
  faults = [];

  copy() {
    const copy = new ClusterState();
    copy.nodes = new Map(this.nodes);
    copy.faults = this.faults;
    return copy;
  }

  /** @param {string} name */
  node(name) {
    return this.nodes.get(name) ?? FRESH;
  }

  /** @param {Step} step */
  apply(step) {
    if (step.kind === "boot" && step.node !== undefined) {
      this.nodes.set(step.node, { ...this.node(step.node), status: "up" });
    }
    if (isRecord(step.fault)) this.#applyFault(step, step.fault);
    for (const effect of step.effects) {
      if (effect.event === undefined) continue;
      if (effect.event === "heal" || (effect.event === "partition" && "groups" in effect)) {
        this.faults = this.faults.filter(({ fault }) => !("event" in fault));
        const fault = { ...effect, kind: "partition" };
        if (effect.event === "partition")
          this.faults = [...this.faults, { step: step.step, fault }];
      }
      const name = ownerOf(step, effect);
      if (name === undefined) continue;
      const node = this.node(name);
      const latest = { effect, step: step.step };
      this.nodes.set(name, { ...node, latest, ...changes(node, effect, step.step) });
    }
  }

  /**
   * @param {Step} step
   * @param {Record<string, unknown>} fault
   */
  #applyFault(step, fault) {
    const kind = nameText(fault.kind);
    if (step.kind === "fault-end") {
      this.faults = this.faults.filter((active) => active.step !== step.cause);
    } else if (kind === "recover") {
      this.faults = [];
    } else if (kind === "heal") {
      this.faults = this.faults.filter((active) =>
        HOST_FAULTS.includes(nameText(active.fault.kind)),
      );
    } else if (NETWORK_FAULTS.includes(kind)) {
      this.faults = [...this.faults, { step: step.step, fault }];
    } else if (HOST_FAULTS.includes(kind)) {
      const hosts = nameText(fault.hosts);
      const others = this.faults.filter(
        (active) => active.fault.kind !== kind || nameText(active.fault.hosts) !== hosts,
      );
      const acts = fault.offset || fault.drift || fault.by;
      this.faults = acts ? [...others, { step: step.step, fault }] : others;
    }
  }
}

/**
 * The node that an effect belongs to.
 * @param {Step} step
 * @param {Effect} effect
 */
export function ownerOf(step, effect) {
  return effect.node === undefined || effect.node === null ? step.node : nameText(effect.node);
}

/**
 * @param {NodeState} node
 * @param {Effect} effect
 * @param {number} step
 * @returns {Partial<NodeState>}
 */
function changes(node, effect, step) {
  const index = typeof effect.index === "number" ? effect.index : undefined;
  const given = effect.term ?? effect.ballot;
  const term = given === undefined ? node.term : nameText(given);
  switch (effect.event) {
    case "crash":
      return { status: "crashed", role: node.role === "client" ? "client" : "", request: null };
    case "pause":
      return { status: "paused" };
    case "resume":
      return node.status === "paused" ? { status: "up" } : {};
    case "follower":
    case "candidate":
    case "leader":
      return { role: effect.event, term };
    case "vote":
      return { term };
    case "promise":
      return { term: higher(node.term, term) };
    case "invoke":
      return { role: node.role || "client", request: { effect, step } };
    case "ok":
    case "fail":
    case "info":
      return { request: null };
    case "restart": {
      const last = effect.last_index;
      return typeof last === "number" ? { log: node.log.filter((each) => each.index <= last) } : {};
    }
  }
  if (index === undefined) return {};
  const entry = { index, term, value: effect.value, step };
  const place = countBefore(node.log, (each) => each.index < index);
  const held = node.log[place]?.index === index ? node.log[place] : undefined;
  const kept = Math.max(0, place + 1 - LOG_ENTRIES_KEPT);
  const placed = (/** @type {Entry} */ made) =>
    node.log.toSpliced(place, held ? 1 : 0, made).slice(-LOG_ENTRIES_KEPT);
  const decided = () => placed({ ...entry, term: "", ...held, decision: { value: effect.value } });
  switch (effect.event) {
    case "append":
      return held?.term === term ? {} : { log: node.log.slice(kept, place).concat(entry) };
    case "truncate":
      return { log: node.log.slice(0, place) };
    case "accept": {
      const log = placed({ ...entry, decision: held?.decision ?? null });
      return { log, term: higher(node.term, term) };
    }
    case "decide":
      return { log: decided() };
    case "commit":
      return { commit: index };
    case "apply":
      return {
        commit: Math.max(node.commit, index),
        log: held?.decision === null ? decided() : node.log,
      };
    case "snapshot": {
      const keeps = effect.term === undefined || held?.term === term;
      return { log: keeps ? node.log : [], commit: Math.max(node.commit, index) };
    }
  }
  return {};
}

/**
 * @param {string} a
 * @param {string} b
 */
function higher(a, b) {
  return Number(a) > Number(b) ? a : b;
}
