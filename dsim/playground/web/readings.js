// The figures above a live cluster, and the answers to the user's commands below it.

import { el, fill, svg } from "../../viewer/web/display/dom.js";
import { count, valueText } from "../../viewer/web/display/format.js";
import { ELECTIONS_KEPT } from "./election-times.js";
import { millisecondsText, onChange, setText } from "./fields.js";

/** @import { electionTimes } from "./election-times.js" */
/** @import { Exchange, PaneNews, Update } from "./types.js" */
/** @import { Violation } from "../../viewer/web/types.js" */

const HEIGHT = 30;
const STUCK_US = 3e6;

export function readings() {
  const election = reading("Election time", "From losing a leader to having one", ELECTIONS_KEPT);
  const latency = reading("Commit latency", "The median of the last seven answers", 60);
  const commits = el("strong");
  const counted = el("span", { class: "muted" });
  const total = el("div", { class: "play-total" }, counted, commits);
  const element = el("div", { class: "play-readings" }, election.element, latency.element, total);
  return {
    element,
    /**
     * Bars are to the scale of the tallest on either side, so that sides compare.
     * @param {PaneNews} news
     * @param {Update} update
     * @param {ReturnType<typeof electionTimes>} elections
     * @param {number} longest
     */
    show(news, { panes, own, takesCommands }, { clock, times }, longest) {
      const slowest = Math.max(1, ...panes.flatMap((each) => each.latencies));
      const lost = clock.lostSince === null ? null : news.time - clock.lostSince;
      const since = clock.applies ? ` for ${millisecondsText(lost ?? 0)}` : "";
      const last = lost === null ? (times.at(-1) ?? null) : null;
      election.show(last, times, longest, lost === null ? "not known" : `no leader${since}`);
      election.element.hidden = own !== null && !clock.applies;
      latency.element.hidden = total.hidden = own !== null && news.answers === 0;
      element.hidden = election.element.hidden && total.hidden;
      // The latency of old answers says nothing of a cluster that has stopped answering.
      const silence = news.time - (news.silentSince ?? news.time);
      const isStuck = silence >= STUCK_US;
      const absent = isStuck ? `none for ${count(Math.floor(silence / 1e6))} s` : "none yet";
      latency.show(isStuck ? null : news.latency, news.latencies, slowest, absent);
      // Only in a consensus scenario is it known which operations write.
      latency.rename(takesCommands ? "Commit latency" : "Latency");
      setText(counted, takesCommands ? "Commits" : "Answers");
      setText(commits, count(takesCommands ? news.commits : news.answers));
    },
  };
}

export function answers() {
  const element = el("ul", { class: "play-answers", "aria-label": "Your commands", hidden: true });
  const list = onChange((/** @type {[Exchange[], number, Violation[]]} */ given) => {
    const [exchanges, unlisted, violations] = given;
    element.hidden = exchanges.length === 0;
    const more = unlisted > 0 && el("li", { class: "muted" }, `${count(unlisted)} more are queued`);
    fill(element, more, ...exchanges.toReversed().map((each) => answer(each, violations)));
  });
  return {
    element,
    /** @type {(news: PaneNews, violations: Violation[]) => void} */
    show: (news, violations) => list([news.exchanges, news.unlisted, violations]),
  };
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
  const label = el("span", { class: "muted" }, name);
  const text = el("div", {}, label, figure);
  return {
    element: el("section", { title }, text, svg("svg", { ...frame, "aria-hidden": "true" }, bars)),
    /** @param {string} to */
    rename(to) {
      setText(label, to);
      figure.ariaLabel = to;
    },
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

/**
 * @param {Exchange} exchange
 * @param {Violation[]} violations
 */
function answer({ f, key, value, outcome, result, latency, step }, violations) {
  const text = (/** @type {unknown} */ item) => (item === null ? "nil" : valueText(item));
  const argument = f === "read" ? "" : ` ${[value].flat().map(text).join(" → ")}`;
  const [usualTone, mark, said] = {
    queued: ["", "", "queued"],
    open: ["", "", "waiting…"],
    ok: ["ok", "✓ ", f === "read" ? `it holds ${text(result)}` : "done"],
    fail: ["violated", "✕ ", "did not match"],
    info: ["", "? ", "no answer"],
  }[outcome];
  const broken = violations.find((each) => each.step === step);
  const tone = broken ? "violated" : usualTone;
  const told = f === "read" && outcome === "ok" ? `got ${text(result)}` : said;
  const words = broken ? `✕ ${told}, which breaks ${broken.property}` : mark + said;
  return el(
    "li",
    {},
    el("span", { class: "mono" }, `${f} ${key}${argument}`),
    el("span", { class: `badge ${tone}` }, words),
    latency !== null && el("span", { class: "muted" }, `after ${millisecondsText(latency)}`),
  );
}
