// What the words in the timeline's search mean.

import { stepNumber, valueText } from "../display/format.js";
import { effectText, stepText } from "../run/describe.js";

/** @import { Run } from "../run/run.js" */
/** @import { Step } from "../types.js" */

/** @typedef {{event?: string, text: string}} Part An effect, a payload or a line of the log. */

const SEARCHED_CHARACTERS = 2000;
const FIELD = /^([^=]+)=(.*)$/;

/** @type {WeakMap<Step, {heading: string, parts: Part[]}>} */
const texts = new WeakMap();

export class Query {
  /**
   * @param {Run} run
   * @param {string} text
   */
  constructor(run, text) {
    this.run = run;
    /** The step that it names by number. */
    this.step = stepNumber(text);
    const words = text.trim().toLowerCase().split(/\s+/);
    const plain = words.filter((word) => !FIELD.test(word));
    this.hasField = plain.length < words.length;
    this.patterns = words.map(patternOf);
    /** In `leader term=3`, the field is that event's. */
    this.event = [...run.eventNames].find((name) => plain.includes(name.toLowerCase()));
  }

  /** @param {Step} step */
  finds(step) {
    if (step.step === this.step) return true;
    const { heading, parts } = textsOf(this.run, step);
    const fit = (/** @type {Part[]} */ some) =>
      this.patterns.every((each) => each.test(heading) || some.some(({ text }) => each.test(text)));
    if (!this.hasField) return fit(parts);
    return parts.some((part) => (!this.event || part.event === this.event) && fit([part]));
  }
}

/**
 * A word may be part of a longer one, but a number is whole, and so are a field's name and value.
 * @param {string} word
 */
function patternOf(word) {
  const escaped = (/** @type {string} */ text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const [, name, value] = FIELD.exec(word) ?? [];
  if (name !== undefined) {
    const end = /\w$/.test(value) ? "(?!\\w|\\.\\d)" : "";
    return new RegExp(`(?<!\\w)${escaped(name)}(?:=|: )"?${escaped(value)}${end}`);
  }
  const start = /^\d/.test(word) ? "(?<!\\d)" : "";
  return new RegExp(`${start}${escaped(word)}${/\d$/.test(word) ? "(?!\\d)" : ""}`);
}

/**
 * @param {Run} run
 * @param {Step} step
 */
function textsOf(run, step) {
  let known = texts.get(step);
  if (!known) {
    const lower = (/** @type {unknown[]} */ ...words) => words.join(" ").toLowerCase();
    /** @type {Part[]} */
    const parts = step.effects.map((effect) => ({
      event: effect.event,
      text: lower(...effectText(effect, SEARCHED_CHARACTERS)),
    }));
    const flight = run.flightOf(step);
    if (flight) parts.push({ text: lower(valueText(flight.payload, SEARCHED_CHARACTERS)) });
    for (const { level, note } of step.notes ?? []) parts.push({ text: lower(level, note) });
    known = { heading: lower(step.kind, step.process, stepText(run, step)), parts };
    texts.set(step, known);
  }
  return known;
}
