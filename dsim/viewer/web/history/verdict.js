// What the check of a history found, in words.

import { button, el } from "../display/dom.js";
import { count } from "../display/format.js";
import { sentence } from "./layout.js";

/** @import { HistoryData } from "./layout.js" */

const MOST_LISTED = 200;
const HEADINGS = { ok: "Linearizable", violated: "Not linearizable", unknown: "Undecided" };
const SIGNS = { ok: "✓", violated: "✕", unknown: "?" };

/** @param {HistoryData} data */
export function verdictBadge({ verdict }) {
  return el("span", { class: `badge ${verdict}` }, `${SIGNS[verdict]} ${HEADINGS[verdict]}`);
}

/** @param {HistoryData} data */
export function verdictLine(data) {
  const text = el("span", {}, paragraphs(data).join(" "));
  return el("div", { class: "history-verdict" }, verdictBadge(data), text);
}

/**
 * @param {HistoryData} data
 * @param {(op: number) => void} reveal
 */
export function verdictPanel(data, reveal) {
  const { counterexample, culprit, unit } = data;
  const item = (/** @type {number} */ op) => {
    const where = el("span", { class: "muted" }, `${unit} ${count(data.invokedAt[op])}`);
    const late = data.status[op] === "o" ? "" : ", timed out";
    const blamed = op === culprit && el("b", {}, " ✕ cannot be placed");
    const text = el(
      "span",
      {},
      where,
      el("span", { class: "mono" }, sentence(data, op), late),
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
  const alone = `${these} not linearizable, even without the rest.${last}`;
  const [first, ...rest] = paragraphs(data);
  return el(
    "aside",
    { class: "history-panel" },
    el(
      "div",
      { class: `history-reason ${data.verdict}` },
      el("h2", {}, first),
      ...rest.map((text) => el("p", {}, text)),
    ),
    ...data.notes.map((note) => el("p", { class: "note" }, `Note: ${note}.`)),
    size > 0 && el("h3", {}, "Counterexample"),
    size > 0 && el("p", { class: "muted" }, alone),
    el("ol", {}, ...counterexample.slice(-MOST_LISTED).map(item)),
    el("h3", {}, "How to read it"),
    el("p", { class: "muted" }, HELP),
  );
}

const HELP =
  "A bar runs from an operation's invocation to its completion, with events evenly spaced. " +
  "Each operation must take effect at one moment in its bar. One that timed out may do so " +
  "later, or never. The line joins those moments in an order that the model allows.";

/** @param {HistoryData} data */
function paragraphs({ verdict, reason, model, order }) {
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
  return ["It may or may not be linearizable.", ...sentences];
}
