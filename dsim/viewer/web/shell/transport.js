// The playback bar, and the keys that do the same.

import { Surface } from "../display/canvas.js";
import { button, el, fill, svg } from "../display/dom.js";
import { count } from "../display/format.js";
import { diamond, paint } from "../display/shapes.js";
import { SPEEDS } from "../run/playhead.js";

/** @import { Playhead } from "../run/playhead.js" */

const ICONS = {
  play: "M4.5 2.5v11l9-5.5z",
  pause: "M4 3h3v10H4zM9 3h3v10H9z",
  back: "M3.5 3.5h2v9h-2zM12.5 3.5v9L6 8z",
  forward: "M10.5 3.5h2v9h-2zM3.5 3.5v9L10 8z",
};
const THUMB_PIXELS = 8;

export class Transport {
  #marks = new Surface("Where the faults and the violation fall in the run");
  #slider = el("input", { type: "range", "aria-label": "Step" });
  #speed = el(
    "select",
    { "aria-label": "Speed" },
    ...SPEEDS.map((value) => el("option", { value }, `${value}×`)),
  );
  #where = el("div", { class: "transport-where" });
  #toggle = button("", () => this.#playOrPause(), { class: "primary icon" });
  #marked = "";

  /** @param {Playhead} playhead */
  constructor(playhead) {
    this.playhead = playhead;
    this.#slider.addEventListener("input", () => {
      playhead.stepBy(this.#slider.valueAsNumber - playhead.step);
    });
    this.#speed.addEventListener("change", () => playhead.setSpeed(Number(this.#speed.value)));
    const stepper = (/** @type {"back" | "forward"} */ way, /** @type {number} */ steps) =>
      button(icon(way), () => playhead.stepBy(steps), {
        class: "icon",
        "aria-label": `Step ${way}`,
      });
    this.element = el(
      "div",
      { class: "transport" },
      stepper("back", -1),
      this.#toggle,
      stepper("forward", 1),
      this.#speed,
      el("div", { class: "scrubber" }, this.#marks.element, this.#slider),
      this.#where,
    );
  }

  draw() {
    const { run, step, time, playing, speed, baseRate } = this.playhead;
    const action = playing ? "Pause" : "Play";
    if (this.#toggle.ariaLabel !== action) {
      this.#toggle.ariaLabel = action;
      fill(this.#toggle, icon(playing ? "pause" : "play"));
    }
    Object.assign(this.#slider, { min: run.first, max: run.last, value: step });
    if (this.#speed.value !== String(speed)) this.#speed.value = String(speed);
    this.#speed.title = `${run.timeText(baseRate * speed)} of the run a second`;
    const total = count(run.info.total ?? run.last);
    const when = el("span", { class: "muted" }, run.timeText(time));
    fill(this.#where, el("span", {}, `Step ${count(step)} of ${total}`), when);
    this.#where.style.width = `${2 * total.length + 8}ch`;
    const dark = matchMedia("(prefers-color-scheme: dark)").matches;
    const marked = [run.version, this.#marks.element.clientWidth, dark].join();
    if (marked !== this.#marked) this.#drawMarks();
    this.#marked = marked;
  }

  /** @param {KeyboardEvent} event */
  onKey({ key, shiftKey }) {
    const { playhead } = this;
    const { run } = playhead;
    const stride = shiftKey ? 10 : 1;
    const faster = (/** @type {number} */ by) =>
      playhead.setSpeed(SPEEDS[SPEEDS.indexOf(playhead.speed) + by] ?? playhead.speed);
    const violation = run.info.violations?.[0];
    if (key === " ") this.#playOrPause();
    else if (key === "ArrowLeft") playhead.stepBy(-stride);
    else if (key === "ArrowRight") playhead.stepBy(stride);
    else if (key === "Home") playhead.stepBy(run.first - playhead.step);
    else if (key === "End") playhead.stepBy(run.last - playhead.step);
    else if (key === "[") faster(-1);
    else if (key === "]") faster(1);
    else if (key === "v" && violation) playhead.select(violation.step);
    else if (key === "Escape") playhead.deselect();
    else return false;
    return true;
  }

  #playOrPause() {
    if (this.playhead.playing) this.playhead.pause();
    else this.playhead.play();
  }

  #drawMarks() {
    const { run } = this.playhead;
    const { pen, width, height, colors } = this.#marks.begin();
    const scale = (width - 2 * THUMB_PIXELS) / Math.max(1, run.last - run.first);
    const xOf = (/** @type {number} */ step) => THUMB_PIXELS + (step - run.first) * scale;
    pen.fillStyle = colors.warn;
    for (const step of run.steps) {
      if (step.kind === "fault") pen.fillRect(xOf(step.step) - 1, height - 7, 2, 7);
    }
    for (const { step } of run.info.violations ?? []) {
      diamond(pen, { x: xOf(step), y: height - 6 }, 5);
      paint(pen, colors.bad);
    }
  }
}

/** @param {keyof typeof ICONS} name */
function icon(name) {
  return svg(
    "svg",
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: ICONS[name] }),
  );
}
