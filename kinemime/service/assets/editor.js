// Score: which score is open, playing and scrubbing it, and getting it out.

import { call, download, get, post } from "api";
import { catalog, offerFormats, offerRobots } from "catalog";
import { byId, chooseFiles, fillSelect, isTyping, setText, takeDrops } from "dom";
import { change, draft, openDraft, redo, saved, undo } from "draft";
import { rounded, startOf, withScore } from "edits";
import { on } from "events";
import "inspector";
import { downloadFrom } from "jobs";
import { messageOf, notify, showingErrors } from "notice";
import "palette";
import { Performance } from "performance";
import { drawCues, fitView, showLanes, showPlayhead, zoom } from "timeline";

const SCORE = ".score.json";
const ZOOM_STEP = 1.6;
const performance = new Performance(byId("score-stage"), { onChange: showTime, onFault });
let wantedId;
let isDeleteAsked = false;

const isShown = () => document.body.dataset.task === "score";
const perform = (time) => performance.show(draft.score, byId("score-robot").value, time);

// A score that is at fault is explained when it is saved, and then taken back.
function onFault(error) {
  if (error.status !== 400 || draft.score === draft.stored) notify(messageOf(error), { isFault: true });
}

function showTime() {
  if (!draft.score) return;
  const { time, isPlaying, colours } = performance;
  const start = startOf(draft.score);
  const end = start + draft.score.duration;
  Object.assign(byId("scrub"), { min: start, max: end, value: time, ariaValueText: `${time.toFixed(2)} seconds` });
  setText(byId("clock"), `${time.toFixed(2)} / ${end.toFixed(1)} s`);
  setText(byId("play"), isPlaying ? "Pause" : "Play");
  showPlayhead(time, colours);
}

function showState() {
  setText(byId("saved"), draft.score !== draft.stored ? "Not saved yet" : draft.past.length ? "Saved" : "");
  setText(byId("score-caption"), ["score-choice", "score-robot"].map((id) => byId(id).selectedOptions[0]?.text).join(" on "));
  byId("undo").ariaDisabled = draft.past.length ? null : "true";
  byId("redo").ariaDisabled = draft.future.length ? null : "true";
  byId("delete-score").disabled = !draft.id;
}

async function listScores() {
  const scores = await get("/api/scores");
  fillSelect(byId("score-choice"), [...scores, { id: "", name: "New score" }]);
  if (draft.score) byId("score-choice").value = draft.id ?? "";
  byId("score-name").value = byId("score-choice").selectedOptions[0].text;
  showState();
  return scores;
}

async function open(id) {
  try {
    performance.pause();
    await openDraft(id);
  } finally {
    await listScores();
  }
}

const enter = showingErrors(async () => {
  if (!isShown() || !catalog.service) return performance.pause();
  const id = wantedId;
  const scores = await listScores();
  wantedId = undefined;
  if (id || !draft.score) await open(id ?? scores[0]?.id ?? null);
  else drawCues();
});

const openFile = showingErrors(async ([file]) => {
  if (file) await open((await post(`/api/scores?${new URLSearchParams({ name: file.name.replace(/(\.score)?\.json$/i, "") })}`, file)).id);
});

function scrub(time) {
  performance.pause();
  performance.seek(time);
}

function askToDelete(isAsked) {
  isDeleteAsked = isAsked;
  setText(byId("delete-score"), isAsked ? "Delete for good?" : "Delete");
}

offerRobots(byId("score-robot"));
offerFormats(byId("score-format"), SCORE);
on("task", enter);
on("catalog", enter);
on("edit", ({ score, robot }) => {
  wantedId = score;
  if (catalog.robots.some(({ id }) => id === robot)) byId("score-robot").value = robot;
});
on("draft", ({ isNew, refusal }) => {
  if (refusal) notify(`That change was taken back: ${refusal}`, { isFault: true });
  if (isNew) fitView();
  showLanes();
  showState();
  perform(isNew ? -Infinity : undefined);
});
on("add", (piece) => {
  const { score, placed } = withScore(draft.score, piece, rounded(performance.time));
  change(score, placed[0]);
  scrub(placed.at(-1).end);
});
on("selection", drawCues);
on("saving", () => {
  showState();
  // The performance may have failed with an earlier try.
  if (draft.score && draft.score === draft.stored && !performance.isPlaying) performance.seek(performance.time);
});
on("scores", showingErrors(listScores));
on("scrub", scrub);
on("stop", () => performance.pause());

byId("score-choice").onchange = showingErrors(({ target }) => open(target.value || null));
byId("score-robot").onchange = () => {
  showState();
  perform();
};
byId("new-score").onclick = showingErrors(() => open(null));
byId("open-score").onclick = async () => openFile(await chooseFiles({ accept: ".json" }));
takeDrops(byId("editor"), byId("score-stage"), openFile);
byId("delete-score").onblur = () => askToDelete(false);
byId("delete-score").onclick = showingErrors(async () => {
  askToDelete(!isDeleteAsked);
  if (isDeleteAsked) return;
  await saved();
  await call("DELETE", `/api/scores/${draft.id}`);
  await open(null);
});
byId("download-score").onclick = showingErrors(async () => {
  await saved();
  const format = byId("score-format").value;
  const order = { kind: "convert", score: draft.id, formats: [format], robot: byId("score-robot").value };
  if (!draft.id) notify("Add a cue first.");
  else if (format === SCORE) download(`/api/scores/${draft.id}`);
  else await downloadFrom(byId("download-score"), format, () => post("/api/jobs", order));
});

byId("play").onclick = () => (performance.isPlaying ? performance.pause() : performance.play());
byId("scrub").oninput = ({ target }) => scrub(target.valueAsNumber);
byId("undo").onclick = undo;
byId("redo").onclick = redo;
byId("zoom-in").onclick = () => zoom(ZOOM_STEP);
byId("zoom-out").onclick = () => zoom(1 / ZOOM_STEP);
byId("all-parts").onchange = showLanes;
addEventListener("keydown", (event) => {
  if (!isShown() || isTyping(event)) return;
  if (event.key.toLowerCase() === "z" && (event.ctrlKey || event.metaKey)) (event.shiftKey ? redo : undo)();
  else if (event.key === " " && event.target.matches("body, .cue, canvas, #scrub")) byId("play").click();
  else return;
  event.preventDefault();
});
