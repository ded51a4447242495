// The score's cues as bars in lanes, which the pointer and the keyboard move, trim and delete.

import { fillRow, focusRow, follow, isInView, pixelsOf, place, reveal, timeAt, view } from "axis";
import { byId, make } from "dom";
import { apply, draft, edit, inTurn, select, selectedCue } from "draft";
import { on } from "events";
import { facts, innateOf, partsOf } from "facts";
import { clamp, rounded } from "numbers";
import { endOf, startOf } from "performance";

export const SHORTEST_SECONDS = 0.05;
const NUDGE_SECONDS = 0.1;
const SNAP_PIXELS = 6;
const LETTER_PIXELS = 7;
const row = byId("cues");
const colours = new Map(Object.entries(facts.colours));
let lanes = [];
let chosenLane = 0;

export const colourOf = ({ primitive }) => colours.get(primitive) ?? "#9c60e6";

// Each cue on a part, with its index. In the lowest layer, one is drawn only until the next replaces it.
function spansOn(part) {
  const spans = draft.score.cues.flatMap((cue, index) => (partsOf(cue).includes(part) ? { cue, index, start: cue.start, end: cue.end } : []));
  spans.sort((first, second) => first.start - second.start);
  const lowest = spans.filter(({ cue }) => !cue.add && !cue.layer);
  lowest.slice(1).forEach(({ start }, before) => (lowest[before].end = Math.min(lowest[before].end, start)));
  return spans;
}

function findLanes() {
  const all = facts.parts.map(([part, name, isMain]) => {
    const spans = spansOn(part);
    return { part, name, spans, isMain: isMain || (part === "root" && spans.some(({ cue }) => innateOf(cue)?.is_whole_body)) };
  });
  const isHidden = selectedCue() && !partsOf(selectedCue()).some((part) => all.find((lane) => lane.part === part).isMain);
  lanes = all.filter(({ isMain, spans }, index) => index < 4 || (spans.length && (isMain || isHidden || byId("all-parts").checked)));
  byId("part-names").replaceChildren(...lanes.map(({ name }) => make("div", {}, name)));
}

function bar(span, lane) {
  const { cue, index, start, end } = span;
  const hertz = innateOf(cue)?.is_periodic ? `${Number(cue.parameters.frequency).toFixed(1)} Hz` : "";
  const name = `${cue.primitive} ${hertz}`.trim();
  const label = `${name}, ${lanes[lane].name.toLowerCase()}, ${cue.start.toFixed(2)} to ${cue.end.toFixed(2)} s`;
  const fits = (text) => pixelsOf(end - start) > LETTER_PIXELS * text.length;
  const properties = { span, lane, tabIndex: -1, title: label, ariaLabel: label, ariaPressed: index === draft.selected?.cue };
  const element = make("button.cue", properties, [name, hertz].find(fits) ?? "");
  element.classList.toggle("added", !!cue.add);
  element.classList.toggle("over", !cue.add && !!cue.layer);
  element.classList.toggle("unseen", cue.confidence === 0);
  element.style.cssText = `--lane: ${lane}; --layer: ${Math.min(cue.layer ?? 0, 1000)}; --colour: ${colourOf(cue)}`;
  for (const grip of ["start", "end"]) element.appendChild(make("i")).dataset.grip = grip;
  return place(element, span);
}

// Only what is in view is in the document, so a long score costs no more than a short one.
function draw() {
  const bars = lanes.flatMap(({ spans }, lane) => spans.filter(isInView).map((span) => bar(span, lane)));
  const own = bars.filter(({ span }) => span.index === draft.selected?.cue);
  fillRow(row, bars, own.find(({ lane }) => lane === chosenLane) ?? own[0]);
  row.style.setProperty("--lanes", lanes.length);
}

