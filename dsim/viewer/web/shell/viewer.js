// The tabs, the side panel and the playback bar around one run. A page may hold several.

import { button, el, fill } from "../display/dom.js";
import { Playhead } from "../run/playhead.js";
import { Panel } from "./panel.js";
import { closeMenus, listenForShortcuts } from "./shortcuts.js";
import { Transport } from "./transport.js";
import { viewKinds } from "./views.js";

/** @import { Run } from "../run/run.js" */
/** @import { View } from "../types.js" */

/**
 * @typedef {object} ViewerOptions
 * @property {boolean} [transport] The playback bar and its keys. Leave it out to move the
 *   playhead yourself, with `playhead.seekTime`.
 * @property {boolean} [panel] The side panel, with the verdict and the step's fields.
 * @property {(node: string) => void} [onNodeClick]
 */

export class Viewer {
  /** The id of the tab that shows. */
  shown = "";

  /** @type {Map<string, {view: View, tab: HTMLButtonElement}>} */
  #views = new Map();
  #tabs = el("div", { class: "tabs", role: "tablist" });
  #stage = el("div", { class: "stage", role: "tabpanel" });
  /** @type {View[]} */
  #parts = [];
  #ended = new AbortController();
  #frame = 0;

  /**
   * Put `element` in the page. It fills a parent that is a flex or grid container.
   * @param {Run} run
   * @param {ViewerOptions} [options]
   */
  constructor(run, { transport = true, panel = true, onNodeClick } = {}) {
    this.run = run;
    this.playhead = new Playhead(run);
    this.context = { run, playhead: this.playhead, onNodeClick };
    /** The row of tabs, which has room for more on its right. */
    this.bar = el("div", { class: "tab-bar" }, this.#tabs);
    const main = el("div", { class: "viewer-main" }, this.bar, this.#stage);
    this.element = el("div", { class: "viewer" }, main);
    if (transport) this.#addPart(main, new Transport(this.playhead));
    if (panel) this.#addPart(this.element, new Panel(this.playhead));
    const redraw = () => this.redraw();
    const { signal } = this.#ended;
    const resizing = new ResizeObserver(redraw);
    resizing.observe(this.#stage);
    const unsubscribe = run.subscribe(redraw);
    this.playhead.subscribe(redraw);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw, { signal });
    if (transport) listenForShortcuts((event) => this.#onKey(event), signal);
    addEventListener("pointerdown", ({ target }) => closeMenus(target), { signal });
    // A button that kept the focus after a click would take Space away from playback.
    this.element.addEventListener("mousedown", (event) => {
      if (!(event.target instanceof Element && event.target.closest("button"))) return;
      event.preventDefault();
      if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    });
    // On a phone the story is above the picture, where a link would seem to do nothing.
    this.element.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest(".panel-verdict .link"))
        main.scrollIntoView({ block: "nearest" });
    });
    signal.addEventListener("abort", () => {
      resizing.disconnect();
      unsubscribe();
    });
    this.#addViews();
  }

  /** @param {string} id */
  show(id) {
    const chosen = this.#views.get(id);
    if (!chosen || id === this.shown) return;
    this.shown = id;
    for (const each of this.#views.values()) each.tab.ariaSelected = String(each === chosen);
    fill(this.#stage, chosen.view.element);
    this.playhead.changed();
  }

  redraw() {
    if (this.#ended.signal.aborted) return;
    this.#frame ||= requestAnimationFrame(() => {
      this.#addViews();
      this.#frame = 0;
      this.#views.get(this.shown)?.view.draw();
      for (const part of this.#parts) part.draw();
    });
  }

  destroy() {
    this.#ended.abort();
    this.playhead.pause();
    cancelAnimationFrame(this.#frame);
    this.element.remove();
  }

  /**
   * @param {HTMLElement} parent
   * @param {View} part
   */
  #addPart(parent, part) {
    this.#parts.push(part);
    parent.append(part.element);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const tab = this.#tabs.children[Number(event.key) - 1];
    const listeners = [this.#views.get(this.shown)?.view, ...this.#parts];
    if (!(tab instanceof HTMLElement)) return listeners.some((each) => each?.onKey?.(event));
    tab.click();
    return true;
  }

  #addViews() {
    const fresh = viewKinds().filter((kind) => !this.#views.has(kind.id) && kind.applies(this.run));
    if (fresh.length === 0) return;
    for (const { id, title, create } of fresh) {
      const tab = button(title, () => this.show(id), { role: "tab", "aria-selected": "false" });
      this.#views.set(id, { view: create(this.context), tab });
    }
    fill(this.#tabs, ...viewKinds().map((kind) => this.#views.get(kind.id)?.tab));
    if (!this.shown)
      this.show((fresh.findLast((kind) => kind.opensFirst?.(this.run)) ?? fresh[0]).id);
  }
}
