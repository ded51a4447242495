// The score that is being edited: its undo list, and keeping each change on the service.

import { call, get, post } from "api";
import { emit } from "events";
import { UserError, showError, messageOf } from "notice";

const MOST_UNDOS = 200;
const RETRY_MS = 2000;

// `stored` is what the service holds. A score with no id is stored with its first change.
export const draft = { id: null, revision: 0, score: null, stored: null, selected: null, past: [], future: [] };
let saving;

export async function openDraft(id) {
  await saved();
  const { revision = 0 } = (await get("/api/scores")).find((each) => each.id === id) ?? {};
  const score = id ? await get(`/api/scores/${id}`) : { format: "kinemime-score", version: 1, duration: 8, fps: 30, cues: [] };
  Object.assign(draft, { id, revision, score, stored: score, selected: null, past: [], future: [] });
  emit("draft", { isNew: true });
}

export async function rename(name) {
  await saved();
  await store(draft.score, name);
  emit("scores");
}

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
  while (draft.score !== draft.stored) {
    const { id, score } = draft;
    try {
      await store(score, id ? null : "Untitled");
      if (!id) emit("scores");
    } catch (error) {
      if (error.status === 404 || error.status === 409) {
        draft.id = null;
        showError(new UserError("This score was changed or deleted elsewhere, so yours is kept as a new one, Untitled."));
      } else if (error.status === 400 || error.status === 422) takeBack(messageOf(error));
      else throw error;
    }
  }
}

async function store(score, name) {
  const query = new URLSearchParams({ revision: draft.revision, ...(name && { name }) });
  const { id, revision } = await (draft.id ? call("PUT", `/api/scores/${draft.id}?${query}`, score) : post(`/api/scores?${query}`, score));
  Object.assign(draft, { id, revision, stored: score });
}

function takeBack(why) {
  const at = draft.past.findLastIndex(({ score }) => score === draft.stored);
  Object.assign(draft, draft.past[at] ?? { score: draft.stored, selected: null }, { past: draft.past.slice(0, Math.max(at, 0)) });
  emit("draft", { refusal: why });
}

// A change that could not be saved has been complained of, and shows as unsaved.
setInterval(() => draft.score !== draft.stored && saved().catch(messageOf), RETRY_MS);
addEventListener("beforeunload", (event) => draft.score !== draft.stored && event.preventDefault());
