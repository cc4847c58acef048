// The form that starts a new run.

import { el } from "../../viewer/web/display/dom.js";
import { labelled, onSubmit, withOptions } from "./fields.js";

/** @import { Ask, Choices, Side, Update } from "./types.js" */

/** @type {Record<string, string>} */
export const TITLES = { raft: "Raft", paxos: "Paxos", multipaxos: "Multi-Paxos" };

const NUMBERS = /** @type {const} */ ([
  ["seed", "Seed", ""],
  ["nodes", "Nodes", ""],
  ["clients", "Clients", ""],
  ["interval_ms", "A command every", "ms"],
]);

/**
 * @param {Choices} choices
 * @param {Ask} ask
 */
export function setupForm({ bugs, ranges }, ask) {
  const sides = [sideFields(bugs, "Algorithm", []), sideFields(bugs, "Beside", [["", "nothing"]])];
  const numbers = NUMBERS.map(([name, title, unit]) => {
    const [min, max] = ranges[name];
    const input = el("input", { type: "number", name, min, max, step: 1, required: true });
    return { name, input, element: labelled(title, input, unit) };
  });
  const start = el("button", { type: "submit" }, "New run");
  const fields = [...sides, ...numbers].map((field) => field.element);
  const options = el("span", { class: "play-field mono" });
  const element = el("form", { class: "play-setup" }, ...fields, options, start);
  let run = 0;
  let profile = "";
  element.addEventListener("input", () => start.classList.add("primary"));
  onSubmit(element, () => {
    const given = numbers.map(({ name, input }) => [name, input.valueAsNumber]);
    const chosen = sides.map((side) => side.read()).filter((side) => side.algorithm);
    ask({ type: "start", sides: chosen, profile, ...Object.fromEntries(given) });
  });

  /** @param {Update} update */
  function show(update) {
    profile = update.profile ?? update.setup.profile;
    if (update.over) start.classList.add("primary");
    if (update.run === run) return;
    run = update.run;
    start.classList.toggle("primary", update.over);
    for (const [number, side] of sides.entries()) side.show(update.setup.sides[number]);
    for (const { name, input } of numbers) input.valueAsNumber = update.setup[name];
    // The command line has fixed all of the user's own scenario but the seed.
    const seed = numbers.find(({ name }) => name === "seed")?.element;
    for (const field of fields) field.hidden = update.own !== null && field !== seed;
    const given = Object.entries(update.own?.options ?? {});
    options.textContent = given.map(([name, value]) => `${name}=${value}`).join(" ");
    options.hidden = given.length === 0;
  }
  return { element, show };
}

/**
 * @param {Choices["bugs"]} bugs
 * @param {string} title
 * @param {string[][]} blank
 */
function sideFields(bugs, title, blank) {
  const names = Object.keys(bugs).map((name) => [name, TITLES[name] ?? name]);
  const algorithm = withOptions(el("select"), [...blank, ...names]);
  const bug = el("select", { class: "play-bug", "aria-label": `${title}: planted bug` });
  const offerBugs = () => {
    const planted = (bugs[algorithm.value] ?? []).map((name) => [name, name]);
    withOptions(bug, [["", "no planted bug"], ...planted]).hidden = !algorithm.value;
  };
  algorithm.addEventListener("change", offerBugs);
  return {
    element: el("span", { class: "play-field" }, labelled(title, algorithm), bug),
    read: () => ({ algorithm: algorithm.value, bug: bug.value || null }),
    /** @param {Side | undefined} side */
    show(side) {
      algorithm.value = side?.algorithm ?? "";
      offerBugs();
      bug.value = side?.bug ?? "";
    },
  };
}
