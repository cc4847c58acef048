// Messages on their way. Where each is follows from the playhead's time alone, so scrubbing back
// shows the same picture as playing forward, and nothing is kept for a finished animation.

import { along, circle, cross, diamond, line, paint, stroke } from "../display/shapes.js";
import { httpText } from "../run/payloads.js";
import { countBefore } from "../run/sorted.js";

/** @import { Captions } from "./captions.js" */
/** @import { Cuts, Spot } from "./nodes.js" */
/** @import { Playhead } from "../run/playhead.js" */
/** @import { Flight } from "../types.js" */

const MAX_EXAMINED = 5000;
const MAX_DRAWN = 600;
const MAX_LABELLED = 10;
// Opposite directions keep to their own side of a link.
const SIDE_PIXELS = 6;
const REPLY = /reply|response|^n?ack|promise|accepted|answer|redirect|pong/i;

/**
 * @param {Captions} captions
 * @param {Map<string, Spot>} spots
 * @param {Cuts} cuts
 * @param {Playhead} playhead
 * @param {Set<number> | undefined} followed The messages of the request that is being watched.
 */
export function drawFlights(captions, spots, cuts, playhead, followed) {
  const { pen, colors } = captions.sheet;
  const flying = inFlight(playhead);
  for (const { flight, progress, fading } of flying) {
    const [from, to] = [spots.get(flight.from), spots.get(flight.to)];
    if (!from || !to) continue;
    const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
    const start = Math.min(0.4, (from.radius + 8) / length);
    const arrival = Math.max(0.6, 1 - (to.radius + 8) / length);
    const doomed = flight.lost
      ? flight.lost !== "crashed"
      : !flight.ended && cuts.get(from)?.has(to);
    const end = doomed ? 0.5 - 12 / length : arrival;
    const fraction = start + (end - start) * progress;
    const at = along(from, to, fraction, SIDE_PIXELS);
    if (from === to) at.x += from.radius + 8;
    const watched = followed?.has(flight.id);
    const color = fading ? colors.bad : watched ? colors.violet : colors.accent;
    pen.globalAlpha = 0.3 * (1 - fading);
    if (watched && (from.client || to.client)) {
      // No link is drawn to a client, and the way may lead past another node.
      line(pen, along(from, to, start, SIDE_PIXELS), along(from, to, arrival, SIDE_PIXELS));
      stroke(pen, color, 1, [2, 4]);
    }
    line(pen, along(from, to, Math.max(start, fraction - 46 / length), SIDE_PIXELS), at);
    stroke(pen, color, 2.5);
    pen.globalAlpha = 1 - fading ** 3;
    if (fading) {
      cross(pen, at, 5);
      stroke(pen, color, 2.5);
      pen.globalAlpha = 0.6 * (1 - fading);
      circle(pen, at, 9 + 12 * fading);
      stroke(pen, color);
    } else {
      if (watched) diamond(pen, at, 7);
      else circle(pen, at, spots.size > 32 ? 2.5 : 4.5);
      paint(pen, REPLY.test(flight.type) ? colors.panel : color);
      stroke(pen, color, 1.75);
    }
    pen.globalAlpha = 1 - fading ** 3;
    if (flying.length <= MAX_LABELLED || watched) {
      const name = httpText(flight.payload) ?? flight.type;
      const above = () => [{ x: at.x, y: at.y - 19 }];
      captions.add([fading ? `${name} lost` : name], above, { color, size: 11 });
    }
  }
  pen.globalAlpha = 1;
}

/**
 * `progress` runs from 0 to 1. A lost message then stays while `fading` does the same.
 * @param {Playhead} playhead
 */
function inFlight({ run, step, time }) {
  const usual = run.usualDelay || 1000;
  const sent = countBefore(run.flights, (flight) => flight.sent.step <= step);
  /** @type {{flight: Flight, progress: number, fading: number}[]} */
  const found = [];
  for (let index = sent - 1; index >= Math.max(0, sent - MAX_EXAMINED); index--) {
    const flight = run.flights[index];
    const age = time - flight.sent.time;
    if (age > run.longestDelay + 3 * usual || found.length >= MAX_DRAWN) break;
    const { ended, lost } = flight;
    const takes = ended ? ended.time - flight.sent.time : lost ? usual / 2 : usual;
    const over = ended ? ended.step <= step : lost && age >= takes;
    if (!over) {
      // One whose end is not yet known slows down, and never quite arrives.
      const progress = ended || lost ? age / (takes || 1) : Math.tanh(age / takes);
      found.push({ flight, progress: Math.min(1, progress), fading: 0 });
    } else if (lost && age - takes < 1.5 * usual) {
      found.push({ flight, progress: 1, fading: Math.max(0.01, (age - takes) / (1.5 * usual)) });
    }
  }
  return found;
}
