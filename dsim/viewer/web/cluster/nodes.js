// Where the nodes stand, how each looks, and which links between them are cut.

import { write } from "../display/canvas.js";
import { clipped, nameText } from "../display/format.js";
import { along, arrowhead, circle, hatch, line, paint, stroke } from "../display/shapes.js";
import { isOperation, operationText, termWord, turnText } from "../run/describe.js";
import { isOfThread } from "../run/run.js";
import { systemText } from "../run/system.js";

/** @import { Captions } from "./captions.js" */
/** @import { Sheet } from "../display/canvas.js" */
/** @import { Run } from "../run/run.js" */
/** @import { Place } from "../display/shapes.js" */
/** @import { ClusterState, NodeState } from "../run/state.js" */

/** @typedef {Place & {radius: number, client: boolean, above: boolean, lean: number}} Spot */
/** @typedef {Map<Spot, Set<Spot>>} Cuts Each sender, and those that it cannot reach. */

export const MAX_IN_RING = 32;
const NARROW_PIXELS = 620;
const MAX_LINKED = 12;
const MAX_CUTS_DRAWN = 400;
const LABELLED_RADIUS = 12;
const SHORT_LETTERS = 11;

/**
 * Servers stand in a ring, or a grid if there are many, and clients on their left.
 * @param {string[]} servers
 * @param {string[]} clients
 * @param {number} width
 * @param {number} height
 */
export function placeNodes(servers, clients, width, height) {
  /** @type {Map<string, Spot>} */
  const spots = new Map();
  const margin =
    clients.length > 0 ? Math.min(190, width * (width < NARROW_PIXELS ? 0.2 : 0.24)) : 0;
  const reach = Math.min(height - 120, clients.length * 84);
  placeGrid(spots, clients, { x: 24, y: (height - reach) / 2 + 20 }, margin - 24, reach, true);
  if (servers.length > MAX_IN_RING) {
    placeGrid(spots, servers, { x: margin + 16, y: 40 }, width - margin - 32, height - 56, false);
    return spots;
  }
  const share = (Math.min(height, width - margin) * 0.7) / servers.length;
  const radius = Math.max(8, Math.min(30, height / 11, share));
  const turns = servers.map(
    (_, index) => (2 * Math.PI * index) / servers.length - (servers.length === 2 ? Math.PI / 2 : 0),
  );
  // An odd ring is flat at the bottom, so it can be drawn larger in the same height.
  const lowest = servers.length > 2 ? Math.max(...turns.map((turn) => -Math.cos(turn))) : 1;
  const room = Math.max(40, height - 2 * (radius + 38));
  const down = Math.min(230, room / (1 + lowest));
  const across = Math.max(20, Math.min(down * 1.35, (width - margin) / 2 - radius - 30));
  const middle = {
    x: (width + margin * (width < NARROW_PIXELS ? 1 : 0.6)) / 2,
    y: height / 2 + (down * (1 - lowest)) / 2,
  };
  servers.forEach((name, index) => {
    const out = servers.length > 1 ? 1 : 0;
    const x = middle.x + out * across * Math.sin(turns[index]);
    const y = middle.y - out * down * Math.cos(turns[index]);
    spots.set(name, {
      x,
      y,
      radius,
      client: false,
      above: y < middle.y - 1,
      lean: Math.sin(turns[index]),
    });
  });
  return spots;
}

/**
 * @param {Map<string, Spot>} spots
 * @param {string[]} names
 * @param {Place} corner
 * @param {number} width
 * @param {number} height
 * @param {boolean} client
 */
function placeGrid(spots, names, corner, width, height, client) {
  const few = client && names.length <= 8;
  const columns = few ? 1 : Math.max(1, Math.round(Math.sqrt((names.length * width) / height)));
  const [across, down] = [width / columns, height / Math.ceil(names.length / columns)];
  const radius = Math.max(1.5, Math.min(19, across * 0.36, down * 0.36));
  names.forEach((name, index) => {
    const x = corner.x + ((index % columns) + 0.5) * across;
    const y = corner.y + (Math.floor(index / columns) + 0.5) * down;
    spots.set(name, { x, y, radius, client, above: false, lean: 0 });
  });
}

/**
 * A cut link is dashed, with a wall across it. A one-way cut has an arrow that runs into the wall.
 * @param {Sheet} sheet
 * @param {Map<string, Spot>} spots
 * @param {Cuts} cuts
 */
export function drawLinks({ pen, colors }, spots, cuts) {
  const isCut = (/** @type {Spot} */ a, /** @type {Spot} */ b) => cuts.get(a)?.has(b) ?? false;
  const servers = [...spots.values()].filter((spot) => !spot.client);
  for (const [index, a] of servers.length <= MAX_LINKED ? servers.entries() : []) {
    for (const b of servers.slice(index + 1)) {
      line(pen, a, b);
      if (!isCut(a, b) && !isCut(b, a)) stroke(pen, colors.line, 1.25);
    }
  }
  for (const [from, targets] of cuts) {
    for (const to of targets) {
      const both = isCut(to, from);
      const wall = along(from, to, 0.5);
      const short = along(from, to, 0.5 - 5 / Math.hypot(to.x - from.x, to.y - from.y));
      pen.globalAlpha = 0.6;
      line(pen, from, wall);
      stroke(pen, colors.bad, 1.25, [4, 5]);
      pen.globalAlpha = 1;
      line(pen, along(from, to, 0.5, -9), along(from, to, 0.5, 9));
      stroke(pen, colors.bad, 3);
      if (both) continue;
      line(pen, wall, to);
      stroke(pen, colors.line, 1.25);
      arrowhead(pen, from, short, 11);
      paint(pen, colors.bad);
    }
  }
}

/**
 * @param {Map<string, Spot>} spots
 * @param {ClusterState} state
 */
