// The page for a trace file.

import { el, fill } from "./dom.js";
import { Run } from "./run.js";
import { Viewer } from "./viewer.js";

/** @import { RunInfo, Step } from "./types.js" */

/**
 * @param {HTMLElement} root
 * @param {{info: RunInfo, prelude: Step[], packed: string}} data
 */
export async function start(root, { info, prelude, packed }) {
  const run = new Run(info, { prelude });
  run.add(await unpacked(packed));
  const viewer = new Viewer(run);
  fill(root, el("header", { class: "masthead" }, el("h1", {}, info.scenario)), viewer.element);
  viewer.playhead.seekStep(info.violations?.[0]?.step ?? run.first);
}

/**
 * @param {string} packed
 * @returns {Promise<Step[]>}
 */
function unpacked(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}
