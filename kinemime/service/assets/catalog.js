// What the service has to choose from, kept current in every list that offers it.

import { get } from "api";
import { fillSelect } from "dom";
import { announce, on } from "events";
import { telling } from "notice";

const FORMAT_NAMES = {
  ".joints.csv": "Joint table", ".npz": "NumPy", ".score.json": "Score", ".mp4": "Video", ".gif": "GIF",
  ".pose.csv": "Pose table", ".bvh": "BVH", ".unitree.csv": "Unitree", ".gmr.pkl": "GMR", ".mcap": "ROS 2 bag",
  ".lerobot": "LeRobot", ".report.html": "Report",
};

export const catalog = { service: null, robots: [], libraries: [], calibrations: [] };
export const NONE = { id: "", name: "None" };

export async function refresh(...names) {
  await Promise.all(names.map(async (name) => (catalog[name] = await get(`/api/${name}`))));
  announce("catalog");
}

export function offerRobots(select) {
  on("catalog", () => fillSelect(select, catalog.robots, catalog.service.robot));
}

export function offerLibraries(select, usual, ...more) {
  on("catalog", () => fillSelect(select, [...catalog.libraries, ...more], usual));
}

export function offerFormats(select, usual) {
  const named = (id) => ({ id, name: `${FORMAT_NAMES[id] ?? ""} ${id}` });
  on("catalog", () => fillSelect(select, catalog.service.formats.map(named), usual));
}

export const libraryIn = (select) => catalog.libraries.find(({ id }) => id === select.value);

export const gestureScore = (library, gesture) =>
  get(`/api/libraries/${library}/score?${new URLSearchParams({ gesture })}`);

on("hello", telling(({ mode }) => mode === "serve" && refresh(...Object.keys(catalog))));