export function cutLinks(spots, state) {
  /** @type {Cuts} */
  const cuts = new Map();
  let count = 0;
  for (const { fault } of state.faults) {
    if (fault.kind !== "partition" || !Array.isArray(fault.groups)) continue;
    const groups = fault.groups.map((group) =>
      [group].flat().flatMap((name) => spots.get(nameText(name)) ?? []),
    );
    if (groups.length === 1) groups.push([...spots.values()].filter((s) => !groups[0].includes(s)));
    for (const [index, senders] of groups.entries()) {
      const others = groups.filter((_, at) => (fault.one_way ? at > index : at !== index)).flat();
      for (const from of senders) {
        count += others.length;
        if (count > MAX_CUTS_DRAWN) return cuts;
        cuts.set(from, new Set([...(cuts.get(from) ?? []), ...others.filter((to) => to !== from)]));
      }
    }
  }
  return cuts;
}

/**
 * @param {Run} run
 * @param {NodeState} node
 */
export function statusText(run, node) {
  const term = node.term && `${termWord(run)} ${node.term}`;
  if (node.status === "crashed") return "crashed";
  if (node.role === "client" && node.status === "up") {
    const last = node.request?.effect ?? node.latest?.effect;
    return last && isOperation(last) ? operationText(last) + (node.request ? " …" : "") : "client";
  }
  const words = [node.status === "paused" && "paused", node.role, term].filter(Boolean);
  const last = node.latest?.effect;
  if (words.length > 0 || !last) return words.join(" · ");
  if (isOfThread(last)) return last.ends ? "a thread ends" : turnText(last);
  // A host that has restarted is no longer what its crash says.
  if (last.event === "crash" || last.event === "quorum") return "";
  return systemText(last) ?? last.event ?? "";
}

/**
 * @param {Sheet} sheet
 * @param {Map<string, Spot>} spots
 * @param {ClusterState} state
 * @param {string | undefined} acting The node whose step this is.
 */
export function drawNodes({ pen, colors }, spots, state, acting) {
  for (const [name, spot] of spots) {
    const node = state.node(name);
    const { x, y, radius } = spot;
    const leads = node.role === "leader" && node.status === "up";
    /** @param {number} size */
    const outline = (size) => {
      if (!spot.client) return circle(pen, spot, size);
      pen.beginPath();
      pen.roundRect(x - size, y - size, 2 * size, 2 * size, size * 0.4);
    };
    if (name === acting) {
      outline(radius + 7);
      paint(pen, colors["accent-soft"]);
    }
    const look = lookOf(node, colors);
    outline(radius);
    paint(pen, look.fill);
    if (node.status === "crashed") {
      pen.globalAlpha = 0.35;
      hatch(pen, colors.bad, {
        x: x - radius,
        y: y - radius,
        width: 2 * radius,
        height: 2 * radius,
      });
      pen.globalAlpha = 1;
      outline(radius);
    }
    stroke(pen, look.edge, radius > 10 ? 2 : 1, look.dash);
    if (radius < 10) continue;
    const color = leads ? colors.panel : colors.text;
    const size = Math.max(8, Math.min(15, (2.4 * radius) / Math.max(3.4, name.length)));
    write(pen, name, x, y + 1, {
      color,
      size,
      weight: 600,
      align: "center",
      most: 2 * radius - 4,
      tail: 2,
    });
  }
}

/**
 * What each node is doing. Those with a sign, such as a leader, have the first choice of place.
 * @param {Captions} captions
 * @param {Map<string, Spot>} spots
 * @param {Run} run
 * @param {ClusterState} state
 */
export function labelNodes(captions, spots, run, state) {
  if (spots.size > MAX_IN_RING) return;
  const { colors } = captions.sheet;
  const nodes = [...spots].map(([name, spot]) => {
    const node = state.node(name);
    return { spot, node, look: lookOf(node, colors) };
  });
  nodes.sort((a, b) => b.look.sign.length - a.look.sign.length);
  for (const { spot, node, look } of nodes) {
    const { x, y, radius, above, lean } = spot;
    if (radius < LABELLED_RADIUS) continue;
    const whole = statusText(run, node);
    const parts = whole.split(" · ");
    // A node's look tells its role, so its term is the last thing to give way.
    const wordings = [whole, parts[parts.length - 1], clipped(whole, SHORT_LETTERS)];
    const away = (above ? -1 : 1) * (radius + 15);
    const places = (/** @type {number} */ width) => [
      { x: x + 26 * lean ** 3, y: y + away },
      { x: x + (Math.sign(lean) * width) / 2, y: y + away },
      { x: x + (lean < 0 ? -1 : 1) * (radius + 9 + width / 2), y },
    ];
    const style = look.sign ? { color: look.edge, weight: 600 } : { color: colors.muted };
    captions.add(
      wordings.map((text) => look.sign + text),
      places,
      { ...style, size: 12 },
    );
  }
}

/**
 * @param {NodeState} node
 * @param {Sheet["colors"]} colors
 * @returns {{fill: string, edge: string, dash: number[], sign: string}}
 */
function lookOf(node, colors) {
  switch (node.status === "up" ? node.role : node.status) {
    case "crashed":
      return { fill: colors["bad-soft"], edge: colors.bad, dash: [], sign: "✕ " };
    case "paused":
      return { fill: colors.sunken, edge: colors.warn, dash: [2, 3], sign: "❙❙ " };
    case "leader":
      return { fill: colors.accent, edge: colors.accent, dash: [], sign: "★ " };
    case "candidate":
      return { fill: colors["warn-soft"], edge: colors.warn, dash: [7, 4], sign: "? " };
    default:
      return { fill: colors.panel, edge: colors.faint, dash: [], sign: "" };
  }
}
