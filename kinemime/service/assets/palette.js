// Cues to add: the library's gestures, and ready-made innate ones.

import { gestureScore, libraryIn, offerLibraries } from "catalog";
import { byId, make } from "dom";
import { emit, on } from "events";
import { facts } from "facts";
import { showingErrors } from "notice";

const chip = (name, colour, score) =>
  make("button", { style: `--colour: ${colour}`, onclick: showingErrors(async () => emit("add", await score())) }, name);

function showGestures() {
  const { id, gestures } = libraryIn(byId("palette-library"));
  byId("learned-cues").replaceChildren(...gestures.map(({ name }) => chip(name, "#9c60e6", () => gestureScore(id, name))));
}

offerLibraries(byId("palette-library"), "starter");
on("catalog", showGestures);
byId("palette-library").onchange = showGestures;
byId("innate-cues").append(...facts.ready_made.map(([name, cue]) => chip(name, facts.colours[cue.primitive] ?? "#5d687c", () => ({
  cues: [cue.part === "arms" ? { ...cue, part: byId("palette-side").value } : cue],
}))));
