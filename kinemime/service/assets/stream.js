// Starts, changes and ends the stream that Imitate and Teach show, and takes it up again after a dropped connection.

import { call, get, postFiles } from "api";
import { Camera } from "camera";
import { chosen, offerSources } from "choices";
import { byId, chooseFiles, hasEnding, pause, takeDrops } from "dom";
import { emit, on } from "events";
import { send } from "link";
import { ACTION, messageOf, notify, retract, showingErrors } from "notice";
import "recording";
import { isAboutStop } from "safety";
import { showCurtain, showIdleRobot, showStatus } from "watch";

const HEARTBEAT_MS = 500;
const FREE_ROBOT_POLL_MS = 2000;
const WELCOME = ["Show the robot a movement", "Stand where the camera sees you from the chest up, or drop a video here. No picture from the camera is kept."];
let state = "off"; // then "preparing" the source, "opening" on the server, and "open"
let camera, video, request; // the browser's camera, the uploaded file, and what the server was asked for
let attempt = 0; // what an earlier one was waiting for is dropped when it comes

// The event "off" comes whenever the stream stops running. Its `reason` is a sentence, unless the stream is about to start.
function turnOff(title, advice, { reason = title && `${title}. ${advice}`, hasEnded = false } = {}) {
  emit("off", { reason, hasEnded });
  if (state !== "off") send({ type: "close" });
  retract("busy");
  attempt++;
  camera?.close();
  [state, camera] = ["off", null];
  byId("finish").hidden = true;
  byId("start").hidden = chosen().source === "upload" && !video;
  byId("start").textContent = chosen().source !== "upload" ? "Start the camera" : "Play the video";
  showCurtain(title, advice, { offers: true });
}

const turnOffByUser = () => turnOff(...WELCOME, { reason: "The source was turned off." });

function open(changes = {}) {
  const { device, isReal, ...choices } = chosen();
  request = { ...choices, ...changes, isReal };
  state = "opening";
  if (camera) camera.isSending = false;
  retract("busy");
  emit("off", {});
  emit("opening");
  showCurtain("Starting…", "This takes a few seconds, or a minute or two the first time on a machine.");
  send({ type: "open", view: true, ...choices, ...changes, ...(choices.source === "upload" && { upload: video.id }) });
}

export async function start() {
  const { source, device } = chosen();
  if (source === "upload" && !video) return;
  turnOff("", "");
  const mine = attempt;
  state = "preparing";
  byId("finish").hidden = false;
  if (source === "frames") {
    showCurtain("Waiting for the camera", "Allow it when the browser asks.");
    try {
      const opened = await Camera.open(device, () => turnOff("The camera was lost", "Plug it back in and start again."));
      if (mine !== attempt) return opened.close();
      (camera = opened).start();
    } catch (error) {
      return mine === attempt && turnOff("No camera", messageOf(error));
    }
    Camera.devices().then((devices) => offerSources({ devices }));
  }
  open();
}

export const isOn = () => state !== "off";
export const isOpen = () => state === "open";

function forgetVideo() {
  if (video) call("DELETE", `/api/uploads/${video.id}`).catch(() => {});
  video = null;
}

async function playFiles(files) {
  if (!files.length) return;
  turnOff("", "");
  showCurtain("Sending the video…", files[0].name);
  const mine = attempt;
  try {
    const uploaded = await postFiles("/api/uploads", "files", files);
    forgetVideo();
    video = uploaded;
  } catch (error) {
    return mine === attempt && turnOff("That file cannot be played", messageOf(error));
  }
  offerSources({ videoName: video.name });
  if (mine !== attempt) return;
  byId("source").value = "upload:";
  start();
}

function takeFiles(files) {
  const libraries = files.filter((file) => hasEnding(file, [".kmlib"]));
  if (libraries.length) emit("library files", libraries);
  return playFiles(files.filter((file) => !libraries.includes(file)));
}

// It is offered and not just taken, since reopening the stream would end a lesson or a recording.
async function offerRobotOnceFree() {
  const mine = request;
  const isWaiting = () => mine === request && isOn();
  notify("Someone else has the simulated robot, so yours moves without physics.", { cause: "busy", offers: {} });
  while (isWaiting() && (await get("/api/control").catch(() => null))?.held !== false) await pause(FREE_ROBOT_POLL_MS);
  if (isWaiting()) notify("The simulated robot is free now.", { cause: "busy", offers: { "Use physics": () => open() } });
}

on("opened", () => {
  if (state !== "opening") return;
  state = "open";
  if (camera) camera.isSending = true;
  else send({ type: "next" });
});
on("status", async (status) => {
  if (state !== "open") return;
  const picture = status.picture ?? camera?.takePicture(status.time);
  await showStatus({ ...status, picture, isMirror: request.mirror });
  if (state === "open" && !camera) send({ type: "next" });
});
on("error", ({ code, message, lesson }) => {
  if (lesson) return;
  if (state !== "opening") return notify(message, { isFault: true, cause: isAboutStop({ code }) ? "stop" : ACTION });
  if (code === "busy" && request.control && !request.isReal) {
    open({ control: false });
    return offerRobotOnceFree();
  }
  turnOff("It could not start", message);
});
on("ended", ({ reason }) => state === "open" && turnOff("Ended", reason, { reason, hasEnded: true }));
on("down", () => {
  if (camera) camera.isSending = false;
  emit("off", { reason: "The connection dropped." });
});
on("hello", () => ["opening", "open"].includes(state) && open());
on("task", (task) => isOn() && !["imitate", "teach"].includes(task) && turnOffByUser());
const showChosenRobot = showingErrors(() => isOn() || showIdleRobot(chosen().robot), "idle robot");
on("catalog", showChosenRobot);
on("choice", showingErrors(async (what) => {
  if (what === "source") isOn() && (video || chosen().source !== "upload") ? await start() : turnOffByUser();
  else if (["opening", "open"].includes(state)) open();
  else if (what === "robot-choice") await showChosenRobot();
}));

// A robot under control is stopped if its page falls silent.
setInterval(() => state === "open" && !camera && send({ type: "next" }), HEARTBEAT_MS);
addEventListener("pagehide", forgetVideo);
takeDrops(byId("watch"), byId("curtain"), takeFiles);
byId("start").onclick = async () => {
  await start();
  (isOn() ? byId("finish") : byId("start")).focus({ preventScroll: true });
};
byId("choose-video").onclick = async () => takeFiles(await chooseFiles({ multiple: true }));
byId("finish").onclick = () => {
  turnOffByUser();
  byId("start").focus();
};
showCurtain(...WELCOME, { offers: true });
