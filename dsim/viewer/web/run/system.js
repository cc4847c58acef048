// What files, programs and crashes do, in words. The command line's system_events.py says the same.

import { count, nameText } from "../display/format.js";

/** @import { Effect } from "../types.js" */
/** @typedef {Record<string, unknown>} Fields */

const NAMINGS = new Map([
  ["create", "creates"],
  ["mkdir", "makes the folder"],
  ["link", "makes the hard link"],
  ["symlink", "makes the symbolic link"],
  ["remove", "removes"],
  ["rmdir", "removes the folder"],
]);
const FATES = ["lost", "torn", "kept"];
// biome-ignore lint/suspicious/noControlCharactersInRegex: A terminal's colours begin with Escape.
const COLOURS = /\x1b\[[0-9;]*m/g;

/**
 * Undefined for anything else, such as an event of the user's own that is named "file".
 * @param {Effect} effect
 */
export function systemText({ event, ...fields }) {
  if (event === "file") return fileText(fields);
  if (event === "program") return programText(fields);
  return event === "crash" ? crashText(fields) : undefined;
}

/**
 * A line that was printed or logged, as a heading and its text.
 * @param {{note: string, level: string, logger: string}} line
 */
export function noteText({ note, level, logger }) {
  const heading = level === "stdout" || level === "stderr" ? level : `${level} ${logger}`;
  return [heading, note.replace(COLOURS, "")];
}

/** @param {Fields} fields */
function fileText(fields) {
  const { write, at, bytes, truncate, rename, to, sync, failed } = fields;
  if (typeof write === "string" && typeof at === "number" && typeof bytes === "number") {
    return `writes ${count(bytes)} byte${bytes === 1 ? "" : "s"} to '${write}' at ${count(at)}`;
  }
  if (typeof truncate === "string" && typeof to === "number") {
    return `truncates '${truncate}' to ${count(to)}`;
  }
  if (typeof rename === "string" && typeof to === "string") return `renames '${rename}' to '${to}'`;
  if (typeof sync === "string") return `${failed ? "fails to sync" : "has synced"} '${sync}'`;
  const action = Object.keys(fields).join();
  const file = fields[action];
  return NAMINGS.has(action) && typeof file === "string"
    ? `${NAMINGS.get(action)} '${file}'`
    : undefined;
}

/** @param {Fields} fields */
function programText(fields) {
  switch (Object.keys(fields).sort().join()) {
    case "exits":
      return `exits with status ${nameText(fields.exits)}`;
    case "handles":
      return `handles ${nameText(fields.handles)}`;
    case "killed":
      return `is killed by ${nameText(fields.killed)}`;
    case "node,sent":
      return `${nameText(fields.node)} is sent ${nameText(fields.sent)}`;
    case "fresh":
      return `imports ${[fields.fresh].flat().map(nameText).join(", ")} afresh`;
    default:
      return undefined;
  }
}

/** @param {Fields} fields */
function crashText({ node, changes = [], ...rest }) {
  if (typeof node !== "string" || !Array.isArray(changes)) return undefined;
  const names = Object.keys(rest);
  if (names.join() === "killed") return `${node} is killed, and its unsynced writes stay`;
  const counted = FATES.filter((fate) => typeof rest[fate] === "number");
  if (counted.length < names.length) return undefined;
  const fates = counted.map((fate) => `${count(Number(rest[fate]))} ${fate}`).join(", ");
  const lead = fates ? `${node} crashes with unsynced writes: ${fates}` : `${node} crashes`;
  return [lead, ...changes.map((change) => `  ${nameText(change)}`)].join("\n");
}
