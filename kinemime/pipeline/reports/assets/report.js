// Plays a report's animation, and ties the slider, the charts and the verdict's buttons to one time.

import { Clip } from "clip";
import { clamp } from "numbers";
import { embeddedPacket } from "packet";
import { Stage } from "stage";

const { start, duration, acts } = await embeddedPacket();
const orbit = Stage.orbit();
const players = acts.map((act, index) => ({
  ...act, clip: new Clip(act.clip), stage: new Stage(document.querySelectorAll(".panel canvas")[index], act.actor, orbit),
}));
const [button, slider, clock] = document.querySelectorAll(".controls button, .controls input, .controls output");
let now = 0;
let playing = false;

function seek(seconds) {
  now = clamp(seconds, 0, duration);
  for (const { clip, stage, views, span } of players) {
    const { frame, poses } = clip.at(now);
    const [x, y, z, heading] = views.subarray(4 * frame, 4 * frame + 4);
    if (poses?.byteOffset !== stage.scene.poses?.byteOffset || !poses) stage.show({ poses, centre: [x, y, z], heading, span });
  }
  slider.value = now;
  clock.textContent = `${(start + now).toFixed(2)} s`;
  for (const track of document.querySelectorAll(".track")) track.style.setProperty("--now", `${(100 * now) / duration}%`);
}

function play(on) {
  playing = on;
  button.textContent = on ? "Pause" : "Play";
}

function tick(before) {
  requestAnimationFrame((after) => {
    if (playing) seek((now + (after - (before ?? after)) / 1000) % duration);
    tick(after);
  });
}

function jump(seconds) {
  play(false);
  seek(seconds);
}

button.onclick = () => play(!playing);
slider.oninput = () => jump(slider.valueAsNumber);
for (const track of document.querySelectorAll(".track")) {
  track.onclick = ({ clientX }) => jump(((clientX - track.getBoundingClientRect().left) / track.clientWidth) * duration);
}
for (const link of document.querySelectorAll("[data-seconds]")) link.onclick = () => jump(link.dataset.seconds - start);
// Framed in the service's page, it is named there, and must not swallow the key that stops the robot.
if (parent !== window) {
  document.querySelector(".masthead").replaceChildren();
  document.querySelector(".masthead").style.padding = 0;
  addEventListener("keydown", ({ key }) => key === "Escape" && parent.postMessage("stop", "*"));
}
seek(0);
play(!matchMedia("(prefers-reduced-motion)").matches);
tick();
