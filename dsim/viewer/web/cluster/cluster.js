// The Cluster tab: the nodes, what passes between them, and their logs, at the playhead.

import { Surface } from "../display/canvas.js";
import { button, el, fill } from "../display/dom.js";
import { byName } from "../display/format.js";
import { faultText, operationText } from "../run/describe.js";
import { journeyOf, Requests } from "../run/requests.js";
import { laneOf } from "../run/run.js";
import { registerView } from "../shell/views.js";
import { Captions } from "./captions.js";
import { Chooser } from "./chooser.js";
import { drawFlights } from "./flights.js";
import { drawLogs, logsHeight } from "./logs.js";
import {
  cutLinks,
  drawLinks,
  drawNodes,
  labelNodes,
  MAX_IN_RING,
  placeNodes,
  statusText,
} from "./nodes.js";

/** @import { Spot } from "./nodes.js" */
/** @import { Journey, Request } from "../run/requests.js" */
/** @import { ClusterState } from "../run/state.js" */
/** @import { ViewContext } from "../types.js" */

const MAX_FAULTS_SHOWN = 5;
const MAX_NODE_BUTTONS = 64;

class ClusterView {
  #surface = new Surface("The nodes, their logs and the messages between them");
  #strip = el("div", { class: "journey" });
  #faults = el("ul", { class: "cluster-faults" });
  /** @type {Map<string, HTMLButtonElement>} They lie over the drawn nodes, for keys and readers. */
  #buttons = new Map();
  /** @type {{request: Request, version: number, journey: Journey} | undefined} */
  #followed;
  #stripShows = "";

  /** @param {ViewContext} context */
  constructor(context) {
    this.context = context;
    this.requests = new Requests(context.run);
    this.chooser = new Chooser(this.requests, context.playhead);
    this.bar = el("div", { class: "journey-bar" }, this.#strip, this.chooser.element);
    const legend = el(
      "ul",
      { class: "legend cluster-legend" },
      el("li", {}, el("b", { class: "key-message" }, "●"), "message"),
      el("li", {}, el("b", { class: "key-message" }, "○"), "reply"),
      el("li", {}, el("b", { class: "key-request" }, "◆"), "the request"),
      el("li", {}, el("b", { class: "key-bad" }, "✕"), "lost"),
    );
    this.#surface.element.append(this.#faults, legend);
    this.element = el("div", { class: "cluster" }, this.bar, this.#surface.element);
  }

  draw() {
    const { run, playhead } = this.context;
    const journey = this.#drawJourney();
    const state = run.stateAt(playhead.step);
    const sheet = this.#surface.begin();
    const names = [...run.nodes].filter((name) => name !== run.info.starter).sort(byName);
    const isClient = (/** @type {string} */ name) => run.state.node(name).role === "client";
    const allClients = names.every(isClient);
    const servers = allClients ? names : names.filter((name) => !isClient(name));
    const logs = logsHeight(run, servers, sheet.height);
    const clients = allClients ? [] : names.filter(isClient);
    const spots = placeNodes(servers, clients, sheet.width, sheet.height - logs);
    this.element.classList.toggle("crowded", servers.length > MAX_IN_RING);
    const step = run.step(playhead.step);
    const acting = step && !playhead.playing && !run.live ? laneOf(step) : undefined;
    const cuts = cutLinks(spots, state);
    drawLinks(sheet, spots, cuts);
    drawNodes(sheet, spots, state, acting);
    const captions = new Captions(sheet, spots.values(), sheet.height - logs);
    labelNodes(captions, spots, run, state);
    drawFlights(captions, spots, cuts, playhead, journey?.messages);
    if (logs) drawLogs(sheet, sheet.height - logs, servers, run, state, journey?.value);
    this.#placeButtons(spots, state);
    const faults = state.faults.map(({ fault }) => faultText(run, fault));
    const more = faults.splice(MAX_FAULTS_SHOWN).length;
    if (more) faults.push(`and ${more} more`);
    fill(this.#faults, ...faults.map((text) => el("li", { title: text }, `⚠\ufe0e ${text}`)));
  }

  #drawJourney() {
    const { run, playhead } = this.context;
    const request = this.requests.at(playhead.step, playhead.selected === playhead.step);
    this.bar.hidden = !run.eventNames.has("invoke");
    this.chooser.draw();
    if (!request) {
      this.#stripShows = "";
      fill(this.#strip, el("span", { class: "muted" }, "No client has sent a request yet."));
      return undefined;
    }
    if (this.#followed?.request !== request || this.#followed.version !== run.version) {
      this.#followed = { request, version: run.version, journey: journeyOf(run, request) };
    }
    const { journey } = this.#followed;
    const done = journey.stages.filter((stage) => stage.step <= playhead.step).length;
    const shows = `${request.invoked.step} ${request.client} ${done} ${journey.stages.map((stage) => stage.label)}`;
    if (shows !== this.#stripShows) {
      this.#stripShows = shows;
      const ended = request.ended && request.ended.step <= playhead.step;
      const operation = operationText((ended && request.result) || request.call);
      const goTo = (/** @type {number} */ step) => {
        this.requests.chosen = request;
        playhead.select(step);
      };
      const stages = journey.stages.map(({ label, step }, index) =>
        button(`${index < done ? "✓ " : ""}${label}`, () => goTo(step), {
          class: index < done ? "done" : "",
          title: label,
        }),
      );
      const title = el("strong", {}, el("b", { class: "key-request" }, "◆ "), request.client);
      title.append(`: ${operation}`);
      fill(this.#strip, title, ...stages);
      stages[Math.max(0, done - 1)].classList.add("latest");
      this.#strip.classList.remove("narrow");
      this.#strip.classList.toggle("narrow", this.#strip.scrollWidth > this.#strip.clientWidth);
    }
    return journey;
  }

  /**
   * @param {Map<string, Spot>} spots
   * @param {ClusterState} state
   */
  #placeButtons(spots, state) {
    for (const [name, { x, y, radius }] of [...spots].slice(0, MAX_NODE_BUTTONS)) {
      let target = this.#buttons.get(name);
      if (!target) {
        target = button("", () => this.#click(name), { class: "cluster-node", "data-node": name });
        this.#buttons.set(name, target);
        this.#surface.element.append(target);
      }
      target.title = `${name}: ${statusText(this.context.run, state.node(name))}`;
      const size = `${2 * radius}px`;
      const [left, top] = [`${x - radius}px`, `${y - radius}px`];
      Object.assign(target.style, { left, top, width: size, height: size });
    }
  }

  /** @param {string} name */
  #click(name) {
    const { run, playhead, onNodeClick } = this.context;
    if (onNodeClick) return onNodeClick(name);
    const step = run.steps.findLast((each) => each.step <= playhead.step && each.node === name);
    if (step) playhead.select(step.step);
  }
}

registerView({
  id: "cluster",
  title: "Cluster",
  order: 10,
  applies: (run) => run.nodes.size > 0 || run.live,
  create: (context) => new ClusterView(context),
});
