// Draws an isolation anomaly: transactions in a ring, and an arrow for each "comes before".

import { el, fill, svg } from "../display/dom.js";

/** @import { Finding } from "./layout.js" */
/** @typedef {NonNullable<Finding["cycle"]>[number]} Edge */
/** @typedef {{x: number, y: number, width: number, height: number}} Box */

const BOX_WIDTH = 210;
const LINE = 16;
const MOST_LETTERS = 27;
const GAP = 180;
const BEND = 26;
/** @type {Record<string, string>} */
const MEANINGS = {
  ww: "overwritten by",
  wr: "read by",
  rw: "misses a write of",
  process: "same process",
  realtime: "ended before",
};

/**
 * @param {Finding | undefined} finding
 * @param {(op: number) => void} reveal
 */
export function cycleFigure(finding, reveal) {
  if (!finding?.cycle?.length) return null;
  const narrow = matchMedia("(max-width: 760px)");
  const figure = el("figure", { class: "history-cycle" });
  const draw = () => fill(figure, picture(finding, narrow.matches, reveal));
  narrow.addEventListener("change", draw);
  return draw();
}

/**
 * @param {Finding} finding
 * @param {boolean} isNarrow
 * @param {(op: number) => void} reveal
 */
function picture(finding, isNarrow, reveal) {
  const { cycle = [], transactions = [] } = finding;
  const ring = cycle.flatMap((edge) => transactions.filter(({ name }) => name === edge.from));
  const texts = ring.map(({ lines }) => lines);
  const height = 14 + LINE * Math.max(...texts.map((lines) => lines.length));
  const boxes = (isNarrow ? inColumn : inRows)(ring.length, height);
  const arrows = cycle.map((edge, index) => {
    const [from, to] = [boxes[index], boxes[(index + 1) % boxes.length]];
    if (isNarrow && to.y <= from.y) return arrowBack(from, to, edge);
    return arrow(from, to, edge, !isNarrow && ring.length < 3);
  });
  const nodes = ring.map(({ op, text }, index) => {
    const node = transaction(boxes[index], texts[index], text);
    if (op === null) return node;
    node.addEventListener("click", () => reveal(op));
    node.addEventListener("keydown", ({ key }) => key === "Enter" && reveal(op));
    return node;
  });
  const wide = Math.max(...boxes.map(({ x }) => x)) + BOX_WIDTH / 2 + (isNarrow ? 2 * BEND : 8);
  const high = Math.max(56, ...boxes.map(({ y }) => y + height / 2 + 8));
  const label = `The cycle of ${finding.title}`;
  const frame = { viewBox: `${-wide} ${-high} ${2 * wide} ${2 * high}`, "aria-label": label };
  return svg("svg", { ...frame, width: 2 * wide, height: 2 * high }, ...nodes, ...arrows);
}

/**
 * Left to right along the top row, and back along the bottom one.
 * @param {number} length
 * @param {number} height
 */
function inRows(length, height) {
  const columns = Math.max(2, Math.ceil(length / 2));
  const across = ((columns - 1) * (BOX_WIDTH + GAP)) / 2;
  const down = length < 3 ? 0 : height / 2 + 26;
  return Array.from({ length }, (_, index) => {
    const column = index < columns ? index : 2 * columns - 1 - index;
    const x = length === 3 && index === 2 ? 0 : column * (BOX_WIDTH + GAP) - across;
    return { x, y: index < columns ? -down : down, width: BOX_WIDTH, height };
  });
}

/**
 * On a phone, rows would shrink until nobody could read them.
 * @param {number} length
 * @param {number} height
 */
function inColumn(length, height) {
  return Array.from({ length }, (_, index) => {
    return { x: 0, y: (index - (length - 1) / 2) * (height + 60), width: BOX_WIDTH, height };
  });
}

/**
 * @param {Box} box
 * @param {string[]} lines
 * @param {string} whole
 */
function transaction({ x, y, width, height }, lines, whole) {
  const [left, top] = [x - width / 2, y - height / 2];
  const written = lines.map((line, index) => {
    const short = line.length > MOST_LETTERS ? `${line.slice(0, MOST_LETTERS - 1)}…` : line;
    return svg("text", { x: left + 8, y: top + 19 + LINE * index }, short);
  });
  const outline = svg("rect", { x: left, y: top, width, height, rx: 7 });
  const role = { class: "transaction", role: "button", tabindex: 0 };
  return svg("g", role, svg("title", {}, whole), outline, ...written);
}

/**
 * @param {Box} from
 * @param {Box} to
 * @param {Edge} edge
 * @param {boolean} isPair Two arrows between the same boxes must keep apart.
 */
function arrow(from, to, edge, isPair) {
  const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
  const [dx, dy] = [(to.x - from.x) / length, (to.y - from.y) / length];
  const inside = Math.min(from.width / 2 / Math.abs(dx), from.height / 2 / Math.abs(dy)) + 4;
  const shift = isPair ? -12 * dx : 0;
  const [x1, y1] = [from.x + dx * inside, from.y + dy * inside + shift];
  const [x2, y2] = [to.x - dx * inside, to.y - dy * inside + shift];
  const barb = (/** @type {number} */ side) =>
    `${x2 - 10 * dx + side * dy},${y2 - 10 * dy - side * dx}`;
  const middle = { x: (x1 + x2) / 2, y: (y1 + y2) / 2 + (isPair ? shift : dy === 0 ? -12 : 0) + 4 };
  const shaft = `${x1},${y1} ${x2 - 8 * dx},${y2 - 8 * dy}`;
  return drawnEdge(edge, shaft, `${x2},${y2} ${barb(4.5)} ${barb(-4.5)}`, middle);
}

/**
 * From the foot of a column, up its side, to its head.
 * @param {Box} from
 * @param {Box} to
 * @param {Edge} edge
 */
function arrowBack(from, to, edge) {
  const near = from.width / 2 + 4;
  const far = near + BEND;
  const shaft = `${near},${from.y} ${far},${from.y} ${far},${to.y} ${near + 8},${to.y}`;
  const head = `${near},${to.y} ${near + 10},${to.y - 4.5} ${near + 10},${to.y + 4.5}`;
  return drawnEdge(edge, shaft, head, { transform: `translate(${far + 7}) rotate(90)` });
}

/**
 * @param {Edge} edge
 * @param {string} shaft
 * @param {string} head
 * @param {Record<string, string | number>} place Of its label.
 */
function drawnEdge({ type, assumed, text }, shaft, head, place) {
  return svg(
    "g",
    { class: `edge ${type}${assumed ? " assumed" : ""}` },
    svg("title", {}, text),
    svg("polyline", { points: shaft }),
    svg("polygon", { points: head }),
    svg("text", place, type in MEANINGS ? `${type}: ${MEANINGS[type]}` : type),
  );
}
