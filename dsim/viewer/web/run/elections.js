// How long a cluster goes without a leader. The charts and the playground both ask here.

import { nameText } from "../display/format.js";
import { ownerOf } from "./state.js";

/** @import { ClusterState } from "./state.js" */
/** @import { Point, Step } from "../types.js" */

/** @typedef {Point & {node: string, term: string}} Election */

const ROLES = ["follower", "candidate", "leader"];
const OF_A_SERVER = [...ROLES, "quorum", "vote", "promise"];
const OF_A_FAULT = ["crash", "pause", "resume", "partition", "heal"];

/**
 * A leader is lost when it crashes, pauses, steps down or is cut off from the majority. A rival's
 * candidacy alone starts no clock, since one that is cut off stands in vain while all is well.
 */
export class Elections {
  /** @type {number | null} Null while there is a leader. */
  lostSince;

  /** @type {string | undefined} */
  #leader;
  #state;
  #servers;
  /** @type {Map<string, number>} When each node last stood. */
  #stood = new Map();

  /**
   * @param {ClusterState} state Before the first step that is added.
   * @param {number} time
   */
  constructor(state, time) {
    this.#state = state.copy();
    const servers = [...state.nodes].filter(([, node]) => node.term || ROLES.includes(node.role));
    this.#servers = new Set(servers.map(([name]) => name));
    const leaders = servers.filter(([, node]) => node.role === "leader");
    this.#leader = leaders.sort(([, a], [, b]) => Number(b.term) - Number(a.term))[0]?.[0];
    this.lostSince = this.#leads() ? null : time;
  }

  /** Whether any node has had a role. In single-decree Paxos none has. */
  get applies() {
    return this.#leader !== undefined || this.#stood.size > 0;
  }

  /**
   * Gives the elections that were won in the step.
   * @param {Step} step
   */
  add(step) {
    /** @type {Election[]} */
    const won = [];
    const { time } = step;
    const effects = step.effects.filter(
      ({ event = "" }) => OF_A_SERVER.includes(event) || OF_A_FAULT.includes(event),
    );
    const commits = step.node === this.#leader && step.effects.some((it) => it.event === "commit");
    const matters = effects.length > 0 || step.fault || (commits && this.lostSince !== null);
    if (!matters) return won;
    this.#state.apply({ ...step, effects });
    for (const effect of effects) {
      const node = ownerOf(step, effect);
      if (node === undefined || !OF_A_SERVER.includes(effect.event ?? "")) continue;
      this.#servers.add(node);
      if (effect.event === "candidate") this.#stood.set(node, time);
      if (effect.event !== "leader") continue;
      // One that replaces a leader who is still in place dates from its own candidacy.
      const since = this.lostSince ?? this.#stood.get(node) ?? time;
      const term = effect.term === undefined ? "" : nameText(effect.term);
      won.push({ time, step: step.step, value: time - since, node, term });
      [this.#leader, this.lostSince] = [node, null];
    }
    if (!this.#leads()) this.lostSince ??= time;
    else if (commits || !this.#isContested()) this.lostSince = null;
    return won;
  }

  /** A leader that comes back to rivals has to show, by a commit, that it still leads. */
  #isContested() {
    return [...this.#stood.values()].some((time) => time > (this.lostSince ?? Infinity));
  }

  #leads() {
    const leader = this.#leader;
    if (leader === undefined) return false;
    const { role, status } = this.#state.node(leader);
    const cut = [...this.#servers].filter((other) => isCut(this.#state, leader, other));
    return role === "leader" && status === "up" && 2 * cut.length < this.#servers.size;
  }
}

/**
 * In either direction, since a leader needs both.
 * @param {ClusterState} state
 * @param {string} one
 * @param {string} other
 */
function isCut({ faults }, one, other) {
  return faults.some(({ fault: { kind, groups } }) => {
    if (kind !== "partition" || !Array.isArray(groups)) return false;
    const [a, b] = [one, other].map((name) =>
      groups.findIndex((group) => [group].flat().map(nameText).includes(name)),
    );
    return a !== b && (groups.length === 1 || Math.min(a, b) >= 0);
  });
}
