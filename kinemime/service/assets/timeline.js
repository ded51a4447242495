// The score's cues as bars in lanes, which the pointer and the keyboard move, stretch and delete.

import { byId, isTyping, make } from "dom";
import { change, draft, select } from "draft";
import { SHORTEST_SECONDS, partsOf, rounded, spansOn, startOf, withCue, without } from "edits";
import { emit } from "events";
import { facts, innateOf } from "facts";
import { clamp } from "numbers";

const NUDGE_SECONDS = 0.1;
const SNAP_PIXELS = 6;
const DRAG_PIXELS = 4;
const TICK_PIXELS = 70;
const LETTER_PIXELS = 7;
const NARROWEST_VIEW = 1;
const WIDEST_VIEW = 120;
const USUAL_PIXELS_A_SECOND = 45; // the views are in seconds
const tracks = byId("tracks");
const view = { from: 0, seconds: 10 };
let lanes = [];
let colours = {};
let playhead = 0;
let chosenLane = 0;

const share = (time) => `${(100 * (time - view.from)) / view.seconds}%`;
const timeAt = ({ clientX }) => view.from + ((clientX - tracks.getBoundingClientRect().left) / tracks.clientWidth) * view.seconds;

export const colourOf = ({ primitive }) => Object.hasOwn(colours, primitive) ? colours[primitive] : "#9c60e6";

export function fitView() {
  view.from = startOf(draft.score);
  view.seconds = clamp(1.06 * draft.score.duration, NARROWEST_VIEW, Math.max(tracks.clientWidth / USUAL_PIXELS_A_SECOND, 6));
}

export function zoom(factor) {
  const seconds = clamp(view.seconds / factor, NARROWEST_VIEW, WIDEST_VIEW);
  pan(playhead - ((playhead - view.from) * seconds) / view.seconds, seconds);
}

function pan(from, seconds = view.seconds) {
  const first = startOf(draft.score);
  Object.assign(view, { seconds, from: clamp(from, first, Math.max(first, first + draft.score.duration - 0.8 * seconds)) });
  drawCues();
}

function reveal(time) {
  if (time < view.from || time > view.from + view.seconds) pan(time - 0.2 * view.seconds);
}

export function showPlayhead(time, learnedColours) {
  const before = JSON.stringify(colours);
  const hasMoved = time !== playhead;
  [playhead, colours] = [time, { ...colours, ...facts.colours, ...learnedColours }];
  if (JSON.stringify(colours) !== before) emit("selection");
  if (hasMoved) reveal(time);
  byId("playhead").style.left = share(time);
}

export function showLanes() {
  const all = facts.parts.map(([part, name, isMain]) => {
    const spans = spansOn(draft.score, part);
    return { part, name, spans, isMain: isMain || (part === "root" && spans.some(({ cue }) => innateOf(cue)?.is_whole_body)) };
  });
  const needed = draft.selected && !partsOf(draft.selected).some((part) => all.find((lane) => lane.part === part).isMain);
  lanes = all.filter(({ isMain, spans }, index) => index < 4 || (spans.length && (isMain || needed || byId("all-parts").checked)));
  byId("part-names").replaceChildren(...lanes.map(({ name }) => make("div", {}, name)));
  drawCues();
}

function bar({ cue, end }, lane) {
  const isSelected = cue === draft.selected;
  const until = isSelected && !cue.add && end <= cue.start ? cue.end : end;
  const name = innateOf(cue)?.is_periodic ? `${cue.primitive} ${Number(cue.parameters.frequency).toFixed(1)} Hz` : cue.primitive;
  const label = `${name}, ${lanes[lane].name.toLowerCase()}, ${cue.start.toFixed(2)} to ${cue.end.toFixed(2)} s`;
  const isWide = ((until - cue.start) / view.seconds) * tracks.clientWidth > LETTER_PIXELS * name.length;
  const element = make("button.cue", { cue, lane, tabIndex: -1, title: label, ariaLabel: label, ariaPressed: isSelected }, isWide ? name : "");
  element.classList.toggle("added", !!cue.add);
  element.classList.toggle("unseen", cue.confidence === 0);
  element.style.cssText = `--lane: ${lane}; --colour: ${colourOf(cue)}`;
  for (const grip of ["start", "end"]) element.appendChild(make("i")).dataset.grip = grip;
  return place(element, cue.start, until);
}

function place(element, start, end) {
  Object.assign(element.style, { left: share(start), width: share(view.from + end - start) });
  return element;
}

// Only what is in view is in the document, so a long score costs no more than a short one.
export function drawCues() {
  const hadFocus = tracks.contains(document.activeElement);
  const to = view.from + view.seconds;
  const bars = lanes.flatMap(({ spans }, lane) => spans.filter(({ cue, end }) => end > view.from && cue.start < to).map((span) => bar(span, lane)));
  byId("cues").replaceChildren(...bars);
  byId("cues").style.cssText = `--lanes: ${lanes.length}; --end: ${share(startOf(draft.score) + draft.score.duration)}`;
  const own = bars.filter(({ cue }) => cue === draft.selected);
  const entry = own.find(({ lane }) => lane === chosenLane) ?? own[0] ?? bars[0];
  if (entry) entry.tabIndex = 0;
  if (hadFocus) (entry ?? byId("play")).focus({ preventScroll: true });

  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 60].find((each) => (each / view.seconds) * tracks.clientWidth > TICK_PIXELS) ?? 60;
  const ticks = Array.from({ length: Math.ceil(view.seconds / step) }, (_, index) => (Math.ceil(view.from / step) + index) * step)
    .filter((time) => time + step / 2 < to);
  byId("ruler").replaceChildren(...ticks.map((time) => make("span", { style: `left: ${share(time)}` }, `${rounded(time)} s`)));
  byId("playhead").style.left = share(playhead);
}

