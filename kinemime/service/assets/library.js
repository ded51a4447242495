// The chosen library's gestures: perform, rename, remove, undo, download.

import { linkTo, post, postFiles } from "api";
import { catalog, gestureScore, libraryIn, refresh } from "catalog";
import { chosen } from "choices";
import { byId, choose, chooseFiles, count, make, pause } from "dom";
import { on } from "events";
import { showError, notify, showingErrors } from "notice";
import { Performance } from "performance";

const LAST_POSE_MS = 600;
const performance = new Performance(byId("showing"), { onFault: (error) => showError(error, "performance") });
const library = () => libraryIn(byId("library-choice"));
let showing;

// Over the live robot, until it is done. A real robot goes on following.
export async function perform(libraryId, name) {
  const mine = (showing = {});
  const score = await gestureScore(libraryId, name);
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

// The list is made anew, so the focus is put back on the gesture called `focused`, or else on Undo.
const edit = showingErrors(async (verb, body, focused) => {
  await post(`/api/libraries/${library().id}/${verb}`, body);
  await refresh("libraries");
  (rowOf(focused)?.firstChild ?? byId("undo-library")).focus();
});

const rowOf = (name) => [...byId("gestures").children].find((row) => row.gesture === name);

function askForName(row, old) {
  const field = make("input", { value: old, maxLength: 200, required: true, ariaLabel: `New name for ${old}` });
  const keep = () => {
    showLibrary();
    rowOf(old).firstChild.focus();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    const name = field.value.trim();
    name === old ? keep() : edit("rename", { old, new: name }, name);
  };
  row.replaceChildren(make("form", { onsubmit }, field, make("button.quiet", {}, "Save"), make("button.quiet", { type: "button", onclick: keep }, "Cancel")));
  field.focus();
  field.select();
}

function gestureRow({ name, examples, duration }, { id, built_in }) {
  const about = make("small", {}, `${duration.toFixed(1)} s, ${count(examples, "showing")}`);
  const row = make("li", { gesture: name },
    make("button.perform", { ariaLabel: `Perform ${name}`, title: name, onclick: showingErrors(() => perform(id, name)) }, make("b", {}, name), about));
  if (!built_in) {
    row.append(
      make("button.quiet", { ariaLabel: `Rename ${name}`, onclick: () => askForName(row, name) }, "Rename"),
      make("button.quiet", { ariaLabel: `Remove ${name}`, onclick: () => edit("remove", { names: [name] }) }, "Remove"));
  }
  return row;
}

function showLibrary() {
  const shown = library();
  const gestures = shown?.gestures ?? [];
  byId("library-name").replaceChildren("Gestures", make("small", {}, shown ? `in ${shown.name}` : ""));
  byId("gestures").replaceChildren(...gestures.map((gesture) => gestureRow(gesture, shown)));
  byId("no-gestures").hidden = gestures.length > 0;
  byId("undo-library").disabled = !shown?.can_undo;
  Object.assign(byId("download-library"), { hidden: !gestures.length, href: linkTo(`/api/libraries/${shown?.id}/file`) });
}

async function adopt({ id, name }) {
  await refresh("libraries");
  choose(byId("library-choice"), id);
  notify(`The library is now “${name}”.`);
}

byId("undo-library").onclick = () => edit("undo");
byId("new-library").onclick = showingErrors(async () => adopt(await post("/api/libraries", { name: `library ${catalog.libraries.length}` })));
byId("import-library").onclick = showingErrors(async () => {
  const files = await chooseFiles();
  if (files.length) await adopt(await postFiles("/api/libraries/import", "file", files));
});
on("catalog", showLibrary);
on("choice", showLibrary);
on("status", ({ gesture }) => [...byId("gestures").children].forEach((row) => row.classList.toggle("seen", row.gesture === gesture)));
on("stop", endShowing);
on("task", endShowing);
