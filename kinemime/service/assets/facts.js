// What page.py knows and the modules need: colours, body parts, innate primitives and ready-made cues.

import { byId } from "dom";

export const facts = JSON.parse(byId("facts").dataset.json);

export const partsOf = ({ part }) => part.split("+").flatMap((name) => facts.pairs[name] ?? name);

// Undefined for a cue of a learned primitive.
export const innateOf = (cue) => (Object.hasOwn(facts.innate, cue.primitive) ? facts.innate[cue.primitive] : undefined);
