// One side of the playground: the viewer over a live run, with its figures and its verdict.

import { button, el, fill } from "./dom.js";
import { count } from "./format.js";
import { setText } from "./play-fields.js";
import { answers, readings } from "./play-readings.js";
import { TITLES } from "./play-setup.js";
import { Run } from "./run.js";
import { Viewer } from "./viewer.js";

/** @import { PaneNews, Saved, Side } from "./play-types.js" */
/** @import { Violation } from "./types.js" */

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
  #onNodeClick;

  /**
   * @param {Side} side
   * @param {() => void} save
   * @param {(node: string) => void} onNodeClick
   */
  constructor({ algorithm, bug }, save, onNodeClick) {
    this.#onNodeClick = onNodeClick;
    const title = el("h2", {}, TITLES[algorithm] ?? algorithm, bug && el("small", {}, ` with ${bug}`));
    const heading = el("header", {}, title, this.#status, this.#steps, this.#hash);
    heading.append(button("Save trace", save));
    this.#stage.append(this.#answers.element);
    const parts = [this.#saved, this.#violations, this.#readings.element, this.#stage];
    this.element = el("section", { class: "play-pane" }, heading, ...parts);
  }

  /**
   * @param {PaneNews} news
   * @param {PaneNews[]} all
   * @param {string} [view] The tab to open, if the viewer is new.
   */
  show(news, all, view) {
    if (news.recap) {
      const run = new Run(news.recap.info, { live: true, prelude: news.recap.prelude });
      const shown = this.viewer?.shown ?? view;
      run.add(news.steps);
      this.viewer?.destroy();
      const options = { transport: false, panel: false, onNodeClick: this.#onNodeClick };
      this.viewer = new Viewer(run, options);
      if (shown) this.viewer.show(shown);
      this.#stage.prepend(this.viewer.element);
    } else if (news.steps.length > 0) {
      this.viewer?.run.add(news.steps);
    }
    const { run, playhead } = /** @type {Viewer} */ (this.viewer);
    if (run.info.verdict === undefined) {
      playhead.seekTime(news.time);
      if (news.findings) {
        run.update(news.findings);
        this.#showEnd(news.findings.violations ?? []);
      }
    }
    this.#readings.show(news, all);
    this.#answers.show(news.exchanges);
    setText(this.#steps, `${count(news.count)} steps`);
    setText(this.#hash, news.hash);
  }

  /** @param {Saved} saved */
  download({ path, name, hash, steps, verdict }) {
    const link = el("a", { href: path, download: name }, name);
    const close = button("Close", () => fill(this.#saved).toggleAttribute("hidden"), { class: "link" });
    fill(
      this.#saved,
      el("p", {}, "Saved ", link, `: ${count(steps)} steps, ${verdict}. `, close),
      el("p", { class: "mono" }, `dsim replay ${name}`),
      el("p", { class: "mono muted" }, hash),
    ).hidden = false;
    link.click();
  }

  destroy() {
    this.viewer?.destroy();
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
      ...evidence.map((item) => el("p", { class: "play-evidence" }, link(item.step), ` ${item.text}`)),
    ]);
    fill(this.#violations, ...parts).hidden = parts.length === 0;
    this.#status.className = parts.length > 0 ? "badge violated" : "badge";
    setText(this.#status, parts.length > 0 ? "✕ violated" : "ended");
    if (violations.length > 0) playhead.select(violations[0].step);
  }
}
