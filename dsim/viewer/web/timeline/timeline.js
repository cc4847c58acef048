// The Timeline tab: a lane a node, with the messages between them. This file has its controls.

import { Surface } from "../display/canvas.js";
import { button, el, fill } from "../display/dom.js";
import { count } from "../display/format.js";
import { causalPast } from "../run/causality.js";
import { stepText } from "../run/describe.js";
import { registerView } from "../shell/views.js";
import { drawTimeline } from "./drawing.js";
import { Filters } from "./filters.js";
import { Frame, GUTTER } from "./frame.js";
import { Likelihood } from "./likelihood.js";

/** @import { Curve } from "./likelihood.js" */
/** @import { Step, ViewContext } from "../types.js" */

const ZOOM = 1.6;
const HIT_PIXELS = 12;
const DRAG_PIXELS = 4;

class TimelineView {
  #surface = new Surface("A lane for each node, with its steps and messages");
  #cursor = el("div", { class: "timeline-cursor" });
  #tip = el("div", { class: "tip", hidden: true });
  #lanesBar = el("input", {
    type: "range",
    class: "timeline-lanes",
    min: 0,
    step: "any",
    "aria-label": "Lanes",
  });
  #drawn = "";
  #followedTime = Number.NaN;
  #followedStep = 0;

  /** @param {ViewContext} context */
  constructor({ run, playhead }) {
    this.run = run;
    this.playhead = playhead;
    this.frame = new Frame(run);
    this.filters = new Filters(playhead);
    const change = (/** @type {() => void} */ action) => () => {
      action();
      playhead.changed();
    };
    this.even = button(
      "Even steps",
      change(() => this.frame.toggleSpacing()),
      {
        title: "Space the steps evenly, instead of by time",
      },
    );
    const toolbar = el(
      "div",
      { class: "toolbar timeline-tools" },
      ...this.filters.controls,
      el("span", { class: "spacer" }),
      this.even,
      button(
        "−",
        change(() => this.#zoom(1 / ZOOM)),
        { "aria-label": "Zoom out" },
      ),
      button(
        "+",
        change(() => this.#zoom(ZOOM)),
        { "aria-label": "Zoom in" },
      ),
      button(
        "Fit",
        change(() => this.frame.fit()),
        { title: "Show the whole run" },
      ),
    );
    const legend = el(
      "ul",
      { class: "legend timeline-legend" },
      el("li", {}, el("b", {}, "•"), "step"),
      el("li", {}, el("b", {}, "◆"), "step with events"),
      el("li", {}, el("b", {}, "→"), "message"),
      el("li", {}, el("b", { class: "key-bad" }, "✕"), "lost"),
      el("li", {}, el("b", { class: "key-message" }, "━"), "causal past"),
      el("li", {}, el("b", { class: "key-bad" }, "◎"), "evidence"),
      el("li", { class: "spacer" }),
      el("li", {}, "Click a step · drag to pan · scroll to zoom"),
    );
    this.#surface.element.append(this.#cursor, this.#tip, this.#lanesBar);
    const curve = /** @type {Curve | undefined} */ (run.info.extras?.likelihood);
    this.likelihood = curve ? new Likelihood(curve, this.frame, playhead) : undefined;
    const parts = [toolbar, this.likelihood?.element, this.#surface.element, legend];
    this.element = el("div", { class: "timeline" }, ...parts);
    this.#lanesBar.addEventListener(
      "input",
      change(() => {
        this.frame.scroll = this.#lanesBar.valueAsNumber;
      }),
    );
    this.#listen(this.#surface.canvas);
  }

  draw() {
    const { run, playhead, frame, filters } = this;
    const { clientWidth: width, clientHeight: height } = this.#surface.element;
    filters.refresh();
    frame.arrange(filters.lanes(), width, height);
    if (playhead.time !== this.#followedTime || playhead.step !== this.#followedStep) {
      frame.follow(playhead);
      [this.#followedTime, this.#followedStep] = [playhead.time, playhead.step];
    }
    const x = frame.xOfPlayhead(playhead);
    this.#cursor.hidden = x < GUTTER || x > width;
    this.#cursor.style.transform = `translateX(${x}px)`;
    this.even.ariaPressed = String(frame.even);
    this.#lanesBar.hidden = frame.maxScroll === 0;
    this.#lanesBar.max = String(frame.maxScroll);
    this.#lanesBar.value = String(frame.scroll);
    // Moving the playhead within the picture moves only the cursor.
    const dark = matchMedia("(prefers-color-scheme: dark)").matches;
    const shows = [frame.key, run.version, filters.version, playhead.selected, dark].join();
    if (shows === this.#drawn) return;
    this.#drawn = shows;
    const { selected } = playhead;
    const past = selected === null ? null : causalPast(run, selected);
    drawTimeline(this.#surface.begin(), { run, frame, filters, past, selected });
    this.likelihood?.draw();
  }

  /** @param {KeyboardEvent} event */
  onKey({ key, shiftKey }) {
    if (key === "+" || key === "=") this.#zoom(ZOOM);
    else if (key === "-") this.#zoom(1 / ZOOM);
    else if (key === "0") this.frame.fit();
    else if (key === "/") this.filters.search.focus();
    else if (key === "Enter" && this.filters.found) this.filters.jump(shiftKey ? -1 : 1);
    else return false;
    this.playhead.changed();
    return true;
  }

  /** @param {number} factor */
  #zoom(factor) {
    const { frame } = this;
    const x = frame.xOfPlayhead(this.playhead);
    frame.zoom(factor, x >= GUTTER && x <= frame.width ? x : (GUTTER + frame.width) / 2);
  }

  /** @param {HTMLCanvasElement} canvas */
  #listen(canvas) {
    const { frame, playhead } = this;
    /** @type {{x: number, y: number, moved: boolean} | null} */
    let drag = null;
    canvas.addEventListener("pointerdown", (event) => {
      drag = { x: event.offsetX, y: event.offsetY, moved: false };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", ({ offsetX: x, offsetY: y }) => {
      this.#showTip(drag ? undefined : this.#stepNear(x, y), x, y);
      if (!drag || (!drag.moved && Math.hypot(x - drag.x, y - drag.y) < DRAG_PIXELS)) return;
      frame.pan(drag.x - x, drag.y - y);
      drag = { x, y, moved: true };
      playhead.changed();
    });
    canvas.addEventListener("pointerup", ({ offsetX: x, offsetY: y }) => {
      const step = this.#stepNear(x, y);
      if (drag && !drag.moved) {
        if (step) playhead.select(step.step);
        else playhead.deselect();
      }
      drag = null;
    });
    canvas.addEventListener("pointercancel", () => {
      drag = null;
    });
    canvas.addEventListener("pointerleave", () => this.#showTip(undefined, 0, 0));
    const onWheel = (/** @type {WheelEvent} */ event) => {
      event.preventDefault();
      const { deltaX, deltaY, offsetX } = event;
      if (offsetX < GUTTER) frame.pan(0, deltaY);
      else if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY))
        frame.pan(deltaX || deltaY, 0);
      else frame.zoom(Math.exp(-deltaY / 400), offsetX);
      playhead.changed();
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #stepNear(x, y) {
    let nearest;
    let least = HIT_PIXELS;
    for (const step of x < GUTTER ? [] : this.frame.stepsBetween(x - HIT_PIXELS, x + HIT_PIXELS)) {
      const across = this.frame.yOf(this.run.rowOf(step));
      if (across === undefined || !this.filters.shows(step)) continue;
      const distance = Math.hypot(this.frame.xOf(step) - x, across - y);
      if (distance <= least) [nearest, least] = [step, distance];
    }
    return nearest;
  }

  /**
   * @param {Step | undefined} step
   * @param {number} x
   * @param {number} y
   */
  #showTip(step, x, y) {
    this.#tip.hidden = !step;
    this.#surface.canvas.style.cursor = step ? "pointer" : "grab";
    if (!step) return;
    const when = `Step ${count(step.step)} · ${this.run.timeText(step.time)}`;
    fill(this.#tip, el("div", { class: "muted" }, when), stepText(this.run, step));
    const left = Math.min(x + 12, this.frame.width - this.#tip.offsetWidth - 8);
    const top = y + 70 > this.frame.height ? y - 58 : y + 14;
    this.#tip.style.transform = `translate(${left}px, ${top}px)`;
  }
}

registerView({
  id: "timeline",
  title: "Timeline",
  order: 20,
  applies: () => true,
  create: (context) => new TimelineView(context),
  // Without roles or logs, a still picture of the cluster says little.
  opensFirst: (run) =>
    Boolean(run.info.extras?.likelihood) ||
    (run.live
      ? run.nodes.size < 2
      : !["leader", "accept", "follower"].some((name) => run.eventNames.has(name))),
});
