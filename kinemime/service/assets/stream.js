// Starts, changes and ends the stream that Imitate and Teach show, and takes it up again after a dropped connection.

import { call, postFiles } from "api";
import { Camera } from "camera";
import { chosen, offerSources } from "choices";
import { byId, chooseFiles, takeDrops } from "dom";
import { emit, on } from "events";
import { send } from "link";
import { ACTION, messageOf, notify, retract, showingErrors } from "notice";
import { isAboutStop } from "safety";
import { showCurtain, showIdleRobot, showStatus } from "watch";

const HEARTBEAT_MS = 500;
const WELCOME = ["Show the robot a movement", "Stand where the camera sees you from the chest up, or drop a video here. No picture from the camera is kept."];
let state = "off"; // then "preparing" the source, "opening" on the server, and "open"
let camera, video, request; // the browser's camera, the uploaded file, and what the server was asked for
let isRecording = false;
let attempt = 0; // what an earlier one was waiting for is dropped when it comes

function turnOff(title, advice, hasEnded = false) {
  if (state !== "off") send({ type: "close" });
  attempt++;
  camera?.close();
  [state, camera] = ["off", null];
  isRecording = false;
  byId("finish").hidden = byId("record").hidden = true;
  byId("start").hidden = chosen().source === "upload" && !video;
  byId("start").textContent = chosen().source !== "upload" ? "Start the camera" : "Play the video";
  showCurtain(title, advice, { offers: true });
  emit("off", { hasEnded });
}

function open(changes = {}) {
  const { device, isReal, ...choices } = chosen();
  request = { ...choices, ...changes, isReal };
  state = "opening";
  if (camera) camera.isSending = false;
  emit("off");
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

on("opened", () => {
  if (state !== "opening") return;
  state = "open";
  Object.assign(byId("record"), { hidden: false, ariaPressed: "false" });
  if (camera) camera.isSending = true;
  else send({ type: "next" });
});
on("status", async (status) => {
  if (state !== "open") return;
  byId("record").ariaPressed = isRecording = !!status.recording;
  const picture = status.picture ?? camera?.takePicture(status.time);
  await showStatus({ ...status, picture, isMirror: request.mirror });
  if (state === "open" && !camera) send({ type: "next" });
});
on("error", ({ code, message }) => {
  if (state !== "opening") return notify(message, { isFault: true, cause: isAboutStop({ code }) ? "stop" : ACTION });
  if (code === "busy" && request.control && !request.isReal) {
    notify("Someone else has the simulated robot, so yours moves without physics.");
    return open({ control: false });
  }
  turnOff("It could not start", message);
});
on("ended", ({ reason }) => state === "open" && turnOff("Ended", reason, true));
on("recorded", showingErrors(({ upload, reason }) => {
  isRecording = false;
  if (reason) notify(`The recording ended early. ${reason} What was recorded is kept, under Convert.`, { isFault: true, cause: "recording" });
  else notify("The recording is kept. Its result is under Convert.", { cause: "recording" });
  return call("DELETE", `/api/uploads/${upload}`); // its job has the file
}));
on("down", () => {
  if (isRecording) notify("The connection dropped, which ended the recording. What had reached the server is kept, under Convert.", { isFault: true, cause: "recording" });
  byId("record").ariaPressed = isRecording = false;
  if (camera) camera.isSending = false;
  emit("off");
});
on("hello", () => ["opening", "open"].includes(state) && open());
on("task", () => retract("recording"));
on("task", (task) => isOn() && !["imitate", "teach"].includes(task) && turnOff(...WELCOME));
const showChosenRobot = showingErrors(() => isOn() || showIdleRobot(chosen().robot), "idle robot");
on("catalog", showChosenRobot);
on("choice", showingErrors(async (what) => {
  if (what === "source") isOn() && (video || chosen().source !== "upload") ? await start() : turnOff(...WELCOME);
  else if (["opening", "open"].includes(state)) open();
  else if (what === "robot-choice") await showChosenRobot();
}));

// A robot under control is stopped if its page falls silent.
setInterval(() => state === "open" && !camera && send({ type: "next" }), HEARTBEAT_MS);
addEventListener("pagehide", forgetVideo);
takeDrops(byId("watch"), byId("curtain"), playFiles);
byId("start").onclick = async () => {
  await start();
  (isOn() ? byId("finish") : byId("start")).focus({ preventScroll: true });
};
byId("choose-video").onclick = async () => playFiles(await chooseFiles({ multiple: true }));
byId("finish").onclick = () => {
  turnOff(...WELCOME);
  byId("start").focus();
};
byId("record").onclick = () => {
  retract("recording");
  send({ type: "record", on: byId("record").ariaPressed !== "true" });
};
showCurtain(...WELCOME, { offers: true });
