// One side of the playground: the viewer over a live run, with its figures and its verdict.

import { button, el, fill } from "../../viewer/web/display/dom.js";
import { count } from "../../viewer/web/display/format.js";
import { Run } from "../../viewer/web/run/run.js";
import { Viewer } from "../../viewer/web/shell/viewer.js";
import { electionTimes } from "./election-times.js";
import { setText } from "./fields.js";
import { inspector } from "./inspector.js";
import { answers, readings } from "./readings.js";
import { TITLES } from "./setup.js";

/** @import { PaneNews, Saved, Side, Update } from "./types.js" */
/** @import { RunInfo } from "../../viewer/web/types.js" */

/**
 * @typedef {{save: () => void, pause: () => void,
 *   onNodeClick: (node: string, isPast: boolean) => void}} Actions
 */

const DIFFERS =
  "It replays, and has this run's seed and faults, but not all of its steps are those shown here.";

export class Pane {
  /** @type {Viewer | undefined} */
  viewer;

  elections = electionTimes([], null);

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
  #time = 0;
  /** @type {ReturnType<typeof inspector> | undefined} */
  #inspector;

  /**
   * @param {Side} side
   * @param {Actions} actions
   */
  constructor({ algorithm, bug }, actions) {
    this.#actions = actions;
    const title = el("h2", { title: bug ?? algorithm }, TITLES[algorithm] ?? algorithm);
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
  show(news, { pace }, view) {
    this.#time = news.time;
    if (news.catchUp) {
      const run = new Run(news.catchUp.info, { live: true, prelude: news.catchUp.prelude });
      this.elections = electionTimes(news.catchUp.prelude, run);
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
        this.#showEnd(news.findings);
      }
    }
    this.#answers.show(news, run.info.violations ?? []);
    setText(this.#steps, `${count(news.count)} steps`);
    setText(this.#hash, news.hash);
    this.#hash.title = `The hash of the trace, if saved now: ${news.hash}`;
  }

  /**
   * Call it once every side has its news, since the bars of all are to one scale.
   * @param {PaneNews} news
   * @param {Update} update
   * @param {Pane[]} all
   */
  showReadings(news, update, all) {
    const longest = Math.max(1, ...all.flatMap((pane) => pane.elections.times));
    this.#readings.show(news, update, this.elections, longest);
  }

  get hasEnded() {
    return this.viewer?.run.info.verdict !== undefined;
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    return this.#inspector?.onKey(event) ?? false;
  }

  /** @param {Saved} saved */
  download({ path, name, hash, steps, verdict, command, differs }) {
    const link = el("a", { href: path, download: name }, "the trace");
    const close = button("Close", () => this.#saved.toggleAttribute("hidden"), { class: "link" });
    fill(
      this.#saved,
      el("p", {}, "Saved ", link, `: ${count(steps)} steps, ${verdict}.`, close),
      el("p", { class: "mono" }, command),
      differs && el("p", {}, DIFFERS),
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
    const onNodeClick = (/** @type {string} */ node) =>
      this.#actions.onNodeClick(node, this.viewer?.playhead.selected !== null);
    this.viewer?.destroy();
    this.viewer = new Viewer(run, { transport: false, panel: false, onNodeClick });
    if (view) this.viewer.show(view);
    this.#inspector = inspector(this.viewer.playhead, this.#actions.pause, () => this.#time);
    fill(this.#stage, this.#inspector.past, this.viewer.element, ...this.#inspector.elements);
  }

  /** @param {Partial<RunInfo>} findings */
  #showEnd({ verdict, violations = [], warnings = [] }) {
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
    if (verdict === "unknown") parts.push(...warnings.map((text) => el("p", {}, text)));
    fill(this.#violations, ...parts).hidden = parts.length === 0;
    this.#violations.classList.toggle("note", verdict === "unknown");
    this.#status.className = `badge ${verdict}`;
    const words = { ok: "✓ ended, ok", violated: "✕ violated", unknown: "? ended, unknown" };
    setText(this.#status, words[verdict ?? "unknown"]);
    playhead.seekStep(violations[0]?.step ?? run.last);
  }
}
