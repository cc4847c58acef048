// The playhead: where in a run the views stand, and how that moves.

/** @import { Run } from "./run.js" */

export const SPEEDS = [0.25, 0.5, 1, 2, 5, 10];

// At 1x a usual message is on its way for this long, whether it takes 3 ms or 150.
const MESSAGE_SECONDS = 0.6;
// With no messages, this many steps pass in a second.
const STEPS_PER_SECOND = 5;
// At 1x, a wait for the next step is cut to about this.
const LONGEST_WAIT_SECONDS = 1;

export class Playhead {
  /** The last step that has happened. */
  step = 0;
  /** From that step's time up to the next one's. */
  time = 0;
  playing = false;
  speed = 1;
  /** @type {number | null} The step whose causal past is lit. */
  selected = null;
  /** @type {number | null} A step that was asked for and is not held, until the next move. */
  missing = null;

  /** @type {Set<() => void>} */
  #listeners = new Set();
  #frame = 0;

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    this.step = run.first;
    this.time = run.startTime;
  }

  /** Virtual time that passes in a second at 1x. */
  get baseRate() {
    const { run } = this;
    const gap = (run.endTime - run.startTime) / Math.max(1, run.steps.length);
    return run.usualDelay / MESSAGE_SECONDS || gap * STEPS_PER_SECOND || 1;
  }

  /** @param {() => void} listener */
  subscribe(listener) {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /**
   * Pauses at a step and lights up its causal past. This is what a link or a click does.
   * @param {number} step
   */
  select(step) {
    this.pause();
    if (this.run.live || this.run.step(step)) {
      this.seekStep(step);
      this.selected = this.step;
    } else {
      this.missing = step;
    }
    this.changed();
  }

  deselect() {
    this.selected = null;
    this.changed();
  }

  /** @param {number} step */
  seekStep(step) {
    this.missing = null;
    this.step = Math.max(this.run.first, Math.min(this.run.last, step));
    this.time = this.run.step(this.step)?.time ?? 0;
    this.changed();
  }

  /**
   * A live run's time may pass its last step's, since nothing may have happened since.
   * @param {number} time
   */
  seekTime(time) {
    const { run } = this;
    this.time = Math.max(run.startTime, run.live ? time : Math.min(run.endTime, time));
    this.step = run.stepAt(this.time);
    this.missing = null;
    this.changed();
  }

  /** @param {number} steps */
  stepBy(steps) {
    if (this.selected !== null) this.selected = null;
    this.pause();
    this.seekStep(this.step + steps);
  }

  /** @param {number} speed */
  setSpeed(speed) {
    this.speed = speed;
    this.changed();
  }

  play() {
    if (this.playing) return;
    if (this.step >= this.run.last && !this.run.live) this.seekStep(this.run.first);
    this.playing = true;
    this.selected = null;
    let before = performance.now();
    const tick = () => {
      const now = performance.now();
      this.#frame = requestAnimationFrame(tick);
      // A hidden tab gets no frames, and should not leap when it shows again.
      this.#advance(Math.min(0.1, (now - before) / 1000));
      before = now;
    };
    this.#frame = requestAnimationFrame(tick);
    this.changed();
  }

  pause() {
    cancelAnimationFrame(this.#frame);
    this.playing = false;
    this.changed();
  }

  /** Has the views drawn again. */
  changed() {
    for (const listener of this.#listeners) listener();
  }

  /** @param {number} seconds */
  #advance(seconds) {
    const { run, baseRate } = this;
    const since = run.step(this.step)?.time ?? this.time;
    const wait = (run.step(this.step + 1)?.time ?? since) - since;
    const rate = Math.max(baseRate, wait / LONGEST_WAIT_SECONDS) * this.speed;
    // Hurrying through a wait must not carry over into what follows it.
    const limit = Math.max(since + wait, this.time + baseRate * this.speed * seconds);
    this.seekTime(Math.min(run.endTime, limit, this.time + rate * seconds));
    if (this.step >= run.last && !run.live) this.pause();
  }
}
