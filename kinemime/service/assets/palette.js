// What can be added to a score: the library's gestures, and ready-made innate cues.

import { view } from "axis";
import { gestureScore, libraryIn, offerLibraries } from "catalog";
import { byId, make } from "dom";
import { apply, draft, inTurn } from "draft";
import { emit, on } from "events";
import { facts } from "facts";
import { rounded } from "numbers";

// `piece` is a score that starts at 0.
async function add(name, piece) {
  if (!byId("add-as-move").checked) {
    const at = rounded(view.playhead);
    await apply({ kind: "place", other: piece, at });
    emit("unfold");
    return emit("scrub", at + piece.duration);
  }
  const move = { ...piece, moves: [{ start: 0, end: piece.duration, name }] };
  const selects = { move: draft.score.moves?.length ?? 0 };
  // An empty score has nothing to join it to.
  if (draft.score.cues.length) await apply({ kind: "join", others: [move] }, { selects });
  else await apply({ kind: "loop", times: 1 }, { of: JSON.stringify(move), selects: { move: 0 } });
  emit("scrub", draft.score.moves.at(-1).start);
}

const chip = (name, colour, piece) => make("button", { style: `--colour: ${colour}`, onclick: () => inTurn(async () => add(name, await piece())) }, name);

function showGestures() {
  const { id, gestures } = libraryIn(byId("palette-library"));
  byId("learned-cues").replaceChildren(...gestures.map(({ name }) => chip(name, "#9c60e6", () => gestureScore(id, name))));
}

offerLibraries(byId("palette-library"), "starter");
on("catalog", showGestures);
byId("palette-library").onchange = showGestures;
byId("innate-cues").append(...facts.ready_made.map(([name, cue]) => chip(name, facts.colours[cue.primitive] ?? "#5d687c", () => ({
  format: "kinemime-score", version: 1, duration: cue.end, cues: [cue.part === "arms" ? { ...cue, part: byId("palette-side").value } : cue],
}))));
