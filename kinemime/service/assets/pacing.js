// Waits for the next frame to draw. A browser with no GPU would take the cores that the tracker needs, so one that was
// slow since it `began` rests for longer than it worked.

import { pause } from "dom";

const SLOW_MS = 60, LONGEST_REST_MS = 500;

export async function nextFrame(began) {
  await new Promise(requestAnimationFrame);
  const took = performance.now() - began;
  if (took > SLOW_MS) await pause(Math.min(2 * took, LONGEST_REST_MS));
}
