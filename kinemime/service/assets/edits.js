// What can be done to a score. Each function leaves its score as it was and returns another, so undo is a list.

import { facts, innateOf } from "facts";

export const SHORTEST_SECONDS = 0.05;
const SAME_TIME = 1e-3;

export const partsOf = ({ part }) => part.split("+").flatMap((name) => facts.pairs[name] ?? name);
const limbOf = (part) => part.replace(/_(hand|fingers)$/, "_arm").replace(/_foot$/, "_leg");
export const rounded = (seconds) => Math.round(seconds * 1e4) / 1e4;
export const startOf = (score) => score.start ?? 0;

export const without = (score, ...gone) => ({ ...score, cues: score.cues.filter((cue) => !gone.includes(cue)) });

// On a part, a cue replaces the last from its own start. So that a placed cue plays to its end, those that would
// start under it give up what it covers. One that also moves another limb is left alone.
export function withCue(score, placed) {
  const parts = partsOf(placed);
  const limbs = parts.map(limbOf);
  const ends = new Map(parts.flatMap((part) => spansOn(score, part).map(({ cue, end }) => [cue, end])));
  const mayYield = (cue) => ends.has(cue) && !placed.add && !cue.add && partsOf(cue).every((part) => limbs.includes(limbOf(part)));
  const kept = score.cues.flatMap((cue) => {
    const end = ends.get(cue);
    if (!mayYield(cue) || cue.start >= placed.end - SAME_TIME || end <= placed.start + SAME_TIME) return [cue];
    const before = cue.start < placed.start - SAME_TIME ? [cue] : [];
    return end - placed.end < SHORTEST_SECONDS ? before : [...before, remainder(cue, placed.end)];
  });
  const cues = [...kept, placed].sort((first, second) => first.start - second.start);
  return { ...score, cues, duration: Math.max(score.duration, rounded(placed.end - startOf(score))) };
}

// The cues of another score, played from `time` on, with the learned primitives that they name.
export function withScore(score, { cues, primitives = {} }, time) {
  const carried = new Map(Object.entries(score.primitives ?? {}));
  const names = new Map();
  for (const [name, primitive] of Object.entries(primitives)) {
    // A gesture that was refined since must not change the cues that were fitted to it.
    const isTaken = (each) => carried.has(each) && JSON.stringify(carried.get(each)) !== JSON.stringify(primitive);
    let free = name;
    for (let number = 2; isTaken(free); number++) free = `${name} ${number}`;
    carried.set(free, primitive);
    names.set(name, free);
  }
  const placed = cues.map((cue) => ({
    ...cue, primitive: names.get(cue.primitive) ?? cue.primitive, start: rounded(cue.start + time), end: rounded(cue.end + time),
  }));
  return { score: placed.reduce(withCue, { ...score, primitives: Object.fromEntries(carried) }), placed };
}

// What is left of a cue from `start` on, at its own pace as far as its parameters can say so.
function remainder(cue, start) {
  const gone = (start - cue.start) / (cue.end - cue.start);
  const shareOfRest = (share) => (share - gone) / (1 - gone);
  const { from, from_rate, timing, drift, ...parameters } = cue.parameters ?? {};
  const { stiffness_profile: profile } = parameters;
  if (profile) parameters.stiffness_profile = profile.slice(Math.min(Math.round(gone * (profile.length - 1)), profile.length - 2));
  if (parameters.via) {
    parameters.via = parameters.via.map(([at, ...point]) => [shareOfRest(at), ...point]).filter(([at]) => at > 0.02);
  } else if (parameters.phase && !innateOf(cue)) {
    const [first, last] = parameters.phase;
    parameters.phase = [rounded(first + gone * (last - first)), last];
  }
  return { ...cue, start, parameters };
}

// Where each cue on a part stops playing: at its end, or at the start of the next that replaces it.
export function spansOn(score, part) {
  const cues = score.cues.filter((cue) => partsOf(cue).includes(part)).sort((first, second) => first.start - second.start);
  let next = Infinity;
  return cues.reverse().map((cue) => {
    const span = { cue, end: cue.add ? cue.end : Math.min(cue.end, next) };
    if (!cue.add) next = cue.start;
    return span;
  }).reverse();
}