// The span once its `grip` (an end, or neither for both) has gone so far.
function shifted({ start, end }, grip, seconds) {
  const earliest = startOf(draft.score) - start;
  const slack = Math.max(end - start - SHORTEST_SECONDS, 0);
  if (grip === "end") return { start, end: rounded(end + Math.max(seconds, -slack)) };
  if (grip === "start") return { start: rounded(start + clamp(seconds, earliest, slack)), end };
  const way = clamp(seconds, earliest, Math.max(endOf(draft.score) - SHORTEST_SECONDS - start, 0));
  return { start: start + way, end: end + way };
}

const editFor = (cue, span, grip, stretches) =>
  (grip ? { kind: stretches ? "stretch_cue" : "trim_cue", cue, [grip]: span[grip] } : { kind: "move_cue", cue, start: span.start });

function snapped(span, grip, seconds, lane) {
  const marks = [view.playhead, ...lanes[lane].spans.filter(({ index }) => index !== span.index).flatMap(({ start, end }) => [start, end])];
  const ways = (grip ? [span[grip]] : [span.start, span.end]).flatMap((edge) => marks.map((mark) => mark - edge));
  return ways.find((way) => pixelsOf(Math.abs(way - seconds)) < SNAP_PIXELS) ?? Math.round(seconds * 100) / 100;
}

export function pressCue(down, { span, lane }) {
  const { grip } = down.target.dataset;
  let moved, stretches;
  chosenLane = lane;
  follow(down, (move) => {
    moved = shifted(span, grip, snapped(span, grip, timeAt(move) - timeAt(down), lane));
    stretches = move.shiftKey;
    [...row.children].filter((each) => each.span.index === span.index).forEach((each) => (place(each, moved).ariaPressed = true));
  }, (hasMoved) => {
    // The bar stays where it was dropped until the edit is made.
    if (hasMoved) edit(editFor(span.index, moved, grip, stretches), { selects: { cue: span.index } }).then(() => focusRow(row));
    else select({ cue: span.index });
    focusRow(row);
  });
}

function choose(span, lane) {
  if (!span) return;
  chosenLane = lane;
  select({ cue: span.index });
  reveal(span.start);
}

function chooseAcross(from, lane, way) {
  const distance = ({ start, end }) => Math.max(start - from.start, from.start - end + 1e-6, 0);
  do lane += way; while (lanes[lane]?.spans.length === 0);
  choose(lanes[lane]?.spans.reduce((best, span) => (distance(span) < distance(best) ? span : best)), lane);
}

// It acts on the cue that has the focus when its turn comes.
async function obey({ key, shiftKey }) {
  const { span, lane } = document.activeElement;
  if (!row.contains(document.activeElement)) return;
  const way = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
  const isAlong = key === "ArrowLeft" || key === "ArrowRight";
  const { spans } = lanes[lane];
  if (key === "Delete" || key === "Backspace") return apply({ kind: "delete_cue", cue: span.index });
  if (key === "Enter" || (span.index !== draft.selected?.cue && !shiftKey)) return choose(span, lane);
  if (!shiftKey) return isAlong ? choose(spans[spans.findIndex(({ index }) => index === span.index) + way], lane) : chooseAcross(span, lane, way);
  const grip = isAlong ? null : "end";
  chosenLane = lane;
  await apply(editFor(span.index, shifted(span.cue, grip, (isAlong ? way : -way) * NUDGE_SECONDS), grip), { selects: { cue: span.index } });
}

row.onkeydown = (event) => {
  if (!/^(Arrow|Enter|Delete|Backspace)/.test(event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (!event.repeat || !draft.waiting) inTurn(() => obey(event));
};

function show() {
  if (!draft.score) return;
  findLanes();
  if (selectedCue() && !lanes.some(({ spans }) => spans.some((span) => span.cue === selectedCue() && isInView(span)))) reveal(selectedCue().start);
  draw();
}

on("draft", show);
on("selection", show);
on("view", draw);
on("scene", (scene) => {
  const news = Object.entries(scene.colours).filter(([name]) => !colours.has(name));
  news.forEach(([name, colour]) => colours.set(name, colour));
  if (news.length) draw();
});
byId("all-parts").onchange = show;
