// The score's moves, each with a figure of its pose. The pointer and the keyboard reorder, repeat and delete them.

import { fillRow, focusRow, follow, isInView, pan, pixelsOf, place, reveal, share, timeAt, view } from "axis";
import { byId, make } from "dom";
import { apply, draft, inTurn, select } from "draft";
import { emit, on } from "events";

const HUE_STEP = 137.5; // degrees; the golden angle keeps any run of hues apart
const NAME_PIXELS = 34; // a narrower move shows only its figure
const BESIDE_PIXELS = 160; // a wider one has its name beside that
const EDGE_PIXELS = 30; // a move that is held this near an end of the timeline pans it
const PAN_MS = 60;
const row = byId("moves");
const hues = new Map();
let figures = new Map();

const moves = () => draft.score.moves ?? [];
const numbers = () => moves().map((_, index) => index + 1);
// Until the figures of an edited score come, each move keeps that of one like it.
const keysOf = ({ name, mirrored, start }) => [`${name} ${mirrored} ${start}`, `${name} ${mirrored}`];

const nameOf = ({ name, mirrored }) => (mirrored ? `${name}, mirrored` : name);

export function colourOfMove({ name }) {
  if (!hues.has(name)) hues.set(name, (210 + HUE_STEP * hues.size) % 360);
  return `hsl(${hues.get(name)} 65% 55%)`;
}

function svg(kind, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", kind);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children);
  return element;
}

// A line of one point is drawn as a dot.
const figureOf = (lines) => svg("svg", { viewBox: "-62 -205 124 212", "aria-hidden": true },
  ...Object.entries(lines).map(([part, points]) => svg("polyline", { class: part, points: [points[0], ...points].map(([x, y]) => `${x},${-y}`).join(" ") })));

function bar(move, index) {
  const label = `Move ${index + 1}, ${nameOf(move)}, ${move.start.toFixed(2)} to ${move.end.toFixed(2)} s`;
  const pixels = pixelsOf(move.end - move.start);
  const lines = keysOf(move).map((key) => figures.get(key)).find(Boolean) ?? {};
  const name = make("span", { hidden: pixels < NAME_PIXELS }, move.name.replaceAll("_", "_\u200b"));
  const properties = { index, tabIndex: -1, title: label, ariaLabel: label, ariaPressed: index === draft.selected?.move };
  const element = make(pixels > BESIDE_PIXELS ? "button.move.wide" : "button.move", properties, figureOf(lines), name);
  element.classList.toggle("mirrored", !!move.mirrored);
  element.style.setProperty("--colour", colourOfMove(move));
  return place(element, move);
}

function draw() {
  if (!draft.score) return;
  moves().forEach(colourOfMove);
  const bars = moves().flatMap((move, index) => (isInView(move) ? bar(move, index) : []));
  fillRow(row, bars, bars.find(({ index }) => index === draft.selected?.move));
  byId("timeline").classList.toggle("with-moves", moves().length > 0);
}

function choose(index) {
  if (!moves()[index]) return;
  select({ move: index });
  emit("scrub", moves()[index].start);
  reveal(moves()[index].start);
}

async function arrange(order, selected) {
  await apply({ kind: "arrange", moves: order }, { selects: { move: selected } });
  choose(selected);
}

// These take a move's index, and are for `inTurn`.
export const repeat = (index) => arrange(numbers().toSpliced(index, 0, index + 1), index + 1);
export const shift = (index, to) => moves()[to] && to !== index && arrange(numbers().toSpliced(index, 1).toSpliced(to, 0, index + 1), to);
export const cutOut = (index) => apply({ kind: "delete_move", move: index + 1 });

export function pressMove(down, { index }) {
  const grabbed = timeAt(down);
  const { start, end } = moves()[index];
  const others = moves().toSpliced(index, 1);
  let pointer, to;
  const showDrag = () => {
    const time = timeAt(pointer);
    to = others.filter((move) => (move.start + move.end) / 2 < time).length;
    const held = [...row.children].find((each) => each.index === index) ?? row.appendChild(bar(moves()[index], index));
    place(held, { start: start + time - grabbed, end: end + time - grabbed }).classList.add("held");
    byId("landing").style.left = share(to === index ? start : to < index ? others[to].start : others[to - 1].end);
    byId("landing").hidden = false;
  };
  const panning = setInterval(() => {
    if (!pointer) return;
    const { left, right } = row.getBoundingClientRect();
    const way = (pointer.clientX > right - EDGE_PIXELS) - (pointer.clientX < left + EDGE_PIXELS);
    if (way) pan(view.from + 0.02 * way * view.seconds);
    showDrag();
  }, PAN_MS);
  const letGo = () => {
    clearInterval(panning);
    byId("landing").hidden = true;
  };
  addEventListener("lostpointercapture", letGo, { once: true });
  follow(down, (move) => {
    pointer = move;
    showDrag();
  }, async (hasMoved) => {
    letGo();
    if (hasMoved && to !== index) await inTurn(() => shift(index, to));
    else choose(index);
    focusRow(row);
  });
}

// It acts on the move that has the focus when its turn comes.
function obey({ key, shiftKey }) {
  const { index } = document.activeElement;
  const way = key === "ArrowLeft" ? -1 : 1;
  if (!row.contains(document.activeElement)) return;
  if (key === "Delete" || key === "Backspace") return cutOut(index);
  if (key.toLowerCase() === "r") return repeat(index);
  if (key === "Enter" || (index !== draft.selected?.move && !shiftKey)) return choose(index);
  return shiftKey ? shift(index, index + way) : choose(index + way);
}

row.onkeydown = (event) => {
  if (!/^(ArrowLeft|ArrowRight|Enter|Delete|Backspace|r|R)$/.test(event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (!event.repeat || (!draft.waiting && event.key.startsWith("Arrow"))) inTurn(() => obey(event));
};

on("draft", ({ isNew }) => {
  if (isNew) [hues, figures].forEach((known) => known.clear());
  draw();
});
on("selection", draw);
on("view", draw);
on("scene", (scene) => {
  figures = new Map((scene.score.moves ?? []).flatMap((move, index) => keysOf(move).map((key) => [key, scene.figures[index]])));
  draw();
});
