// One side of the playground: the viewer over a live run, with its figures and its verdict.

import { button, el, fill } from "../../viewer/web/display/dom.js";
import { count } from "../../viewer/web/display/format.js";
import { Run } from "../../viewer/web/run/run.js";
import { Viewer } from "../../viewer/web/shell/viewer.js";
import { setText } from "./fields.js";
import { inspector } from "./inspector.js";
import { answers, readings } from "./readings.js";
import { TITLES } from "./setup.js";

/** @import { PaneNews, Saved, Side, Update } from "./types.js" */
/** @import { Violation } from "../../viewer/web/types.js" */

/** @typedef {{save: () => void, pause: () => void, onNodeClick: (node: string) => void}} Actions */

export class Pane {
  /** @type {Viewer | undefined} */
  viewer;

  #readings = readings();
  #answers = answers();
  #status = el("span", { class: "badge ok" }, "✓ no violation");
  #steps = el("span", { class: "muted" });
  #hash = el("code", { class: "mono play-hash", "aria-label": "Hash" });
  #violations = el("div", { class: "play-violations", role: "alert", hidden: true });
  #saved = el("div", { class: "play-saved", role: "status", hidden: true });
  #stage = el("div", { class: "play-stage" });
  #actions;
  #wasPaused = false;

  /**
   * @param {Side} side
   * @param {Actions} actions
   */
  constructor({ algorithm, bug }, actions) {
    this.#actions = actions;
    const title = el("h2", { title: bug ?? undefined }, TITLES[algorithm] ?? algorithm);
    if (bug) title.append(el("small", {}, ` ${bug}`));
    const heading = el("header", {}, title, this.#status, this.#steps, this.#hash);
    heading.append(button("Save trace", actions.save));
    const above = [heading, this.#readings.element, this.#violations];
    const below = [this.#answers.element, this.#saved];
    this.element = el("section", { class: "play-pane" }, ...above, this.#stage, ...below);
  }

  /**
   * @param {PaneNews} news
   * @param {Update} update
   * @param {string} [view] The tab to open, if the viewer is new.
   */
  show(news, { panes, pace }, view) {
    if (news.catchUp) {
      const run = new Run(news.catchUp.info, { live: true, prelude: news.catchUp.prelude });
      run.add(news.steps);
      this.#view(run, this.viewer?.shown ?? view);
    } else if (news.steps.length > 0) {
      this.viewer?.run.add(news.steps);
    }
    const { run, playhead } = /** @type {Viewer} */ (this.viewer);
    if (this.#wasPaused && !pace.paused) playhead.deselect();
    this.#wasPaused = pace.paused;
    if (run.info.verdict === undefined) {
      if (playhead.selected === null) playhead.seekTime(news.time);
      if (news.findings) {
        run.update(news.findings);
        this.#showEnd(news.findings.violations ?? []);
      }
    }
    this.#readings.show(news, panes);
    this.#answers.show(news.exchanges);
    setText(this.#steps, `${count(news.count)} steps`);
    setText(this.#hash, news.hash);
    this.#hash.title = `The hash of the trace, if saved now: ${news.hash}`;
  }

  /** @param {Saved} saved */
  download({ path, name, hash, steps, verdict }) {
    const link = el("a", { href: path, download: name }, "the trace");
    const close = button("Close", () => this.#saved.toggleAttribute("hidden"), { class: "link" });
    fill(
      this.#saved,
      el("p", {}, "Saved ", link, `: ${count(steps)} steps, ${verdict}.`, close),
      el("p", { class: "mono" }, `dsim replay ${name}`),
      el("p", { class: "mono muted" }, hash),
    ).hidden = false;
    link.click();
  }

  destroy() {
    this.viewer?.destroy();
  }

  /**
   * @param {Run} run
   * @param {string | undefined} view
   */
  #view(run, view) {
    const { onNodeClick, pause } = this.#actions;
    this.viewer?.destroy();
    this.viewer = new Viewer(run, { transport: false, panel: false, onNodeClick });
    if (view) this.viewer.show(view);
    fill(this.#stage, this.viewer.element, ...inspector(this.viewer.playhead, pause));
  }

  /** @param {Violation[]} violations */
  #showEnd(violations) {
    const { run, playhead } = /** @type {Viewer} */ (this.viewer);
    const link = (/** @type {number} */ step) => {
      const text = `step ${count(step)}`;
      return run.step(step) ? button(text, () => playhead.select(step), { class: "link" }) : text;
    };
    const parts = violations.flatMap(({ property, step, message, evidence }) => [
      el("h3", {}, `Violated: ${property}, at `, link(step)),
      el("p", {}, message),
      ...evidence.map(({ step, text }) =>
        el("p", { class: "play-evidence" }, link(step), ` ${text}`),
      ),
    ]);
    fill(this.#violations, ...parts).hidden = parts.length === 0;
    this.#status.className = parts.length > 0 ? "badge violated" : "badge";
    setText(this.#status, parts.length > 0 ? "✕ violated" : "ended");
    playhead.seekStep(violations[0]?.step ?? run.last);
  }
}
