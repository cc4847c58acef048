// How numbers and a trace's values read.

import { textIn } from "./bytes.js";

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 6 });
const MAX_DEPTH = 12;

/** @param {number} number */
export function count(number) {
  return GROUPED.format(number);
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export function isRecord(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * @param {string} text
 * @param {number} most
 */
export function clipped(text, most) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

/**
 * A string as it is, and any other value as `valueText` has it.
 * @param {unknown} value
 */
export function nameText(value) {
  return typeof value === "string" ? value : valueText(value);
}

/**
 * A payload or a field on one line, with the trace's tags undone.
 * @param {unknown} value
 * @param {number} [most]
 */
export function valueText(value, most = 200) {
  return clipped(spelled(value, most, 0), most);
}

/**
 * `name=value` for each member.
 * @param {Record<string, unknown>} record
 * @param {string[]} without
 */
export function fieldsText(record, without, most = 200) {
  const fields = Object.entries(record).filter(([name]) => !without.includes(name));
  return clipped(
    fields.map(([name, value]) => `${name}=${valueText(value, most)}`).join(" "),
    most,
  );
}

/**
 * A payload's class, or else the word that it seems to be known by.
 * @param {unknown} payload
 */
export function typeOf(payload) {
  if (isRecord(payload) && typeof payload.tcp === "string") {
    return clipped(`TCP ${payload.tcp === "end" ? "close" : payload.tcp}`, 32);
  }
  const items = isRecord(payload) ? payload.$tuple : payload;
  const named = isRecord(payload) ? (payload.$ ?? payload.type ?? payload.kind) : payload;
  const name = Array.isArray(items) ? items[0] : named;
  return typeof name === "string" && name && name.length <= 32 ? name : "message";
}

/**
 * @param {unknown} value
 * @param {number} most
 * @param {number} depth
 * @returns {string}
 */
function spelled(value, most, depth) {
  if (typeof value === "string") return JSON.stringify(value.slice(0, most));
  if (Object.is(value, -0)) return "-0.0";
  if (typeof value !== "object" || value === null) return String(value);
  if (depth > MAX_DEPTH) return "…";
  const inner = (/** @type {unknown} */ item) => spelled(item, most, depth + 1);
  if (!isRecord(value)) return `[${joined(/** @type {unknown[]} */ (value), inner, most)}]`;
  if (Array.isArray(value.$tuple)) return `(${joined(value.$tuple, inner, most)})`;
  if (Array.isArray(value.$dict)) {
    const pair = (/** @type {unknown} */ item) => [item].flat().map(inner).join(": ");
    return `{${joined(value.$dict, pair, most)}}`;
  }
  if (typeof value.$bytes === "string") {
    const text = textIn(value.$bytes, most);
    // Only whole text can be quoted, since an escaped byte would look like a backslash in the data.
    const isWhole = text !== null && !text.includes("\\x");
    return isWhole ? `b${JSON.stringify(text)}` : `0x${value.$bytes.slice(0, most)}`;
  }
  const plain = value.$int ?? value.$float ?? value.$enum;
  if (typeof plain === "string") return plain;
  const names = Object.keys(value).filter((name) => name !== "$");
  return typeof value.$ === "string"
    ? `${value.$}(${joined(names, (name) => `${name}=${inner(value[name])}`, most)})`
    : `{${joined(names, (name) => `${name}: ${inner(value[name])}`, most)}}`;
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => string} spell
 * @param {number} most
 */
function joined(items, spell, most) {
  let text = "";
  for (const item of items) {
    if (text.length > most) break;
    text += (text && ", ") + spell(item);
  }
  return text;
}

/**
 * The number in `1079`, `#1079` or `step 1,079`, or NaN.
 * @param {string} text
 */
export function stepNumber(text) {
  return Number(/^(?:#|step[ =]*)?(\d[\d,]*)$/i.exec(text.trim())?.[1].replaceAll(",", ""));
}

/** Orders n2 before n10. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;
