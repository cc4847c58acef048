// The page for a trace file.

import { button, el, fill } from "../display/dom.js";
import { count, fieldsText, stepNumber } from "../display/format.js";
import { Run } from "../run/run.js";
import { listenForShortcuts } from "./shortcuts.js";
import { Viewer } from "./viewer.js";

/** @import { RunInfo, Step } from "../types.js" */

const VERDICTS = { ok: "✓ ok", violated: "✕ violated", unknown: "? unknown" };
const KEYS = [
  ["Space", "Play or pause"],
  ["← →", "One step, or ten with Shift"],
  ["Home End", "The first or the last step"],
  ["[ ]", "Slower or faster"],
  ["V", "The violation"],
  ["G", "Go to a step by its number"],
  ["1 2 3 …", "The tabs"],
  ["+ − 0", "Zoom the timeline, or fit it"],
  ["/", "Search the timeline"],
  ["Esc", "Leave a field or a menu, or put out the causal past"],
];
// Browsers limit how often a page may rewrite its address.
const ADDRESS_MS = 250;
const AROUND_STEPS = 1000;
// In a notebook's frame, the page has no address of its own.
const IS_EMBEDDED = location.protocol === "about:";

/**
 * @param {HTMLElement} root
 * @param {{info: RunInfo, prelude: Step[], packed: string}} data
 */
export async function start(root, { info, prelude, packed }) {
  const run = new Run(info, { prelude });
  run.add(await unpacked(packed));
  const viewer = new Viewer(run);
  const notes = (info.notes ?? []).map((text) => el("p", { class: "note" }, text));
  fill(root, masthead(viewer), ...notes, missingNote(viewer), viewer.element);
  const violation = info.violations?.[0];
  if (violation && run.step(violation.step)) viewer.playhead.select(violation.step);
  if (!IS_EMBEDDED) keepAddress(viewer);
}

/** @param {Viewer} viewer */
function masthead(viewer) {
  const { scenario, seed, options, verdict = "unknown" } = viewer.run.info;
  const given = Object.entries(options).filter(([, value]) => value !== null && value !== false);
  const rows = given.map(([name, value]) =>
    el("div", { class: "mono" }, fieldsText({ [name]: value }, [])),
  );
  const keys = KEYS.map(([key, does]) => el("div", {}, el("kbd", {}, key), does));
  const copy = button("Copy link to step", async () => {
    history.replaceState(null, "", fragment(viewer));
    try {
      await navigator.clipboard.writeText(location.href);
      copy.textContent = "✓ Copied";
    } catch {
      copy.textContent = "The link is in the address bar";
    }
    setTimeout(() => fill(copy, "Copy link to step"), 2000);
  });
  const bug = typeof options.bug === "string" && options.bug ? ` · bug ${options.bug}` : "";
  return el(
    "header",
    { class: "masthead" },
    el("h1", {}, scenario),
    el("span", { class: `badge ${verdict}` }, VERDICTS[verdict]),
    el("span", { class: "muted run-options" }, `seed ${seed}${bug}`),
    stepField(viewer),
    rows.length > 0 && menu("Options", rows),
    menu("Keys", keys),
    !IS_EMBEDDED && copy,
  );
}

/** @param {Viewer} viewer */
function stepField({ playhead }) {
  const name = "Go to step";
  const field = el("input", {
    type: "text",
    class: "go-to-step",
    inputmode: "numeric",
    placeholder: name,
    "aria-label": name,
  });
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !field.value) return;
    playhead.select(stepNumber(field.value));
    field.value = "";
    field.blur();
  });
  listenForShortcuts(({ key }) => {
    if (key === "g") field.focus();
    return key === "g";
  });
  return field;
}

/**
 * Says so whenever a link, a key or the user asks for a step that the page does not hold.
 * @param {Viewer} viewer
 */
function missingNote({ run, playhead }) {
  const note = el("div", { role: "alert" });
  const total = run.info.total ?? run.last;
  const reason = (/** @type {number} */ step) => {
    if (Number.isNaN(step)) return "That is not a step's number.";
    if (step < 1 || step > total)
      return `There is no step ${count(step)}: the trace has steps 1 to ${count(total)}.`;
    const around = `${Math.max(1, step - AROUND_STEPS)}..${Math.min(total, step + AROUND_STEPS)}`;
    const held = `which holds steps ${count(run.first)} to ${count(run.last)}`;
    return `Step ${count(step)} is not in this page, ${held}. dsim view --steps ${around} shows it.`;
  };
  playhead.subscribe(() => {
    const { missing, step } = playhead;
    const text = missing === null ? "" : `${reason(missing)} This is step ${count(step)}.`;
    if (text !== note.textContent) fill(note, text && el("p", { class: "note" }, text));
  });
  return note;
}

/**
 * @param {string} title
 * @param {HTMLElement[]} rows
 */
function menu(title, rows) {
  const list = el("div", { class: "menu-list" }, ...rows);
  return el("details", { class: "menu keys" }, el("summary", {}, title), list);
}

/** @param {Viewer} viewer */
function fragment({ playhead, shown }) {
  return `#step=${playhead.step}&view=${shown}`;
}

/**
 * Follows the address's fragment, and writes it whenever the playhead comes to rest.
 * @param {Viewer} viewer
 */
function keepAddress(viewer) {
  let pending = 0;
  const read = () => {
    const asked = new URLSearchParams(location.hash.slice(1));
    const step = asked.get("step");
    if (step !== null) viewer.playhead.select(stepNumber(step));
    viewer.show(asked.get("view") ?? "");
  };
  read();
  addEventListener("hashchange", read);
  viewer.playhead.subscribe(() => {
    clearTimeout(pending);
    // The address of a missing step stays, since it works on a page with a wider window.
    if (viewer.playhead.missing !== null) return;
    pending = setTimeout(() => history.replaceState(null, "", fragment(viewer)), ADDRESS_MS);
  });
}

/**
 * @param {string} packed
 * @returns {Promise<Step[]>}
 */
function unpacked(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}
