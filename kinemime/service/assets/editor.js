// Score: which score is open, playing and scrubbing it, and getting it out.

import { post } from "api";
import { showPlayhead } from "axis";
import { catalog, offerFormats, refresh } from "catalog";
import { byId, choose, chooseFiles, isTyping, setText, takeDrops } from "dom";
import { draft, isSaved, noteIfStale, openDraft, redo, saved, settled, undo } from "draft";
import { emit, on } from "events";
import { SCORE, exportScore } from "export";
import { tellFindings } from "findings";
import "inspector";
import { recall } from "memory";
import { retract, showError, showingErrors } from "notice";
import "palette";
import { Performance, endOf, startOf } from "performance";
import { offerPosing, showHandles } from "posing";
import { offerRobots } from "robots";
import "timeline";
import { remove } from "trash";

const performance = new Performance(byId("score-stage"), {
  performer: byId("performer-stage"), onChange: showTime, onFault: (error) => isShown() && showError(error, "performance"),
});
let wantedId = recall("score"); // to open when the task is next shown: "" is a new one, and null the newest
let shownScene;

const isShown = () => document.body.dataset.task === "score";
const perform = (time) => performance.show(draft.score, byId("score-robot").value, time, draft.origin);

function showTime() {
  if (!draft.score) return;
  const { time, isPlaying, scene } = performance;
  const end = endOf(draft.score);
  Object.assign(byId("scrub"), { min: startOf(draft.score), max: end, value: time, ariaValueText: `${time.toFixed(2)} seconds` });
  setText(byId("clock"), `${time.toFixed(2)} / ${end.toFixed(1)} s`);
  setText(byId("play"), isPlaying ? "Pause" : "Play");
  showPlayhead(time);
  if (scene !== shownScene && scene.score === draft.score) {
    shownScene = scene;
    setText(byId("performer-caption"), scene.is_recorded ? "Performer" : "The score, on a person");
    emit("scene", scene);
  }
  byId("timeline").classList.toggle("outdated", !performance.isReady());
  tellFindings();
  showHandles();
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
  performance.pause();
  await openDraft(id);
  listScores();
}

// Whatever fails, some score is open afterwards.
const enter = showingErrors(async () => {
  if (!isShown() || !catalog.service) return performance.pause();
  const wanted = wantedId;
  wantedId = undefined;
  if (wanted === undefined) return draft.score && listScores();
  try {
    await refresh("scores");
    const isThere = catalog.scores.some(({ id }) => id === wanted);
    await open(wanted === "" ? null : isThere ? wanted : catalog.scores[0]?.id ?? null);
  } finally {
    if (!draft.score) await open(null);
  }
});

const openFile = showingErrors(async ([file]) => {
  if (!file) return;
  const name = file.name.replace(/(\.score)?\.json$/i, "") || "Untitled";
  await open((await post(`/api/scores?${new URLSearchParams({ name })}`, file)).id);
});

function scrub(time) {
  performance.pause();
  if (draft.score) performance.seek(time);
}

offerRobots(byId("score-robot"), byId("score-robots"));
offerFormats(byId("score-format"), SCORE);
offerPosing(performance);
on("task", () => {
  ["performance", "stale"].forEach(retract);
  if (wantedId === undefined) noteIfStale();
  enter();
});
on("catalog", enter);
on("edit", ({ score, robot }) => {
  wantedId = score;
  if (catalog.robots.some(({ id }) => id === robot)) choose(byId("score-robot"), robot);
});
on("draft", ({ isNew }) => {
  if (isNew) listScores();
  showState();
  perform(isNew ? -Infinity : undefined);
});
on("saving", showState);
// The performance may have failed for want of the connection.
on("up", () => draft.score && isShown() && performance.seek(performance.time));
on("scores", listScores);
on("restored", ({ route, id }) => route === "scores" && (isShown() ? open(id) : (wantedId = id)));
on("scrub", scrub);
on("stop", () => performance.pause());

byId("score-choice").onchange = ({ target }) => open(target.value || null);
byId("score-robot").onchange = () => {
  showState();
  if (draft.score) perform();
};
byId("new-score").onclick = () => open(null);
byId("open-score").onclick = async () => openFile(await chooseFiles({ accept: ".json" }));
takeDrops(byId("editor"), byId("score-stage"), openFile);
byId("delete-score").onclick = showingErrors(async () => {
  await settled();
  await saved();
  const { id, name } = draft;
  if (!id) return;
  await open(null);
  await remove("scores", { id, name });
});
byId("download-score").onclick = showingErrors(async () => {
  await settled();
  await exportScore(draft.text, draft.name, byId("score-format").value, byId("score-robot").value);
});

byId("play").onclick = () => draft.score && (performance.isPlaying ? performance.pause() : performance.play());
byId("scrub").oninput = ({ target }) => scrub(target.valueAsNumber);
byId("undo").onclick = undo;
byId("redo").onclick = redo;
addEventListener("keydown", (event) => {
  if (!isShown() || isTyping(event)) return;
  if (event.key.toLowerCase() === "z" && (event.ctrlKey || event.metaKey)) (event.shiftKey ? redo : undo)();
  else if (event.key === " " && event.target.matches("body, #tracks button, #handles button, canvas, #scrub")) byId("play").click();
  else return;
  event.preventDefault();
});
