// The page for a history that has no trace, such as Jepsen's.

import { el, fill } from "../display/dom.js";
import { HistoryBoard } from "./board.js";
import { verdictBadge, verdictPanel } from "./verdict.js";

/** @import { HistoryData } from "./layout.js" */

/**
 * @param {HTMLElement} root
 * @param {{name: string, history: HistoryData}} data
 */
export function start(root, { name, history }) {
  let frame = 0;
  const redraw = () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => board.draw());
  };
  const board = new HistoryBoard(history, redraw);
  const model = history.model && `model ${history.model}${history.inferred ? ", inferred" : ""}`;
  const about = el("span", { class: "muted" }, [history.extent, model].filter(Boolean).join(" · "));
  const panel = verdictPanel(history, (op) => board.reveal(op));
  fill(
    root,
    el("header", { class: "masthead" }, el("h1", {}, name), verdictBadge(history), about),
    el("main", { class: "history-page" }, board.element, panel),
  );
  board.draw();
  new ResizeObserver(redraw).observe(board.element);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  addEventListener("keydown", (event) => {
    const isOurs = !(event.ctrlKey || event.metaKey || event.target instanceof HTMLSelectElement);
    if (isOurs && board.onKey(event)) event.preventDefault();
  });
}
