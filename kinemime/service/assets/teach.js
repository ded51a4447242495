// A lesson: a name, a countdown, three showings, and then the robot performs what it learned.

import { catalog, libraryIn, refresh } from "catalog";
import { chosen } from "choices";
import { byId, choose, setText } from "dom";
import { on } from "events";
import { perform } from "library";
import { send } from "link";
import { showingErrors } from "notice";
import { isOn, isOpen, start } from "stream";

const COUNTDOWN_SECONDS = 3;
const SHOWINGS = byId("showings").children.length;
const ADVICE = "After a countdown, do it three times and come back to rest in between. For a rhythm, keep it going for five seconds.";
let step = "idle"; // then "waiting" for the first frame, "counting", "watching", and "learning"
let name;
let timer;
let hasCatalog = false;

const isFile = () => chosen().source === "upload";

function show(next, prompt, shown = 0) {
  step = next;
  const isIdle = step === "idle";
  if (step !== "counting") {
    clearTimeout(timer);
    byId("countdown").hidden = true;
  }
  const hadFocus = byId("lesson").contains(document.activeElement);
  byId("lesson").classList.toggle("running", !isIdle);
  byId("lesson-name").readOnly = byId("begin-lesson").hidden = !isIdle;
  byId("cancel-lesson").hidden = isIdle;
  byId("end-lesson").hidden = step !== "watching" || !shown || shown >= SHOWINGS;
  if (hadFocus && document.activeElement.hidden) byId(isIdle ? "begin-lesson" : "cancel-lesson").focus();
  setText(byId("lesson-prompt"), prompt);
  [...byId("showings").children].forEach((mark, index) => {
    mark.className = index < shown ? "done" : index === shown && step === "watching" ? "next" : "";
  });
}

function countDown(left) {
  if (!left) {
    show("watching", `Show “${name}” now.`);
    return send({ type: "teach", name, library: byId("library-choice").value, repetitions: SHOWINGS });
  }
  show("counting", "Step back, and stand at rest.");
  Object.assign(byId("countdown"), { hidden: false, textContent: left });
  timer = setTimeout(countDown, 1000, left - 1);
}

function cancel(prompt = ADVICE) {
  if (["watching", "learning"].includes(step) && isOpen()) send({ type: "cancel" });
  show("idle", prompt);
}

// The starter library cannot change, so a lesson goes into one that can.
function chooseOwnLibrary() {
  const own = catalog.libraries.find(({ built_in }) => !built_in);
  if (own && libraryIn(byId("library-choice"))?.built_in !== false) choose(byId("library-choice"), own.id);
}

byId("lesson").onsubmit = async (event) => {
  event.preventDefault();
  name = byId("lesson-name").value.trim();
  if (step !== "idle" || !name) return;
  chooseOwnLibrary();
  show("waiting", "Waiting until you are in view…");
  if (!isOn() || isFile()) await start();
  if (!isOn() && step === "waiting") cancel("Start a camera or a video first.");
};
byId("cancel-lesson").onclick = () => cancel();
byId("end-lesson").onclick = () => {
  send({ type: "finish" });
  show("learning", "Learning…", byId("showings").querySelectorAll(".done").length);
};

// A file cannot wait for a countdown, so it is watched from its first frame to its last.
on("opened", () => step === "waiting" && isFile() && countDown(0));
on("status", ({ lesson, points }) => {
  if (step === "waiting" && Object.keys(points).length && isOpen()) countDown(COUNTDOWN_SECONDS);
  if (step !== "watching" || !lesson) return;
  const { shown } = lesson;
  if (shown) show("watching", shown < SHOWINGS ? `Seen ${shown} of ${SHOWINGS}. Once more, from rest.` : "Learning…", shown);
});
on("learned", showingErrors(async ({ name, library }) => {
  show("idle", `Learned “${name}”. Watch the robot perform it, then do it again to see it recognized.`, SHOWINGS);
  byId("lesson-name").value = "";
  await refresh("libraries");
  await perform(library, name);
}));
on("error", ({ message }) => ["watching", "learning"].includes(step) && cancel(message));
on("off", ({ hasEnded } = {}) => {
  if (hasEnded && ["watching", "learning"].includes(step)) show("learning", "Learning…");
  else if (["counting", "watching", "learning"].includes(step)) show("idle", "The lesson was cut short. Teach it again.");
});
on("stop", () => step !== "idle" && cancel());
on("task", (task) => (task === "teach" ? chooseOwnLibrary() : cancel()));
on("catalog", () => {
  if (!hasCatalog && document.body.dataset.task === "teach") chooseOwnLibrary();
  hasCatalog = true;
});
show("idle", ADVICE);
