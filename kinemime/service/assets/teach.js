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
const LONGEST_IDLE_SECONDS = 20;
const SHOWINGS = byId("showings").children.length;
const ADVICE = "After a countdown, do it three times and come back to rest in between. For a rhythm, keep it going for five seconds.";
let step = "idle"; // then "waiting" for the first frame, "counting", "watching", and "learning"
let lesson; // its `name`, its `library`, and how many `examples` that had of it before
let givenUp; // the last lesson, if it was given up when the server may just have been storing it
let timer;
let hasCatalog = false;

const isFile = () => chosen().source === "upload";
const isWithServer = () => ["watching", "learning"].includes(step);
const examplesOf = ({ library, name }) =>
  catalog.libraries.find(({ id }) => id === library)?.gestures.find((gesture) => gesture.name === name)?.examples ?? 0;

function show(next, prompt, { shown = 0, isFault = false } = {}) {
  step = next;
  const isIdle = step === "idle";
  if (step !== "counting") {
    clearTimeout(timer);
    byId("countdown").hidden = true;
  }
  const focused = byId("lesson").querySelector(":focus");
  byId("lesson").classList.toggle("running", !isIdle);
  byId("lesson-name").readOnly = byId("begin-lesson").hidden = !isIdle;
  byId("cancel-lesson").hidden = isIdle;
  byId("end-lesson").hidden = step !== "watching" || !shown || shown >= SHOWINGS;
  // Not on the button that takes its place, which a second Enter would press.
  if (focused?.hidden) byId("lesson").focus({ preventScroll: true });
  byId("lesson-prompt").classList.toggle("fault", isFault);
  setText(byId("lesson-prompt"), prompt);
  [...byId("showings").children].forEach((mark, index) => {
    mark.className = index < shown ? "done" : index === shown && step === "watching" ? "next" : "";
  });
}

function countDown(left) {
  if (!left) {
    lesson.library = byId("library-choice").value;
    lesson.examples = examplesOf(lesson);
    show("watching", `Show “${lesson.name}” now.`);
    return send({ type: "teach", name: lesson.name, library: lesson.library, repetitions: SHOWINGS });
  }
  show("counting", "Step back, and stand at rest.");
  Object.assign(byId("countdown"), { hidden: false, textContent: left });
  timer = setTimeout(countDown, 1000, left - 1);
}

function showLearning() {
  show("learning", "Learning…", { shown: byId("showings").querySelectorAll(".done").length });
}

function finish() {
  send({ type: "finish" });
  showLearning();
}

// `reason` is a sentence. What the server does with a lesson that it cannot be told to drop is not known yet.
function giveUp(reason, { isFault = true } = {}) {
  if (step === "idle") return;
  givenUp = isWithServer() ? lesson : null;
  const isKnown = !isWithServer() || send({ type: "cancel" });
  const outcome = isKnown ? `“${lesson.name}” was not learned.` : `Whether “${lesson.name}” was learned will show when it is back.`;
  show("idle", `${reason} ${outcome}`, { isFault });
  lesson.isUnsure = !isKnown;
  settle();
}

// The library has the last word on a lesson that was given up.
function settle() {
  if (!givenUp || examplesOf(givenUp) <= givenUp.examples) return;
  show("idle", `“${givenUp.name}” had already been learned, and is in the library. Undo takes it back.`, { shown: SHOWINGS });
  givenUp = null;
}

// "Learned" goes once the chosen library no longer has the gesture.
function dropStaleNews() {
  if (step !== "idle" || !byId("showings").querySelector(".done")) return;
  if (!examplesOf({ ...lesson, library: byId("library-choice").value })) show("idle", ADVICE);
}

// The starter library cannot change, so a lesson goes into one that can.
function chooseOwnLibrary() {
  const own = catalog.libraries.find(({ built_in }) => !built_in);
  if (own && libraryIn(byId("library-choice"))?.built_in !== false) choose(byId("library-choice"), own.id);
}

byId("lesson").onsubmit = async (event) => {
  event.preventDefault();
  if (step !== "idle") return;
  const name = byId("lesson-name").value.trim();
  if (!name) return show("idle", "Give the gesture a name first.", { isFault: true });
  chooseOwnLibrary();
  lesson = { name };
  givenUp = null;
  show("waiting", "Waiting until you are in view…");
  if (!isOn() || isFile()) await start();
  if (!isOn()) giveUp("Start a camera or choose a video first.");
};
byId("cancel-lesson").onclick = () => giveUp("The lesson is cancelled.", { isFault: false });
byId("end-lesson").onclick = finish;

// A file cannot wait for a countdown, so it is watched from its first frame to its last.
on("opened", () => step === "waiting" && isFile() && countDown(0));
on("status", ({ lesson: progress, points }) => {
  if (step === "waiting" && Object.keys(points).length && isOpen()) countDown(COUNTDOWN_SECONDS);
  if (step !== "watching" || !progress) return;
  const { shown, advice, idle_seconds: idleSeconds } = progress;
  if (shown >= SHOWINGS) return show("learning", "Learning…", { shown });
  const isIdle = idleSeconds > LONGEST_IDLE_SECONDS && !isFile();
  if (isIdle && !shown) return giveUp(`Nothing moved for ${LONGEST_IDLE_SECONDS} seconds.`);
  const next = isIdle ? "Nothing has moved since. Do it again, or press Learn it now." : "Once more, from rest.";
  const prompt = shown ? `Seen ${shown} of ${SHOWINGS}. ${advice || next}` : advice || `Show “${lesson.name}” now.`;
  show("watching", prompt, { shown, isFault: !!advice });
});
on("learned", showingErrors(async ({ name, library }) => {
  await refresh("libraries");
  if (!isWithServer() || name !== lesson.name) return;
  show("idle", `Learned “${name}”. Watch the robot perform it, then do it again to see it recognized.`, { shown: SHOWINGS });
  byId("lesson-name").value = "";
  await perform(library, name);
}));
on("error", ({ message, lesson: name }) => {
  if (!isWithServer() || name !== lesson.name) return;
  show("idle", message.includes("not learned") ? message : `“${name}” was not learned. ${message}`, { isFault: true });
});
// A stream that ends by itself learns from what it has seen, and the server then tells the outcome.
on("off", ({ reason, hasEnded }) => {
  if (hasEnded && isWithServer()) showLearning();
  else if (reason || step !== "waiting") giveUp(reason || "A choice was changed during the lesson.");
});
on("hello", showingErrors(async () => {
  const unsure = givenUp?.isUnsure && givenUp;
  if (!unsure) return;
  await refresh("libraries");
  if (unsure === givenUp) show("idle", `The connection dropped, so “${unsure.name}” was not learned. Teach it again.`, { isFault: true });
  unsure.isUnsure = false;
}));
on("stop", () => giveUp("The robot was stopped."));
on("task", (task) => (task === "teach" ? chooseOwnLibrary() : giveUp("You left Teach.", { isFault: false })));
on("choice", dropStaleNews);
on("catalog", () => {
  if (!hasCatalog && document.body.dataset.task === "teach") chooseOwnLibrary();
  hasCatalog = true;
  settle();
  dropStaleNews();
});
show("idle", ADVICE);
