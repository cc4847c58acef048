// Draws one peer's boxes and spheres.

import { dot, line, polygon } from "../charts/marks.js";
import { write } from "../display/canvas.js";
import { corners, rotated, UNKNOWN_SHAPE } from "./camera.js";

/** @import { Sheet } from "../display/canvas.js" */
/** @import { Camera } from "./camera.js" */
/** @import { Shape } from "./match.js" */

/** @typedef {Sheet & ReturnType<Camera["fitted"]> & {camera: Camera}} Stage */
/** @typedef {{name: string, shape: Shape, pose: number[], x: number, y: number, near: number}} Body */

const FACES = [
  { normal: [-1, 0, 0], around: [0, 1, 3, 2] },
  { normal: [1, 0, 0], around: [4, 5, 7, 6] },
  { normal: [0, -1, 0], around: [0, 1, 5, 4] },
  { normal: [0, 1, 0], around: [2, 3, 7, 6] },
  { normal: [0, 0, -1], around: [0, 2, 6, 4] },
  { normal: [0, 0, 1], around: [1, 3, 7, 5] },
];
const RING_POINTS = 24;

/**
 * Gives the bodies that it drew, the nearest last.
 * @param {Sheet} sheet
 * @param {Camera} camera
 * @param {Map<string, Shape>} shapes
 * @param {Map<string, number[]>} poses
 * @param {string | undefined} marked The body that differs.
 */
export function drawWorld(sheet, camera, shapes, poses, marked) {
  const stage = { ...sheet, ...camera.fitted(sheet.width, sheet.height), camera };
  const { colors } = sheet;
  const bodies = [...poses].map(([name, pose]) => {
    const [x, y, near] = stage.project(pose);
    return { name, shape: shapes.get(name) ?? UNKNOWN_SHAPE, pose, x, y, near };
  });
  bodies.sort((a, b) => a.near - b.near);
  const things = bodies.filter(({ name }) => !camera.scenery.has(name));
  for (const body of bodies) if (camera.scenery.has(body.name)) drawScenery(stage, body);
  for (const body of things) {
    const usual = body.shape.player === undefined ? colors.muted : colors.accent;
    (body.shape.isSphere ? drawSphere : drawBox)(
      stage,
      body,
      body.name === marked ? colors.bad : usual,
    );
  }
  for (const { name, shape, x, y } of things) {
    if (shape.player === undefined || name === marked) continue;
    if (stage.scale < 20 && typeof shape.player === "number") {
      // Names would cover each other in a world this small.
      write(sheet.pen, String(shape.player + 1), x, y, {
        color: colors.text,
        size: 10,
        weight: 700,
        align: "center",
      });
      continue;
    }
    const above = y - (shape.size[1] * stage.scale) / 2 - 8;
    const style = { color: colors.accent, size: 11, most: 80, halo: colors.panel };
    write(sheet.pen, name, x, above, { ...style, align: "center" });
  }
  const odd = bodies.find(({ name }) => name === marked);
  if (odd) drawMarker(stage, odd);
  return things;
}

/**
 * Draws only the side that faces into the scene, so a room is open towards the viewer.
 * @param {Stage} stage
 * @param {Body} body
 */
function drawScenery({ pen, colors, camera, project }, { shape, pose }) {
  const points = corners(shape.size, pose).map((corner) => project(camera.within(corner)));
  const thin = shape.size.indexOf(Math.min(...shape.size));
  const { centre } = camera;
  for (const face of FACES.filter(({ normal }) => normal[thin] !== 0)) {
    const normal = rotated(face.normal, pose);
    const inward = normal.reduce((sum, each, axis) => sum + each * (centre[axis] - pose[axis]), 0);
    const isTop = normal[1] > 0.7 && inward > -shape.size[thin];
    if (!(inward > 0 || isTop) || camera.seen(normal)[2] <= 0) continue;
    const outline = face.around.flatMap((corner) => points[corner].slice(0, 2));
    pen.globalAlpha = isTop ? 1 : 0.4;
    polygon(pen, outline, colors.sunken);
    pen.globalAlpha = 1;
    line(pen, [...outline, ...outline.slice(0, 2)], colors.line);
  }
}

/**
 * @param {Stage} stage
 * @param {Body} body
 * @param {string} color
 */
function drawBox({ pen, colors, camera, project }, { shape, pose }, color) {
  const points = corners(shape.size, pose).map(project);
  for (const { normal, around } of FACES) {
    const [right, up, near] = camera.seen(rotated(normal, pose));
    if (near <= 0) continue;
    const outline = around.flatMap((corner) => points[corner].slice(0, 2));
    polygon(pen, outline, colors.panel);
    pen.globalAlpha = 0.32 - 0.2 * up + 0.12 * right;
    polygon(pen, outline, color);
    pen.globalAlpha = 0.8;
    line(pen, [...outline, ...outline.slice(0, 2)], color);
    pen.globalAlpha = 1;
  }
}

/**
 * Two great circles show how it is turned.
 * @param {Stage} stage
 * @param {Body} body
 * @param {string} color
 */
function drawSphere({ pen, colors, camera, scale }, { shape, pose, x, y }, color) {
  const radius = Math.max(2, (shape.size[0] * scale) / 2);
  dot(pen, x, y, radius, colors.panel);
  pen.globalAlpha = 0.28;
  dot(pen, x, y, radius, color);
  pen.globalAlpha = 0.9;
  pen.strokeStyle = color;
  pen.lineWidth = 1;
  pen.stroke();
  pen.globalAlpha = 0.55;
  for (const isEquator of radius > 4 ? [true, false] : []) {
    pen.beginPath();
    for (let at = 0; at <= RING_POINTS; at++) {
      const [a, b] = [Math.cos, Math.sin].map((wave) => wave((2 * Math.PI * at) / RING_POINTS));
      const [right, up, near] = camera.seen(rotated(isEquator ? [a, 0, b] : [a, b, 0], pose));
      pen[near > 0 ? "lineTo" : "moveTo"](x + right * radius, y - up * radius);
    }
    pen.stroke();
  }
  pen.globalAlpha = 1;
}

/**
 * @param {Stage} stage
 * @param {Body} body
 */
function drawMarker({ pen, colors, scale, width }, { name, shape, x, y }) {
  const radius = Math.min(40, (Math.hypot(...shape.size) * scale) / 2 + 4);
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.strokeStyle = colors.bad;
  pen.lineWidth = 2;
  pen.stroke();
  const side = x > width / 2 ? -1 : 1;
  const end = 14;
  const across = side > 0 ? 12 : width - 12;
  const style = { color: colors.bad, weight: 700, most: width / 2, halo: colors.panel };
  const length = write(pen, name, across, end, { ...style, align: side > 0 ? "left" : "right" });
  const [fromX, fromY] = [across + (side * length) / 2, end + 9];
  const share = 1 - radius / Math.max(radius, Math.hypot(x - fromX, y - fromY));
  line(pen, [fromX, fromY, fromX + (x - fromX) * share, fromY + (y - fromY) * share], colors.bad);
}
