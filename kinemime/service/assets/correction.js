// "Not this": the movement that was last given a name becomes a counter-example in the library.

import { post } from "api";
import { catalog, libraryIn, refresh } from "catalog";
import { byId, choose, setText } from "dom";
import { on } from "events";
import { send } from "link";
import { ACTION, notify, retract, showingErrors } from "notice";
import { isOpen } from "stream";

const OFFERED_MS = 30_000; // time to come back to the keyboard
const button = byId("not-this");
let named;
let timer;
let isAsking = false; // until the service answers, which waits for the movement's end

function offer(name) {
  named = name;
  button.hidden = !name;
  setText(button, `Not “${name}”`);
  clearTimeout(timer);
  if (name) timer = setTimeout(offer, OFFERED_MS, null);
}

function changeableCopyOf({ id, name }) {
  const copy = { name: `${name}, corrected`, copy_of: id };
  return catalog.libraries.find((each) => each.name === copy.name) ?? post("/api/libraries", copy);
}

button.onclick = showingErrors(async () => {
  const name = named;
  let library = libraryIn(byId("library-choice"));
  offer(null);
  if (library.built_in) library = await changeableCopyOf(library);
  if (!send({ type: "not_this", name, library: library.id })) return;
  isAsking = true;
  notify(`Keeping that as an example of what “${name}” is not…`, { offers: {} });
});
on("corrected", showingErrors(async ({ name, library }) => {
  isAsking = false;
  await refresh("libraries");
  const isNew = library !== byId("library-choice").value;
  if (isNew) choose(byId("library-choice"), library);
  const where = isNew ? ` The starter library cannot change, so you now use a copy, “${libraryIn(byId("library-choice")).name}”.` : "";
  notify(`That movement is kept as an example of what “${name}” is not.${where} Undo, under Teach, takes it back.`);
}));
on("status", ({ gesture }) => gesture && isOpen() && !isAsking && offer(gesture));
on("error", () => (isAsking = false));
on("off", () => {
  if (isAsking) retract(ACTION);
  isAsking = false;
  offer(null);
});
