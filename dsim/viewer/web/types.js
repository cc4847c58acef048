// The shapes that the modules share. docs/trace-format.md specifies steps and effects.

/**
 * A send, an event or an exception. An event's own fields may hold anything.
 * @typedef {{event?: string, send?: number, to?: string, payload?: unknown, lost?: unknown,
 *   raised?: string, [field: string]: unknown}} Effect
 */

/**
 * @typedef {object} Step
 * @property {number} step
 * @property {number} time Microseconds, or a plain SimPy model's own unit.
 * @property {number} cause
 * @property {string} kind
 * @property {Effect[]} effects
 * @property {string} [node]
 * @property {string} [process]
 * @property {string} [name]
 * @property {string} [from]
 * @property {number} [message]
 * @property {string} [reason]
 * @property {unknown} [fault]
 * @property {{note: string, level: string, logger: string}[]} [notes] What it logged.
 */

/**
 * @typedef {object} Violation
 * @property {string} property
 * @property {number} step
 * @property {string} message
 * @property {{step: number, text: string}[]} evidence
 * @property {boolean} [recorded] Only the scenario's code can work it out again.
 * @property {string | null} [traceback]
 * @property {Record<string, unknown> | null} [details]
 */

/**
 * What is known of a run beside its steps. page.py's `header_data` and `findings_data` make it.
 * @typedef {object} RunInfo
 * @property {string} scenario
 * @property {string} seed
 * @property {Record<string, unknown>} options
 * @property {string[]} models The checkers that the scenario asked for.
 * @property {string[]} [clients] Nodes that are clients even if they never invoke anything.
 * @property {string} [starter] Maelstrom's client that only tells each node its name.
 * @property {string[]} [services] Maelstrom's, which boot whether or not a node will use them.
 * @property {boolean} [ownUnits] Times are in a SimPy model's own unit, even whole ones.
 * @property {"ok" | "violated" | "unknown"} [verdict] Absent while a run goes on.
 * @property {Violation[]} [violations]
 * @property {string[]} [checked]
 * @property {string[]} [warnings]
 * @property {string[]} [notes] What the page leaves out.
 * @property {number} [total] Steps in the whole trace.
 * @property {string} [hash]
 * @property {Record<string, unknown>} [stats]
 * @property {Record<string, unknown>} [extras] Data for single views, by the view's id.
 */

/**
 * One copy of a message on its way.
 * @typedef {object} Flight
 * @property {number} id
 * @property {string} from
 * @property {string} to
 * @property {unknown} payload
 * @property {string} type Its class, or "message".
 * @property {Step} sent
 * @property {Step | null} ended Its `deliver` or `drop` step, once that is known.
 * @property {string | null} lost "loss" or "filter" at once, "partition" or "crashed" on arrival.
 */

/** @typedef {{time: number, value: number, step: number}} Point */

/**
 * @typedef {object} ViewContext
 * @property {import("./run/run.js").Run} run
 * @property {import("./run/playhead.js").Playhead} playhead
 * @property {((node: string) => void) | undefined} onNodeClick Replaces a click's usual effect.
 */

/**
 * @typedef {object} View
 * @property {HTMLElement} element It is given the whole of the tab's area.
 * @property {() => void} draw Called at most once a frame while the tab shows, after the run, the
 *   playhead, the size or the colour scheme changed.
 * @property {(event: KeyboardEvent) => boolean} [onKey] Whether the view used the key.
 */

/**
 * @typedef {object} ViewKind
 * @property {string} id
 * @property {string} title
 * @property {number} order Cluster is 10 and Timeline 20.
 * @property {(run: import("./run/run.js").Run) => boolean} applies Asked again as a live run grows.
 * @property {(context: ViewContext) => View} create Called once it applies, shown or not.
 * @property {(run: import("./run/run.js").Run) => boolean} [opensFirst] It explains this run best.
 */
