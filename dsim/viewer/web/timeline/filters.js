// Which lanes, steps and messages the timeline shows, and the search through them.

import { button, el, fill } from "../display/dom.js";
import { byName, count } from "../display/format.js";
import { WORLD } from "../run/run.js";
import { countBefore } from "../run/sorted.js";
import { Query } from "./query.js";

/** @import { Playhead } from "../run/playhead.js" */
/** @import { Flight, Step } from "../types.js" */

const TYPING_MS = 150;
const MAX_CHOICES = 2000;

/** A menu of names to tick. */
class Choices {
  /** @type {Set<string>} */
  hidden = new Set();
  /** @type {string[]} */
  #names = [];
  #summary = el("summary");
  #list = el("div", { class: "menu-list" });

  /**
   * @param {string} title
   * @param {() => void} onChange
   */
  constructor(title, onChange) {
    this.title = title;
    this.onChange = onChange;
    this.element = el("details", { class: "menu", name: "filter" }, this.#summary, this.#list);
    this.element.addEventListener("toggle", () => this.#fillList());
    this.#summary.textContent = title;
  }

  /** @param {Set<string>} names */
  offer(names) {
    if (names.size !== this.#names.length) this.#names = [...names].sort(byName);
    this.element.hidden = names.size === 0;
    return this.#names;
  }

  #fillList() {
    const setAll = (/** @type {string[]} */ hidden) => () => {
      this.hidden = new Set(hidden);
      this.#changed();
      this.#fillList();
    };
    const boxes = this.#names.slice(0, MAX_CHOICES).map((name) => {
      const box = el("input", { type: "checkbox", checked: !this.hidden.has(name) });
      box.addEventListener("change", () => {
        if (box.checked) this.hidden.delete(name);
        else this.hidden.add(name);
        this.#changed();
      });
      return el("label", {}, box, name);
    });
    const all = el("div", {}, button("All", setAll([])), button("None", setAll(this.#names)));
    fill(this.#list, all, ...boxes);
  }

  #changed() {
    const shown = `${this.#names.length - this.hidden.size}/${this.#names.length}`;
    this.#summary.textContent = this.hidden.size ? `${this.title} ${shown}` : this.title;
    this.onChange();
  }
}

export class Filters {
  /** Grows whenever something else is to be shown. */
  version = 0;
  /** @type {Set<number> | null} The steps that the search found. */
  found = null;
  search = el("input", {
    type: "search",
    placeholder: "Search steps",
    "aria-label": "Search steps",
  });

  #kindNames = new Set();
  #typeNames = new Set();
  /** @type {number[]} */
  #matches = [];
  #tally = el("span", { class: "muted", role: "status" });
  #lanes = new Choices("Lanes", () => this.#find());
  #kinds = new Choices("Steps", () => this.#find());
  #types = new Choices("Messages", () => this.#find());
  #previous = button("↑", () => this.jump(-1), { "aria-label": "Previous match", hidden: true });
  #next = button("↓", () => this.jump(1), { "aria-label": "Next match", hidden: true });

  /** @param {Playhead} playhead */
  constructor(playhead) {
    this.playhead = playhead;
    this.run = playhead.run;
    const menus = [this.#lanes, this.#kinds, this.#types].map((menu) => menu.element);
    this.controls = [...menus, this.search, this.#previous, this.#next, this.#tally];
    let typing = 0;
    this.search.addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.#find(), TYPING_MS);
    });
    this.search.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      const { step } = this.#find();
      if (this.run.step(step) || (step && this.#matches.length === 0)) playhead.select(step);
      else this.jump(event.shiftKey ? -1 : 1);
      // The page's keys work again, and Enter is one of them.
      if (this.#matches.length > 0) this.search.blur();
    });
    this.run.follow((step) => {
      this.#kindNames.add(step.kind);
      for (const { send } of step.effects) {
        const flight = send === undefined ? undefined : this.run.flight(send);
        if (flight) this.#typeNames.add(flight.type);
      }
    });
  }

  /** Brings the menus and the tally up to date. */
  refresh() {
    this.#kinds.offer(this.#kindNames);
    this.#types.offer(this.#typeNames);
    const total = this.#matches.length;
    const at = countBefore(this.#matches, (step) => step < this.playhead.step);
    const place = this.#matches[at] === this.playhead.step ? `${count(at + 1)} of ` : "";
    const tally = `${place}${count(total)} ${total === 1 ? "match" : "matches"}`;
    this.#tally.textContent = this.found ? tally : "";
    this.#previous.hidden = total === 0;
    this.#next.hidden = total === 0;
  }

  /** The lanes that show, from the top: faults, clients, and then the others. */
  lanes() {
    const { run } = this;
    const names = this.#lanes.offer(run.lanes).filter((name) => !this.#lanes.hidden.has(name));
    const isClient = (/** @type {string} */ name) => run.state.node(name).role === "client";
    const others = names.filter((name) => !isClient(name) && name !== WORLD);
    return [WORLD, ...names.filter(isClient), ...others];
  }

  /** @param {Step} step */
  shows(step) {
    if (this.#kinds.hidden.has(step.kind) || this.#lanes.hidden.has(this.run.rowOf(step)))
      return false;
    const flight = this.#types.hidden.size > 0 && this.run.flightOf(step);
    return !flight || this.showsFlight(flight);
  }

  /** @param {Flight} flight */
  showsFlight(flight) {
    return !this.#types.hidden.has(flight.type);
  }

  #find() {
    const text = this.search.value.trim();
    const query = new Query(this.run, text);
    const steps = text
      ? this.run.steps.filter((each) => this.shows(each) && query.finds(each))
      : [];
    this.#matches = steps.map((step) => step.step);
    this.found = text ? new Set(this.#matches) : null;
    this.version++;
    this.playhead.changed();
    return query;
  }

  /** @param {1 | -1} direction */
  jump(direction) {
    const matches = this.#matches;
    const now = this.playhead.step;
    const target =
      direction > 0
        ? (matches.find((step) => step > now) ?? matches[0])
        : (matches.findLast((step) => step < now) ?? matches.at(-1));
    if (target !== undefined) this.playhead.select(target);
  }
}
