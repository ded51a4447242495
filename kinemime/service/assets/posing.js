// Posing by hand. Dragging a handle on the robot's hand, elbow or head sets a key pose at the playhead.

import { post } from "api";
import { Clip } from "clip";
import { byId, make } from "dom";
import { apply, draft, edited, inTurn } from "draft";
import { messageOf } from "notice";
import { sum } from "numbers";
import { paced } from "pacing";
import { endOf, startOf } from "performance";

const DRAG_PIXELS = 3;
const NUDGE_METRES = 0.05; // on a robot that is 1.8 m tall
const NUDGES = { ArrowLeft: [-1, "right"], ArrowRight: [1, "right"], ArrowUp: [1, "up"], ArrowDown: [-1, "up"], PageUp: [1, "forward"], PageDown: [-1, "forward"] };
const PREVIEW_SECONDS = 0.1;
const layer = byId("handles");
let performance, stage;
let drag; // the `handle`, its points `grabbed` and `to`, and the `time`, until the edited score is shown

const pointOf = (handle) => [...performance.scene.handles[handle].subarray(3 * stage.scene.frame, 3 * stage.scene.frame + 3)];

export function offerPosing(shown) {
  performance = shown;
  stage = performance.stages.robot;
  stage.onDraw = showHandles;
}

export function showHandles() {
  const names = Object.keys(performance.scene?.handles ?? {});
  if (names.join() !== [...layer.children].map(({ handle }) => handle).join()) layer.replaceChildren(...names.map(buttonFor));
  layer.hidden = performance.isPlaying || !stage.canvas.clientWidth;
  if (layer.hidden) return;
  for (const button of layer.children) {
    const { x, y, depth } = stage.project(button.handle === drag?.handle ? drag.to : pointOf(button.handle));
    button.style.cssText = `left: ${100 * x}%; top: ${100 * y}%; z-index: ${Math.round(1e4 / depth)}`;
    button.classList.toggle("held", button.handle === drag?.handle);
  }
}

function buttonFor(handle) {
  const label = `Pose the ${handle.replace("_", " ")}`;
  const title = `${label}: drag it, or use the arrow keys, Page Up and Page Down`;
  return make("button", { handle, ariaLabel: label, title, onpointerdown: grab, onkeydown: nudge });
}

// A moment of the score is edited and performed while the pointer moves, which takes no longer for a long score.
const preview = paced(async (held) => {
  const { robot } = performance.scene;
  const { handle, grabbed, to } = held;
  try {
    const { text: moment, start } = await (held.moment ??= momentAt(held.time));
    const time = held.time - start;
    const { score } = await edited(moment, { kind: "drag", time, handle, grabbed, to }, robot);
    const { bodies } = await post(`/api/perform?${new URLSearchParams({ robot, meshes: false })}`, score);
    if (held === drag && !held.isDropped) stage.show({ ...stage.scene, poses: new Clip(bodies.robot.clip).at(time).poses, clip: null });
  } catch (error) {
    messageOf(error); // the edit itself will say what is wrong
  }
});

async function momentAt(time) {
  const { score, text } = draft;
  const start = Math.max(startOf(score), Math.min(time, endOf(score) - PREVIEW_SECONDS));
  return { ...(await edited(text, { kind: "trim", start, end: Math.min(start + PREVIEW_SECONDS, endOf(score)) })), start };
}

// The handle follows the pointer in the plane that faces the viewer. Turning the view gives another plane.
function grab(down) {
  if (down.button || drag || draft.waiting || !performance.isReady()) return;
  const button = down.target;
  const grabbed = pointOf(button.handle);
  const held = { handle: button.handle, grabbed, to: grabbed, time: performance.time };
  const { right, up, zoom } = stage.view();
  const metresAPixel = (2 * stage.project(grabbed).depth) / zoom[1] / stage.canvas.clientHeight;
  button.setPointerCapture(down.pointerId);
  button.onpointermove = ({ clientX, clientY }) => {
    if (!drag && Math.hypot(clientX - down.clientX, clientY - down.clientY) < DRAG_PIXELS) return;
    drag = held;
    held.to = sum([1, grabbed], [(clientX - down.clientX) * metresAPixel, right], [(down.clientY - clientY) * metresAPixel, up]);
    showHandles();
    preview(held);
  };
  button.onpointerup = button.onpointercancel = async ({ type }) => {
    button.onpointermove = button.onpointerup = button.onpointercancel = null;
    held.isDropped = true;
    if (drag && type === "pointerup") await inTurn(() => pose(held));
    drag = null;
    performance.seek(performance.time);
  };
}

// The preview stays on the canvas until the edited score is performed.
async function pose({ handle, grabbed, to, time }) {
  if (!stage.scene.clip) stage.scene.clip = performance.scene.bodies.robot.clip;
  try {
    await apply({ kind: "drag", time, handle, grabbed, to }, { robot: performance.scene.robot });
  } catch (error) {
    stage.scene.clip = null;
    throw error;
  }
  await performance.seek(performance.time);
}

function nudge(event) {
  const [sign, axis] = NUDGES[event.key] ?? [];
  if (!sign || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (event.repeat && draft.waiting) return;
  const { handle } = event.target;
  const to = sum([(sign * NUDGE_METRES * stage.actor.stature) / 1.8, stage.view()[axis]]);
  inTurn(() => pose({ handle, grabbed: [0, 0, 0], to, time: performance.time }));
}
