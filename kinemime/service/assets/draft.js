// The score that is being edited: its edits, which the service makes, its undo list, and keeping it stored.

import { call, post, request, textOf } from "api";
import { catalog, refresh } from "catalog";
import { pause } from "dom";
import { emit, on } from "events";
import { remember } from "memory";
import { ACTION, messageOf, notify, retract, showError } from "notice";

const MOST_UNDOS = 200;
const RETRY_MS = 2000;
const LONGEST_NAME = 200;
const EMPTY = '{"format": "kinemime-score", "version": 1, "duration": 8, "fps": 30, "cues": []}';
// After these, each cue and each move is still at its index.
const IN_PLACE = ["move_cue", "trim_cue", "stretch_cue", "set_parameters", "set_stiffness", "rename_move"];

// `text` is the score's file, and `stored` the text and name that the service holds. A score with no id is stored
// with its first change. `origin` is the id that it was opened by. `selected` is { cue } or { move }, by index, or null.
export const draft = {
  id: null, origin: "", revision: 0, name: "", text: null, score: null, stored: { text: null, name: "" }, selected: null,
  past: [], future: [], waiting: 0, isRenumbering: false, isCutOff: false,
};
let turns = Promise.resolve();
let saving;

const isStored = () => draft.text === draft.stored.text && draft.name === draft.stored.name;
export const isSaved = () => isStored() && !draft.waiting;
export const selectedCue = () => draft.score?.cues[draft.selected?.cue];
export const selectedMove = () => draft.score?.moves?.[draft.selected?.move];

// Runs `action` once those before it are done, so that it acts on what they left. Its UserError is shown.
export function inTurn(action) {
  draft.waiting++;
  emit("saving");
  const done = turns.then(action).catch(showError).finally(() => {
    draft.waiting--;
    emit("saving");
  });
  turns = done.catch(() => {});
  return done;
}

// Resolves when all that the user has done is on the screen, or cannot be for want of a connection.
export async function settled() {
  while (draft.waiting && !draft.isCutOff) await pause(20);
}

export const openDraft = (id) => inTurn(async () => {
  await saved();
  const [answer] = id ? await Promise.all([request("GET", `/api/scores/${id}`), refresh("scores")]) : [];
  const text = id ? textOf(answer.bytes) : EMPTY;
  const name = catalog.scores.find((each) => each.id === id)?.givenName ?? "Untitled";
  const revision = Number(answer?.headers.get("Revision"));
  const origin = remember("score", id ?? "");
  Object.assign(draft, { id, origin, revision, name, text, score: JSON.parse(text), stored: { text, name }, selected: null, past: [], future: [] });
  retract("stale");
  emit("draft", { isNew: true });
});

export function select(selected) {
  draft.selected = selected;
  emit("selection");
}

export function rename(name) {
  draft.name = name;
  saved().catch(showError);
}

// What the service makes of a score's text with one edit: { score, text, cues }. As text, its numbers stay as written.
export async function edited(text, change, robot = "") {
  const body = new Blob([`{"edit": ${JSON.stringify(change)}, "score": `, text, "}"]);
  const answer = textOf((await request("POST", `/api/edit?${new URLSearchParams({ robot })}`, body)).bytes);
  return { ...JSON.parse(answer), text: answer.slice(answer.indexOf("{", 1), -1) };
}

// Makes an edit, from within `inTurn`, and waits for the connection if it must. `of` is the text to begin from.
// `selects` is what to select afterwards; by default, the cue that the edit made.
export async function apply(change, { of = draft.text, robot, selects } = {}) {
  const before = draft.selected;
  const isInPlace = IN_PLACE.includes(change.kind);
  let answer;
  draft.isRenumbering = !isInPlace;
  emit("saving");
  try {
    while (!(answer = await edited(of, change, robot).catch(waitForConnection)));
  } catch (error) {
    emit("selection"); // what was dragged or typed goes back
    throw error;
  } finally {
    draft.isRenumbering = draft.isCutOff = false;
  }
  const { text, score, cues } = answer;
  const made = cues.length ? { cue: cues[0] } : null;
  draft.past = [...draft.past.slice(-MOST_UNDOS), { text: draft.text, selected: before }];
  draft.future = [];
  become({ text, selected: selects !== undefined ? selects : isInPlace ? draft.selected : made }, score);
  return cues.map((index) => score.cues[index]);
}

export const edit = (change, options) => inTurn(() => apply(change, options));

async function waitForConnection(error) {
  if (error.cause !== "connection") throw error;
  draft.isCutOff = true;
  showError(error);
  await pause(RETRY_MS);
}

function step(from, to) {
  if (!from.length) return;
  to.push({ text: draft.text, selected: draft.selected });
  become(from.pop());
}

export const undo = () => inTurn(() => step(draft.past, draft.future));
export const redo = () => inTurn(() => step(draft.future, draft.past));

function become(state, score = JSON.parse(state.text)) {
  retract(ACTION);
  Object.assign(draft, state, { score });
  emit("draft", {});
  saved().catch(showError);
}

// Resolves when the service holds the newest score, and fails if it cannot be stored.
export function saved() {
  saving ??= save().finally(() => {
    saving = null;
    emit("saving");
  });
  emit("saving");
  return saving;
}

async function save() {
  while (!isStored()) {
    try {
      await store();
      retract("saving");
    } catch (error) {
      if (!draft.id || ![404, 409].includes(error.status)) throw Object.assign(error, { cause: error.cause ?? "saving" });
      keepAsCopy(error.status === 404);
    }
  }
}

async function store() {
  const { id: before, text, name, stored } = draft;
  const query = new URLSearchParams({ name, ...(before && { revision: draft.revision }) });
  const file = new Blob([text]);
  const { id, revision } = await (before ? call("PUT", `/api/scores/${before}?${query}`, file) : post(`/api/scores?${query}`, file));
  Object.assign(draft, { id: remember("score", id), revision, stored: { text, name } });
  if (!before || name !== stored.name) await refresh("scores");
}

function keepAsCopy(wasDeleted) {
  const name = wasDeleted ? draft.name : `${draft.name.slice(0, LONGEST_NAME - 6)}, copy`;
  Object.assign(draft, { id: null, name });
  retract("stale");
  notify(`This score was ${wasDeleted ? "deleted" : "changed"} elsewhere, so yours is kept as “${name}”.`, { cause: "copy" });
  emit("selection");
}

// What is on the screen is never replaced unasked.
export function noteIfStale() {
  if (!draft.id || saving || document.body.dataset.task !== "score") return;
  const held = catalog.scores.find(({ id }) => id === draft.id);
  if (held?.revision <= draft.revision) return retract("stale");
  const offers = held ? { "Show that version": () => openDraft(draft.id) } : {};
  notify(`“${draft.name}” was ${held ? "changed" : "deleted"} elsewhere. If you edit it here, yours is kept as a new score.`, { cause: "stale", offers });
}

on("changed", (kind) => kind === "score" && noteIfStale());
// A change that could not be saved has been complained of, and shows as unsaved.
setInterval(() => isStored() || saved().catch(messageOf), RETRY_MS);
addEventListener("beforeunload", (event) => isSaved() || event.preventDefault());
