// The menu that says which client's command the Cluster tab follows.

import { el, fill } from "../display/dom.js";
import { count } from "../display/format.js";
import { operationText } from "../run/describe.js";
import { covers } from "../run/requests.js";

/** @import { Playhead } from "../run/playhead.js" */
/** @import { Request, Requests } from "../run/requests.js" */

export class Chooser {
  element = el("select", { "aria-label": "Command to follow" });
  /** @type {Request[]} */
  #offered = [];

  /**
   * @param {Requests} requests
   * @param {Playhead} playhead
   */
  constructor(requests, playhead) {
    this.requests = requests;
    this.playhead = playhead;
    this.element.addEventListener("change", () => {
      const request = this.#offered[this.element.selectedIndex - 1];
      requests.chosen = request;
      if (request && !playhead.run.live && !covers(request, playhead.step))
        playhead.select(request.invoked.step);
      playhead.changed();
    });
  }

  draw() {
    const { chosen } = this.requests;
    const near = this.requests.near(this.playhead.step);
    if (chosen && !near.includes(chosen)) near.unshift(chosen);
    const isStale = near.length !== this.#offered.length || near.at(-1) !== this.#offered.at(-1);
    // A menu that is open must not change under the pointer.
    const isBusy = document.activeElement === this.element;
    const lacks = chosen !== undefined && !this.#offered.includes(chosen);
    if (lacks || (isStale && !isBusy)) {
      this.#offered = near;
      const options = near.map(({ client, call, invoked }) =>
        el("option", {}, `${client}: ${operationText(call)} (step ${count(invoked.step)})`),
      );
      fill(this.element, el("option", {}, "Follow any"), ...options);
    }
    const index = chosen ? this.#offered.indexOf(chosen) + 1 : 0;
    if (this.element.selectedIndex !== index) this.element.selectedIndex = index;
  }
}
