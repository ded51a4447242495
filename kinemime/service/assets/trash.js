// Removing a job, a score, a robot or any other record. It goes at once, and a notice offers to bring it back.

import { call, post } from "api";
import { catalog, lookForChanges } from "catalog";
import { count } from "dom";
import { emit } from "events";
import { recall, remember } from "memory";
import { messageOf, notify, retract } from "notice";

const MARGIN_MS = 2000; // the offer ends before the service's time is up
const leaving = new Set();
let removed = recall("removed") ?? [];
let timer;

function show() {
  removed = remember("removed", removed.filter(({ until }) => until > Date.now()));
  clearTimeout(timer);
  if (!removed.length) return retract("removal");
  const earlier = removed.length > 1 ? `, and ${count(removed.length - 1, "thing")} before it` : "";
  notify(`Removed “${removed.at(-1).name}”${earlier}.`, { cause: "removal", offers: { Undo: restore }, onDismiss: empty });
  timer = setTimeout(show, removed[0].until - Date.now());
}

// `route` is as in /api/ROUTE/ID. The event "restored" tells if it comes back.
export async function remove(route, { id, name }) {
  if (leaving.has(id)) return;
  leaving.add(id);
  try {
    const until = Date.now() + 1000 * catalog.service.limits.undo_seconds - MARGIN_MS;
    await call("DELETE", `/api/${route}/${id}?undoable=true`);
    removed.push({ route, id, name, until });
    show();
    await lookForChanges();
  } finally {
    leaving.delete(id);
  }
}

async function restore() {
  const last = removed.at(-1);
  const refusal = await post(`/api/trash/${last.id}/restore`).catch((error) => error);
  if (!refusal || refusal.status === 404) removed = removed.filter((each) => each !== last);
  show();
  if (refusal?.status === 404) return notify(`“${last.name}” is gone for good.`, { isFault: true });
  if (refusal) throw refusal;
  await lookForChanges();
  emit("restored", last);
}

// If this fails, the service deletes them when their time is up.
function empty() {
  removed.splice(0).forEach(({ id }) => call("DELETE", `/api/trash/${id}`).catch(messageOf));
  show();
}

show();
