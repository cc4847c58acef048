// What the playground's server sends. dsim/playground/ makes these.

/** @import { RunInfo, Step } from "../../viewer/web/types.js" */

/** @typedef {{bugs: Record<string, string[]>, ranges: Record<string, [number, number]>}} Choices */
/** @typedef {{algorithm: string, bug: string | null}} Side */

/**
 * @typedef {{sides: Side[], seed: number, nodes: number, clients: number, interval_ms: number,
 *   profile: string}} Setup
 */

/**
 * One of the user's commands.
 * @typedef {{f: string, key: string, value: unknown, result: unknown, latency: number | null,
 *   outcome: "queued" | "open" | "ok" | "fail" | "info", step: number | null}} Exchange
 */

/**
 * @typedef {object} PaneNews
 * @property {{info: RunInfo, prelude: Step[]} | null} catchUp Given when the page must start afresh.
 * @property {Step[]} steps
 * @property {number} count Steps in the trace, if it were saved now.
 * @property {string} hash Of that trace.
 * @property {number} time
 * @property {Partial<RunInfo> | null} findings Given once the run has ended.
 * @property {number} answers
 * @property {number} commits The answers to all but reads.
 * @property {number | null} latency
 * @property {number[]} latencies
 * @property {number | null} silentSince Since when commands have waited with no answer to any.
 * @property {string | null} leader
 * @property {Exchange[]} exchanges
 * @property {number} unlisted Queued commands that `exchanges` has no room for.
 */

/**
 * @typedef {object} Update
 * @property {"update"} type
 * @property {number} run Rises with each new run.
 * @property {Setup} setup
 * @property {{paused: boolean, speed: number}} pace
 * @property {number} time
 * @property {boolean} over
 * @property {string | null} trouble
 * @property {{source: string, options: Record<string, string>} | null} own The user's scenario.
 * @property {string[]} servers
 * @property {boolean} takesFaults
 * @property {boolean} takesCommands
 * @property {string | null} profile Null while the user's scenario has its own.
 * @property {number} loss
 * @property {string[]} down
 * @property {string[]} cut
 * @property {number} faults
 * @property {string[]} plan The latest faults, in words.
 * @property {PaneNews[]} panes
 */

/**
 * @typedef {{type: "saved", side: number, path: string, name: string, hash: string, steps: number,
 *   verdict: string, command: string, differs: boolean}} Saved
 */

/** @typedef {Update | Saved | {type: "error", message: string}} Message */
/** @typedef {(request: {type: string} & Record<string, unknown>) => void} Ask */
