// What the service has to choose from, kept current in every list that offers it.

import { get, postFiles } from "api";
import { choose, chooseFiles, fillSelect } from "dom";
import { emit, on } from "events";
import { notify, showingErrors } from "notice";

const FORMAT_NAMES = {
  ".joints.csv": "Joint table", ".npz": "NumPy", ".score.json": "Score", ".mp4": "Video", ".gif": "GIF",
  ".pose.csv": "Pose table", ".bvh": "BVH", ".unitree.csv": "Unitree", ".gmr.pkl": "GMR", ".mcap": "ROS 2 bag",
  ".mjlab.npz": "mjlab", ".lerobot": "LeRobot", ".report.html": "Report",
};

export const catalog = { service: null, robots: [], libraries: [], calibrations: [] };
export const NONE = { id: "", name: "None" };

export async function refresh(...names) {
  await Promise.all(names.map(async (name) => (catalog[name] = await get(`/api/${name}`))));
  emit("catalog");
}

export function offerRobots(select) {
  on("catalog", () => fillSelect(select, catalog.robots, catalog.service.robot));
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

export const gestureScore = (library, gesture) =>
  get(`/api/libraries/${library}/score?${new URLSearchParams({ gesture })}`);

on("hello", showingErrors(({ mode }) => mode === "serve" && refresh(...Object.keys(catalog))));
