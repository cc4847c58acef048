// Steps, effects and faults in words.

import { clipped, count, fieldsText, isRecord, nameText, valueText } from "../display/format.js";
import { httpText, payloadText } from "./payloads.js";
import { isOfThread, isOutage } from "./run.js";
import { ownerOf } from "./state.js";
import { systemText } from "./system.js";

/** @import { Run } from "./run.js" */
/** @import { Effect, Step } from "../types.js" */

export const OUTCOMES = ["ok", "fail", "info"];
// As a plan's sentences have them. The other kinds are verbs already.
const FAULT_DEEDS = new Map([
  ["signal", "send"],
  ["jump", "advance the clock of"],
  ["slow-disk", "slow the disk of"],
  ["slow-loop", "slow the event loop of"],
  ["full-disk", "fill the disk of"],
  ["failed-sync", "fail the syncs of"],
  ["clog", "clog messages"],
]);
const POWER_LOSSES = new Map([
  ["lose", "losing unsynced writes"],
  ["keep", "keeping some unsynced writes"],
  ["tear", "tearing the last write"],
  ["scatter", "tearing any unsynced write"],
]);

/**
 * @param {Run} run
 * @param {Step} step
 */
export function stepText(run, step) {
  const { node, from } = step;
  const flight = run.flightOf(step);
  const type = flight ? (httpText(flight.payload) ?? flight.type) : "message";
  const message = `${type === "message" ? "a message" : type} from ${from}`;
  switch (step.kind) {
    case "setup":
      return "The scenario sets up";
    case "resume":
      return "The scenario goes on";
    case "boot":
      return `${node} boots`;
    case "deliver":
      return `${node} gets ${message}`;
    case "receive":
      return `${node} takes ${message} out of its inbox`;
    case "drop":
      return `${node} misses ${message} (${step.reason})`;
    case "timer":
      return `Timer “${step.name}” fires${node === undefined ? "" : ` on ${node}`}`;
    case "wake":
      if (run.threads.has(run.rowOf(step))) return `${step.process} runs on ${node}`;
      return `${node ?? step.process} wakes`;
    case "callback":
      return `Callback ${step.name} runs`;
    case "fault":
      return `Fault: ${faultText(run, step.fault)}`;
    case "fault-end":
      return `Fault ends: ${faultText(run, step.fault)}`;
    case "error":
      return `${step.process} fails`;
    default:
      return step.kind;
  }
}

/**
 * @param {Run} run
 * @param {unknown} fault
 */
export function faultText(run, fault) {
  if (!isRecord(fault)) return valueText(fault);
  const kind = nameText(fault.kind);
  return clipped(`${FAULT_DEEDS.get(kind) ?? kind} ${faultDetails(run, fault)}`.trim(), 200);
}

/**
 * Whom a fault strikes, and how hard.
 * @param {Run} run
 * @param {Record<string, unknown>} fault
 */
export function faultDetails(run, fault) {
  const names = (/** @type {unknown} */ hosts) => [hosts].flat().map(nameText).join(" ");
  const time = (/** @type {unknown} */ value) => run.timeText(Number(nameText(value)));
  const percent = (/** @type {unknown} */ value) => `${count(Number(nameText(value)) * 100)}%`;
  const words = [];
  if (fault.signal) words.push(`${nameText(fault.signal)} to`);
  if (fault.kind === "hold") words.push(`${fault.copy ? "a copy of " : ""}the next message`);
  if (fault.groups) {
    const groups = [fault.groups].flat().map(names);
    words.push(groups.join(fault.one_way ? " → " : " | "));
  }
  if (fault.hosts) words.push(names(fault.hosts));
  if (fault.disk) words.push(POWER_LOSSES.get(nameText(fault.disk)) ?? nameText(fault.disk));
  if (fault.name) words.push(nameText(fault.name));
  if (fault.rate !== undefined) words.push(percent(fault.rate));
  if (fault.loss !== undefined) words.push(`with ${percent(fault.loss)} loss`);
  if (fault.by) words.push(`by ${time(fault.by)}`);
  if (fault.offset) words.push(`off by ${time(fault.offset)}`);
  if (fault.drift) words.push(`drifting ${percent(fault.drift)}`);
  if (fault.from) words.push(`from ${names(fault.from)}`);
  if (fault.to) words.push(`to ${names(fault.to)}`);
  if (fault.both_ways) words.push("both ways");
  if (fault.one_way) words.push("(one way)");
  return clipped(words.join(" "), 200);
}

