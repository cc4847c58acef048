// The controls that act on a run. Each becomes a fault in the plan of every side.

import { button, el, fill } from "../../viewer/web/display/dom.js";
import { count } from "../../viewer/web/display/format.js";
import { labelled, onChange, onSubmit, setText, withOptions } from "./fields.js";

/** @import { Ask, Update } from "./types.js" */
/** @typedef {{element: HTMLElement, show: (update: Update) => void}} Part */

const PROFILES = [
  ["lan", "LAN", "1–5 ms"],
  ["wan", "WAN", "30–100 ms"],
  ["global", "Global", "100–300 ms"],
];

/**
 * @param {Ask} ask
 * @returns {Part}
 */
export function controls(ask) {
  const parts = [network(ask), servers(ask), command(ask)];
  const actions = el("fieldset", {}, ...parts.map((part) => part.element));
  const faults = plan();
  const none = el("h2", { class: "muted" }, "This scenario has no hosts, so it takes no faults.");
  return {
    element: el("aside", { class: "play-controls" }, actions, faults.element, none),
    show(update) {
      actions.disabled = update.over || !update.takesFaults;
      actions.hidden = update.servers.length === 0;
      faults.element.hidden = update.servers.length === 0;
      none.hidden = update.servers.length > 0;
      for (const part of [...parts, faults]) part.show(update);
    },
  };
}

/**
 * @param {Ask} ask
 * @returns {Part}
 */
function network(ask) {
  const profiles = PROFILES.map(([name, title, delay]) => {
    const choice = button(title, () => ask({ type: "profile", name }), { "aria-label": title });
    choice.append(el("small", { class: "muted" }, delay));
    return { name, choice };
  });
  const loss = el("input", { type: "range", min: 0, max: 100, value: 0 });
  const share = el("output");
  const showShare = () => setText(share, `${loss.value}%`);
  loss.addEventListener("input", showShare);
  loss.addEventListener("change", () => ask({ type: "loss", rate: loss.valueAsNumber / 100 }));
  const showLoss = onChange((/** @type {number} */ rate) => {
    loss.valueAsNumber = Math.round(rate * 100);
    showShare();
  });
  const row = el("div", { class: "play-profiles" }, ...profiles.map(({ choice }) => choice));
  return {
    element: el("section", {}, el("h2", {}, "Network"), row, labelled("Loss", loss, share)),
    show(update) {
      for (const { name, choice } of profiles) choice.ariaPressed = String(name === update.profile);
      showLoss(update.loss);
    },
  };
}

/**
 * @param {Ask} ask
 * @returns {Part}
 */
function servers(ask) {
  /** @type {Update} */
  let now;
  const leader = () => now.panes.find((pane) => pane.leader)?.leader;
  const power = (/** @type {string} */ node) =>
    ask({ type: now.down.includes(node) ? "restart" : "crash", node });
  const cut = (/** @type {string} */ node) => {
    const others = now.cut.filter((each) => each !== node);
    ask({ type: "cut", nodes: now.cut.includes(node) ? others : [...others, node] });
  };
  const [crashed, severed] = [0, 1].map(() => el("div", { class: "play-chips" }));
  const showChips = onChange((/** @type {string[]} */ nodes) => {
    /** @type {(verb: string, act: (node: string) => void) => HTMLElement[]} */
    const chips = (verb, act) =>
      nodes.map((node) => button(node, () => act(node), { "aria-label": `${verb} ${node}` }));
    fill(crashed, ...chips("Crash", power));
    fill(severed, ...chips("Cut off", cut));
  });
  const depose = el("button", { type: "button" }, "Crash leader");
  // By the second click of a double click, the leader may be another node.
  depose.addEventListener("click", ({ detail }) => {
    if (detail < 2) ask({ type: "crash", node: leader() });
  });
  const revive = button("Restart all", () => now.down.forEach(power));
  const split = button("Split in two", () => {
    const all = now.servers;
    const ranked = new Set([leader() ?? all[0], ...all]);
    ask({ type: "cut", nodes: [...ranked].slice(0, all.length >> 1) });
  });
  split.title = "Cuts off the leader with less than a majority";
  const heal = button("Heal", () => ask({ type: "heal" }));
  const element = el(
    "section",
    {},
    el("h2", {}, "Crash ", el("small", { class: "muted" }, "or click a node")),
    crashed,
    el("div", { class: "play-row" }, depose, revive),
    el("h2", {}, "Cut off ", el("small", { class: "muted" }, "from the other nodes")),
    severed,
    el("div", { class: "play-row" }, split, heal),
  );
  return {
    element,
    show(update) {
      now = update;
      showChips(update.servers);
      for (const [number, node] of update.servers.entries()) {
        crashed.children[number].ariaPressed = String(update.down.includes(node));
        severed.children[number].ariaPressed = String(update.cut.includes(node));
      }
      depose.disabled = !leader();
      revive.disabled = update.down.length === 0;
      split.disabled = update.servers.length < 2;
      heal.disabled = update.cut.length === 0;
    },
  };
}

/**
 * @param {Ask} ask
 * @returns {Part}
 */
function command(ask) {
  const kinds = ["write", "read", "cas"].map((name) => [name, name]);
  const f = withOptions(el("select", { "aria-label": "Command" }), kinds);
  // The scenario's own clients write k1, k2 and so on.
  const key = el("input", { type: "text", value: "mine", required: true, "aria-label": "Key" });
  // The browser then refuses a number that it would round.
  const whole = { type: "number", min: Number.MIN_SAFE_INTEGER, max: Number.MAX_SAFE_INTEGER };
  const expected = el("input", { ...whole, placeholder: "nil", "aria-label": "Expected" });
  const value = el("input", { ...whole, value: 42, required: true, "aria-label": "Value" });
  const from = labelled("only if it holds", expected);
  const offerFields = () => {
    value.disabled = f.value === "read";
    from.hidden = expected.disabled = f.value !== "cas";
  };
  f.addEventListener("change", offerFields);
  offerFields();
  const element = el(
    "form",
    {},
    el("h2", {}, "Send a command ", el("small", { class: "muted" }, "key, value")),
    el("div", { class: "play-row" }, f, key, value),
    from,
    el("button", { type: "submit" }, "Send"),
  );
  onSubmit(element, () => {
    const written = f.value === "read" ? {} : { value: value.valueAsNumber };
    const old =
      f.value === "cas" ? { expected: expected.value ? expected.valueAsNumber : null } : {};
    ask({ type: "send", command: { f: f.value, key: key.value, ...written, ...old } });
  });
  return {
    element,
    show(update) {
      element.hidden = !update.takesCommands;
    },
  };
}

/** @returns {Part} */
function plan() {
  const total = el("small", { class: "muted" });
  const list = el("ol", { "aria-label": "Fault plan" });
  const showList = onChange((/** @type {string[]} */ sentences) => {
    const items = sentences.toReversed().map((sentence) => el("li", {}, sentence));
    const hint = el("li", { class: "muted" }, "What you do goes here, and into the saved trace.");
    fill(list, ...(items.length > 0 ? items : [hint]));
  });
  return {
    element: el("section", { class: "play-plan" }, el("h2", {}, "Fault plan ", total), list),
    show(update) {
      setText(total, update.faults ? `${count(update.faults)}, latest first` : "");
      showList(update.plan);
    },
  };
}
