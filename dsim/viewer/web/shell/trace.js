// The page for a trace file.

import { button, el, fill } from "../display/dom.js";
import { fieldsText } from "../display/format.js";
import { Run } from "../run/run.js";
import { Viewer } from "./viewer.js";

/** @import { RunInfo, Step } from "../types.js" */

const VERDICTS = { ok: "✓ ok", violated: "✕ violated", unknown: "? unknown" };
const KEYS = [
  ["Space", "Play or pause"],
  ["← →", "One step, or ten with Shift"],
  ["Home End", "The first or the last step"],
  ["[ ]", "Slower or faster"],
  ["V", "The violation"],
  ["1 2 3 …", "The tabs"],
  ["+ − 0", "Zoom the timeline, or fit it"],
  ["/", "Search the timeline"],
  ["Esc", "Put out the causal past"],
];
// Browsers limit how often a page may rewrite its address.
const ADDRESS_MS = 250;

/**
 * @param {HTMLElement} root
 * @param {{info: RunInfo, prelude: Step[], packed: string}} data
 */
export async function start(root, { info, prelude, packed }) {
  const run = new Run(info, { prelude });
  run.add(await unpacked(packed));
  const viewer = new Viewer(run);
  const notes = (info.notes ?? []).map((text) => el("p", { class: "note" }, text));
  fill(root, masthead(viewer), ...notes, viewer.element);
  const violation = info.violations?.[0];
  if (violation && run.step(violation.step)) viewer.playhead.select(violation.step);
  keepAddress(viewer);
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
    rows.length > 0 && menu("Options", rows),
    menu("Keys", keys),
    copy,
  );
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
    const step = Number(asked.get("step"));
    if (Number.isInteger(step) && step > 0) viewer.playhead.select(step);
    viewer.show(asked.get("view") ?? "");
  };
  read();
  addEventListener("hashchange", read);
  viewer.playhead.subscribe(() => {
    clearTimeout(pending);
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
