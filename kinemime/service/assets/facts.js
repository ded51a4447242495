// What page.py knows and the modules need: colours, body parts and ready-made cues.

import { byId } from "dom";

export const facts = JSON.parse(byId("facts").dataset.json);
