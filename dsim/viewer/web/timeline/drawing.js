// Draws the timeline. The work is bounded by the pixels on show, apart from one pass over steps.

import { ticks, write } from "../display/canvas.js";
import { count } from "../display/format.js";
import {
  along,
  arrowhead,
  circle,
  cross,
  diamond,
  hatch,
  line,
  paint,
  stroke,
} from "../display/shapes.js";
import { faultText, termWord } from "../run/describe.js";
import { WORLD } from "../run/run.js";
import { countBefore } from "../run/sorted.js";
import { AXIS, BAND, GUTTER } from "./frame.js";
import { drawLabels } from "./labels.js";

/** @import { Sheet } from "../display/canvas.js" */
/** @import { Past } from "../run/causality.js" */
/** @import { Run } from "../run/run.js" */
/** @import { Span } from "../run/spans.js" */
/** @import { Filters } from "./filters.js" */
/** @import { Frame } from "./frame.js" */
/** @import { Step } from "../types.js" */

/**
 * @typedef {object} Scene
 * @property {Run} run
 * @property {Frame} frame
 * @property {Filters} filters
 * @property {Past | null} past
 * @property {number | null} selected
 */

const MAX_ARROWS = 1500;
const MAX_LABELLED_STEPS = 500;
const MAX_LONG_FLIGHTS = 5000;

/**
 * @param {Sheet} sheet
 * @param {Scene} scene
 */
export function drawTimeline(sheet, scene) {
  const { pen, width, height } = sheet;
  const steps = scene.frame.stepsBetween(GUTTER - 8, width + 8);
  drawAxes(sheet, scene);
  pen.beginPath();
  pen.rect(GUTTER, AXIS, width - GUTTER, height - AXIS);
  pen.clip();
  drawFaults(sheet, scene);
  const captions = drawPhases(sheet, scene);
  drawArrows(sheet, scene);
  drawSteps(sheet, scene, steps);
  for (const caption of captions) caption();
  if (steps.length <= MAX_LABELLED_STEPS) drawLabels(sheet, scene, steps);
  drawEvidence(sheet, scene);
}

/**
 * @param {Sheet} sheet
 * @param {Scene} scene
 */
function drawAxes({ pen, colors, width, height }, { run, frame }) {
  for (const lane of frame.rows.keys()) {
    const y = frame.yOf(lane) ?? 0;
    if (y < AXIS + 6 || y > height) continue;
    line(pen, { x: GUTTER, y }, { x: width, y });
    if (lane !== WORLD) stroke(pen, colors.line, 1.5);
    const world = run.nodes.size > 0 ? "faults" : "scenario";
    const thread = run.threads.get(lane);
    if (thread !== undefined) {
      // Python adds the target's name in brackets, for which there is no room.
      const name = thread.replace(/ \(.*\)/, "");
      write(pen, name, 22, y, { color: colors.text, size: 11, most: GUTTER - 26, tail: 3 });
      continue;
    }
    const style = lane === WORLD ? { color: colors.muted } : { color: colors.text, weight: 600 };
    write(pen, lane === WORLD ? world : lane, 16, y, { ...style, most: GUTTER - 22, tail: 3 });
  }
  const [first, last] = frame.even ? [run.first, run.last] : [run.startTime, Infinity];
  for (const tick of ticks(frame.start, frame.start + frame.span, (width - GUTTER) / 100)) {
    const whole = Number.isInteger(tick) || !(frame.even || run.microseconds);
    if (tick < first || tick > last || !whole) continue;
    const x = Math.round(frame.xAt(tick)) + 0.5;
    line(pen, { x, y: AXIS - 4 }, { x, y: height });
    stroke(pen, colors.sunken);
    const text = frame.even ? `step ${count(tick)}` : run.timeText(tick);
    if (x < width - 28) write(pen, text, x, 14, { color: colors.muted, size: 11, align: "center" });
  }
}

/**
 * A span's left edge and width on the canvas, if it shows.
 * @param {Frame} frame
 * @param {Span} span
 */
function extent(frame, { from, to }) {
  const end = to ?? (frame.run.live ? null : frame.run.steps.at(-1));
  const left = Math.max(GUTTER - 8, frame.xOf(from));
  const right = Math.min(frame.width + 8, end ? frame.xOf(end) : Infinity);
  return right < left ? null : { x: left, width: Math.max(2, right - left) };
}

