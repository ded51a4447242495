// The running primitives: a lane for each body part, which scrolls by.

import { byId, make, setText } from "dom";
import { facts } from "facts";
import { fitted } from "stage";

const HISTORY_SECONDS = 10;
let lanes = [];
let now;

export function reset(names) {
  lanes = Object.entries(names).map(([part, name]) => ({ part, name, canvas: make("canvas"), caption: make("span.swatch", {}, "idle"), spans: [] }));
  now = undefined;
  byId("lanes").replaceChildren(...lanes.map(({ name, canvas, caption }) => make("div.lane", {}, make("span", {}, name), canvas, caption)));
}

export function add(cues, time) {
  const before = now ?? time;
  now = time;
  for (const lane of lanes) {
    const cue = (lane.cue = cues[lane.part]);
    const last = lane.spans.at(-1);
    if (cue && last?.key === cue.key && last.end === before) last.end = now;
    else if (cue) lane.spans.push({ ...cue, start: before, end: now });
    lane.spans = lane.spans.filter(({ end }) => now - HISTORY_SECONDS < end && end <= now);
  }
}

export function draw() {
  for (const { canvas, caption, cue, spans } of lanes) {
    setText(caption, cue?.caption ?? "idle");
    caption.style.setProperty("--colour", cue?.colour ?? "");
    const context = fitted(canvas);
    const { width, height } = canvas;
    const scale = width / HISTORY_SECONDS;
    context.clearRect(0, 0, width, height);
    for (const { start, end, colour } of spans) {
      context.beginPath();
      context.roundRect(width - (now - start) * scale, 0, Math.max((end - start) * scale - 1.5, 1), height, height / 6);
      Object.assign(context, { fillStyle: colour }).fill();
    }
  }
}

byId("legend").append(...Object.entries(facts.colours).map(([name, colour]) =>
  make("span.swatch", { style: `--colour: ${colour}` }, name)));
