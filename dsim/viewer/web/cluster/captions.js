// Writes the cluster's labels where they cover no node and no other label.

import { font, write } from "../display/canvas.js";

/** @import { Sheet } from "../display/canvas.js" */
/** @import { Place } from "../display/shapes.js" */
/** @import { Spot } from "./nodes.js" */
/** @typedef {Place & {width: number, height: number}} Box Its place is its middle. */

const MOST_PIXELS = 170;
const GAP_PIXELS = 3;

export class Captions {
  /**
   * @param {Sheet} sheet
   * @param {Iterable<Spot>} spots
   * @param {number} height What lies below is the logs'.
   */
  constructor(sheet, spots, height) {
    this.sheet = sheet;
    this.height = height;
    /** @type {Box[]} */
    this.taken = [...spots].map(({ x, y, radius }) => {
      return { x, y, width: 2 * radius, height: 2 * radius };
    });
  }

  /**
   * Writes the first wording that fits, at the first of its places that is free, or else nothing.
   * @param {string[]} wordings
   * @param {(width: number) => Place[]} places Where the middle of a text so wide could be.
   * @param {{color: string, size: number, weight?: number}} style
   */
  add(wordings, places, style) {
    const { pen, colors, width: room } = this.sheet;
    pen.font = font(style.size, style.weight);
    for (const text of wordings.filter(Boolean)) {
      const width = Math.min(MOST_PIXELS, pen.measureText(text).width);
      const edge = width / 2 + GAP_PIXELS;
      for (const { x, y } of places(width)) {
        const box = { x: Math.max(edge, Math.min(room - edge, x)), y, width, height: style.size };
        if (!this.#isFree(box)) continue;
        this.taken.push(box);
        write(pen, text, box.x, y, {
          ...style,
          align: "center",
          most: MOST_PIXELS,
          halo: colors.bg,
        });
        return;
      }
    }
  }

  /** @param {Box} box */
  #isFree({ x, y, width, height }) {
    const touches = (/** @type {Box} */ other) =>
      Math.abs(other.x - x) < (other.width + width) / 2 + 2 * GAP_PIXELS &&
      Math.abs(other.y - y) < (other.height + height) / 2 + GAP_PIXELS;
    return y > height / 2 && y < this.height - height / 2 && !this.taken.some(touches);
  }
}
