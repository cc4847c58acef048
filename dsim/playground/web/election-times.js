// The latest election times of a live run.

import { Elections } from "../../viewer/web/run/elections.js";
import { ClusterState } from "../../viewer/web/run/state.js";

/** @import { Run } from "../../viewer/web/run/run.js" */
/** @import { Step } from "../../viewer/web/types.js" */

export const ELECTIONS_KEPT = 12;

/**
 * @param {Step[]} prelude It lacks the older events of each kind, so only its last election counts.
 * @param {Run | null} run
 */
export function electionTimes(prelude, run) {
  const clock = new Elections(new ClusterState(), 0);
  const won = (/** @type {Step} */ step) => clock.add(step).map((election) => election.value);
  const times = prelude.flatMap(won).slice(-1);
  run?.follow((step) => {
    times.push(...won(step));
    times.splice(0, times.length - ELECTIONS_KEPT);
  });
  return { clock, times };
}
