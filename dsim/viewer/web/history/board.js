// A history that can be filtered, zoomed, dragged and clicked.

import { legend } from "../charts/marks.js";
import { Surface } from "../display/canvas.js";
import { button, el, fill } from "../display/dom.js";
import { byName, count } from "../display/format.js";
import { drawCircumstances, drawNemesisLines, whereAndWhen } from "./circumstances.js";
import { Layout, sentence } from "./layout.js";
import { drawHistory, drawOverview, Geometry } from "./plot.js";

/** @import { HistoryData } from "./layout.js" */
/** @import { Scene } from "./plot.js" */

const UNITS_SHOWN = 48;
const LEAST_UNITS = 4;
const MOST_KEYS_LISTED = 2000;
const ENDINGS = { o: "completed", f: "failed", i: "timed out" };

export class HistoryBoard {
  #surface = new Surface("Operations as bars, in a lane for each client");
  #overview = new Surface("The whole history");
  #above = new Surface("Real time, and what the nemesis did");
  #keys = el("select", { "aria-label": "Key" });
  #onlyLit = el("input", { type: "checkbox" });
  #order = el("input", { type: "checkbox", checked: true });
  #extent = el("span", { class: "history-extent muted" });
  #details = el("div", { class: "history-details", "aria-live": "polite" });
  /** @type {number | null} The operation to scroll to, once the size is known. */
  #sought = null;

