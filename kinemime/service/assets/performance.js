// A robot performs a score on a canvas. The service retargets; a long score is fetched a minute at a time.

import { post } from "api";
import { Clip } from "clip";
import { retract } from "notice";
import { nextFrame } from "pacing";
import { Stage } from "stage";

const WINDOW_SECONDS = 60;
const RUN_UP_SECONDS = 2;

export class Performance {
  time = 0;
  isPlaying = false;
  #wanted;
  #loaded;
  #loading;
  #run = 0;

  // `onChange` hears of each new time and clip, and `onFault` of a score that could not be performed.
  // A notice whose cause is "performance" goes once one could.
  constructor(canvas, { onChange = () => {}, onFault }) {
    Object.assign(this, { stage: new Stage(canvas, null), onChange, onFault });
  }

  get colours() {
    return this.#loaded?.colours ?? {};
  }

  // Resolves once it is shown.
  show(score, robot, time = this.time) {
    this.#wanted = { score, robot };
    return this.seek(time);
  }

  seek(time) {
    const { start = 0, duration } = this.#wanted.score;
    this.time = Math.min(Math.max(time, start), start + duration);
    this.#draw();
    const panel = this.stage.canvas.parentNode;
    if (!this.#isReady()) {
      panel.ariaBusy = true;
      this.#loading ??= this.#load().finally(() => (this.#loading = panel.ariaBusy = null));
    }
    return this.#loading;
  }

  // Resolves at the end, or when it is paused.
  async play() {
    const run = ++this.#run;
    const end = () => (this.#wanted.score.start ?? 0) + this.#wanted.score.duration;
    this.isPlaying = true;
    await this.seek(this.time >= end() ? -Infinity : this.time);
    for (let last = performance.now(); run === this.#run && this.time < end();) {
      await nextFrame(last);
      const step = (performance.now() - last) / 1000;
      last = performance.now();
      if (run !== this.#run) break;
      // The clock waits while more is fetched.
      const loading = this.seek(this.time + Math.min(step, 1));
      if (loading) last = await loading.then(() => performance.now());
    }
    if (run === this.#run) this.pause();
  }

  pause() {
    this.#run++;
    this.isPlaying = false;
    this.onChange();
  }

  #isReady() {
    const loaded = this.#loaded;
    return loaded?.wanted === this.#wanted && loaded.from <= this.time && this.time <= loaded.to;
  }

  // One request at a time, however fast the score is edited or scrubbed.
  async #load() {
    while (!this.#isReady()) {
      const wanted = this.#wanted;
      const { score, robot } = wanted;
      const first = score.start ?? 0;
      const last = first + score.duration;
      const from = Math.max(first, Math.min(this.time - WINDOW_SECONDS / 4, last - WINDOW_SECONDS));
      const start = Math.max(first, from - RUN_UP_SECONDS);
      const to = Math.min(last, from + WINDOW_SECONDS + 1e-6);
      const excerpt = { ...score, start, duration: to - start, cues: score.cues.filter((cue) => cue.start <= to) };
      try {
        const packet = await post(`/api/perform?${new URLSearchParams({ robot })}`, excerpt);
        this.#loaded = { ...packet, clip: new Clip(packet.clip), wanted, start, from, to };
      } catch (error) {
        if (wanted !== this.#wanted) continue;
        this.pause();
        return this.onFault(error);
      }
      retract("performance");
      this.stage.actor = this.#loaded.actor;
      this.#draw();
    }
  }

  #draw() {
    if (this.#loaded) {
      const { clip, views, span, start } = this.#loaded;
      const { frame, poses } = clip.at(this.time - start);
      const [x, y, z, heading] = views.subarray(4 * frame, 4 * frame + 4);
      const shown = this.stage.scene.poses;
      if (poses.buffer !== shown?.buffer || poses.byteOffset !== shown.byteOffset) this.stage.show({ poses, centre: [x, y, z], heading, span });
    }
    this.onChange();
  }
}