export function revise(cue, changes) {
  const revised = { ...cue, ...changes };
  change(withCue(without(draft.score, cue), revised), revised);
}

// The cue's span once its `grip` (an end, or neither for both) has gone so far.
function shifted({ start, end }, grip, seconds) {
  const earliest = startOf(draft.score) - start;
  const slack = Math.max(end - start - SHORTEST_SECONDS, 0);
  if (grip === "end") return { start, end: rounded(end + Math.max(seconds, -slack)) };
  if (grip === "start") return { start: rounded(start + clamp(seconds, earliest, slack)), end };
  return { start: rounded(start + Math.max(seconds, earliest)), end: rounded(end + Math.max(seconds, earliest)) };
}

function snapped(cue, grip, seconds, lane) {
  const marks = [playhead, ...lanes[lane].spans.filter((span) => span.cue !== cue).flatMap((span) => [span.cue.start, span.end])];
  const ways = (grip ? [cue[grip]] : [cue.start, cue.end]).flatMap((edge) => marks.map((mark) => mark - edge));
  return ways.find((way) => (Math.abs(way - seconds) / view.seconds) * tracks.clientWidth < SNAP_PIXELS) ?? Math.round(seconds * 100) / 100;
}

tracks.onpointerdown = (down) => {
  if (down.button) return;
  if (isTyping({ target: document.activeElement })) document.activeElement.blur(); // what was typed is for the cue that was selected
  const { cue, lane } = down.target.closest(".cue") ?? {};
  const { grip } = down.target.dataset;
  const onward = (event) => emit("scrub", clamp(timeAt(event), view.from, view.from + view.seconds));
  const bars = [...byId("cues").children].filter((each) => each.cue === cue);
  const shown = cue && { ...cue, end: grip === "end" ? lanes[lane].spans.find((span) => span.cue === cue).end : cue.end };
  let span;
  tracks.setPointerCapture(down.pointerId);
  if (!cue) onward(down);
  if (down.target === byId("cues")) select(null);
  tracks.onpointermove = !cue ? onward : (move) => {
    if (!span && Math.abs(move.clientX - down.clientX) < DRAG_PIXELS) return;
    span = shifted(shown, grip, snapped(shown, grip, timeAt(move) - timeAt(down), lane));
    bars.forEach((each) => (place(each, span.start, span.end).ariaPressed = true));
  };
  tracks.onpointerup = tracks.onpointercancel = ({ type }) => {
    tracks.onpointermove = tracks.onpointerup = tracks.onpointercancel = null;
    if (!cue) return;
    chosenLane = lane;
    if (type === "pointercancel") drawCues();
    else span ? revise(cue, span) : select(cue);
    if (type === "pointerup") tracks.querySelector("[tabindex='0']")?.focus({ preventScroll: true });
  };
};

function choose(cue, lane) {
  if (!cue) return;
  chosenLane = lane;
  select(cue);
  reveal(cue.start);
}

function chooseAcross(cue, lane, way) {
  const distance = (span) => Math.max(span.cue.start - cue.start, cue.start - span.end + 1e-6, 0);
  do lane += way; while (lanes[lane]?.spans.length === 0);
  choose(lanes[lane]?.spans.reduce((best, span) => (distance(span) < distance(best) ? span : best)).cue, lane);
}

tracks.onkeydown = (event) => {
  const { cue, lane } = event.target;
  const way = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 }[event.key];
  const isAlong = event.key === "ArrowLeft" || event.key === "ArrowRight";
  const { spans } = lanes[lane] ?? {};
  if (!cue || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "Delete" || event.key === "Backspace") remove(cue);
  else if (event.key === "Enter" || (way && cue !== draft.selected && !event.shiftKey)) choose(cue, lane);
  else if (way && event.shiftKey) revise(cue, isAlong ? shifted(cue, null, way * NUDGE_SECONDS) : shifted(cue, "end", -way * NUDGE_SECONDS));
  else if (way && isAlong) choose(spans[spans.findIndex((span) => span.cue === cue) + way]?.cue, lane);
  else if (way) chooseAcross(cue, lane, way);
  else return;
  event.preventDefault();
};

export const remove = (cue) => change(without(draft.score, cue), null);

tracks.addEventListener("wheel", (event) => {
  const pixels = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
  if (!event.ctrlKey && Math.abs(pixels) <= (event.shiftKey ? 0 : Math.abs(event.deltaY))) return;
  event.preventDefault();
  event.ctrlKey ? zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 100)) : pan(view.from + (pixels / tracks.clientWidth) * view.seconds);
}, { passive: false });
