// The stop button and its keys, arming, and what the robot's safety layer is doing.

import { get, post } from "api";
import { byId, isTyping, pause, setText } from "dom";
import { announce, on } from "events";
import { send } from "link";
import { tell } from "notice";

const LOOK_MS = 1000;
const ARMED = ["counting", "engaging", "following", "holding"];
const TITLES = {
  disarmed: "Not armed.", engaging: "Engaging.", following: "Following.", holding: "Holding.", stopped: "Stopped.",
  leaving: "Easing out.",
};
let own, others, isServed = false; // the state of this page's robot, and of a real one in other hands

function show() {
  const safety = own?.hardware ? own : others ?? own;
  byId("safety").hidden = !safety || (!safety.hardware && safety.mode === "following");
  if (!safety) return;
  const { mode, reason, countdown, hardware, dry_run } = safety, isArmed = ARMED.includes(mode);
  const advice = safety === others ? "The real robot is in use. Stop works from here too."
    : !hardware ? "" : isArmed ? "Esc or Space stops the robot." : "Clear the space around the robot before you arm it.";
  byId("safety").className = `strip ${mode === "stopped" ? "stopped" : mode === "following" ? "moving" : ""}`;
  setText(byId("safety-state"), (dry_run ? "Dry run: " : "") + (TITLES[mode] ?? `The robot moves in ${Math.ceil(countdown)}…`));
  setText(byId("safety-reason"), safety === others ? advice : `${reason} ${advice}`);
  setText(byId("arm"), hardware ? "Arm the robot" : "Go on");
  byId("arm").hidden = safety === others || isArmed || mode === "leaving";
}

function hear(safety) {
  own = safety;
  show();
}

// By both ways, since the socket may be queued behind a frame, or down.
async function stop() {
  const isSent = send({ type: "stop" });
  announce("stop");
  const isPosted = isServed && await post("/api/stop").then(() => true, () => false);
  if (!isSent && !isPosted) tell("The stop could not be sent. If a real robot is moving, use its emergency stop.", { isFault: true });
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

on("hello", ({ mode }) => (isServed = mode === "serve"));
// A file dialog would stand between the user and the stop button.
on("dialog", () => own?.hardware && ARMED.includes(own.mode) && stop());
on("safety", hear);
on("off", () => hear(null));
on("down", () => hear(null));

export async function watchRealRobot(exists) {
  while (true) {
    const control = own?.hardware || !exists() ? null : await get("/api/control").catch(() => null);
    others = control?.held ? control.safety : null;
    show();
    await pause(LOOK_MS);
  }
}
