// The figures above a live cluster, and the answers to the user's commands below it.

import { el, fill, svg } from "../../viewer/web/display/dom.js";
import { count, valueText } from "../../viewer/web/display/format.js";
import { millisecondsText, onChange, setText } from "./fields.js";

/** @import { Exchange, PaneNews } from "./types.js" */

const HEIGHT = 30;
const STUCK_US = 3e6;

export function readings() {
  const election = reading("Election time", "From losing a leader to having one", 12);
  const latency = reading("Commit latency", "The median of the last seven answers", 60);
  const commits = el("strong");
  const total = el("div", {}, el("span", { class: "muted" }, "Commits"), commits);
  return {
    element: el("div", { class: "play-readings" }, election.element, latency.element, total),
    /**
     * Bars are to the scale of the tallest on either side, so that sides compare.
     * @param {PaneNews} news
     * @param {PaneNews[]} all
     */
    show(news, all) {
      const longest = Math.max(1, ...all.flatMap((each) => each.elections));
      const slowest = Math.max(1, ...all.flatMap((each) => each.latencies));
      election.show(news.elections.at(-1) ?? null, news.elections, longest, "no leader");
      // The latency of old answers says nothing of a cluster that has stopped answering.
      const silence = news.time - (news.silentSince ?? news.time);
      const isStuck = silence >= STUCK_US;
      const absent = isStuck ? `none for ${count(Math.floor(silence / 1e6))} s` : "none yet";
      latency.show(isStuck ? null : news.latency, news.latencies, slowest, absent);
      setText(commits, count(news.commits));
    },
  };
}

export function answers() {
  const element = el("ul", { class: "play-answers", "aria-label": "Your commands", hidden: true });
  const show = onChange((/** @type {Exchange[]} */ exchanges) => {
    element.hidden = exchanges.length === 0;
    fill(element, ...exchanges.toReversed().map(answer));
  });
  return { element, show };
}

/**
 * @param {string} name
 * @param {string} title
 * @param {number} room How many bars fit.
 */
function reading(name, title, room) {
  const figure = el("strong", { "aria-label": name });
  const bars = svg("path");
  const frame = { viewBox: `0 0 ${room} ${HEIGHT}`, preserveAspectRatio: "none" };
  const text = el("div", {}, el("span", { class: "muted" }, name), figure);
  return {
    element: el("section", { title }, text, svg("svg", { ...frame, "aria-hidden": "true" }, bars)),
    /** @type {(value: number | null, history: number[], most: number, absent: string) => void} */
    show(value, history, most, absent) {
      setText(figure, value === null ? absent : millisecondsText(value));
      const heights = history.map((each) => Math.max(1, (each / most) * HEIGHT));
      bars.setAttribute(
        "d",
        heights.map((tall, x) => `M${x} ${HEIGHT}v${-tall}h.75v${tall}`).join(""),
      );
    },
  };
}

/** @param {Exchange} exchange */
function answer({ f, key, value, outcome, result, latency }) {
  const text = (/** @type {unknown} */ item) => (item === null ? "nil" : valueText(item));
  const argument = f === "read" ? "" : ` ${[value].flat().map(text).join(" → ")}`;
  const [tone, words] = {
    open: ["", "waiting…"],
    ok: ["ok", f === "read" ? `✓ it holds ${text(result)}` : "✓ done"],
    fail: ["violated", "✕ did not match"],
    info: ["", "? no answer"],
  }[outcome ?? "open"];
  return el(
    "li",
    {},
    el("span", { class: "mono" }, `${f} ${key}${argument}`),
    el("span", { class: `badge ${tone}` }, words),
    latency !== null && el("span", { class: "muted" }, `after ${millisecondsText(latency)}`),
  );
}
