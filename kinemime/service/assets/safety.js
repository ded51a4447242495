// The stop button and its keys, arming, and what the robot's safety layer is doing.

import { get, post } from "api";
import { byId, isTyping, pause, setText } from "dom";
import { emit, on } from "events";
import { client, send } from "link";
import { recall, remember } from "memory";
import { retract, notify } from "notice";

const POLL_MS = 1000;
const ARMED = ["counting", "engaging", "following", "holding"];
const TITLES = {
  disarmed: "Not armed.", engaging: "Engaging.", following: "Following.", holding: "Holding.", stopped: "Stopped.",
  leaving: "Easing out.",
};
const UNSENT = "The stop could not be sent. If a real robot is moving, use its emergency stop.";
const UNCONFIRMED = "The robot has not confirmed the stop. This page keeps trying. If a real robot is moving, use its emergency stop.";
let own, others, latched; // the state of this stream's robot, of a real one in other hands, and of this tab's between streams
let isUp = false;
let isOpening = false;
let isStopPending = !!recall("stop is pending"); // until the server says that the robot has obeyed
let isStopLate = isStopPending;
let wasStoppedOffline = false;
let presses = 0;

const isServed = () => !document.body.classList.contains("live");

// Whether an error from the socket is about a stop, and so goes once the robot has obeyed.
export const isAboutStop = ({ code }) => isStopPending && code === "failed";

function showStrip(kind, title, sentence, button) {
  byId("safety").className = `strip ${kind}`;
  setText(byId("safety-state"), title);
  setText(byId("safety-reason"), sentence);
  setText(byId("arm"), button ?? "");
  byId("arm").hidden = !button;
}

function show() {
  const safety = own?.hardware ? own : others ?? own ?? latched;
  byId("safety").hidden = !isStopPending && (!safety || (!safety.hardware && safety.mode === "following"));
  if (isStopPending) return showStrip("", "Stopping…", isStopLate ? UNCONFIRMED : "");
  if (!safety) return;
  const { mode, reason, countdown, hardware, dry_run } = safety;
  const isArmed = ARMED.includes(mode);
  const kind = mode === "stopped" ? "stopped" : mode === "following" ? "moving" : "";
  const title = (dry_run ? "Dry run: " : "") + (TITLES[mode] ?? `The robot moves in ${Math.ceil(countdown)}…`);
  if (safety === others) return showStrip(kind, title, "The real robot is in use. Stop works from here too.", latched && isUp && !isOpening ? "Go on here" : null);
  const advice = !hardware ? "" : isArmed ? "Esc or Space stops the robot." : "Clear the space around the robot before you arm it.";
  const canArm = isUp && !isArmed && !isOpening && mode !== "leaving";
  showStrip(kind, title, `${reason} ${advice}`, canArm ? (hardware ? "Arm the robot" : "Go on") : null);
}

function setOwnSafety(safety) {
  own = safety;
  isOpening = false;
  show();
}

function setStopPending(isPending) {
  isStopPending = remember("stop is pending", isPending);
  isStopLate &&= isPending;
  show();
}

function noteLateStop() {
  isStopLate = isStopPending;
  show();
}

// By both ways, since the socket may be queued behind a frame, or down. Only the request gets an answer.
async function deliverStop() {
  const mine = ++presses;
  const isSent = send({ type: "stop" });
  const refusal = isServed() && await post(`/api/stop?${new URLSearchParams({ client })}`).then(() => null, (error) => error);
  if (mine !== presses) return {};
  if (refusal) setTimeout(() => mine === presses && deliverStop(), POLL_MS);
  else setStopPending(false);
  if (refusal === null) retract("stop");
  return { isLost: !isSent && refusal !== null && !refusal.status };
}

async function stop() {
  wasStoppedOffline = !isUp;
  setStopPending(isServed());
  setTimeout(noteLateStop, POLL_MS);
  const delivery = deliverStop();
  emit("stop");
  if ((await delivery).isLost) notify(UNSENT, { isFault: true, cause: "stop" });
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
  // An arming that hung in the old socket may have landed after a stop that went by request.
  if (isStopPending || wasStoppedOffline) deliverStop();
  wasStoppedOffline = false;
  show();
});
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
on("safety", setOwnSafety);
on("off", () => setOwnSafety(null));
on("down", () => {
  isUp = false;
  setOwnSafety(null);
});
show();

export async function watchRealRobot(exists) {
  while (true) {
    const control = own?.hardware || !exists() ? null : await get("/api/control").catch(() => null);
    others = control?.held ? control.safety : null;
    show();
    await pause(POLL_MS);
  }
}
