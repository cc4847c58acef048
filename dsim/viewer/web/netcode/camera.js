// A parallel projection, with y up, that all peers' worlds share so that they can be compared.

/** @import { Peer, Shape } from "./match.js" */

/** @typedef {number[]} Vector */

/** @type {Shape} For a body that no `scene` event describes. */
export const UNKNOWN_SHAPE = { isSphere: true, size: [0.5, 0.5, 0.5], player: undefined };

const SIGNS = [-1, 1];
// A body that never moves and is this share of the scene long is a floor or a wall.
const SCENERY_SHARE = 0.4;

export class Camera {
  yaw = 0.62;
  pitch = 0.52;
  /** @type {Set<string>} */
  scenery = new Set();
  #low = [-1, -1, -1];
  #high = [1, 1, 1];

  get centre() {
    return this.#low.map((low, axis) => (low + this.#high[axis]) / 2);
  }

  /**
   * Takes in the bodies as they start, and where they go unless they fly far off.
   * @param {Peer[]} peers
   * @param {Map<string, Shape>} shapes
   */
  frame(peers, shapes) {
    const tracks = [...(peers.find((peer) => peer.tracks.size > 0)?.tracks ?? [])];
    if (tracks.length === 0) return;
    const sizeOf = (/** @type {string} */ body) => (shapes.get(body) ?? UNKNOWN_SHAPE).size;
    const starts = tracks.flatMap(([body, [{ pose }]]) => corners(sizeOf(body), pose));
    const [low, high] = bounds(starts);
    const longest = Math.max(...high.map((value, axis) => value - low[axis]));
    const isLarge = (/** @type {string} */ body) =>
      Math.max(...sizeOf(body)) > longest * SCENERY_SHARE;
    const fixed = tracks.filter(([body, track]) => track.length === 1 && isLarge(body));
    this.scenery = new Set(
      fixed.map(([body]) => body).filter((body) => shapes.get(body)?.isSphere === false),
    );
    const reach = longest * (this.scenery.size > 0 ? 0.25 : 20);
    const isNear = (/** @type {Vector} */ point) =>
      low.every((least, axis) => point[axis] > least - reach && point[axis] < high[axis] + reach);
    const moving = tracks.filter(([body]) => !this.scenery.has(body));
    const visited = moving.flatMap(([, track]) => track.map(({ pose }) => pose).filter(isNear));
    const slabs = fixed.filter(([body]) => this.scenery.has(body));
    const room = inside(
      slabs.map(([body, [{ pose }]]) => bounds(corners(sizeOf(body), pose))),
      low,
      high,
    );
    [this.#low, this.#high] = bounds([...room, ...visited]);
  }

  /**
   * The nearest point within the walls, which hides the parts of them that overlap outside.
   * @param {Vector} point
   */
  within(point) {
    return point.map((value, axis) => Math.max(this.#low[axis], Math.min(this.#high[axis], value)));
  }

  /**
   * @param {number} across
   * @param {number} down
   */
  turn(across, down) {
    this.yaw -= across / 120;
    this.pitch = Math.max(0, Math.min(Math.PI / 2, this.pitch + down / 120));
  }

  /**
   * As the camera sees it: to the right, up, and towards the viewer.
   * @param {Vector} vector
   */
  seen([x, y, z]) {
    const near = x * Math.sin(this.yaw) + z * Math.cos(this.yaw);
    const right = x * Math.cos(this.yaw) - z * Math.sin(this.yaw);
    const [sin, cos] = [Math.sin(this.pitch), Math.cos(this.pitch)];
    return [right, y * cos - near * sin, y * sin + near * cos];
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  fitted(width, height) {
    const { centre } = this;
    const size = this.#high.map((high, axis) => high - this.#low[axis]);
    const [, [right, up]] = bounds(
      corners(size, [0, 0, 0, 0, 0, 0, 1]).map((each) => this.seen(each)),
    );
    const scale =
      Math.max(0, Math.min(width / 2 / right, height / 2 / up)) *
        (this.scenery.size ? 0.96 : 0.85) || 1;
    const project = (/** @type {Vector} */ point) => {
      const [x, y, near] = this.seen(centre.map((middle, axis) => point[axis] - middle));
      return [width / 2 + x * scale, height / 2 - y * scale, near];
    };
    return { scale, project };
  }
}

/**
 * @param {Vector} vector
 * @param {number[]} pose x, y, z and a quaternion, which need not have length 1.
 */
export function rotated([x, y, z], [, , , i, j, k, w]) {
  const twice = 2 / (i * i + j * j + k * k + w * w || 1);
  const [a, b, c] = [j * z - k * y, k * x - i * z, i * y - j * x].map((each) => each * twice);
  return [x + w * a + j * c - k * b, y + w * b + k * a - i * c, z + w * c + i * b - j * a];
}

/**
 * A box's corners. Bits 4, 2 and 1 of the index say whether it is at the far end of x, y and z.
 * @param {Vector} size
 * @param {number[]} pose
 */
export function corners([long, high, wide], pose) {
  const offsets = SIGNS.flatMap((x) =>
    SIGNS.flatMap((y) => SIGNS.map((z) => [(x * long) / 2, (y * high) / 2, (z * wide) / 2])),
  );
  return offsets.map((offset) => rotated(offset, pose).map((value, axis) => value + pose[axis]));
}

/**
 * The bounds of a scene without the thickness of the walls that lie along them.
 * @param {Vector[][]} slabs The bounds of each.
 * @param {Vector} low
 * @param {Vector} high
 */
function inside(slabs, low, high) {
  const room = [[...low], [...high]];
  for (const [from, to] of slabs) {
    for (const axis of [0, 1, 2]) {
      if (to[axis] - from[axis] > (high[axis] - low[axis]) / 4) continue;
      if (from[axis] - low[axis] < 1e-3) room[0][axis] = to[axis];
      if (high[axis] - to[axis] < 1e-3) room[1][axis] = from[axis];
    }
  }
  return room;
}

/** @param {Vector[]} points */
function bounds(points) {
  const extreme = (/** @type {(a: number, b: number) => number} */ pick) =>
    [0, 1, 2].map((axis) =>
      points.reduce((best, point) => pick(best, point[axis]), points[0][axis]),
    );
  return [extreme(Math.min), extreme(Math.max)];
}
