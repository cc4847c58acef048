// The steps that could have led to one, as `dsim show --past` has them.

import { laneOf, WORLD } from "./run.js";
import { ownerOf } from "./state.js";

/** @import { Run } from "./run.js" */

/** @typedef {{has: (step: number) => boolean, size: number}} Past */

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
  const past = { has: (/** @type {number} */ step) => wanted[step - first] === 1, size };
  latest.set(run, { last, first, past });
  return past;
}
