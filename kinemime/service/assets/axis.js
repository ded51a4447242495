// The timeline's axis: the seconds that are in view, the ruler and the playhead. The event "view" says to draw anew.

import { byId, make } from "dom";
import { draft } from "draft";
import { emit } from "events";
import { clamp, rounded } from "numbers";
import { endOf, startOf } from "performance";

const TICK_PIXELS = 70;
const MOVE_PIXELS = 56; // that a move of middling length gets at first
const USUAL_PIXELS_A_SECOND = 45;
const NARROWEST_VIEW = 1; // seconds
const WIDEST_VIEW = 120;
const DRAG_PIXELS = 4;

export const tracks = byId("tracks");
export const view = { from: 0, seconds: 10, playhead: 0 };

export const share = (time) => `${(100 * (time - view.from)) / view.seconds}%`;
export const pixelsOf = (seconds) => (seconds / view.seconds) * tracks.clientWidth;
export const timeAt = ({ clientX }) => view.from + (clientX - tracks.getBoundingClientRect().left) / pixelsOf(1);
export const isInView = ({ start, end }) => end >= view.from && start < view.from + view.seconds;

export function place(element, { start, end }) {
  Object.assign(element.style, { left: share(start), width: share(view.from + end - start) });
  return element;
}

export function fitView() {
  const lengths = (draft.score.moves ?? []).map(({ start, end }) => end - start).sort((first, second) => first - second);
  const scale = lengths.length ? MOVE_PIXELS / lengths[lengths.length >> 1] : USUAL_PIXELS_A_SECOND;
  view.from = startOf(draft.score);
  view.seconds = clamp(1.06 * draft.score.duration, NARROWEST_VIEW, clamp(tracks.clientWidth / scale, 4, WIDEST_VIEW));
}

export function zoom(factor) {
  const seconds = clamp(view.seconds / factor, NARROWEST_VIEW, WIDEST_VIEW);
  pan(view.playhead - ((view.playhead - view.from) * seconds) / view.seconds, seconds);
}

export function pan(from = view.from, seconds = view.seconds) {
  const first = startOf(draft.score);
  Object.assign(view, { seconds, from: clamp(from, first, Math.max(first, endOf(draft.score) - 0.8 * seconds)) });
  drawRuler();
  emit("view");
}

export function reveal(time) {
  if (time < view.from || time > view.from + view.seconds) pan(time - 0.2 * view.seconds);
}

export function showPlayhead(time) {
  const hasMoved = time !== view.playhead;
  view.playhead = time;
  if (hasMoved) reveal(time);
  byId("playhead").style.left = share(time);
}

function drawRuler() {
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 60].find((each) => pixelsOf(each) > TICK_PIXELS) ?? 60;
  const ticks = Array.from({ length: Math.ceil(view.seconds / step) }, (_, index) => (Math.ceil(view.from / step) + index) * step)
    .filter((time) => time + step / 2 < view.from + view.seconds);
  byId("ruler").replaceChildren(...ticks.map((time) => make("span", { style: `left: ${share(time)}` }, `${rounded(time)} s`)));
  tracks.style.setProperty("--end", share(endOf(draft.score)));
  byId("playhead").style.left = share(view.playhead);
}

// Follows a press until it is let go. `onDrag` gets each move once the pointer has left its place, and `onEnd` whether
// it has. The timeline takes the pointer, since the bar that was pressed may be drawn anew meanwhile.
export function follow(down, onDrag, onEnd = () => {}) {
  let hasMoved = false;
  tracks.setPointerCapture(down.pointerId);
  tracks.onpointermove = (move) => {
    hasMoved ||= Math.abs(move.clientX - down.clientX) >= DRAG_PIXELS;
    if (hasMoved) onDrag(move);
  };
  tracks.onpointerup = tracks.onpointercancel = ({ type }) => {
    tracks.onpointermove = tracks.onpointerup = tracks.onpointercancel = null;
    type === "pointerup" ? onEnd(hasMoved) : emit("view");
  };
}

// A row is one stop for Tab, at `entry`. It keeps the keyboard's focus when its bars are replaced.
export function fillRow(row, bars, entry = bars[0]) {
  const hadFocus = row.contains(document.activeElement);
  row.replaceChildren(...bars);
  if (entry) entry.tabIndex = 0;
  if (hadFocus) (entry ?? byId("play")).focus({ preventScroll: true });
}

export const focusRow = (row) => row.querySelector("[tabindex='0']")?.focus({ preventScroll: true });

tracks.addEventListener("wheel", (event) => {
  const pixels = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
  if (!draft.score || (!event.ctrlKey && Math.abs(pixels) <= (event.shiftKey ? 0 : Math.abs(event.deltaY)))) return;
  event.preventDefault();
  event.ctrlKey ? zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 100)) : pan(view.from + pixels / pixelsOf(1));
}, { passive: false });
new ResizeObserver(() => draft.score && tracks.clientWidth && pan()).observe(tracks);
