// The score that is being edited: its undo list, and keeping each change on the service.

import { call, post, request, textOf } from "api";
import { catalog, refresh } from "catalog";
import { emit, on } from "events";
import { remember } from "memory";
import { ACTION, messageOf, notify, retract, showError } from "notice";

const MOST_UNDOS = 200;
const RETRY_MS = 2000;
const LONGEST_NAME = 200;
const EMPTY = { format: "kinemime-score", version: 1, duration: 8, fps: 30, cues: [] };

// `stored` and `storedName` are what the service holds. A score with no id is stored with its first change.
export const draft = { id: null, revision: 0, name: "", storedName: "", score: null, stored: null, selected: null, past: [], future: [] };
let saving;

export const isSaved = () => draft.score === draft.stored && draft.name === draft.storedName;

export async function openDraft(id) {
  await saved();
  const [answer] = id ? await Promise.all([request("GET", `/api/scores/${id}`), refresh("scores")]) : [];
  const score = id ? JSON.parse(textOf(answer.bytes)) : { ...EMPTY };
  const name = catalog.scores.find((each) => each.id === id)?.givenName ?? "Untitled";
  const revision = Number(answer?.headers.get("Revision"));
  Object.assign(draft, { id, revision, name, storedName: name, score, stored: score, selected: null, past: [], future: [] });
  remember("score", id ?? "");
  retract("stale");
  emit("draft", { isNew: true });
}

export const rename = (name) => become({ name });

export function select(cue) {
  draft.selected = cue;
  emit("selection");
}

export function change(score, selected) {
  draft.past = [...draft.past.slice(-MOST_UNDOS), { score: draft.score, selected: draft.selected }];
  draft.future = [];
  become({ score, selected });
}

function step(from, to) {
  if (!from.length) return;
  to.push({ score: draft.score, selected: draft.selected });
  become(from.pop());
}

export const undo = () => step(draft.past, draft.future);
export const redo = () => step(draft.future, draft.past);

function become(state) {
  retract(ACTION);
  Object.assign(draft, state);
  emit("draft", {});
  saved().catch(showError);
}

// Resolves when the service holds the newest score, and fails if it cannot be reached.
export function saved() {
  return (saving ??= save().finally(() => {
    saving = null;
    emit("saving");
  }));
}

async function save() {
  while (!isSaved()) {
    try {
      await store();
    } catch (error) {
      if (error.status === 404 || error.status === 409) keepAsCopy(error.status === 404);
      else if (error.status === 400 || error.status === 422) takeBack(messageOf(error));
      else throw error;
    }
  }
}

async function store() {
  const { id: before, score, name, storedName } = draft;
  const query = new URLSearchParams(before ? { revision: draft.revision, ...(name !== storedName && { name }) } : { name });
  const { id, revision } = await (before ? call("PUT", `/api/scores/${before}?${query}`, score) : post(`/api/scores?${query}`, score));
  Object.assign(draft, { id: remember("score", id), revision, stored: score, storedName: name });
  if (!before || name !== storedName) await refresh("scores");
}

function keepAsCopy(wasDeleted) {
  const name = wasDeleted ? draft.name : `${draft.name.slice(0, LONGEST_NAME - 6)}, copy`;
  Object.assign(draft, { id: null, name });
  retract("stale");
  notify(`This score was ${wasDeleted ? "deleted" : "changed"} elsewhere, so yours is kept as “${name}”.`, { cause: "copy" });
}

function takeBack(why) {
  const at = draft.past.findLastIndex(({ score }) => score === draft.stored);
  Object.assign(draft, draft.past[at] ?? { score: draft.stored, selected: null }, { name: draft.storedName, past: draft.past.slice(0, Math.max(at, 0)) });
  emit("draft", { refusal: why });
}

// What is on the screen is never replaced unasked.
on("changed", (kind) => {
  if (kind !== "score" || !draft.id || saving) return;
  const held = catalog.scores.find(({ id }) => id === draft.id);
  if (held?.revision <= draft.revision) return retract("stale");
  const offers = held ? { "Show that version": () => openDraft(draft.id) } : {};
  notify(`“${draft.name}” was ${held ? "changed" : "deleted"} elsewhere. If you edit it here, yours is kept as a new score.`, { cause: "stale", offers });
});

// A change that could not be saved has been complained of, and shows as unsaved.
setInterval(() => isSaved() || saved().catch(messageOf), RETRY_MS);
addEventListener("beforeunload", (event) => isSaved() || event.preventDefault());
