// Score: which score is open, playing and scrubbing it, and getting it out.

import { post } from "api";
import { catalog, offerFormats, refresh } from "catalog";
import { byId, choose, chooseFiles, isTyping, setText, takeDrops } from "dom";
import { change, draft, isSaved, openDraft, redo, saved, undo } from "draft";
import { rounded, startOf, withScore } from "edits";
import { on } from "events";
import { SCORE, exportScore } from "export";
import "inspector";
import { recall } from "memory";
import { notify, retract, showError, showingErrors } from "notice";
import "palette";
import { Performance } from "performance";
import { offerRobots } from "robots";
import { drawCues, fitView, showLanes, showPlayhead, zoom } from "timeline";
import { remove } from "trash";

const ZOOM_STEP = 1.6;
const performance = new Performance(byId("score-stage"), { onChange: showTime, onFault });
let wantedId = recall("score"); // to open when the task is next shown: "" is a new one, and null the newest

const isShown = () => document.body.dataset.task === "score";
const perform = (time) => performance.show(draft.score, byId("score-robot").value, time);

// A score that is at fault is explained when it is saved, and then taken back.
function onFault(error) {
  if (error.status !== 400 || draft.score === draft.stored) showError(error, "performance");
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
  setText(byId("saved"), !isSaved() ? "Not saved yet" : draft.past.length ? "Saved" : "");
  setText(byId("score-caption"), `${draft.name} on ${byId("score-robot").selectedOptions[0]?.text}`);
  byId("undo").ariaDisabled = draft.past.length ? null : "true";
  byId("redo").ariaDisabled = draft.future.length ? null : "true";
  byId("delete-score").disabled = !draft.id;
}

function listScores() {
  const isListed = catalog.scores.some(({ id }) => id === draft.id);
  const unlisted = isListed ? [] : [{ id: draft.id ?? "", name: draft.id ? `${draft.name} (deleted)` : "New score" }];
  const list = byId("score-choice");
  list.replaceChildren(...[...catalog.scores, ...unlisted].map(({ id, name }) => new Option(name, id)));
  list.value = draft.id ?? "";
  showState();
}

async function open(id) {
  try {
    performance.pause();
    await openDraft(id);
  } finally {
    listScores();
  }
}

// Whatever fails, some score is open afterwards.
const enter = showingErrors(async () => {
  if (!isShown() || !catalog.service) return performance.pause();
  const wanted = wantedId;
  wantedId = undefined;
  listScores();
  if (wanted === undefined) return draft.score && drawCues();
  try {
    await refresh("scores");
    const isThere = catalog.scores.some(({ id }) => id === wanted);
    await open(wanted === "" ? null : isThere ? wanted : catalog.scores[0]?.id ?? null);
  } finally {
    if (!draft.score) await open(null);
  }
});

const openFile = showingErrors(async ([file]) => {
  if (file) await open((await post(`/api/scores?${new URLSearchParams({ name: file.name.replace(/(\.score)?\.json$/i, "") })}`, file)).id);
});

function scrub(time) {
  performance.pause();
  performance.seek(time);
}

offerRobots(byId("score-robot"), byId("score-robots"));
offerFormats(byId("score-format"), SCORE);
on("task", enter);
on("task", () => ["performance", "stale"].forEach(retract));
on("catalog", enter);
on("edit", ({ score, robot }) => {
  wantedId = score;
  if (catalog.robots.some(({ id }) => id === robot)) choose(byId("score-robot"), robot);
});
on("draft", ({ isNew, refusal }) => {
  if (refusal) notify(`That change was taken back: ${refusal}`, { isFault: true });
  if (isNew) fitView();
  if (isNew) listScores();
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
on("scores", listScores);
on("restored", showingErrors(({ route, id }) => route === "scores" && (isShown() ? open(id) : (wantedId = id))));
on("scrub", scrub);
on("stop", () => performance.pause());

byId("score-choice").onchange = showingErrors(({ target }) => open(target.value || null));
byId("score-robot").onchange = () => {
  showState();
  if (draft.score) perform();
};
byId("new-score").onclick = showingErrors(() => open(null));
byId("open-score").onclick = async () => openFile(await chooseFiles({ accept: ".json" }));
takeDrops(byId("editor"), byId("score-stage"), openFile);
byId("delete-score").onclick = showingErrors(async () => {
  await saved();
  const { id, name } = draft;
  await open(null);
  await remove("scores", { id, name });
});
byId("download-score").onclick = showingErrors(() =>
  exportScore(JSON.stringify(draft.score).replaceAll('{"start"', '\n{"start"'), draft.name, byId("score-format").value, byId("score-robot").value));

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
