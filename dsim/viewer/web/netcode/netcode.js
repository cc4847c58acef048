// The Netcode tab: every peer's world at the playhead, above their frames over time.

import { legend } from "../charts/marks.js";
import { Strip, wholeSpan } from "../charts/strip.js";
import { el, fill } from "../display/dom.js";
import { count } from "../display/format.js";
import { registerView } from "../shell/views.js";
import { Camera } from "./camera.js";
import { PeerCard } from "./card.js";
import { differenceIn } from "./difference.js";
import { AXIS_HEIGHT, drawFrames } from "./frames.js";
import { Match } from "./match.js";

/** @import { Difference } from "./difference.js" */
/** @import { Peer } from "./match.js" */
/** @import { Run } from "../run/run.js" */
/** @import { ViewContext } from "../types.js" */

const MOST_ACROSS = 4;

export class Netcode {
  #camera = new Camera();
  #worlds = el("div", { class: "peers" });
  /** @type {PeerCard[]} */
  #cards = [];
  /** @type {Difference | undefined} */
  #difference;
  #version = -1;
  #look = "";

  /** @param {ViewContext} context */
  constructor(context) {
    this.context = context;
    this.match = new Match(context.run);
    this.strip = new Strip(context, "frames", "Each peer's predicted and confirmed frames", {
      title: "Frames ahead of confirmed",
      legend: legend(
        ["filled", "predicted"],
        ["wedge", "rollback"],
        ["waiting", "stall"],
        ["cross", "desync noticed"],
        ["diamond", "resync"],
      ),
    });
    this.element = el("div", { class: "netcode" }, this.#worlds, this.strip.element);
  }

  draw() {
    const { run, playhead } = this.context;
    if (this.#version !== run.version) this.#rebuild();
    for (const card of this.#cards) card.draw(playhead, this.match.shapes);
    if (this.#look !== this.strip.look) {
      this.#look = this.strip.look;
      const peers = this.#cards.map((card) => card.peer);
      drawFrames(this.strip.begin(wholeSpan(run)), run, peers, this.#difference);
    }
    this.strip.placePlayhead();
  }

  #rebuild() {
    const { run, playhead } = this.context;
    const { peers, shapes } = this.match;
    [this.#version, this.#look] = [run.version, ""];
    this.#difference = differenceIn(run.info.violations ?? [], shapes);
    this.#camera.frame(peers, shapes);
    const redraw = () => playhead.changed();
    this.#cards = peers.map((peer) => new PeerCard(peer, this.#camera, this.#difference, redraw));
    fill(this.#worlds, ...this.#cards.map((card) => card.element));
    const across = Math.ceil(peers.length / Math.ceil(peers.length / MOST_ACROSS)) || 1;
    this.#worlds.style.gridTemplateColumns = `repeat(${across}, minmax(0, 1fr))`;
    const row = Math.max(26, Math.min(54, 150 / peers.length));
    this.strip.surface.element.style.flex = `0 0 ${peers.length * row + AXIS_HEIGHT + 16}px`;
    this.strip.summary.textContent = tally(peers);
  }
}

/** @param {Peer[]} peers */
function tally(peers) {
  const kinds = peers.flatMap((peer) => [...peer.incidents, ...peer.waits].map(({ kind }) => kind));
  const counted = ["rollback", "stall", "resync"].map((kind) => {
    const times = kinds.filter((each) => each === kind).length;
    return times && `${count(times)} ${kind}${times === 1 ? "" : "s"}`;
  });
  return counted.filter(Boolean).join(", ");
}

/** @param {Run} run */
function isGame({ eventNames, info }) {
  return eventNames.has("poses") || (info.models.includes("netcode") && eventNames.has("frame"));
}

registerView({
  id: "netcode",
  title: "Netcode",
  order: 50,
  applies: isGame,
  opensFirst: isGame,
  create: (context) => new Netcode(context),
});