  /**
   * @param {HistoryData} data
   * @param {() => void} redraw Asks for `draw` to be called.
   * @param {(step: number) => void} [goToStep]
   */
  constructor(data, redraw, goToStep) {
    this.data = data;
    this.redraw = redraw;
    this.goToStep = goToStep;
    this.#listKeys();
    const shown = { from: 0, to: 1, scroll: 0, selected: null, showsOrder: true, showsKeys: true };
    /** @type {Scene} */
    this.scene = { ...shown, layout: this.#filtered() };
    this.#overview.element.classList.add("history-overview");
    this.#above.element.classList.add("history-circumstances");
    const above = Boolean(data.invokedTime || data.nemesis?.length) && this.#above.element;
    const parts = [this.#toolbar(), above, this.#surface.element, this.#overview.element];
    const foot = el("footer", {}, this.#details, this.#legend());
    this.element = el("div", { class: "history" }, ...parts, foot);
    this.#listen();
    this.#select(data.culprit);
    this.#frame();
  }

  draw() {
    const { scene } = this;
    const sheet = this.#surface.begin();
    const at = this.#geometry();
    if (this.#sought !== null)
      scene.scroll = (scene.layout.row[this.#sought] + 0.5) * at.pitch - at.room / 2;
    this.#sought = null;
    scene.scroll = Math.max(0, Math.min(at.mostScroll, scene.scroll));
    scene.showsOrder = this.#order.checked;
    scene.showsKeys = this.#keys.value === "";
    drawNemesisLines(sheet, at);
    drawHistory(sheet, at);
    if (this.#above.element.isConnected) drawCircumstances(this.#above.begin(), at);
    drawOverview(this.#overview.begin(), scene);
    const { positions, ops } = scene.layout;
    const [first, last] = [Math.ceil(scene.from), Math.floor(scene.to)].map((unit) =>
      count(positions[Math.max(0, Math.min(positions.length - 1, unit))] ?? 0),
    );
    const amount = `${count(ops.length)} of ${count(this.data.total)} operations`;
    this.#extent.textContent = `${amount} · ${this.data.unit}s ${first} to ${last}`;
  }

  /**
   * Selects an operation and brings it into sight.
   * @param {number} op
   */
  reveal(op) {
    if (!this.scene.layout.shows(op)) {
      this.#keys.value = "";
      this.#onlyLit.checked = false;
      this.scene.layout = this.#filtered();
    }
    this.#select(op);
    this.#sought = op;
    this.bringIntoSight(this.scene.layout.end[op]);
  }

  /** @param {number} unit */
  bringIntoSight(unit) {
    const { from, to } = this.scene;
    if (unit < from || unit > to) this.#show(unit - (to - from) / 2, to - from);
  }

  /** @param {KeyboardEvent} event */
  onKey({ key }) {
    const { ops } = this.scene.layout;
    const { selected } = this.scene;
    if (key === "+" || key === "=" || key === "-") this.#zoom(key === "-" ? 2 : 0.5);
    else if ((key === "j" || key === "k") && ops.length > 0) {
      const next = selected === null ? 0 : ops.indexOf(selected) + (key === "j" ? 1 : -1);
      this.reveal(ops[Math.max(0, Math.min(ops.length - 1, next))]);
    } else return false;
    return true;
  }

  #listKeys() {
    const { key, texts, counterexample } = this.data;
    const blamed = new Set(counterexample.map((op) => key[op]));
    const keys = [...new Set([...blamed, ...key])].filter((each) => each >= 0);
    const listed = keys.slice(0, MOST_KEYS_LISTED).sort((a, b) => byName(texts[a], texts[b]));
    const all = listed.length < keys.length ? `(${count(listed.length)} listed)` : "";
    const options = listed.map((value) => el("option", { value }, `Key ${texts[value]}`));
    fill(
      this.#keys,
      el("option", { value: "" }, `All ${count(keys.length)} keys ${all}`),
      ...options,
    );
    this.#keys.hidden = keys.length < 2;
    if (blamed.size === 1 && !blamed.has(-1) && keys.length > 1) this.#keys.value = String(keys[0]);
  }

  #toolbar() {
    const { culprit, order } = this.data;
    const toCulprit = () => {
      if (culprit !== null) this.reveal(culprit);
      this.#frame();
    };
    return el(
      "div",
      { class: "toolbar" },
      this.#keys,
      button("−", () => this.#zoom(2), { "aria-label": "Zoom out" }),
      button("+", () => this.#zoom(0.5), { "aria-label": "Zoom in" }),
      button("Fit all", () => this.#show(0, Infinity)),
      culprit !== null && button("Go to violation", toCulprit),
      order.length > 0 && el("label", {}, this.#order, "Order"),
      culprit !== null && el("label", {}, this.#onlyLit, "Counterexample only"),
      this.#extent,
    );
  }

  #legend() {
    /** @type {[string, string][]} */
    const entries = [
      ["bar", "ok"],
      ["hollow", "failed"],
      ["waiting", "timed out"],
    ];
    if (this.data.order.length > 0) entries.push(["order", "takes effect"]);
    if (this.data.culprit !== null) entries.push(["ringed", "counterexample"]);
    return legend(...entries);
  }

  #listen() {
    const { canvas } = this.#surface;
    let dragged = 0;
    for (const control of [this.#keys, this.#onlyLit]) {
      control.addEventListener("change", () => {
        const { selected } = this.scene;
        this.scene.layout = this.#filtered();
        this.#select(selected !== null && this.scene.layout.shows(selected) ? selected : null);
        this.#frame();
      });
    }
    this.#order.addEventListener("change", this.redraw);
    canvas.addEventListener("pointerdown", (event) => {
      dragged = 0;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener(
      "pointermove",
      ({ buttons, movementX, movementY, offsetX, offsetY }) => {
        const op = this.#geometry().operationAt(offsetX, offsetY);
        canvas.style.cursor = op === null ? "grab" : "pointer";
        canvas.title = op === null ? "" : sentence(this.data, op);
        if (buttons !== 1) return;
        dragged += Math.abs(movementX) + Math.abs(movementY);
        this.#pan(-movementX, -movementY);
      },
    );
    canvas.addEventListener("click", ({ offsetX, offsetY }) => {
      if (dragged < 5) this.#select(this.#geometry().operationAt(offsetX, offsetY));
    });
    canvas.addEventListener("wheel", (event) => this.#turn(event), { passive: false });
    const jump = (/** @type {PointerEvent} */ { buttons, offsetX }) => {
      const { left, right } = this.#geometry();
      const { from, to, layout } = this.scene;
      const unit = ((offsetX - left) / (right - left)) * layout.length;
      if (buttons === 1) this.#show(unit - (to - from) / 2, to - from);
    };
    this.#overview.canvas.addEventListener("pointerdown", jump);
    this.#overview.canvas.addEventListener("pointermove", jump);
  }

  /** @param {WheelEvent} event It scrolls lanes that do not fit, and otherwise zooms. */
  #turn(event) {
    event.preventDefault();
    const at = this.#geometry();
    const pans = Math.abs(event.deltaX) > Math.abs(event.deltaY) || at.mostScroll > 0;
    if (pans && !event.ctrlKey && !event.metaKey) this.#pan(event.deltaX, event.deltaY);
    else this.#zoom(Math.exp(event.deltaY / 300), at.unit(event.offsetX));
  }

  #geometry() {
    const { clientWidth, clientHeight } = this.#surface.element;
    return new Geometry(this.scene, clientWidth, clientHeight);
  }

  #filtered() {
    const { data } = this;
    const key = this.#keys.value === "" ? null : Number(this.#keys.value);
    const lit = this.#onlyLit.checked ? new Set(data.counterexample) : null;
    return new Layout(
      data,
      (op) => (key === null || data.key[op] === key) && (lit?.has(op) ?? true),
    );
  }

  /** Shows the violation with what led to it, or else the selection or the start. */
  #frame() {
    const { layout, selected } = this.scene;
    const { culprit, counterexample } = this.data;
    const usual = Math.max(UNITS_SHOWN, Math.min(3 * UNITS_SHOWN, 4 * layout.rows.length));
    const op = culprit !== null && layout.shows(culprit) ? culprit : selected;
    this.#sought = op;
    if (op === null) {
      this.#show(-1, usual);
      return;
    }
    const starts = counterexample.map((each) => layout.end[op] - layout.start[each]);
    const reach = starts.reduce(
      (most, each) => (each < 2 * usual ? Math.max(most, each) : most),
      0,
    );
    const span = Math.min(layout.end[op] * 1.3 + 2, Math.max(usual, reach * 1.35));
    this.#show(layout.end[op] - span * 0.8, span);
  }

  /**
   * @param {number} from
   * @param {number} wanted Units.
   */
  #show(from, wanted) {
    const { scene } = this;
    const whole = scene.layout.length * 1.2 + 2;
    const span = Math.max(LEAST_UNITS, Math.min(whole, wanted));
    const last = scene.layout.length - span * 0.8;
    scene.from = Math.max(-span * 0.02, Math.min(last, wanted > whole ? -span : from));
    scene.to = scene.from + span;
    this.redraw();
  }

  /**
   * @param {number} factor
   * @param {number} [fixed] The unit that stays where it is.
   */
  #zoom(factor, fixed) {
    const { from, to, selected, layout } = this.scene;
    const chosen = selected === null ? Number.NaN : layout.end[selected];
    const unit = fixed ?? (chosen > from && chosen < to ? chosen : (from + to) / 2);
    const span = Math.max(LEAST_UNITS, (to - from) * factor);
    this.#show(unit - ((unit - from) / (to - from)) * span, span);
  }

  /**
   * @param {number} across Pixels.
   * @param {number} down
   */
  #pan(across, down) {
    const { from, to } = this.scene;
    this.scene.scroll += down;
    this.#show(from + across / this.#geometry().scale, to - from);
  }

  /** @param {number | null} op */
  #select(op) {
    this.scene.selected = op;
    const hint = "Click an operation for details. Drag to move, and Ctrl+scroll to zoom.";
    fill(
      this.#details,
      ...(op === null ? [el("p", { class: "muted" }, hint)] : this.#describe(op)),
    );
    this.redraw();
  }

  /** @param {number} op */
  #describe(op) {
    const { data, goToStep } = this;
    const where = (/** @type {number} */ position) => {
      const text = `${data.unit} ${count(position)}`;
      return goToStep ? button(text, () => goToStep(position), { class: "link" }) : text;
    };
    const status = /** @type {keyof typeof ENDINGS} */ (data.status[op]);
    const end = data.completedAt[op];
    const ending = end === null ? [", never answered"] : [`, ${ENDINGS[status]} at `, where(end)];
    return [
      el("p", { class: "mono" }, sentence(data, op)),
      el(
        "p",
        { class: "muted" },
        "Invoked at ",
        where(data.invokedAt[op]),
        ...ending,
        `. ${whereAndWhen(data, op)}${fate(data, op)}`,
      ),
    ];
  }
}

/**
 * @param {HistoryData} data
 * @param {number} op
 */
function fate(data, op) {
  const place = data.order.indexOf(op);
  if (op === data.culprit && !data.property) return "No order has a place for it.";
  if (place >= 0) return `It is number ${count(place + 1)} in the order found.`;
  if (data.status[op] === "f") return "It had no effect.";
  return data.status[op] === "i" ? "It may take effect at any later time, or never." : "";
}
