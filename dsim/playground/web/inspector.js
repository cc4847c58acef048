// What a live viewer gains when it stands still: a clicked step's fields, and playback at the end.

import { button, el } from "../../viewer/web/display/dom.js";
import { count } from "../../viewer/web/display/format.js";
import { Panel } from "../../viewer/web/shell/panel.js";
import { Transport } from "../../viewer/web/shell/transport.js";
import { setText } from "./fields.js";

/** @import { Playhead } from "../../viewer/web/run/playhead.js" */

/**
 * @param {Playhead} playhead
 * @param {() => void} onSelect
 * @param {() => number} now The time that the run has reached.
 */
export function inspector(playhead, onSelect, now) {
  const { run } = playhead;
  const panel = new Panel(playhead);
  const transport = new Transport(playhead);
  const close = button("Close", () => playhead.deselect(), { class: "link" });
  const drawer = el("div", { class: "play-drawer", hidden: true }, panel.element, close);
  const when = el("span");
  const back = button("Back to now", () => playhead.deselect(), { class: "link" });
  const past = el("p", { class: "note play-past", role: "status", hidden: true }, when, back);
  transport.element.hidden = true;
  let wasPlaying = false;
  playhead.subscribe(() => {
    // A live run's playhead waits at the last step for more, and none will come.
    const starts = playhead.playing && !wasPlaying;
    wasPlaying = playhead.playing;
    if (playhead.playing && playhead.step >= run.last) {
      if (starts) playhead.seekStep(run.first);
      else playhead.pause();
    }
    const hasEnded = run.info.verdict !== undefined;
    const wasSelected = !drawer.hidden;
    drawer.hidden = playhead.selected === null;
    past.hidden = drawer.hidden || hasEnded;
    if (!wasSelected && !drawer.hidden) {
      onSelect();
      drawer.scrollIntoView({ block: "nearest" });
    }
    // A paused run sends no news that would bring the picture back.
    if (wasSelected && drawer.hidden && !hasEnded) playhead.seekTime(now());
    if (!drawer.hidden) {
      panel.draw();
      const ago = run.timeText(now() - playhead.time);
      setText(when, `This is the past: step ${count(playhead.step)}, ${ago} ago. `);
    }
    transport.element.hidden = !hasEnded;
    if (hasEnded) transport.draw();
  });
  return {
    past,
    elements: [drawer, transport.element],
    /** @param {KeyboardEvent} event */
    onKey(event) {
      if (!transport.element.hidden) return transport.onKey(event);
      if (event.key === "Escape") playhead.deselect();
      return event.key === "Escape";
    },
  };
}
