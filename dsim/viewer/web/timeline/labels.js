// A few words above the timeline's steps, where there is room for them.

import { write } from "../display/canvas.js";
import { nameText } from "../display/format.js";
import { faultText, isOperation, operationText, turnText } from "../run/describe.js";
import { isOfThread } from "../run/run.js";
import { GUTTER } from "./frame.js";

/** @import { Sheet } from "../display/canvas.js" */
/** @import { Run } from "../run/run.js" */
/** @import { Scene } from "./drawing.js" */
/** @import { Step } from "../types.js" */

// The bands on the lanes already tell of these, or they happen too often to be worth a label.
const UNLABELLED = [
  "follower",
  "candidate",
  "leader",
  "crash",
  "pause",
  "resume",
  "quorum",
  "apply",
  "calm",
];

/**
 * Later steps are labelled first, since a run is read back from what went wrong.
 * @param {Sheet} sheet
 * @param {Scene} scene
 * @param {Step[]} steps
 */
export function drawLabels({ pen, colors, width }, { run, frame, filters, past }, steps) {
  if (frame.laneHeight < 36) return;
  /** @type {Map<string, number>} */
  const freeTo = new Map();
  for (const step of steps.toReversed()) {
    const lane = run.rowOf(step);
    const y = frame.yOf(lane);
    const text = labelOf(run, step);
    if (y === undefined || !text || !filters.shows(step)) continue;
    const half = Math.min(140, text.length * 6.2) / 2;
    const x = Math.min(frame.xOf(step), width - half - 4);
    if (x + half > (freeTo.get(lane) ?? width) || x - half < GUTTER) continue;
    const color = past && !past.has(step.step) ? colors.muted : colors.text;
    write(pen, text, x, y - 19, {
      color,
      size: 11,
      align: "center",
      most: 140,
      halo: colors.panel,
    });
    freeTo.set(lane, x - half - 4);
  }
}

/**
 * @param {Run} run
 * @param {Step} step
 */
function labelOf(run, step) {
  if (step.fault) {
    const hasBand = run.spans.faults.some((span) => span.struck === step.step);
    return step.kind === "fault" && !hasBand ? faultText(run, step.fault) : "";
  }
  const labelled = step.effects.filter(({ event }) => event && !UNLABELLED.includes(event));
  const effect = labelled.findLast((each) => !isOfThread(each)) ?? labelled.at(-1);
  if (!effect) return "";
  if (isOfThread(effect)) return turnText(effect).replace("loses its turn before it can", "yet to");
  const outcome = effect.event === "invoke" ? "" : `${effect.event}: `;
  if (isOperation(effect)) return outcome + operationText(effect);
  return effect.index === undefined ? effect.event : `${effect.event} ${nameText(effect.index)}`;
}
