// The chosen library and its gestures: perform, rename, remove, undo, redo, open and download.

import { call, linkTo, post, postFiles } from "api";
import { catalog, gestureScore, libraryIn, refresh } from "catalog";
import { chosen } from "choices";
import { byId, choose, chooseFiles, count, make, pause, setText } from "dom";
import { on } from "events";
import { UserError, showError, notify, showingErrors } from "notice";
import { Performance } from "performance";
import { remove } from "trash";

const LAST_POSE_MS = 600;
const performance = new Performance(byId("showing"), { onFault: (error) => showError(error, "performance") });
const library = () => libraryIn(byId("library-choice"));
let showing;
let isEditing = false;
let listed; // what the list was last made from

// Over the live robot, until it is done. A real robot goes on following.
export async function perform(libraryId, name) {
  const mine = (showing = {});
  const score = await gestureScore(libraryId, name, chosen().mirror);
  if (showing === mine) await performance.show(score, chosen().robot, 0);
  if (showing !== mine) return;
  showOver(`performs “${name}”`);
  await performance.play();
  await pause(LAST_POSE_MS);
  if (showing === mine) endShowing();
}

function showOver(caption) {
  byId("showing").hidden = !caption;
  byId("robot").hidden = !!caption;
  byId("showing-name").textContent = caption && ` ${caption}`;
}

function endShowing() {
  showing = null;
  performance.pause();
  showOver("");
}

// One at a time, since a second press would be meant for the list as it was before the first.
const editing = (action) => showingErrors(async (...values) => {
  if (isEditing) return;
  isEditing = byId("library").ariaBusy = true;
  try {
    await action(...values);
  } catch (error) {
    if (error.status) await refresh("libraries"); // it may have been refused for a change that is not shown yet
    throw error;
  } finally {
    isEditing = byId("library").ariaBusy = false;
  }
});

// The list is made anew, so the focus is put back on the gesture called `focused`, or else on Undo or Redo.
const edit = editing(async (verb, body, focused) => {
  await post(`/api/libraries/${library().id}/${verb}`, body);
  await refresh("libraries");
  const steps = [byId("undo-library"), byId("redo-library")];
  if (verb.startsWith("redo")) steps.reverse();
  (rowOf(focused)?.firstChild ?? steps.find(({ hidden }) => !hidden))?.focus();
});

const rowOf = (name) => [...byId("gestures").children].find((row) => row.gesture === name);

// `save` is given a name that is new and not empty.
function nameForm(old, save, keep) {
  const field = make("input", { value: old, maxLength: 200, ariaLabel: `New name for ${old}` });
  const onsubmit = showingErrors((event) => {
    event.preventDefault();
    const name = field.value.trim();
    if (!name) throw new UserError("A name cannot be empty. Type one, or press Cancel.");
    return name === old ? keep() : save(name);
  });
  queueMicrotask(() => {
    field.focus();
    field.select();
  });
  return make("form.renaming", { onsubmit }, field, make("button.quiet", {}, "Save"), make("button.quiet", { type: "button", onclick: keep }, "Cancel"));
}

function renameGesture(row, old) {
  row.replaceChildren(nameForm(old, (name) => edit("rename", { old, new: name }, name), () => {
    listGestures(library());
    rowOf(old)?.firstChild.focus();
  }));
}

function renameLibrary() {
  const { id, givenName } = library();
  const close = () => {
    byId("library-renaming").replaceChildren();
    byId("rename-library").focus();
  };
  byId("library-renaming").replaceChildren(nameForm(givenName, editing(async (name) => {
    await call("PATCH", `/api/libraries/${id}`, { name });
    await refresh("libraries");
    close();
  }), close));
}

function gestureRow({ name, examples, duration }, { id, built_in }) {
  const about = make("small", {}, `${duration.toFixed(1)} s, ${count(examples, "showing")}`);
  const row = make("li", { gesture: name },
    make("button.perform", { ariaLabel: `Perform ${name}`, onclick: showingErrors(() => perform(id, name)) }, make("b", {}, name), about));
  if (!built_in) {
    row.append(make("span.actions", {},
      make("button.quiet", { ariaLabel: `Rename ${name}`, onclick: () => renameGesture(row, name) }, "Rename"),
      make("button.quiet", { ariaLabel: `Remove ${name}`, onclick: () => edit("remove", { names: [name] }) }, "Remove")));
  }
  return row;
}

function listGestures(shown) {
  byId("gestures").replaceChildren(...(shown?.gestures ?? []).map((gesture) => gestureRow(gesture, shown)));
}

// Each says which edit it means, and the service refuses if another tab has made a newer one.
function showStep(verb, title, edited) {
  const button = byId(`${verb}-library`);
  button.hidden = !edited;
  setText(button, `${title} ${edited}`);
  button.onclick = () => edit(`${verb}?${new URLSearchParams({ expected: edited })}`);
}

function showLibrary() {
  const shown = library();
  const gestures = shown?.gestures ?? [];
  const about = Object.entries({ gesture: gestures.length, "counter-example": shown?.counter_examples })
    .filter(([, number]) => number).map(([noun, number]) => count(number, noun));
  byId("library-name").replaceChildren(shown?.name ?? "No library", make("small", {}, about.join(", ")));
  // A change elsewhere must not take away a name that is being typed, or the focus.
  if (shown?.id !== listed?.id) byId("library-renaming").replaceChildren();
  if (shown?.id !== listed?.id || JSON.stringify(gestures) !== JSON.stringify(listed?.gestures)) listGestures(shown);
  listed = shown;
  byId("no-gestures").hidden = gestures.length > 0;
  showStep("undo", "Undo", shown?.to_undo);
  showStep("redo", "Redo", shown?.to_redo);
  byId("rename-library").hidden = !shown || shown.built_in;
  byId("delete-library").hidden = !shown?.can_delete;
  Object.assign(byId("download-library"), { hidden: !gestures.length, href: linkTo(`/api/libraries/${shown?.id}/file`) });
}

async function adopt({ id }) {
  await refresh("libraries");
  choose(byId("library-choice"), id);
  notify(`The library is now “${library().name}”.`);
}

const openFiles = showingErrors(async (files) => {
  for (const file of files) await adopt(await postFiles("/api/libraries/import", "file", [file]));
});

byId("new-library").onclick = editing(async () => {
  await adopt(await post("/api/libraries", { name: "New library" }));
  renameLibrary();
});
byId("import-library").onclick = async () => openFiles(await chooseFiles({ accept: ".kmlib" }));
byId("rename-library").onclick = renameLibrary;
byId("delete-library").onclick = editing(async () => {
  const deleted = library();
  await remove("libraries", deleted);
  choose(byId("library-choice"), catalog.libraries.find(({ built_in }) => !built_in).id);
  byId("new-library").focus();
});
on("library files", openFiles);
on("restored", ({ route, id }) => route === "libraries" && choose(byId("library-choice"), id));
on("catalog", showLibrary);
on("choice", showLibrary);
on("status", ({ gesture }) => [...byId("gestures").children].forEach((row) => row.classList.toggle("seen", row.gesture === gesture)));
on("stop", endShowing);
on("task", endShowing);
