// The Histories tab of a trace's page.

import { el } from "../display/dom.js";
import { countBefore } from "../run/sorted.js";
import { registerView } from "../shell/views.js";
import { HistoryBoard } from "./board.js";
import { cycleFigure } from "./cycle.js";
import { verdictLine } from "./verdict.js";

/** @import { HistoryData } from "./layout.js" */
/** @import { View, ViewContext } from "../types.js" */

/**
 * @param {ViewContext} context
 * @returns {View}
 */
function create({ run, playhead }) {
  const data = /** @type {HistoryData} */ (run.info.extras?.history);
  const board = new HistoryBoard(
    data,
    () => playhead.changed(),
    (step) => playhead.select(step),
  );
  const notes = data.notes.map((note) => el("p", { class: "note" }, `Note: ${note}.`));
  const cycle = cycleFigure(data.findings?.[0], (op) => board.reveal(op));
  return {
    element: el("div", { class: "history-tab" }, verdictLine(data), ...notes, cycle, board.element),
    draw() {
      const { scene } = board;
      const isFirst = scene.step === undefined;
      if (scene.step !== playhead.step && !(isFirst && data.culprit !== null)) {
        board.bringIntoSight(countBefore(scene.layout.positions, (step) => step <= playhead.step));
      }
      scene.step = playhead.step;
      board.draw();
    },
    onKey: (event) => board.onKey(event),
  };
}

registerView({
  id: "history",
  title: "History",
  order: 40,
  applies: (run) => Boolean(run.info.extras?.history),
  opensFirst: (run) =>
    run.info.violations?.[0]?.property === "linearizability" ||
    Boolean(/** @type {HistoryData | undefined} */ (run.info.extras?.history)?.findings),
  create,
});
