// The score's name and length, and below them what can be done to the selected move or cue, or else to the whole score.

import { get, post } from "api";
import { view } from "axis";
import { catalog, libraryIn, refresh } from "catalog";
import { SHORTEST_SECONDS, colourOf } from "cues";
import { byId, fillSelect, make, setText } from "dom";
import { apply, draft, edit, inTurn, rename, saved, select, selectedCue, selectedMove } from "draft";
import { emit, on } from "events";
import { facts, innateOf, partsOf } from "facts";
import { colourOfMove, cutOut, repeat, shift } from "moves";
import { notify } from "notice";
import { rounded } from "numbers";
import { startOf } from "performance";

// The label, the default value, the least and the most.
const NUMBERS = {
  frequency: ["Hertz", 1.8, 0.05, 30], speed: ["Speed", 0, -1.5, 1.5], turn: ["Turn", 0, -2, 2],
  size: ["Size", 1, 0, 10], stiffness: ["Stiffness", 1, 0.05, 4],
};
const SPEED_STEP = 1.25;

// A field that is being typed in is left alone, unless it is now for something else. `take` gets what was typed.
function fill(input, value, take) {
  const subject = JSON.stringify([draft.origin, draft.selected]);
  const isBeingTyped = input === document.activeElement && input.value !== input.shown && subject === input.subject;
  if (!isBeingTyped && input.value !== String(value)) input.value = value;
  if (!isBeingTyped) Object.assign(input, { shown: input.value, subject });
  input.onchange = () => {
    if (!input.reportValidity() || input.value === input.shown) return;
    input.shown = input.value;
    take(input.type === "number" ? input.valueAsNumber : input.value);
  };
}

// Fields outlive an edit, so that Tab goes on from the one that made it.
function numberField(label, value, [min, max], take) {
  const known = [...byId("cue-fields").children].find((each) => each.firstChild.data === label);
  const row = known ?? make("label", {}, label, make("input", { type: "number", step: "any", required: true }));
  fill(Object.assign(row.lastChild, { min: min ?? "", max: max ?? "" }), rounded(value), take);
  return row;
}

function showCue(cue, index) {
  const { start, end, parameters = {} } = cue;
  const names = partsOf(cue).map((part) => facts.parts.find(([each]) => each === part)[1]);
  const now = () => draft.score.cues[index];
  const editCue = (kind, fields) => inTurn(() => apply({ kind, cue: index, ...fields() }));
  setText(byId("cue-name"), cue.primitive);
  setText(byId("cue-parts"), `${cue.add ? "Added to the" : cue.layer ? "Over the other cues of the" : "On the"} ${names.join(", ").toLowerCase()}`);
  byId("cue-name").style.setProperty("--colour", colourOf(cue));
  const rows = [
    numberField("Start, s", start, [startOf(draft.score)], (time) => editCue("move_cue", () => ({ start: time }))),
    numberField("Stretch to, s", end - start, [Math.min(SHORTEST_SECONDS, rounded(end - start))], (seconds) => editCue("stretch_cue", () => ({ end: now().start + seconds }))),
    ...[...(innateOf(cue)?.editable ?? ["size"]), "stiffness"].map((name) => {
      const [label, fallback, ...range] = NUMBERS[name] ?? [name, 0];
      return numberField(label, parameters[name] ?? fallback, range, (value) => editCue("set_parameters", () => ({ parameters: { ...now().parameters, [name]: value } })));
    }),
  ];
  const fields = byId("cue-fields");
  if (rows.length !== fields.children.length || rows.some((row) => !row.parentNode)) fields.replaceChildren(...rows);
  fill(byId("cue-parameters"), JSON.stringify(parameters).replaceAll(',"', ',\n"'), (text) => {
    try {
      edit({ kind: "set_parameters", cue: index, parameters: JSON.parse(text) });
    } catch ({ message }) {
      notify(`The parameters were not changed, since they are not valid JSON: ${message}`, { isFault: true });
    }
  });
}

