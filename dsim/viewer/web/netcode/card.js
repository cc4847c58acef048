// One peer at the playhead: its frames, its world or its state, and its side of a difference.

import { Surface } from "../display/canvas.js";
import { el, fill } from "../display/dom.js";
import { count, nameText } from "../display/format.js";
import { countBefore } from "../run/sorted.js";
import { differenceBox, stateTable } from "./difference.js";
import { drawWorld } from "./world.js";

/** @import { Camera } from "./camera.js" */
/** @import { Difference } from "./difference.js" */
/** @import { Moment, Peer, Shape } from "./match.js" */

const WAITING = { stall: "stalled", crash: "crashed" };

export class PeerCard {
  #frames = el("span", { class: "peer-frames muted" });
  #status = el("span", { class: "badge" });
  #table = el("div", { class: "peer-state" });
  /** @type {{name: string, x: number, y: number}[]} */
  #bodies = [];
  /** @type {unknown[]} What the table shows. */
  #tabled = [];

  /**
   * @param {Peer} peer
   * @param {Camera} camera
   * @param {Difference | undefined} difference
   * @param {() => void} redraw
   */
  constructor(peer, camera, difference, redraw) {
    this.peer = peer;
    this.camera = camera;
    this.difference = difference;
    this.surface = new Surface(`The world as ${peer.name} shows it`);
    this.element = el(
      "article",
      { class: "peer" },
      el("header", {}, el("h3", {}, peer.name), this.#frames, this.#status),
      peer.tracks.size > 0 ? this.surface.element : this.#table,
      difference && differenceBox(difference, peer.name),
    );
    const { canvas } = this.surface;
    canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
    canvas.addEventListener(
      "pointermove",
      ({ buttons, movementX, movementY, offsetX, offsetY }) => {
        const near = this.#bodies.findLast(({ x, y }) => Math.hypot(x - offsetX, y - offsetY) < 12);
        canvas.title = near?.name ?? "Drag to turn all worlds";
        if (buttons !== 1) return;
        camera.turn(movementX, movementY);
        redraw();
      },
    );
  }

  /**
   * @param {Moment} now
   * @param {Map<string, Shape>} shapes
   */
  draw(now, shapes) {
    const { peer, difference } = this;
    const progress = peer.progressAt(now.step);
    const ahead = progress ? progress.frame - progress.confirmed : 0;
    const confirmed = progress ? `confirmed ${count(progress.confirmed)}` : "not started";
    this.#frames.textContent = ahead > 0 ? `${confirmed} + ${count(ahead)} predicted` : confirmed;
    this.element.classList.toggle("idle", !progress);
    const wait = peer.waitAt(now);
    this.#status.hidden = !wait;
    this.#status.textContent = wait ? WAITING[wait.kind] : "";
    if (peer.tracks.size === 0) {
      this.#fillTable(now);
      return;
    }
    const sheet = this.surface.begin();
    const hasHappened = (progress?.frame ?? 0) >= (difference?.frame ?? 0);
    const marked = hasHappened ? difference?.body : undefined;
    this.#bodies = drawWorld(sheet, this.camera, shapes, peer.posesAt(now), marked);
  }

  /** @param {Moment} now */
  #fillTable({ step }) {
    const { peer, difference } = this;
    const progress = peer.progressAt(step);
    const known = countBefore(peer.states, (each) => each.step <= step);
    let logged = peer.states[known - 1];
    // After a desync, a peer logs many earlier frames at once. The one that differs matters most.
    for (let at = known - 1; at >= 0 && peer.states[at].step === logged.step; at--) {
      if (peer.states[at].frame === difference?.stateFrame) logged = peer.states[at];
    }
    if (this.#tabled[0] === progress && this.#tabled[1] === logged) return;
    this.#tabled = [progress, logged];
    const place = logged?.frame === difference?.stateFrame ? (difference?.place ?? "") : "";
    const checksum =
      progress?.checksum !== undefined &&
      el("span", { class: "mono" }, nameText(progress.checksum));
    fill(
      this.#table,
      checksum && el("p", {}, el("span", { class: "muted" }, "Checksum "), checksum),
      el(
        "p",
        { class: "muted" },
        logged ? `State of frame ${count(logged.frame)}` : "No state is logged up to here.",
      ),
      logged && stateTable(logged.state, place),
    );
  }
}
