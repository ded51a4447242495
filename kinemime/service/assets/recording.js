// The Record button, and the badge over the picture that says for how long it has been recording.

import { call } from "api";
import { byId, setText } from "dom";
import { on } from "events";
import { send } from "link";
import { notify, retract, showingErrors } from "notice";

let startedAt = null; // on the poses' clock

function show(time) {
  startedAt = time === null ? null : startedAt ?? time;
  const isRecording = startedAt !== null;
  byId("record").ariaPressed = isRecording;
  byId("recording").hidden = !isRecording;
  const seconds = Math.floor(time - startedAt);
  setText(byId("recording"), `Recording ${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`);
}

on("opened", () => (byId("record").hidden = false));
on("status", ({ recording, time }) => byId("record").hidden || show(recording ? time : null));
on("recorded", showingErrors(({ upload, reason }) => {
  if (reason) notify(`The recording ended early. ${reason} What was recorded is kept, under Convert.`, { isFault: true, cause: "recording" });
  else notify("The recording is kept. Its result is under Convert.", { cause: "recording" });
  return call("DELETE", `/api/uploads/${upload}`); // its job has the file
}));
on("down", () => {
  if (startedAt !== null) notify("The connection dropped, which ended the recording. What had reached the server is kept, under Convert.", { isFault: true, cause: "recording" });
});
on("off", () => {
  byId("record").hidden = true;
  show(null);
});
on("task", () => retract("recording"));
byId("record").onclick = () => {
  retract("recording");
  send({ type: "record", on: startedAt === null });
};
