// Where a history's operations lie. Along the axis, every invocation and completion is one unit:
// linearizability depends only on their order.

/**
 * history_data.py makes it. The arrays from `process` on have a member for each operation, in the
 * order of invocation, and other arrays name an operation by its index in those.
 * @typedef {object} HistoryData
 * @property {"line" | "step" | "event"} unit
 * @property {string} extent
 * @property {"ok" | "violated" | "unknown"} verdict
 * @property {string | null} model
 * @property {boolean} inferred
 * @property {number} total
 * @property {string[]} reason Why it is not `ok`.
 * @property {string[]} notes
 * @property {number[]} order For a violation, it explains all that completed before the culprit.
 * @property {number | null} culprit
 * @property {number[]} counterexample
 * @property {string[]} texts What `process`, `key` and `label` index.
 * @property {number[]} process
 * @property {number[]} key Or -1.
 * @property {number[]} label
 * @property {string} status "o" for ok, "f" for fail and "i" for info.
 * @property {number[]} invoked A rank.
 * @property {(number | null)[]} completed
 * @property {number[]} invokedAt A line or a step.
 * @property {(number | null)[]} completedAt
 * @property {number[]} lane
 * @property {string} [property] What was checked, unless that is linearizability.
 * @property {string[]} [summary]
 * @property {Finding[]} [findings] Each violation. It overrides the members of the same names.
 * @property {number[]} [node] An index in `texts`, or -1.
 * @property {(number | null)[]} [invokedTime]
 * @property {(number | null)[]} [completedTime]
 * @property {"s" | ""} [timeUnit]
 * @property {{rank: number, at: number, text: string}[]} [nemesis] `rank` is the next event's.
 */

/**
 * @typedef {object} Finding
 * @property {string} title
 * @property {string[]} reason
 * @property {number | null} culprit
 * @property {number[]} counterexample
 * @property {{name: string, text: string, lines: string[], op: number | null}[]} [transactions]
 * @property {{from: string, to: string, type: string, assumed: boolean, text: string}[]} [cycle]
 */

export class Layout {
  /** @type {number[]} The line or step of each unit. */
  positions = [];
  /** @type {number[]} */
  ranks = [];
  /** @type {(number | null)[]} */
  times = [];

  /**
   * @param {HistoryData} data
   * @param {(op: number) => boolean} isShown
   */
  constructor(data, isShown) {
    this.data = data;
    const size = data.invoked.length;
    this.ops = [...data.invoked.keys()].filter(isShown);
    this.start = new Float64Array(size).fill(Number.NaN);
    this.end = new Float64Array(size);
    this.#rank();
    const used = [...new Set(this.ops.map((op) => data.lane[op]))].sort((a, b) => a - b);
    const rows = new Map(used.map((lane, row) => [lane, row]));
    this.row = Int32Array.from(data.lane, (lane) => rows.get(lane) ?? -1);
    /** @type {number[][]} The operations of each row, which do not overlap. */
    this.rows = used.map(() => []);
    for (const op of this.ops) this.rows[this.row[op]].push(op);
    this.order = data.order.filter(isShown);
    this.point = new Float64Array(size).fill(Number.NaN);
    this.#placePoints();
  }

  get length() {
    return this.positions.length;
  }

  /** @param {number} op */
  shows(op) {
    return !Number.isNaN(this.start[op]);
  }

  #rank() {
    const { data, ops } = this;
    const ended = ops.filter((op) => data.completed[op] !== null);
    ended.sort((a, b) => (data.completed[a] ?? 0) - (data.completed[b] ?? 0));
    let next = 0;
    const endThoseBefore = (/** @type {number} */ rank) => {
      for (; next < ended.length && (data.completed[ended[next]] ?? 0) < rank; next++) {
        this.end[ended[next]] = this.positions.push(data.completedAt[ended[next]] ?? 0) - 1;
        this.ranks.push(data.completed[ended[next]] ?? 0);
        this.times.push(data.completedTime?.[ended[next]] ?? null);
      }
    };
    for (const op of ops) {
      endThoseBefore(data.invoked[op]);
      this.start[op] = this.positions.push(data.invokedAt[op]) - 1;
      this.ranks.push(data.invoked[op]);
      this.times.push(data.invokedTime?.[op] ?? null);
    }
    endThoseBefore(Infinity);
    for (const op of ops) if (data.completed[op] === null) this.end[op] = this.length;
  }

  // A point comes after every invocation up to its own in the order, and before every completion
  // from its own on. Both bounds rise along the order, so their middles do too. They are at least
  // a unit apart, which leaves room to spread out points that coincide.
  #placePoints() {
    const { order, start, end, point } = this;
    let earliest = 0;
    for (const op of order) {
      earliest = Math.max(earliest, start[op]);
      point[op] = earliest;
    }
    let latest = Infinity;
    for (const op of order.toReversed()) {
      // One that timed out may take effect after its client gave up.
      latest = Math.min(latest, Math.max(end[op], point[op] + 1));
      point[op] = (point[op] + latest) / 2;
    }
    for (let first = 0, past = 0; first < order.length; first = past) {
      const middle = point[order[first]];
      while (past < order.length && point[order[past]] === middle) past++;
      for (let at = first; at < past; at++) {
        point[order[at]] += ((at - first + 0.5) / (past - first) - 0.5) / 2;
      }
    }
  }
}

/**
 * Such as: read -> 3 on key x by process 1.
 * @param {HistoryData} data
 * @param {number} op
 */
export function sentence(data, op) {
  const key = data.key[op] < 0 ? "" : ` on key ${data.texts[data.key[op]]}`;
  return `${data.texts[data.label[op]]}${key} by process ${data.texts[data.process[op]]}`;
}
