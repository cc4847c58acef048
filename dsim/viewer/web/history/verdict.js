// What the check of a history found, in words.

import { button, el } from "../display/dom.js";
import { count } from "../display/format.js";
import { sentence } from "./layout.js";

/** @import { HistoryData } from "./layout.js" */

const MOST_LISTED = 200;
const MOST_FAULTS = 20;
const HEADINGS = { ok: "Linearizable", violated: "Not linearizable", unknown: "Undecided" };
const OUTCOMES = { ok: "Holds", violated: "Violated", unknown: "Undecided" };
const SIGNS = { ok: "✓", violated: "✕", unknown: "?" };

/** @param {HistoryData} data */
export function verdictBadge({ verdict, property }) {
  const heading = property ? `${OUTCOMES[verdict]}: ${property}` : HEADINGS[verdict];
  return el("span", { class: `badge ${verdict}` }, `${SIGNS[verdict]} ${heading}`);
}

/** @param {HistoryData} data */
export function verdictLine(data) {
  const text = el("span", {}, paragraphs(data).join(" "));
  return el("div", { class: "history-verdict" }, verdictBadge(data), text);
}

/**
 * @param {HistoryData} data
 * @param {(op: number) => void} reveal
 * @param {number} chosen The finding that `data` shows.
 * @param {(finding: number) => void} choose
 */
export function verdictPanel(data, reveal, chosen, choose) {
  const { counterexample, culprit, unit, property, findings = [] } = data;
  const item = (/** @type {number} */ op) => {
    const where = el("span", { class: "muted" }, `${unit} ${count(data.invokedAt[op])}`);
    const late = { o: "", f: ", failed" }[data.status[op]] ?? ", timed out";
    const name = findings[chosen]?.transactions?.find((each) => each.op === op)?.name;
    const blamed = op === culprit && !property && el("b", {}, " ✕ cannot be placed");
    const text = el(
      "span",
      {},
      where,
      el("span", { class: "mono" }, name && `${name}: `, sentence(data, op), late),
      blamed,
    );
    return el(
      "li",
      {},
      button(text, () => reveal(op), { class: op === culprit && "culprit" }),
    );
  };
  const size = counterexample.length;
  const these = size === 1 ? "This operation is" : `These ${count(size)} operations are`;
  const last = size > MOST_LISTED ? ` The last ${MOST_LISTED} are listed.` : "";
  const alone = `${these} ${property ? "the evidence" : "not linearizable, even without the rest"}.${last}`;
  const options = findings.map(({ title }, value) => {
    const text = `Violation ${value + 1} of ${findings.length}: ${title}`;
    return el("option", { value, selected: value === chosen }, text);
  });
  const menu = el("select", { "aria-label": "Violation" }, ...options);
  menu.addEventListener("change", () => choose(Number(menu.value)));
  const [first, ...rest] = paragraphs(data);
  return el(
    "aside",
    { class: "history-panel" },
    findings.length > 1 && menu,
    el(
      "div",
      { class: `history-reason ${data.verdict}` },
      el("h2", {}, first),
      ...rest.map((text) => el("p", {}, text)),
    ),
    ...(data.summary ?? []).map((text) => el("p", { class: "muted" }, text)),
    ...data.notes.map((note) => el("p", { class: "note" }, `Note: ${note}.`)),
    size > 0 && el("h3", {}, "Counterexample"),
    size > 0 && el("p", { class: "muted" }, alone),
    el("ol", {}, ...counterexample.slice(-MOST_LISTED).map(item)),
    ...nemesisList(data),
    el("h3", {}, "How to read it"),
    el("p", { class: "muted" }, BARS, !property && ORDER, findings[chosen]?.cycle?.[0] && CYCLE),
  );
}

/** @param {HistoryData} data */
function nemesisList({ nemesis = [], culprit, completed }) {
  if (nemesis.length === 0) return [];
  const end = (culprit === null ? null : completed[culprit]) ?? 0;
  const before = nemesis.filter(({ rank }) => rank <= end).length;
  const first = Math.max(0, before - MOST_FAULTS / 2);
  const items = nemesis.slice(first, first + MOST_FAULTS).map(({ at, text }) => {
    return el("li", {}, el("span", { class: "muted" }, `line ${count(at)} `), text);
  });
  const part = items.length < nemesis.length && ` (${items.length} of ${count(nemesis.length)})`;
  return [el("h3", {}, "Nemesis", part), el("ul", { class: "history-nemesis" }, ...items)];
}

const BARS =
  "A bar runs from an operation's invocation to its completion, with events evenly spaced. ";
const CYCLE =
  "Each arrow says that one transaction must come before another, so a cycle leaves no order. " +
  "A dashed arrow holds under one order of the writes, and every other order has a cycle too.";
const ORDER =
  "Each operation must take effect at one moment in its bar. One that timed out may do so " +
  "later, or never. The line joins those moments in an order that the model allows.";

/** @param {HistoryData} data */
function paragraphs({ verdict, reason, model, order, property }) {
  const joined = reason.join("\n").replaceAll("\n  or ", "; or ");
  const lines = joined.split("\n").map((line) => line.trim().replace(/([^.:])$/, "$1."));
  if (verdict === "violated") return lines;
  if (verdict === "ok") {
    return [
      order.length
        ? `An order exists that the model ${model} allows.`
        : "No operation breaks the model.",
    ];
  }
  const sentences = lines.map((line) => line.charAt(0).toUpperCase() + line.slice(1));
  return [property ? "It was not decided." : "It may or may not be linearizable.", ...sentences];
}
