// The page for a history that has no trace, such as Jepsen's.

import { el, fill } from "../display/dom.js";
import { listenForShortcuts } from "../shell/shortcuts.js";
import { HistoryBoard } from "./board.js";
import { cycleFigure } from "./cycle.js";
import { verdictBadge, verdictPanel } from "./verdict.js";

/** @import { HistoryData } from "./layout.js" */

/**
 * @param {HTMLElement} root
 * @param {{name: string, history: HistoryData}} data
 */
export function start(root, { name, history }) {
  let frame = 0;
  /** @type {HistoryBoard} */
  let board;
  const redraw = () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => board.draw());
  };
  const resizes = new ResizeObserver(redraw);
  const model = history.model && `model ${history.model}${history.inferred ? ", inferred" : ""}`;
  const about = el("span", { class: "muted" }, [history.extent, model].filter(Boolean).join(" · "));
  const show = (/** @type {number} */ chosen) => {
    const finding = history.findings?.[chosen];
    // The order that was found leads up to the first violation only.
    const data = { ...history, ...finding, order: chosen === 0 ? history.order : [] };
    board = new HistoryBoard(data, redraw);
    const reveal = (/** @type {number} */ op) => board.reveal(op);
    const pictures = el("div", { class: "history" }, cycleFigure(finding, reveal), board.element);
    fill(
      root,
      el("header", { class: "masthead" }, el("h1", {}, name), verdictBadge(history), about),
      el("main", { class: "history-page" }, pictures, verdictPanel(data, reveal, chosen, show)),
    );
    board.draw();
    resizes.disconnect();
    resizes.observe(board.element);
  };
  show(0);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  listenForShortcuts((event) => board.onKey(event));
}