/**
 * A band for each fault that lasts. Those for which there is no row share a last one, unnamed.
 * @param {Sheet} sheet
 * @param {Scene} scene
 */
function drawFaults({ pen, colors, width, height }, { run, frame }) {
  const { rows, left } = frame.bands;
  const yOf = (/** @type {number} */ row) => (frame.yOf(WORLD) ?? 0) + BAND * (row + 1);
  const style = { color: colors.bad, size: 11 };
  [...rows, left].forEach((spans, row) => {
    spans.forEach((span, at) => {
      const box = extent(frame, span);
      if (!box) return;
      if (span.fault.kind === "partition") {
        pen.globalAlpha = 0.045;
        pen.fillStyle = colors.bad;
        pen.fillRect(box.x, AXIS, box.width, height);
        pen.globalAlpha = 1;
      }
      pen.beginPath();
      pen.roundRect(box.x, yOf(row) - 8, box.width, 16, 4);
      paint(pen, colors["bad-soft"]);
      stroke(pen, colors.bad, 0.5);
      const x = Math.max(GUTTER, box.x) + 5;
      const most = Math.min(width, spans[at + 1] ? frame.xOf(spans[at + 1].from) : width) - x - 4;
      if (spans !== left && most > 30)
        write(pen, faultText(run, span.fault), x, yOf(row) + 0.5, { ...style, most });
    });
  });
  const unnamed = left.filter((span) => extent(frame, span)).length;
  if (unnamed) write(pen, `and ${count(unnamed)} more`, GUTTER + 5, yOf(rows.length), style);
}

/**
 * Gives what writes the captions, which belong on top of the arrows.
 * @param {Sheet} sheet
 * @param {Scene} scene
 */
function drawPhases({ pen, colors, height }, { run, frame }) {
  const captions = [];
  const roomy = frame.laneHeight >= 40;
  for (const [lane, phases] of run.spans.phases) {
    const y = frame.yOf(lane);
    if (y === undefined || y < 0 || y > height + 20) continue;
    for (const span of phases) {
      const across = extent(frame, span);
      if (!across) continue;
      const { phase, term } = span;
      const tint = phase === "leader" ? "accent" : phase === "crashed" ? "bad" : "warn";
      const down = phase === "crashed" || phase === "paused";
      const box = { ...across, y: y - 8, height: 16 };
      pen.beginPath();
      pen.roundRect(box.x, box.y, box.width, box.height, 4);
      paint(pen, colors[`${tint}-soft`]);
      pen.globalAlpha = 0.5;
      if (phase !== "crashed") stroke(pen, colors[tint], 1, phase === "leader" ? [] : [3, 3]);
      else hatch(pen, colors[tint], box);
      pen.globalAlpha = 1;
      if (box.width < 50 || !roomy) continue;
      const text = down
        ? phase
        : `${phase === "leader" ? "★ " : ""}${phase} · ${termWord(run)} ${term}`;
      const style = { color: colors[tint], size: 11, weight: 600, most: box.width - 12 };
      captions.push(() => write(pen, text, box.x + 11, y + 18, { ...style, halo: colors.panel }));
    }
  }
  return captions;
}

/**
 * @param {Sheet} sheet
 * @param {Scene} scene
 */
