// The Charts tab: commit latency, elections and messages over virtual time, above the faults.

import { el } from "../display/dom.js";
import { registerView } from "../shell/views.js";
import { legend } from "./marks.js";
import { Metrics } from "./metrics.js";
import {
  drawBackdrop,
  drawElections,
  drawFaults,
  drawLatency,
  drawMessages,
  FAULT_ROW,
  faultRows,
} from "./plots.js";
import { drawTimeAxis, Strip, wholeSpan } from "./strip.js";

/** @import { ViewContext } from "../types.js" */

const LIVE_SPAN_US = 30e6;
const LEAST_LIVE_SPAN_US = 5e6;
const AXIS_HEIGHT = 38;

class Charts {
  #drawn = "";

  /** @param {ViewContext} context */
  constructor(context) {
    this.context = context;
    this.metrics = new Metrics(context.run);
    this.latency = new Strip(context, "latency", "The time that each operation took", {
      title: "Latency",
      legend: legend(["dot", "answer"], ["trend", "running median"], ["cross", "no answer"]),
    });
    this.elections = new Strip(context, "elections", "The time that each election took", {
      title: "Election time",
      legend: legend(["diamond", "leader elected"], ["tick", "candidate"]),
    });
    this.messages = new Strip(context, "messages", "Messages sent and lost", {
      title: "Messages",
      legend: legend(["filled", "sent"], ["hatched", "lost"]),
    });
    this.axis = new Strip(context, "axis", "When each fault was in force");
    this.strips = [this.latency, this.elections, this.messages, this.axis];
    this.element = el("div", { class: "charts" }, ...this.strips.map((strip) => strip.element));
  }

  draw() {
    const { run } = this.context;
    const { metrics } = this;
    const has = (/** @type {string[]} */ ...names) =>
      names.some((name) => run.eventNames.has(name));
    const span = this.#span();
    const rows = faultRows(metrics, span);
    this.latency.element.hidden = !has("invoke");
    this.latency.title.textContent = has("commit", "decide") ? "Commit latency" : "Latency";
    this.elections.element.hidden = !has("candidate", "leader");
    this.messages.element.hidden = !metrics.totals.sent;
    this.axis.element.style.height = `${rows.length * FAULT_ROW + AXIS_HEIGHT}px`;
    const wanted = [run.version, span.to, this.messages.look, this.latency.look].join();
    if (wanted !== this.#drawn) {
      this.#drawn = wanted;
      [drawLatency, drawElections, drawMessages].forEach((drawChart, at) => {
        const strip = this.strips[at];
        if (strip.element.hidden) return;
        const plot = strip.begin(span);
        drawBackdrop(plot, metrics);
        strip.summary.textContent = drawChart(plot, metrics);
      });
      const plot = this.axis.begin(span);
      drawFaults(plot, metrics, rows);
      drawTimeAxis(plot, run, rows.length * FAULT_ROW);
    }
    for (const strip of this.strips) strip.placePlayhead();
  }

  #span() {
    const { run, playhead } = this.context;
    if (!run.live) return wholeSpan(run);
    // Growing by doubling keeps the picture still while a young run fills it.
    const now = Math.max(run.endTime, playhead.time);
    const grown =
      LEAST_LIVE_SPAN_US * 2 ** Math.max(0, Math.ceil(Math.log2(now / LEAST_LIVE_SPAN_US)));
    const to = Math.max(now, Math.min(LIVE_SPAN_US, grown));
    return { from: Math.min(to - 1, Math.max(to - LIVE_SPAN_US, this.metrics.wholeSince)), to };
  }
}

registerView({
  id: "charts",
  title: "Charts",
  order: 30,
  applies: (run) => run.live || run.flights.length > 0 || run.eventNames.has("invoke"),
  create: (context) => new Charts(context),
});
