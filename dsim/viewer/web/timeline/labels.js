// A few words above the timeline's steps, where there is room for them.

import { write } from "../display/canvas.js";
import { nameText } from "../display/format.js";
import { faultText, isOperation, operationText, turnText } from "../run/describe.js";
import { httpText } from "../run/payloads.js";
import { isOfThread } from "../run/run.js";
import { noteText, systemText } from "../run/system.js";
import { GUTTER } from "./frame.js";

/** @import { Sheet } from "../display/canvas.js" */
/** @import { Run } from "../run/run.js" */
/** @import { Scene } from "./drawing.js" */
/** @import { Effect, Step } from "../types.js" */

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
 * A thread's waits get the room that is left.
 * @param {Sheet} sheet
 * @param {Scene} scene
 * @param {Step[]} steps
 */
export function drawLabels({ pen, colors, width }, { run, frame, filters, past }, steps) {
  if (frame.laneHeight < 36) return;
  /** @type {Map<string, {x: number, half: number}[]>} */
  const taken = new Map();
  const labels = steps.toReversed().map((step) => ({ step, text: labelOf(run, step) ?? "" }));
  labels.sort((a, b) => Number(a.text.startsWith("waits ")) - Number(b.text.startsWith("waits ")));
  for (const { step, text } of labels) {
    const lane = run.rowOf(step);
    const y = frame.yOf(lane);
    if (y === undefined || !text || !filters.shows(step)) continue;
    const half = Math.min(140, text.length * 6.2) / 2;
    const x = Math.min(frame.xOf(step), width - half - 4);
    const others = taken.get(lane) ?? [];
    const isCovered = others.some((other) => Math.abs(other.x - x) < other.half + half + 4);
    if (isCovered || x - half < GUTTER) continue;
    const color = past && !past.has(step.step) ? colors.muted : colors.text;
    write(pen, text, x, y - 19, {
      color,
      size: 11,
      align: "center",
      most: 140,
      halo: colors.panel,
    });
    taken.set(lane, [...others, { x, half }]);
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
  const effect = labelled.findLast((each) => !isOfThread(each));
  const http = step.effects.map(({ payload }) => httpText(payload)).find(Boolean);
  if (!effect) return http ?? turnLabel(step, labelled.at(-1));
  const words = systemText(effect);
  if (words) return http ?? words;
  const outcome = effect.event === "invoke" ? "" : `${effect.event}: `;
  if (isOperation(effect)) return outcome + operationText(effect);
  return effect.index === undefined ? effect.event : `${effect.event} ${nameText(effect.index)}`;
}

/**
 * A lost turn may be the cause of a race. What a step printed says more than how it then waited.
 * @param {Step} step
 * @param {Effect | undefined} turn
 */
function turnLabel({ notes }, turn) {
  if (turn?.preempted) return turnText(turn).replace("loses its turn before it can", "yet to");
  const printed = notes?.findLast(({ level }) => level === "stdout" || level === "stderr");
  if (printed) return `“${noteText(printed)[1].trim()}”`;
  return turn ? turnText(turn) : "";
}