function drawArrows({ pen, colors, width }, { run, frame, filters, past, selected }) {
  const { flights } = run;
  const first = countBefore(flights, (flight) => frame.xOf(flight.sent) < GUTTER);
  const last = countBefore(flights, (flight) => frame.xOf(flight.sent) <= width);
  const shown = [];
  for (let index = Math.max(0, first - MAX_LONG_FLIGHTS); index < last; index++) {
    const flight = flights[index];
    if (index < first && (!flight.ended || frame.xOf(flight.ended) < GUTTER)) continue;
    const lanesShow = frame.rows.has(flight.from) && frame.rows.has(flight.to);
    if (lanesShow && filters.showsFlight(flight) && shown.push(flight) > MAX_ARROWS) {
      const style = { color: colors.muted, size: 11, halo: colors.panel };
      write(pen, "Zoom in or filter to see the messages", width - 24, AXIS + 9, {
        ...style,
        align: "right",
      });
      return;
    }
  }
  const usual = frame.xAt(frame.even ? 3 : run.usualDelay) - frame.xAt(0);
  const dense = shown.length > 300;
  // The messages that led straight to the chosen step stand out from the rest of its past.
  const chain = new Set();
  for (let at = run.step(selected ?? 0); at; at = run.step(at.cause)) {
    if (at.message !== undefined) chain.add(at.message);
  }
  for (const { id, from: sender, to: receiver, sent, ended, lost } of shown) {
    const start =
      sender === sent.node && frame.rows.has(run.rowOf(sent)) ? run.rowOf(sent) : sender;
    const from = { x: frame.xOf(sent), y: frame.yOf(start) ?? 0 };
    const to = { x: ended ? frame.xOf(ended) : from.x + usual, y: frame.yOf(receiver) ?? 0 };
    const lit = ended && past?.has(ended.step);
    const color = lost ? colors.bad : lit ? colors.accent : colors.muted;
    const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
    const tip = along(from, to, ended ? 1 - (lost ? 0 : 4 / length) : 0.55);
    pen.globalAlpha = chain.has(id) ? 1 : (past && !lit ? 0.22 : 0.55) * (dense ? 0.6 : 1);
    line(pen, from, tip);
    stroke(pen, color, chain.has(id) ? 2 : 1, lost ? [4, 3] : ended ? [] : [1, 3]);
    if (lost && !ended) {
      cross(pen, tip, 3);
      stroke(pen, color, 1.5);
    } else if (ended && !lost && !dense) {
      arrowhead(pen, from, tip, 7);
      paint(pen, color);
    }
  }
  pen.globalAlpha = 1;
}

/**
 * @param {Sheet} sheet
 * @param {Scene} scene
 * @param {Step[]} steps
 */
function drawSteps({ pen, colors, width, height }, { frame, filters, past }, steps) {
  const dense = steps.length > 2000;
  /** @type {Map<string, number>} Marks that would cover one another are drawn once. */
  const drawnTo = new Map();
  /** @type {Map<string, number>} */
  const ringedTo = new Map();
  for (const step of steps) {
    const lane = frame.run.rowOf(step);
    const x = frame.xOf(step);
    const found = filters.found?.has(step.step) && x >= (ringedTo.get(lane) ?? 0);
    if (dense && !found && x < (drawnTo.get(lane) ?? 0)) continue;
    const y = frame.yOf(lane);
    if (y === undefined || y < 0 || y > height + 8 || !filters.shows(step)) continue;
    drawnTo.set(lane, x + width / 350);
    const at = { x, y };
    if (found) {
      ringedTo.set(lane, x + 3);
      pen.beginPath();
      pen.roundRect(x - 8, y - 8, 16, 16, 3);
      paint(pen, colors["warn-soft"]);
      stroke(pen, colors.warn, 1.5);
    }
    const lit = past?.has(step.step);
    const bad = step.kind === "drop" || step.kind === "error" || step.fault !== undefined;
    const color = bad ? colors.bad : lit ? colors.accent : past ? colors.faint : colors.muted;
    if (dense) {
      pen.fillStyle = color;
      pen.fillRect(x - 1, y - (lit ? 5 : 3), 2, lit ? 10 : 6);
    } else if (step.kind === "drop") {
      cross(pen, at, 3.5);
      stroke(pen, color, 1.5);
    } else {
      if (step.effects.some((effect) => effect.event !== undefined)) diamond(pen, at, 5);
      else circle(pen, at, 2.75);
      paint(pen, past && !lit ? colors.panel : color);
      if (past && !lit) stroke(pen, color);
    }
  }
}

/**
 * @param {Sheet} sheet
 * @param {Scene} scene
 */
function drawEvidence({ pen, colors }, { run, frame, selected }) {
  const violations = run.info.violations ?? [];
  const evidence = violations.flatMap((each) => [each, ...each.evidence].map(({ step }) => step));
  for (const number of new Set([...evidence, selected ?? 0])) {
    const step = run.step(number);
    const y = step && frame.yOf(frame.run.rowOf(step));
    if (!step || y === undefined) continue;
    const at = { x: frame.xOf(step), y };
    circle(pen, at, 9);
    stroke(pen, evidence.includes(number) ? colors.bad : colors.accent, 2);
    if (!violations.some((each) => each.step === number)) continue;
    circle(pen, at, 13);
    stroke(pen, colors.bad);
    const style = { color: colors.bad, size: 11, weight: 700, halo: colors.panel };
    write(pen, "violation", Math.min(at.x, frame.width - 32), y + 23, {
      ...style,
      align: "center",
    });
  }
}
