// The stop button and its keys, arming, and what the robot's safety layer is doing.

import { get, post } from "api";
import { byId, isTyping, pause, setText } from "dom";
import { announce, on } from "events";
import { client, send } from "link";
import { recall, remember } from "memory";
import { retract, tell } from "notice";

const LOOK_MS = 1000;
const ARMED = ["counting", "engaging", "following", "holding"];
const TITLES = {
  disarmed: "Not armed.", engaging: "Engaging.", following: "Following.", holding: "Holding.", stopped: "Stopped.",
  leaving: "Easing out.",
};
const UNSENT = "The stop could not be sent. If a real robot is moving, use its emergency stop.";
const UNCONFIRMED = "The robot has not confirmed the stop. This page keeps trying. If a real robot is moving, use its emergency stop.";
let own, others, latched; // the state of this stream's robot, of a real one in other hands, and of this tab's between streams
let isUp = false, isOpening = false;
let complaint; // what the server has said of a stop that is still owed
let isStopOwed = !!recall("owes a stop"); // until the server says that the robot has obeyed
let isStopLate = isStopOwed, presses = 0;

const isServed = () => !document.body.classList.contains("live");

function showStrip(kind, title, sentence, button) {
  byId("safety").className = `strip ${kind}`;
  setText(byId("safety-state"), title);
  setText(byId("safety-reason"), sentence);
  setText(byId("arm"), button ?? "");
  byId("arm").hidden = !button;
}

function show() {
  const safety = own?.hardware ? own : others ?? own ?? latched;
  byId("safety").hidden = !isStopOwed && (!safety || (!safety.hardware && safety.mode === "following"));
  if (isStopOwed) return showStrip("", "Stopping…", isStopLate ? UNCONFIRMED : "");
  if (!safety) return;
  const { mode, reason, countdown, hardware, dry_run } = safety, isArmed = ARMED.includes(mode);
  const kind = mode === "stopped" ? "stopped" : mode === "following" ? "moving" : "";
  const title = (dry_run ? "Dry run: " : "") + (TITLES[mode] ?? `The robot moves in ${Math.ceil(countdown)}…`);
  if (safety === others) return showStrip(kind, title, "The real robot is in use. Stop works from here too.", latched && isUp && !isOpening ? "Go on here" : null);
  const advice = !hardware ? "" : isArmed ? "Esc or Space stops the robot." : "Clear the space around the robot before you arm it.";
  const canArm = isUp && !isArmed && !isOpening && mode !== "leaving";
  showStrip(kind, title, `${reason} ${advice}`, canArm ? (hardware ? "Arm the robot" : "Go on") : null);
}

function hear(safety) {
  own = safety;
  isOpening = false;
  show();
}

function oweStop(isOwed) {
  isStopOwed = remember("owes a stop", isOwed);
  isStopLate &&= isOwed;
  show();
}

function noteLateStop() {
  isStopLate = isStopOwed;
  show();
}

// By both ways, since the socket may be queued behind a frame, or down. Only the request gets an answer.
async function deliverStop() {
  const mine = ++presses, isSent = send({ type: "stop" });
  const refusal = isServed() && await post(`/api/stop?${new URLSearchParams({ client })}`).then(() => null, (error) => error);
  if (mine !== presses) return {};
  if (refusal) setTimeout(() => mine === presses && deliverStop(), LOOK_MS);
  else oweStop(false);
  if (refusal === null) [UNSENT, complaint].forEach(retract);
  return { isLost: !isSent && refusal !== null && !refusal.status };
}

async function stop() {
  oweStop(isServed());
  setTimeout(noteLateStop, LOOK_MS);
  const delivery = deliverStop();
  announce("stop");
  if ((await delivery).isLost) tell(UNSENT, { isFault: true });
}

addEventListener("keydown", (event) => {
  // Someone who hits Space twice must not stop the robot and then arm it.
  const isRisky = own?.hardware && (ARMED.includes(own.mode) || event.target === byId("arm"));
  if (event.key === " " && isRisky && !isTyping(event)) event.preventDefault();
  else if (event.key !== "Escape") return;
  if (!event.repeat) stop();
}, { capture: true });

addEventListener("message", ({ data, source }) => data === "stop" && source === byId("report")?.contentWindow && stop());

// A press counts at once, even if the pointer slides off.
byId("stop").onpointerdown = stop;
byId("stop").onclick = ({ detail }) => detail || stop();
byId("arm").onclick = () => {
  byId("stop").focus();
  send({ type: "arm" });
};

on("up", () => {
  isUp = true;
  if (isStopOwed) deliverStop();
  show();
});
on("error", ({ code, message }) => isStopOwed && code === "failed" && (complaint = message));
on("latch", ({ stopped, reason }) => {
  latched = stopped ? { mode: "stopped", reason } : null;
  show();
});
on("opening", () => {
  isOpening = true;
  show();
});
// A file dialog would stand between the user and the stop button.
on("dialog", () => own?.hardware && ARMED.includes(own.mode) && stop());
on("safety", hear);
on("off", () => hear(null));
on("down", () => {
  isUp = false;
  hear(null);
});
show();

export async function watchRealRobot(exists) {
  while (true) {
    const control = own?.hardware || !exists() ? null : await get("/api/control").catch(() => null);
    others = control?.held ? control.safety : null;
    show();
    await pause(LOOK_MS);
  }
}
