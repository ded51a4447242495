// An actor's poses over time, from `clip_facts` in actors.py.

import { clamp } from "numbers";

export class Clip {
  constructor({ steps, unit, seen, fps }) {
    Object.assign(this, { seen, fps, width: steps.length / seen.length, values: new Float32Array(steps.length) });
    for (let column = 0; column < this.width; column++) {
      for (let frame = 0, total = 0; frame < seen.length; frame++) {
        total += steps[column * seen.length + frame];
        this.values[frame * this.width + column] = total * unit;
      }
    }
  }

  at(seconds) {
    const frame = clamp(Math.round(seconds * this.fps), 0, this.seen.length - 1);
    const poses = this.values.subarray(frame * this.width, (frame + 1) * this.width);
    return { frame, poses: this.seen[frame] ? poses : null };
  }
}
