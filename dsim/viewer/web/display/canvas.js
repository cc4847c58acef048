// A canvas that fills its parent, sharply, and the colour tokens of base.css to draw on it with.

import { el } from "./dom.js";

const TOKENS = /** @type {const} */ ([
  "bg",
  "panel",
  "sunken",
  "line",
  "faint",
  "muted",
  "text",
  "accent",
  "accent-soft",
  "good",
  "good-soft",
  "warn",
  "warn-soft",
  "bad",
  "bad-soft",
  "violet",
  "violet-soft",
]);
const FAMILY = 'system-ui, -apple-system, "Segoe UI", Roboto, sans-serif';

/** @typedef {Record<typeof TOKENS[number], string>} Palette */
/** @typedef {{pen: CanvasRenderingContext2D, width: number, height: number, colors: Palette}} Sheet */

export class Surface {
  /** @param {string} label What it shows, for a screen reader. */
  constructor(label) {
    this.canvas = el("canvas", { role: "img", "aria-label": label });
    this.element = el("div", { class: "surface" }, this.canvas);
  }

  /**
   * Clears it. Coordinates are CSS pixels.
   * @returns {Sheet}
   */
  begin() {
    const { canvas } = this;
    const { clientWidth: width, clientHeight: height } = this.element;
    const scale = window.devicePixelRatio;
    const [across, down] = [Math.round(width * scale), Math.round(height * scale)];
    if (canvas.width !== across || canvas.height !== down) {
      canvas.width = across;
      canvas.height = down;
    }
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.reset();
    pen.scale(scale, scale);
    pen.textBaseline = "middle";
    pen.font = font(12);
    const style = getComputedStyle(canvas);
    const pairs = TOKENS.map((name) => [name, style.getPropertyValue(`--${name}`)]);
    return { pen, width, height, colors: /** @type {Palette} */ (Object.fromEntries(pairs)) };
  }
}

/** @param {number} size */
export function font(size, weight = 400) {
  return `${weight} ${size}px ${FAMILY}`;
}

/**
 * Writes one line, shortened to fit `most` pixels. Gives its width.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {{color: string, size?: number, weight?: number, align?: CanvasTextAlign, most?: number,
 *   halo?: string, tail?: number}} style `tail` last characters survive the shortening.
 */
export function write(pen, text, x, y, style) {
  const { color, size = 12, weight = 400, align = "left", most = 600, halo, tail = 0 } = style;
  pen.font = font(size, weight);
  pen.textAlign = align;
  let shown = text.slice(0, 200);
  let width = pen.measureText(shown).width;
  for (let keep = Math.ceil((shown.length * most) / width); width > most && keep > 0; keep--) {
    shown = `${text.slice(0, Math.max(0, keep - 1 - tail))}…${tail ? text.slice(-tail) : ""}`;
    width = pen.measureText(shown).width;
  }
  if (halo) {
    pen.save();
    pen.setLineDash([]);
    pen.lineJoin = "round";
    pen.lineWidth = 4;
    pen.strokeStyle = halo;
    pen.strokeText(shown, x, y);
    pen.restore();
  }
  pen.fillStyle = color;
  pen.fillText(shown, x, y);
  return width;
}

/**
 * Round values for an axis, about `wanted` of them.
 * @param {number} low
 * @param {number} high
 * @param {number} wanted
 */
export function ticks(low, high, wanted) {
  const rough = (high - low) / Math.max(1, wanted);
  if (!(rough > 0 && Number.isFinite(rough))) return [low];
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / gap);
  const length = Math.max(0, Math.min(100, Math.floor(high / gap) - first + 1));
  return Array.from({ length }, (_, index) => (first + index) * gap + 0);
}
