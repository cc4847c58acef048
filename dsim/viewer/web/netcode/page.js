// The page for a game's own per-frame log. Each frame is a step, and its number is the time.

import { el, fill } from "../display/dom.js";
import { count } from "../display/format.js";
import { Playhead } from "../run/playhead.js";
import { Run } from "../run/run.js";
import { Netcode } from "./netcode.js";

/** @import { Step, Violation } from "../types.js" */

const SIGNS = { ok: "✓", violated: "✕", unknown: "?" };

/**
 * @param {HTMLElement} root
 * @param {{name: string, verdict: keyof typeof SIGNS, violations: Violation[], notes: string[],
 *   focus: number, steps: Step[]}} data
 */
export function start(root, { name, verdict, violations, notes, focus, steps }) {
  const run = new Run({ scenario: name, seed: "", options: {}, models: [], violations });
  run.add(steps);
  const playhead = new Playhead(run);
  const view = new Netcode({ run, playhead, onNodeClick: undefined });
  view.strip.element.hidden = true;
  const slider = el("input", {
    type: "range",
    min: 1,
    max: run.last,
    value: focus,
    "aria-label": "Frame",
  });
  const label = el("b");
  const badge = el("span", { class: `badge ${verdict}` }, `${SIGNS[verdict]} ${verdict}`);
  fill(
    root,
    el("header", { class: "masthead" }, el("h1", {}, name), badge),
    ...violations.map(({ message }) => el("p", { class: "frame-log mono" }, message)),
    ...notes.map((note) => el("p", { class: "note" }, `Note: ${note}.`)),
    view.element,
    el("div", { class: "toolbar frame-slider" }, label, slider),
  );
  playhead.subscribe(() => {
    label.textContent = `Frame ${count(playhead.time)}`;
    view.draw();
  });
  slider.addEventListener("input", () => playhead.seekStep(slider.valueAsNumber));
  playhead.seekStep(focus);
  slider.focus();
}
