// Plays the primitives that are on the screen, in turn, so that a slow machine still scrolls.

import { Clip } from "clip";
import { embeddedPacket } from "packet";
import { Stage } from "stage";

const BUDGET_MS = 12;

const { actor, scenes } = await embeddedPacket();
const canvases = [...document.querySelectorAll(".gallery canvas")];
const still = matchMedia("(prefers-reduced-motion)").matches;
const tiles = new Map();
let queue = [];

function pose({ stage, clip, view, seconds }, now) {
  const { poses } = clip.at(still ? seconds / 2 : now % seconds);
  if (poses?.byteOffset !== stage.scene.poses?.byteOffset) stage.show({ ...view, poses });
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting && !tiles.has(target)) {
      const scene = scenes[canvases.indexOf(target)];
      tiles.set(target, { ...scene, clip: new Clip(scene.clip), stage: new Stage(target, actor, Stage.orbit(0.5)) });
    }
    queue = queue.filter((canvas) => canvas !== target);
    if (isIntersecting) queue.push(target);
  }
});
canvases.forEach((canvas) => watcher.observe(canvas));

requestAnimationFrame(function tick(now) {
  const began = performance.now();
  for (let left = queue.length; left > 0 && performance.now() - began < BUDGET_MS; left--) {
    queue.push(queue.shift());
    pose(tiles.get(queue.at(-1)), now / 1000);
  }
  requestAnimationFrame(tick);
});
