// What the service has to choose from, kept current in every list that offers it, whichever tab or client changes it.

import { get, postFiles } from "api";
import { choose, chooseFiles, fillSelect, toldApart } from "dom";
import { emit, on } from "events";
import { messageOf, notify, showingErrors } from "notice";

const FORMAT_NAMES = {
  ".joints.csv": "Joint table", ".npz": "NumPy", ".score.json": "Score", ".mp4": "Video", ".gif": "GIF",
  ".pose.csv": "Pose table", ".bvh": "BVH", ".unitree.csv": "Unitree", ".gmr.pkl": "GMR", ".mcap": "ROS 2 bag",
  ".mjlab.npz": "mjlab", ".lerobot": "LeRobot", ".report.html": "Report",
};

const LOOK_MS = 2000;
const LISTS = { robot: "robots", library: "libraries", calibration: "calibrations", score: "scores" };
let versions = {};
let looking = Promise.resolve();
let asked = 0;
const answered = {};

export const catalog = { service: null, robots: [], libraries: [], calibrations: [], scores: [] };
export const NONE = { id: "", name: "None" };

export async function refresh(...names) {
  const mine = ++asked;
  const found = await Promise.all(names.map((name) => get(`/api/${name}`)));
  names.forEach((name, index) => {
    if (answered[name] > mine) return;
    answered[name] = mine;
    catalog[name] = name === "service" ? found[index] : toldApart(found[index]);
  });
  emit(names.every((name) => name === "scores") ? "scores" : "catalog");
}

// Resolves once the catalog holds all that the service did at the call. The event "changed" names each kind of record.
export function lookForChanges() {
  const look = async () => {
    const now = await get("/api/versions");
    const kinds = Object.keys(now).filter((kind) => now[kind] !== versions[kind]);
    const lists = kinds.flatMap((kind) => LISTS[kind] ?? []);
    if (lists.length) await refresh(...lists);
    versions = now;
    kinds.forEach((kind) => emit("changed", kind));
  };
  return (looking = looking.then(look, look));
}

async function keepCurrent() {
  if (catalog.service && !document.hidden) await lookForChanges().catch(messageOf);
  setTimeout(keepCurrent, LOOK_MS);
}

export function offerLibraries(select, fallback, ...more) {
  on("catalog", () => fillSelect(select, [...catalog.libraries, ...more], fallback));
}

// `lists` has a select for each kind. What `button` uploads is chosen at once.
export function offerCalibrations(lists, button) {
  on("catalog", () => Object.entries(lists).forEach(([kind, select]) => {
    fillSelect(select, [NONE, ...catalog.calibrations.filter((each) => each.kind === kind)]);
  }));
  button.onclick = showingErrors(async () => {
    const files = await chooseFiles();
    if (!files.length) return;
    const { id, name, kind } = await postFiles("/api/calibrations", "file", files);
    await refresh("calibrations");
    if (lists[kind]) choose(lists[kind], id);
    notify(`Added the ${kind} calibration “${name}”.`);
  });
}

export function offerFormats(select, fallback) {
  const named = (id) => ({ id, name: `${FORMAT_NAMES[id] ?? ""} ${id}` });
  on("catalog", () => fillSelect(select, catalog.service.formats.map(named), fallback));
}

export const libraryIn = (select) => catalog.libraries.find(({ id }) => id === select.value);

export const gestureScore = (library, gesture, mirror = false) =>
  get(`/api/libraries/${library}/score?${new URLSearchParams({ gesture, mirror })}`);

on("hello", showingErrors(async ({ mode }) => {
  if (mode !== "serve") return;
  versions = await get("/api/versions");
  await refresh(...Object.keys(catalog));
}));
keepCurrent();
