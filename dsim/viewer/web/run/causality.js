// The steps that could have led to one, as `dsim show --past` has them, and the faults before it.
// A fault acts through what then fails to happen, such as a heartbeat, so no link leads back to it.

import { laneOf, WORLD } from "./run.js";
import { ownerOf } from "./state.js";

/** @import { Run } from "./run.js" */

/**
 * `size` counts the linked steps, and `faults` the faults that no link leads to.
 * @typedef {{has: (step: number) => boolean, size: number, faults: number}} Past
 */

/** @type {WeakMap<Run, {last: number, first: number, past: Past}>} */
const latest = new WeakMap();

/**
 * Every link points back, so one backward sweep finds them all.
 * @param {Run} run
 * @param {number} last
 * @returns {Past}
 */
export function causalPast(run, last) {
  const { first, steps } = run;
  const known = latest.get(run);
  if (known?.last === last && known.first === first) return known.past;
  const wanted = new Uint8Array(Math.max(0, last - first + 1));
  const reached = new Set();
  let size = 0;
  wanted[last - first] = 1;
  for (let index = last - first; index >= 0; index--) {
    const step = steps[index];
    const lane = laneOf(step);
    if (
      wanted[index] ||
      reached.has(lane) ||
      step.effects.some((effect) => reached.has(ownerOf(step, effect)))
    ) {
      wanted[index] = 1;
      if (step.cause >= first) wanted[step.cause - first] = 1;
      if (lane !== WORLD) reached.add(lane);
      size++;
    }
  }
  const unlinked = run.strikes.filter(({ step }) => wanted[step - first] === 0);
  for (const { step } of unlinked) wanted[step - first] = 1;
  const has = (/** @type {number} */ step) =>
    wanted[step - first] === 1 || (step < last && run.step(step)?.kind === "fault-end");
  const past = { has, size, faults: unlinked.length };
  latest.set(run, { last, first, past });
  return past;
}
