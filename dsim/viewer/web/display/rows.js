// Lays spans out in rows, so that none covers another.

/**
 * Each goes in the first row that is free. Those that `most` rows cannot hold are `left`.
 * @template Span
 * @param {Span[]} spans In order of their start.
 * @param {(span: Span) => [number, number]} extentOf
 * @param {number} most
 */
export function packRows(spans, extentOf, most) {
  /** @type {Span[][]} */
  const rows = [];
  /** @type {Span[]} */
  const left = [];
  /** @type {number[]} */
  const ends = [];
  for (const span of spans) {
    const [from, to] = extentOf(span);
    const free = ends.findIndex((end) => end <= from);
    const row = free < 0 ? ends.length : free;
    if (row >= most) {
      left.push(span);
      continue;
    }
    ends[row] = to;
    rows[row] ??= [];
    rows[row].push(span);
  }
  return { rows, left };
}
