// What a live viewer gains when it stands still: a clicked step's fields, and playback at the end.

import { button, el } from "../../viewer/web/display/dom.js";
import { Panel } from "../../viewer/web/shell/panel.js";
import { Transport } from "../../viewer/web/shell/transport.js";

/** @import { Playhead } from "../../viewer/web/run/playhead.js" */

/**
 * @param {Playhead} playhead
 * @param {() => void} onSelect
 */
export function inspector(playhead, onSelect) {
  const panel = new Panel(playhead);
  const transport = new Transport(playhead);
  const close = button("Close", () => playhead.deselect(), { class: "link" });
  const drawer = el("div", { class: "play-drawer", hidden: true }, panel.element, close);
  transport.element.hidden = true;
  let wasPlaying = false;
  playhead.subscribe(() => {
    // A live run's playhead waits at the last step for more, and none will come.
    const starts = playhead.playing && !wasPlaying;
    wasPlaying = playhead.playing;
    if (playhead.playing && playhead.step >= playhead.run.last) {
      if (starts) playhead.seekStep(playhead.run.first);
      else playhead.pause();
    }
    if (drawer.hidden && playhead.selected !== null) onSelect();
    drawer.hidden = playhead.selected === null;
    if (!drawer.hidden) panel.draw();
    transport.element.hidden = playhead.run.info.verdict === undefined;
    if (!transport.element.hidden) transport.draw();
  });
  return [drawer, transport.element];
}