function showMove(move, index) {
  const { moves } = draft.score;
  const returns = moves.filter(({ name }) => name === move.name).length;
  setText(byId("move-title"), `Move ${index + 1} of ${moves.length}`);
  byId("move-title").style.setProperty("--colour", colourOfMove(move));
  setText(byId("move-about"), `${move.start.toFixed(2)} to ${move.end.toFixed(2)} s${move.mirrored ? ", mirrored" : ""}`);
  byId("rename-returns").parentNode.hidden = returns < 2;
  setText(byId("move-returns"), `Rename all ${returns}`);
  byId("move-earlier").ariaDisabled = index === 0 || null;
  byId("move-later").ariaDisabled = index === moves.length - 1 || null;
  fill(byId("move-name"), move.name, (name) => edit({ kind: "rename_move", move: index + 1, name, everywhere: byId("rename-returns").checked }));
}

function show() {
  if (!draft.score) return;
  const [cue, move] = [selectedCue(), selectedMove()];
  const hadFocus = byId("inspector").contains(document.activeElement);
  fill(byId("score-name"), draft.name, rename);
  fill(byId("score-length"), Number(draft.score.duration.toFixed(2)), (seconds) => edit({ kind: "set_duration", seconds }));
  if (cue) showCue(cue, draft.selected.cue);
  if (move) showMove(move, draft.selected.move);
  const wasFocused = document.activeElement;
  byId("cue").hidden = !cue;
  byId("move").hidden = !move;
  byId("whole").hidden = !!(cue || move);
  if (hadFocus && wasFocused.closest("[hidden]")) byId("undo").focus();
}

async function saveMove(index) {
  const library = libraryIn(byId("move-library"));
  const { name } = draft.score.moves[index];
  const isKnown = library.gestures.some((gesture) => gesture.name === name);
  await saved();
  await post(`/api/libraries/${library.id}/moves`, { score: draft.id, move: index + 1 });
  await refresh("libraries");
  notify(isKnown ? `“${name}” in ${library.name} has learned from this move too.` : `“${name}” is now a gesture in ${library.name}.`);
}

// Each acts on what is selected when its turn comes.
const onMove = (action) => () => inTurn(() => selectedMove() && action(draft.selected.move));
byId("repeat-move").onclick = onMove(repeat);
byId("move-earlier").onclick = onMove((index) => shift(index, index - 1));
byId("move-later").onclick = onMove((index) => shift(index, index + 1));
byId("delete-move").onclick = onMove(cutOut);
byId("save-move").onclick = onMove(saveMove);
byId("delete-cue").onclick = () => inTurn(() => selectedCue() && apply({ kind: "delete_cue", cue: draft.selected.cue }));
document.querySelectorAll("#inspector .deselect").forEach((button) => (button.onclick = () => select(null)));

byId("mirror-score").onclick = () => edit({ kind: "mirror" });
byId("loop-score").onclick = () => edit({ kind: "loop", times: 2 });
byId("slower").onclick = () => edit({ kind: "retime", speed: 1 / SPEED_STEP });
byId("faster").onclick = () => edit({ kind: "retime", speed: SPEED_STEP });
byId("cut-before").onclick = () => inTurn(async () => {
  await apply({ kind: "trim", start: view.playhead });
  emit("scrub", 0);
});
byId("cut-after").onclick = () => inTurn(() => apply({ kind: "trim", end: view.playhead }));
byId("join-score").onclick = () => inTurn(async () => {
  await saved();
  await apply({ kind: "join", others: [await get(`/api/scores/${byId("joined-score").value}`)] });
});

function offerScores() {
  fillSelect(byId("joined-score"), catalog.scores);
  byId("join-score").disabled = !catalog.scores.length;
}

on("catalog", () => fillSelect(byId("move-library"), catalog.libraries.filter(({ built_in }) => !built_in), "mine"));
on("catalog", offerScores);
on("scores", offerScores);
on("selection", show);
on("draft", show);
