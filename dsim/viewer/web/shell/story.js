// What led to a violation: the faults that struck before it, and the step in which it went wrong.

import { el } from "../display/dom.js";
import { count } from "../display/format.js";
import { stepText, strikeText } from "../run/describe.js";
import { percent } from "../timeline/likelihood.js";

/** @import { Run } from "../run/run.js" */
/** @import { Curve } from "../timeline/likelihood.js" */
/** @import { Step, Violation } from "../types.js" */

/** @typedef {(step: number) => HTMLElement} Link */

// More would push the violation off a laptop's screen.
const FAULTS_SHOWN = 6;
const FAULTS_FOLDED = 500;

/**
 * @param {Run} run
 * @param {Violation} violation
 * @param {Link} link
 */
export function story(run, violation, link) {
  const parts = [...faults(run, violation, link), ...turningStep(run, link)];
  return parts.length > 0 && el("section", { class: "story", "aria-label": "Story" }, ...parts);
}

/**
 * @param {Run} run
 * @param {Violation} violation
 * @param {Link} link
 */
function faults(run, violation, link) {
  const struck = run.strikes.filter(({ step }) => step <= violation.step);
  const unseen = violation.step > run.last;
  if (struck.length === 0) return [];
  const list = (/** @type {Step[]} */ steps) =>
    el(
      "ul",
      { class: "story-steps" },
      ...steps.map((step) => row(step.step, strikeText(run, step), link)),
    );
  const earlier = struck.slice(0, -FAULTS_SHOWN);
  const listed = earlier.slice(-FAULTS_FOLDED);
  const some = listed.length < earlier.length ? `The last ${FAULTS_FOLDED} of ` : "";
  const summary = el("summary", {}, `${some}${count(earlier.length)} earlier`);
  const extent = unseen ? `up to step ${count(run.last)}, where this page ends` : "before it broke";
  return [
    el("p", { class: "eyebrow" }, `Faults ${extent}`),
    earlier.length > 0 && el("details", {}, summary, list(listed)),
    list(struck.slice(-FAULTS_SHOWN)),
  ];
}

/**
 * @param {Run} run
 * @param {Link} link
 */
function turningStep(run, link) {
  const { likelihood, unexplained } = run.info.extras ?? {};
  const curve = /** @type {Curve | undefined} */ (likelihood);
  const heading = el("p", { class: "eyebrow" }, "Where it went wrong");
  const remark = (/** @type {string} */ text) => el("p", { class: "muted" }, text);
  const advice = typeof unexplained === "string" && remark(unexplained);
  if (!curve) return advice ? [heading, advice] : [];
  const [jump] = curve.jumps;
  if (curve.finding === "certain")
    return [heading, remark("Every seed that was tried fails too, so no one step is to blame.")];
  if (curve.finding === "gradual")
    return [heading, remark("No step stands out: none raised the chance of the violation much.")];
  if (curve.finding === "unsure" || !jump)
    return [heading, advice || remark("The budget ran out before any step stood out.")];
  const step = run.step(jump.step);
  const rise = `from ${percent(jump.share_before)} to ${percent(jump.share)}`;
  const text = `${step ? `${stepText(run, step)}. ` : ""}The chance of the violation rose ${rise}.`;
  return [heading, el("ul", { class: "story-steps turning" }, row(jump.step, text, link))];
}

/**
 * @param {number} step
 * @param {string} text
 * @param {Link} link
 */
function row(step, text, link) {
  return el("li", { "data-step": step }, link(step), el("span", {}, text));
}
