// A robot performs a score on a canvas. The service retargets; a long score is fetched a piece at a time.

import { post } from "api";
import { Clip } from "clip";
import { retract } from "notice";
import { nextFrame } from "pacing";
import { Stage } from "stage";

const WINDOW_SECONDS = 30;
const RUN_UP_SECONDS = 2;

export const startOf = (score) => score.start ?? 0;
export const endOf = (score) => startOf(score) + score.duration;

export class Performance {
  time = 0;
  isPlaying = false;
  #wanted;
  #loaded;
  #loading;
  #run = 0;

  // `onChange` hears of each new time and clip, and `onFault` of a score that could not be performed.
  // A notice whose cause is "performance" goes once one could. A canvas for the `performer` makes it the editor's.
  constructor(canvas, { performer, onChange = () => {}, onFault }) {
    const orbit = Stage.orbit();
    const stages = { robot: new Stage(canvas, null, orbit), ...(performer && { performer: new Stage(performer, null, orbit) }) };
    Object.assign(this, { stages, onChange, onFault });
  }

  // What the service last sent, with the `score` that it is of, and the times `from` and `to` that it covers.
  get scene() {
    return this.#loaded;
  }

  // Resolves once it is shown. `origin` is the id of the stored score whose recording has the performer.
  show(score, robot, time = this.time, origin = "") {
    this.#wanted = { score, robot, origin };
    return this.seek(time);
  }

  seek(time) {
    const { score } = this.#wanted;
    this.time = Math.min(Math.max(time, startOf(score)), endOf(score));
    const panel = this.stages.robot.canvas.parentNode;
    if (!this.isReady()) {
      panel.ariaBusy = true;
      this.#loading ??= this.#load().finally(() => (this.#loading = panel.ariaBusy = null));
    }
    this.#draw();
    return this.#loading;
  }

  // Resolves at the end, or when it is paused.
  async play() {
    const run = ++this.#run;
    const end = () => endOf(this.#wanted.score);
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

  // Whether the canvas shows the wanted score at the wanted time.
  isReady() {
    const loaded = this.#loaded;
    return !!loaded && loaded.wanted === this.#wanted && loaded.from <= this.time && this.time <= loaded.to;
  }

  // One request at a time, however fast the score is edited or scrubbed.
  async #load() {
    while (!this.isReady()) {
      const wanted = this.#wanted;
      const { score, robot, origin } = wanted;
      const from = Math.max(startOf(score), Math.min(this.time - WINDOW_SECONDS / 4, endOf(score) - WINDOW_SECONDS));
      const to = Math.min(endOf(score), from + WINDOW_SECONDS + 1e-6);
      const meshes = robot !== this.#loaded?.robot || origin !== this.#loaded.origin;
      const query = { robot, origin, meshes, start: from - RUN_UP_SECONDS, end: to + RUN_UP_SECONDS, editor: !!this.stages.performer };
      try {
        const scene = await post(`/api/perform?${new URLSearchParams(query)}`, score);
        for (const [name, body] of Object.entries(scene.bodies)) {
          body.clip = new Clip(body.clip);
          if (meshes) this.stages[name].actor = body.actor;
        }
        this.#loaded = { ...scene, ...wanted, wanted, from, to };
      } catch (error) {
        if (wanted !== this.#wanted) continue;
        this.pause();
        return this.onFault(error);
      }
      retract("performance");
      this.#draw();
    }
  }

  #draw() {
    for (const [name, { clip, views, span }] of Object.entries(this.#loaded?.bodies ?? {})) {
      const { frame, poses } = clip.at(this.time - this.#loaded.start);
      const [x, y, z, heading] = views.subarray(4 * frame, 4 * frame + 4);
      const stage = this.stages[name];
      if (stage.scene.clip !== clip || stage.scene.frame !== frame) stage.show({ poses, centre: [x, y, z], heading, span, clip, frame });
    }
    this.onChange();
  }
}
