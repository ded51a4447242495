// Drawing no faster than the browser can. One with no GPU would take the cores that the tracker needs, so one that is
// slow rests for longer than it works.

import { pause } from "dom";

const SLOW_MS = 60;
const LONGEST_REST_MS = 500;

export async function nextFrame(began) {
  await new Promise(requestAnimationFrame);
  const took = performance.now() - began;
  if (took > SLOW_MS) await pause(Math.min(2 * took, LONGEST_REST_MS));
}

// Calls `draw` with the newest value, and skips those that came while it was busy. A call resolves when it is idle.
export function paced(draw) {
  let newest, drawing;
  async function catchUp() {
    while (newest) {
      const began = performance.now();
      const value = newest;
      newest = null;
      await draw(value);
      await nextFrame(began);
    }
  }
  return (value) => {
    newest = value;
    return (drawing ??= catchUp().finally(() => (drawing = null)));
  };
}
