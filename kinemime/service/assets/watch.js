// Draws each status: the performer, the robot, and what is recognized. A slow browser skips frames, and never lags.

import { get } from "api";
import { byId, make, setText } from "dom";
import { on } from "events";
import * as lanes from "lanes";
import { send, showLink } from "link";
import { clamp, sum } from "numbers";
import { paced } from "pacing";
import { showPeople } from "people";
import { drawSeen } from "seen";
import { Stage } from "stage";

// How far the robot's hips may get from the middle of the picture, as shares of its height.
const LONGEST_LAG = 0.15;
const HIGHEST_HIPS = 0.08;
const FARTHEST_LINK = 0.45; // likewise of any link's origin, which leaves room for a foot

const stage = new Stage(byId("robot"), null);
let shownRobot;
let idleRobot;
let era = 0;

export function showCurtain(title, advice, { offers = false } = {}) {
  const curtain = byId("curtain");
  era++;
  curtain.hidden = false;
  setText(curtain.querySelector("h2"), title);
  setText(curtain.querySelector("p"), advice);
  curtain.querySelector(".buttons").hidden = !offers;
  byId("gesture").hidden = byId("figures").hidden = byId("nudges").hidden = true;
  drawSeen(byId("seen"), null, {});
  showPeople({});
  showNotes([]);
  if (byId("link").textContent === "Live") showLink("Connected", "on");
}

export async function showIdleRobot(id) {
  if (id === idleRobot) return;
  idleRobot = id;
  const robot = await get(`/api/robots/${id}/mesh`);
  if (id === idleRobot) showNewRobot(robot);
}

function showNewRobot(robot) {
  shownRobot = robot;
  stage.actor = robot.actor;
  stage.show({ poses: robot.poses, centre: [0, 0, robot.level], heading: 0, span: robot.span });
  setText(byId("robot-name"), robot.title);
  lanes.reset(robot.lanes);
}

// The camera trails a robot that travels, and backs off at once where a foot or a hand would leave the picture.
const showRobot = paced(({ robot, time, poses, centre: [x, y, z], floor_pitch: floorPitch }) => {
  if (robot !== shownRobot) return;
  const { level, span } = robot;
  const before = stage.scene;
  const share = 1 - Math.exp(-2.5 * clamp(time - (before.time ?? -Infinity), 0, 9));
  const trailing = sum([1 - share, before.centre], [share, [x, y, level]]);
  const lag = Math.hypot(trailing[0] - x, trailing[1] - y);
  const kept = Math.min(1, (LONGEST_LAG * span) / lag);
  const centre = [x + kept * (trailing[0] - x), y + kept * (trailing[1] - y), Math.max(trailing[2], z - HIGHEST_HIPS * span)];
  stage.scene = { time, poses, centre, floorPitch, heading: 0, span: before.span + share * (span - before.span) };
  return stage.showSoon({ ...stage.scene, span: stage.scene.span * overflow(poses) });
});

// By how many times the links reach beyond the picture; 1 if they fit, or the viewer has zoomed in. A pose is 3 rows of 4.
function overflow(poses) {
  let farthest = 0;
  for (let at = 0; at < poses.length; at += 12) {
    const { x, y } = stage.project([poses[at + 3], poses[at + 7], poses[at + 11]]);
    farthest = Math.max(farthest, Math.abs(x - 0.5), Math.abs(y - 0.5));
  }
  return stage.orbit.zoom > 1 ? 1 : clamp(farthest / FARTHEST_LINK || 1, 1, 1.5);
}

// A performer with no picture is seen from the side that the robot is seen from.
function turned(points, heading, isMirror) {
  const angle = (stage.orbit.azimuth - heading) * (isMirror ? -1 : 1);
  const turn = ([across, down, towards]) => [0.5 + (across - 0.5) * Math.cos(angle) - towards * Math.sin(angle), down];
  return Object.fromEntries(Object.entries(points).map(([joint, point]) => [joint, point.length > 2 ? turn(point) : point]));
}

function showNotes(notes, asides = []) {
  if (byId("notes").textContent === notes.join("")) return;
  byId("notes").replaceChildren(...notes.map((note) => make(asides.includes(note) ? "p.aside" : "p", {}, note)));
}

function showFigures({ fps, delay, gesture, confidence, notes, asides, can_nudge }) {
  byId("figures").hidden = false;
  setText(byId("fps"), fps ? fps.toFixed(0) : "–");
  setText(byId("delay"), delay === null ? "–" : (delay * 1000).toFixed(0));
  byId("gesture").hidden = gesture === null;
  setText(byId("gesture").firstChild, gesture ?? "");
  setText(byId("gesture").lastChild, `${Math.round(confidence * 100)}% sure`);
  byId("nudges").hidden = !can_nudge;
  showNotes(notes, asides);
}

const showPerformer = paced(async ({ picture: jpeg, points, people, followed, heading, isMirror, era: mine }) => {
  const picture = jpeg && await createImageBitmap(new Blob([jpeg], { type: "image/jpeg" }));
  if (mine === era) {
    byId("curtain").hidden = true;
    if (picture) byId("camera").style.setProperty("--aspect", picture.width / picture.height);
    drawSeen(byId("seen"), picture, turned(points, heading, isMirror), isMirror);
    showPeople({ people, followed, isMirror }, picture ? picture.width / picture.height : 1);
    lanes.draw();
  }
  picture?.close();
});

// Resolves when it is ready for more.
export function showStatus(status) {
  lanes.add(status.cues, status.time);
  showFigures(status);
  showLink("Live", "on");
  showRobot({ ...status, robot: shownRobot });
  return showPerformer({ ...status, era });
}

on("opened", (robot) => {
  idleRobot = null;
  showNewRobot(robot);
  byId("nudges").lastElementChild.ariaPressed = "false";
});

for (const button of byId("nudges").children) {
  button.onclick = () => {
    const pressed = button.ariaPressed;
    if (send({ type: "nudge", name: pressed === "true" ? "level" : button.value }) && pressed) button.ariaPressed = pressed === "false";
  };
}
