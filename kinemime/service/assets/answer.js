// Shows how the robot is answering: whose turn it is, and how close the last attempt came, limb by limb.

import { byId, make, setText } from "dom";
import { on } from "events";

const VERDICTS = { close: "Close", fair: "Fair", far: "Not yet", unseen: "Out of view" };
let advice = "";
let shownGrade;

function limbItem([name, { verdict, degrees, advice }]) {
  const limb = name.replace("_", " ");
  const error = degrees === null ? "unseen" : `${Math.round(degrees)}° off`;
  return make(`li.${verdict}`, {}, `${limb} ${error}${advice ? `: ${advice}` : ""}`);
}

function showGrade(grade) {
  if (JSON.stringify(grade) === shownGrade) return;
  shownGrade = JSON.stringify(grade);
  byId("grade").hidden = !grade;
  if (!grade) return;
  const title = VERDICTS[grade.verdict] + (grade.mirrored ? ", as a mirror image" : "");
  byId("grade").replaceChildren(make(`li.${grade.verdict}`, {}, title), ...Object.entries(grade.limbs).map(limbItem));
}

function show(answer) {
  setText(byId("answer-prompt"), answer ? answer.prompt : advice);
  byId("answer-prompt").classList.toggle("running", !!answer);
  showGrade(answer?.grade ?? null);
}

// What is said while the robot only imitates, or nothing runs.
export function advise(sentence) {
  advice = sentence;
  show(null);
}

on("status", ({ answer }) => {
  if (answer && document.body.classList.contains("live")) byId("answer").hidden = false;
  show(answer);
});
on("off", () => show(null));
