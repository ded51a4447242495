// Chooses how the robot answers, and tells each stream that Imitate opens.

import { advise } from "answer";
import { get } from "api";
import { catalog, libraryIn } from "catalog";
import { byId, fillSelect } from "dom";
import { on } from "events";
import { send } from "link";
import { showingErrors } from "notice";
import { isOpen } from "stream";

const ADVICE = {
  imitate: "",
  respond: "When it sees that gesture it answers, and then imitates again.",
  take_turns: "It watches until you rest, repeats what it saw, and waits.",
  coach: "It shows the move, you try, and it says how close you came.",
};
const IMITATE = { type: "answer", mode: "imitate" };
const [mode, when, move] = ["mode", "when", "move"].map((name) => byId(`answer-${name}`));
let scores = [];
let sent = JSON.stringify(IMITATE);

const namesIn = (library) => library?.gestures.map(({ name }) => name) ?? [];
const hasNothingToSee = () => mode.value === "respond" && !when.value;

// A lesson needs a robot that only imitates.
function chosenAnswer() {
  if (document.body.dataset.task !== "imitate" || hasNothingToSee()) return IMITATE;
  const play = JSON.parse(move.value || "null");
  const fields = { respond: { rules: [{ when: when.value, play }] }, coach: { moves: [play] } };
  return { type: "answer", mode: mode.value, ...fields[mode.value] };
}

function apply() {
  when.parentNode.hidden = mode.value !== "respond" || hasNothingToSee();
  move.parentNode.hidden = !["respond", "coach"].includes(mode.value) || hasNothingToSee();
  byId("answer-link").textContent = mode.value === "coach" ? "in" : "with";
  advise(hasNothingToSee() ? "Choose a library with a gesture to respond to." : ADVICE[mode.value]);
  const answer = chosenAnswer();
  if (isOpen() && JSON.stringify(answer) !== sent && send(answer)) sent = JSON.stringify(answer);
}

function offer() {
  if (!catalog.service) return; // else a score that came before the libraries would stay chosen
  const own = namesIn(libraryIn(byId("library-choice")));
  const playable = new Set([...own, ...namesIn(catalog.libraries.find(({ built_in }) => built_in))]);
  fillSelect(when, own.map((name) => ({ id: name, name })), "wave");
  fillSelect(move, [
    ...[...playable].map((name) => ({ id: JSON.stringify(name), name })),
    ...scores.map(({ id, name }) => ({ id: JSON.stringify({ score: id }), name: `${name} (score)` })),
  ], JSON.stringify("wave"));
  apply();
}

const refreshScores = showingErrors(async () => {
  scores = await get("/api/scores");
  offer();
});

byId("answer").addEventListener("change", apply);
on("catalog", offer);
on("choice", offer);
on("hello", refreshScores);
on("task", (task) => (task === "imitate" && catalog.service ? refreshScores() : apply()));
on("opened", () => {
  sent = JSON.stringify(IMITATE);
  apply();
});
