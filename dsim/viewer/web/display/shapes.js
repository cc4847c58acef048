// The marks that the views draw. Each meaning has a shape of its own, not only a colour.

/** @typedef {CanvasRenderingContext2D} Pen */
/** @typedef {{x: number, y: number}} Place */

/**
 * Strokes the current path.
 * @param {Pen} pen
 * @param {string} color
 * @param {number[]} [dash]
 */
export function stroke(pen, color, width = 1, dash = []) {
  pen.strokeStyle = color;
  pen.lineWidth = width;
  pen.setLineDash(dash);
  pen.stroke();
}

/**
 * Fills the current path.
 * @param {Pen} pen
 * @param {string} color
 */
export function paint(pen, color) {
  pen.fillStyle = color;
  pen.fill();
}

/**
 * @param {Pen} pen
 * @param {Place} from
 * @param {Place} to
 */
export function line(pen, from, to) {
  pen.beginPath();
  pen.moveTo(from.x, from.y);
  pen.lineTo(to.x, to.y);
}

/**
 * @param {Pen} pen
 * @param {Place} at
 * @param {number} radius
 */
export function circle(pen, { x, y }, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

/**
 * @param {Pen} pen
 * @param {Place} at
 * @param {number} radius
 */
export function diamond(pen, { x, y }, radius) {
  line(pen, { x: x - radius, y }, { x, y: y - radius });
  pen.lineTo(x + radius, y);
  pen.lineTo(x, y + radius);
  pen.closePath();
}

/**
 * @param {Pen} pen
 * @param {Place} at
 * @param {number} radius
 */
export function cross(pen, { x, y }, radius) {
  line(pen, { x: x - radius, y: y - radius }, { x: x + radius, y: y + radius });
  pen.moveTo(x - radius, y + radius);
  pen.lineTo(x + radius, y - radius);
}

/**
 * A triangle with its tip at `to`, pointing away from `from`.
 * @param {Pen} pen
 * @param {Place} from
 * @param {Place} to
 * @param {number} size
 */
export function arrowhead(pen, from, to, size) {
  const angle = Math.atan2(to.y - from.y, to.x - from.x);
  const corner = (/** @type {number} */ turn) => ({
    x: to.x - size * Math.cos(angle + turn),
    y: to.y - size * Math.sin(angle + turn),
  });
  line(pen, corner(0.42), to);
  pen.lineTo(corner(-0.42).x, corner(-0.42).y);
  pen.closePath();
}

/**
 * The place a fraction of the way along, moved `aside` pixels to the right of travel.
 * @param {Place} from
 * @param {Place} to
 * @param {number} fraction
 * @returns {Place}
 */
export function along(from, to, fraction, aside = 0) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const shift = aside / (Math.hypot(dx, dy) || 1);
  return { x: from.x + dx * fraction - dy * shift, y: from.y + dy * fraction + dx * shift };
}

/**
 * Hatches the current path, which lies within the box.
 * @param {Pen} pen
 * @param {string} color
 * @param {{x: number, y: number, width: number, height: number}} box
 */
export function hatch(pen, color, { x, y, width, height }) {
  pen.save();
  pen.clip();
  pen.beginPath();
  for (let left = x - height; left < x + width; left += 7) {
    pen.moveTo(left, y + height);
    pen.lineTo(left + height, y);
  }
  stroke(pen, color);
  pen.restore();
}