/**
 * What struck in one of a run's `strikes`.
 * @param {Run} run
 * @param {Step} step
 */
export function strikeText(run, step) {
  if (step.fault) return faultText(run, step.fault);
  const faults = step.effects
    .filter(isOutage)
    .map((effect) =>
      effect.event === "crash"
        ? { kind: "crash", hosts: ownerOf(step, effect) }
        : { ...effect, kind: "partition" },
    );
  return clipped(faults.map((fault) => faultText(run, fault)).join(", "), 200);
}

/**
 * A client's operation, such as `write k1 8` or `read k1 → 8`.
 * @param {Effect} effect
 */
export function operationText(effect) {
  if (effect.f === "txn" && isTransaction(effect.value)) {
    const steps = effect.value.map(([f, key, value]) => {
      const operands = [key, value].map((each) => valueText(each, 20).replaceAll("null", "nil"));
      return [f, ...operands].join(" ");
    });
    return clipped(steps.join(", "), 60);
  }
  const words = [effect.f, effect.key].filter((word) => word !== undefined && word !== null);
  const value = valueText(effect.value ?? null, 40).replaceAll("null", "nil");
  const reads = effect.f === "read" || effect.f === "get";
  if (reads && effect.event === "ok") words.push("→", value);
  else if (effect.value !== null && effect.value !== undefined) words.push(value);
  return words.map(nameText).join(" ");
}

/**
 * @param {unknown} value
 * @returns {value is [string, unknown, unknown][]}
 */
function isTransaction(value) {
  const isStep = (/** @type {unknown} */ step) =>
    Array.isArray(step) && step.length === 3 && typeof step[0] === "string";
  return Array.isArray(value) && value.length > 0 && value.every(isStep);
}

/** @param {Effect} effect */
export function isOperation(effect) {
  return "f" in effect && (effect.event === "invoke" || OUTCOMES.includes(effect.event ?? ""));
}

/**
 * How a thread's turn ended.
 * @param {Effect} effect
 */
export function turnText({ waits, preempted }) {
  if (waits !== undefined) {
    return `waits ${nameText(waits).endsWith("()") ? "in" : "for"} ${nameText(waits)}`;
  }
  if (preempted === undefined) return "ends";
  return `loses its turn before it can ${nameText(preempted).replace(/^sync/, "call")}`;
}

/**
 * An effect as a heading and its details.
 * @param {Effect} effect
 * @param {number} most
 * @returns {[string, string]}
 */
export function effectText(effect, most) {
  if (isOfThread(effect)) return ["thread", clipped(turnText(effect), most)];
  const words = systemText(effect);
  if (words) return [effect.event ?? "", clipped(words, most)];
  if (effect.event !== undefined) return [effect.event, fieldsText(effect, ["event"], most)];
  if (effect.send === undefined) return ["raised", effect.raised ?? ""];
  const fate = effect.lost ? ` (lost: ${nameText(effect.lost)})` : effect.copies ? " (twice)" : "";
  return [`send to ${effect.to}${fate}`, payloadText(effect.payload, most)];
}

/**
 * Raft has terms and Paxos has ballots.
 * @param {Run} run
 */
export function termWord(run) {
  return run.eventNames.has("promise") || run.info.models.includes("paxos") ? "ballot" : "term";
}
