// The selected cue's times and parameters as fields, and the score's name and length.

import { byId, make } from "dom";
import { change, draft, rename } from "draft";
import { SHORTEST_SECONDS, partsOf, rounded, startOf } from "edits";
import { on } from "events";
import { facts, innateOf } from "facts";
import { notify } from "notice";
import { colourOf, remove, revise } from "timeline";

// The label, the default value, the least and the most.
const NUMBERS = {
  frequency: ["Hertz", 1.8, 0.05, 30], speed: ["Speed", 0, -1.5, 1.5], turn: ["Turn", 0, -2, 2],
  size: ["Size", 1, 0, 10], stiffness: ["Stiffness", 1, 0.05, 4],
};

// Fields outlive an edit, so that Tab goes on from the one that made it.
function field(label, value, [min, max], take) {
  const fields = byId("cue-fields");
  const row = [...fields.children].find((each) => each.firstChild.data === label) ?? make("label", {}, label, make("input", { type: "number", step: "any", required: true }));
  const input = Object.assign(row.lastChild, { min: min ?? "", max: max ?? "", value: rounded(value) });
  input.onchange = () => input.reportValidity() && take(input.valueAsNumber);
  return row;
}

function show() {
  const cue = draft.selected;
  byId("cue").hidden = !cue;
  if (!draft.score) return;
  byId("score-length").value = rounded(draft.score.duration);
  byId("score-name").value = draft.name;
  if (!cue) return;
  const { start, end, parameters = {} } = cue;
  const names = partsOf(cue).map((part) => facts.parts.find(([each]) => each === part)[1]);
  byId("cue-name").textContent = cue.primitive;
  byId("cue-parts").textContent = `${cue.add ? "Added to the" : "On the"} ${names.join(", ").toLowerCase()}`;
  byId("cue-name").style.setProperty("--colour", colourOf(cue));
  const rows = [
    field("Start, s", start, [startOf(draft.score)], (time) => revise(cue, { start: time, end: rounded(time + end - start) })),
    field("Length, s", end - start, [SHORTEST_SECONDS], (seconds) => revise(cue, { end: rounded(start + seconds) })),
    ...[...(innateOf(cue)?.editable ?? ["size"]), "stiffness"].map((name) => {
      const [label, fallback, ...range] = NUMBERS[name] ?? [name, 0];
      return field(label, parameters[name] ?? fallback, range, (value) => revise(cue, { parameters: { ...parameters, [name]: value } }));
    }),
  ];
  const fields = byId("cue-fields");
  if (rows.length !== fields.children.length || rows.some((row) => !row.parentNode)) fields.replaceChildren(...rows);
  byId("cue-parameters").value = JSON.stringify(parameters).replaceAll(',"', ',\n"');
}

byId("cue").onsubmit = byId("whole").onsubmit = (event) => event.preventDefault();
byId("score-name").onchange = ({ target }) => target.reportValidity() && rename(target.value);
byId("score-length").onchange = ({ target }) => target.reportValidity() && change({ ...draft.score, duration: target.valueAsNumber }, draft.selected);
byId("cue-parameters").onchange = ({ target }) => {
  let parameters;
  try {
    parameters = { ...JSON.parse(target.value) };
  } catch ({ message }) {
    return notify(`The parameters are not valid JSON: ${message}`, { isFault: true });
  }
  revise(draft.selected, { parameters });
};
byId("delete-cue").onclick = () => {
  remove(draft.selected);
  byId("undo").focus();
};
on("selection", show);
on("draft", show);
