// The playground's page. The server holds the run, so every tab shows the same and can be reloaded.

import { button, el, fill } from "../../viewer/web/display/dom.js";
import { listenForShortcuts } from "../../viewer/web/shell/shortcuts.js";
import { connect } from "./connection.js";
import { controls } from "./controls.js";
import { labelled, onChange, setText, withOptions } from "./fields.js";
import { Pane } from "./pane.js";
import { setupForm } from "./setup.js";

/** @import { Ask, Choices, Saved, Update } from "./types.js" */

const SPEEDS = [0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 5, 10];
const STATES = {
  live: "",
  silent: "The playground does not answer, so this picture is old. It may be busy or suspended.",
  closed: "The playground has stopped. Run dsim play again, and reload this page.",
};

/**
 * @param {HTMLElement} root
 * @param {Choices} choices
 */
export function start(root, choices) {
  const notice = el("p", { class: "note play-notice", role: "alert", hidden: true });
  const tell = (/** @type {string} */ text) => {
    notice.hidden = !text;
    setText(notice, text);
  };
  /** @type {Ask} */
  const ask = (request) => {
    if (send(request)) tell("");
  };
  const head = masthead(ask);
  const parts = [head, setupForm(choices, ask), controls(ask)];
  const [top, setup, aside] = parts.map((part) => part.element);
  const sides = panes(ask, tell);
  const body = el("div", { class: "play-body" }, aside, sides.element);
  const page = el("fieldset", { class: "play" }, top, setup, body);

  listenForShortcuts((event) => sides.onKey(event) || head.onKey(event));
  const send = connect(
    (message) => {
      if (message.type === "error") tell(`Not done: ${message.message.replace(/\.?$/, ".")}`);
      else if (message.type === "saved") sides.download(message);
      else {
        // A hidden tab gets no frames, so it asks for nothing until it shows again.
        requestAnimationFrame(() => send({ type: "ready" }));
        if (!page.isConnected) fill(root, page, notice);
        for (const part of [...parts, sides]) part.show(message);
        if (message.trouble) tell(message.trouble);
      }
    },
    (state) => {
      page.disabled = state !== "live";
      tell(STATES[state]);
      root.append(notice);
    },
  );
}

/** @param {Ask} ask */
function masthead(ask) {
  let pace = { paused: false, speed: 1 };
  const toggle = () => ask({ type: "pace", ...pace, paused: !pace.paused });
  const pause = button("Pause", toggle, { class: "play-pause", title: "Space" });
  const speed = withOptions(
    el("select"),
    SPEEDS.map((factor) => [String(factor), `${factor}×`]),
  );
  speed.addEventListener("change", () =>
    ask({ type: "pace", ...pace, speed: Number(speed.value) }),
  );
  const showSpeed = onChange((/** @type {number} */ factor) => {
    speed.value = String(factor);
  });
  const clock = el("strong", { class: "play-clock", "aria-label": "Virtual time" });
  const state = el("span", { class: "muted" });
  const speeds = labelled("Speed", speed, el("span", { class: "muted" }, "real time"));
  return {
    element: el(
      "div",
      { class: "masthead" },
      el("h1", {}, "dsim play"),
      pause,
      speeds,
      clock,
      state,
    ),
    /** @param {KeyboardEvent} event */
    onKey({ key, repeat }) {
      if (key === " " && !repeat && !pause.disabled) toggle();
      return key === " ";
    },
    /** @param {Update} update */
    show(update) {
      pace = update.pace;
      // A scenario may end at once, so its next run must be able to start paused.
      pause.disabled = update.over && !update.own;
      pause.classList.toggle("primary", pace.paused && !update.over);
      setText(pause, pace.paused ? "Resume" : "Pause");
      showSpeed(pace.speed);
      setText(clock, `t = ${(update.time / 1e6).toFixed(3)} s`);
      const stopped = "Stopped. Save the trace, or start a new run.";
      setText(state, update.over ? stopped : pace.paused ? "Paused" : "");
    },
  };
}

/**
 * @param {Ask} ask
 * @param {(text: string) => void} tell
 */
function panes(ask, tell) {
  const element = el("main", { class: "play-panes" });
  /** @type {Pane[]} */
  let shown = [];
  /** @type {Update | undefined} */
  let now;
  /** @type {Pane | undefined} The one that was last clicked, which gets the keys. */
  let chosen;
  /** @type {(node: string, isPast: boolean) => void} */
  const power = (node, isPast) => {
    if (!now || now.over || !now.servers.includes(node)) return;
    if (isPast) tell(`Not done: this is ${node} in the past. Go back to now to act on it.`);
    else ask({ type: now.down.includes(node) ? "restart" : "crash", node });
  };
  const pause = () => {
    if (now && !now.over) ask({ type: "pace", ...now.pace, paused: true });
  };
  // Sides are there to be compared, so they show the same tab.
  element.addEventListener("click", ({ target }) => {
    if (!(target instanceof Element) || target.role !== "tab") return;
    const view = shown.find((pane) => pane.element.contains(target))?.viewer?.shown;
    for (const pane of shown) pane.viewer?.show(view ?? "");
  });
  element.addEventListener("pointerdown", ({ target }) => {
    chosen = shown.find((pane) => target instanceof Node && pane.element.contains(target));
  });
  return {
    element,
    /** @param {KeyboardEvent} event */
    onKey(event) {
      const ended = shown.find((pane) => pane.hasEnded);
      return [chosen, ended ?? shown[0]].some((pane) => pane?.onKey(event));
    },
    /** @param {Saved} saved */
    download: (saved) => shown[saved.side]?.download(saved),
    /** @param {Update} update */
    show(update) {
      const view = shown[0]?.viewer?.shown;
      if (update.run !== now?.run) {
        for (const pane of shown) pane.destroy();
        chosen = undefined;
        const { own, setup } = update;
        const sides = own ? [{ algorithm: own.source, bug: null }] : setup.sides;
        shown = sides.map((side, number) => {
          const save = () => ask({ type: "save", side: number });
          return new Pane(side, { save, pause, onNodeClick: power });
        });
        fill(element, ...shown.map((pane) => pane.element));
      }
      now = update;
      for (const [side, pane] of shown.entries()) pane.show(update.panes[side], update, view);
      for (const [side, pane] of shown.entries()) {
        pane.showReadings(update.panes[side], update, shown);
      }
    },
  };
}
