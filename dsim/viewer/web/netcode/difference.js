// The first place at which two peers differ, from a violation's `details`, and a state as a table.

import { el } from "../display/dom.js";
import { count, isRecord, nameText, valueText } from "../display/format.js";

/** @import { Shape } from "./match.js" */
/** @import { Violation } from "../types.js" */

/**
 * @typedef {object} Difference
 * @property {number | undefined} frame
 * @property {number | undefined} stateFrame The frame whose states were compared.
 * @property {string | undefined} body
 * @property {string} place Such as crate.position[1], or empty if only checksums are known.
 * @property {string | undefined} broken The property, if it is not that results are equal.
 * @property {string[]} peers
 * @property {Map<string, string>} values By peer, or "first" and "again" in a sync test.
 */

const MOST_ROWS = 300;
const OF_CHECKSUMS = [
  "peers agree on every confirmed frame",
  "stepping again gives the same state",
];
// These also break when a peer never gets a state, and then name no other peer.
const OF_CHECKSUMS_IF_PAIRED = ["clients converge on the server"];

/**
 * @param {Violation[]} violations
 * @param {Map<string, Shape>} shapes
 * @returns {Difference | undefined}
 */
export function differenceIn(violations, shapes) {
  const { details, property = "" } =
    violations.find((each) => each.details?.peer !== undefined) ?? {};
  if (!details) return undefined;
  const ofChecksums =
    OF_CHECKSUMS.includes(property) ||
    (OF_CHECKSUMS_IF_PAIRED.includes(property) && details.other !== undefined);
  const inputs = isRecord(details.inputs) ? details.inputs : undefined;
  const { path = details.field ?? [], values = {} } = inputs ?? details;
  const sides = Object.entries(values ?? {});
  const hasMinusZero = sides.some(([, value]) => Object.is(value, -0));
  const text = (/** @type {unknown} */ value) =>
    hasMinusZero && Object.is(value, 0) ? "0.0" : valueText(value);
  const named = typeof details.body === "string" ? details.body : undefined;
  // A check of prediction knows the player, and not the name of its body.
  const own = [...shapes].find(([, shape]) => `player ${shape.player}` === named)?.[0];
  const start = inputs ? ["inputs"] : details.input === undefined ? [] : [own ?? named];
  const [frame, stateFrame] = [details.frame, details.state_frame ?? details.frame];
  const place = spelled([...start, ...[path].flat()]);
  return {
    frame: typeof frame === "number" ? frame : undefined,
    stateFrame: typeof stateFrame === "number" ? stateFrame : undefined,
    body: own ?? named,
    place,
    broken: place || ofChecksums ? undefined : property,
    peers: [details.peer, details.other].filter((each) => each !== undefined).map(nameText),
    values: new Map(sides.map(([peer, value]) => [peer, text(value)])),
  };
}

/**
 * A peer's side of the difference. The digits from the first that differs are marked.
 * @param {Difference} difference
 * @param {string} peer
 */
export function differenceBox({ frame, stateFrame, place, broken, peers, values }, peer) {
  const at = place ? stateFrame : frame;
  const when = at === undefined ? "" : ` at frame ${count(at)}`;
  if (!peers.includes(peer)) {
    return el(
      "div",
      { class: "peer-difference aside muted" },
      `The report ${broken || peers.length < 2 ? "is about" : "compares"} ${peers.join(" and ")}.`,
    );
  }
  if (broken) {
    return el(
      "div",
      { class: "peer-difference" },
      el("p", {}, `Violated${when}: `, el("b", {}, broken)),
    );
  }
  const [one = "", other = ""] = values.values();
  let same = 0;
  while (same < one.length && one[same] === other[same]) same++;
  const value = (/** @type {string} */ text, label = "") =>
    el("p", { class: "mono value" }, label, text.slice(0, same), el("mark", {}, text.slice(same)));
  const own = values.get(peer);
  const lines =
    peers.length > 1
      ? [own === undefined ? el("p", {}, "(absent)") : value(own)]
      : [...values].map(([name, text]) => value(text, `${name}: `));
  const title = place ? el("b", { class: "mono" }, place) : el("b", {}, "Its checksum differs");
  return el(
    "div",
    { class: "peer-difference" },
    el("p", {}, "≠ ", title, when),
    ...(place ? lines : []),
  );
}

/**
 * A row for each field, with a vector as one.
 * @param {unknown} state
 * @param {string} place The row that holds it is marked, and comes first.
 */
export function stateTable(state, place) {
  /** @type {[string, unknown][]} */
  const rows = [];
  /** @type {[unknown[], unknown][]} */
  const left = [[[], state]];
  for (let next = left.pop(); next; next = left.pop()) {
    const [path, value] = next;
    const isList = Array.isArray(value) && value.some(isRecord);
    const members = isList ? [...value.entries()] : isRecord(value) ? Object.entries(value) : [];
    if (members.length === 0 || path.length > 8 || String(members[0][0]).startsWith("$")) {
      rows.push([spelled(path) || "state", value]);
    } else for (const [key, each] of members.reverse()) left.push([[...path, key], each]);
  }
  const differs = (/** @type {string} */ name) =>
    place === name || place.startsWith(`${name}[`) || place.startsWith(`${name}.`);
  rows.sort(([a], [b]) => Number(differs(b)) - Number(differs(a)));
  const row = (/** @type {[string, unknown]} */ [name, value]) =>
    el(
      "tr",
      { class: differs(name) && "differs" },
      el("th", {}, differs(name) && "≠ ", name),
      el("td", {}, valueText(value)),
    );
  const more = rows.length > MOST_ROWS && row([`${count(rows.length - MOST_ROWS)} more`, "…"]);
  return el("table", { class: "mono" }, ...rows.slice(0, MOST_ROWS).map(row), more);
}

/** @param {unknown[]} path */
function spelled(path) {
  const parts = path.map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`));
  return parts.join("").replace(/^\./, "");
}
