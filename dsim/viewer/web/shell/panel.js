// The side panel: the verdict with its evidence, and the fields of the step at the playhead.

import { button, el, fill } from "../display/dom.js";
import { count, nameText } from "../display/format.js";
import { causalPast } from "../run/causality.js";
import { effectText, stepText } from "../run/describe.js";
import { payloadText } from "../run/payloads.js";
import { noteText } from "../run/system.js";
import { story } from "./story.js";

/** @import { Past } from "../run/causality.js" */
/** @import { Playhead } from "../run/playhead.js" */
/** @import { RunInfo, Step, Violation } from "../types.js" */

const MAX_EFFECTS = 100;
const MAX_CHARACTERS = 4000;
const MAX_MESSAGE_LINES = 12;

export class Panel {
  #verdict = el("div", { class: "panel-verdict" });
  #step = el("section", { class: "step", "aria-label": "Step" });
  /** @type {RunInfo | undefined} */
  #info;
  #shows = "";
  element = el("aside", { class: "panel" }, this.#verdict, this.#step);

  /** @param {Playhead} playhead */
  constructor(playhead) {
    this.playhead = playhead;
    this.run = playhead.run;
  }

  draw() {
    const { run, playhead } = this;
    if (this.#info !== run.info) {
      this.#info = run.info;
      const { violations = [], warnings = [] } = run.info;
      fill(
        this.#verdict,
        violations[0] && !run.live && story(run, violations[0], (step) => this.#link(step)),
        ...violations.map((violation) => this.#violation(violation)),
        violations.length === 0 && this.#checked(),
        warnings.length > 0 &&
          el(
            "section",
            {},
            ...warnings.map((text) => el("p", { class: "muted" }, `Note: ${text}`)),
          ),
      );
    }
    const step = run.step(playhead.step);
    const shows = `${step?.step} ${playhead.selected}`;
    if (!step || shows === this.#shows) return;
    this.#shows = shows;
    fill(this.#step, ...this.#fields(step));
    for (const row of this.#verdict.querySelectorAll("li")) {
      row.ariaCurrent = String(row.dataset.step === String(step.step));
    }
  }

  /**
   * @param {number} number
   * @param {string} [label]
   */
  #link(number, label = `step ${count(number)}`) {
    if (this.run.live && !this.run.step(number))
      return el("span", { title: "Not in this page" }, label);
    return button(label, () => this.playhead.select(number), { class: "link" });
  }

  /** @param {Violation} violation */
  #violation({ property, step, message, evidence, recorded, traceback }) {
    const [lead, ...rest] = message.split("\n");
    const more = rest.splice(MAX_MESSAGE_LINES);
    const lines = evidence.map((each) =>
      el(
        "li",
        { "data-step": each.step },
        this.#link(each.step),
        el("span", {}, each.text.replace(/\s*<--$/, " ◀")),
      ),
    );
    return el(
      "section",
      { class: "violation" },
      el("p", { class: "eyebrow" }, "✕ Violated at ", this.#link(step)),
      el("h2", {}, property),
      el("p", { class: "lead" }, lead),
      ...rest.map((text) => el("p", {}, text)),
      more.length > 0 && folded("More", more.join("\n")),
      lines.length > 0 && el("ul", { class: "evidence" }, ...lines),
      traceback && folded("Traceback", traceback),
      recorded &&
        el(
          "p",
          { class: "muted" },
          "Shown as recorded. To confirm it, run dsim replay on the trace.",
        ),
    );
  }

  #checked() {
    const { verdict, checked = [] } = this.run.info;
    if (!verdict) return null;
    const nothing = checked.length === 0 ? "No property was checked" : "No violation found";
    return el(
      "section",
      {},
      el("h2", {}, verdict === "ok" ? nothing : "The verdict is unknown"),
      checked.length > 0 && el("p", { class: "muted" }, `Checked: ${checked.join(", ")}.`),
    );
  }

  /** @param {Step} step */
  #fields(step) {
    const { run, playhead } = this;
    const { step: number, time, cause, effects, notes = [], ...own } = step;
    const flight = run.flightOf(step);
    const rows = Object.entries(own).flatMap(([name, value]) => [
      el("dt", {}, name),
      el("dd", {}, nameText(value)),
    ]);
    if (cause) rows.push(el("dt", {}, "cause"), el("dd", {}, this.#link(cause)));
    if (flight) {
      rows.push(el("dt", {}, "in flight"), el("dd", {}, run.timeText(time - flight.sent.time)));
      const payload = payloadText(flight.payload, MAX_CHARACTERS);
      rows.push(el("dt", {}, "payload"), el("dd", { class: "mono" }, payload));
    }
    const items = effects.slice(0, MAX_EFFECTS).map((effect) => {
      const [heading, details] = effectText(effect, MAX_CHARACTERS);
      const sends = effect.event === undefined && effect.send !== undefined;
      const end = sends ? run.flight(effect.send ?? 0)?.ended : null;
      const fate = end && this.#link(end.step, end.kind === "drop" ? "dropped" : "arrives");
      const title = el("div", {}, el("strong", {}, heading), fate);
      return el("li", {}, title, el("span", { class: "mono muted" }, details));
    });
    if (effects.length > MAX_EFFECTS)
      items.push(el("li", {}, `and ${count(effects.length - MAX_EFFECTS)} more`));
    const logged = notes
      .map(noteText)
      .map(([from, text]) => el("li", {}, el("div", {}, from), el("pre", { class: "mono" }, text)));
    const lit = playhead.selected === number;
    const toggle = () => (lit ? playhead.deselect() : playhead.select(number));
    const past = lit ? pastText(causalPast(run, number)) : "Causal past";
    return [
      el("p", { class: "eyebrow" }, `Step ${count(number)} · ${run.timeText(time)}`),
      el("h2", {}, stepText(run, step)),
      el("dl", {}, ...rows),
      logged.length > 0 && el("ul", { class: "effects logged", "aria-label": "Log" }, ...logged),
      items.length > 0 && el("ul", { class: "effects" }, ...items),
      button(past, toggle, { "aria-pressed": String(lit), title: "Lights up in the timeline" }),
    ];
  }
}

/** @param {Past} past */
function pastText({ size, faults }) {
  const others = faults ? ` and ${count(faults)} ${faults === 1 ? "fault" : "faults"}` : "";
  return `Causal past: ${count(size)} steps${others}`;
}

/**
 * @param {string} title
 * @param {string} text
 */
function folded(title, text) {
  return el("details", {}, el("summary", {}, title), el("pre", { class: "mono" }, text));
}
