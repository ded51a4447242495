// What Imitate and Teach let the user choose: source, robot, library, mirror and calibrations.

import { postFiles } from "api";
import { NONE, catalog, offerCalibrations, offerLibraries, refresh } from "catalog";
import { byId, choose, chooseFiles, fillSelect, unfolds } from "dom";
import { emit, on } from "events";
import { notify, showingErrors } from "notice";

const REAL = "real:";
const sources = { devices: [], videoName: null };

// The values of the sources are "frames:" and perhaps a device, "camera:" and "upload:".
export function offerSources(more) {
  const { devices, videoName } = Object.assign(sources, more);
  fillSelect(byId("source"), [
    { id: "frames:", name: "This device's camera" },
    ...(devices.length > 1 ? devices.map(({ deviceId, label }) => ({ id: `frames:${deviceId}`, name: label })) : []),
    ...(catalog.service.camera ? [{ id: "camera:", name: "The server's camera" }] : []),
    { id: "upload:", name: videoName ?? "A video…" },
  ]);
}

export function chosen() {
  const [source, device] = byId("source").value.split(":");
  const isReal = byId("robot-choice").value === REAL;
  return {
    source, device, isReal,
    robot: isReal ? catalog.service.robot : byId("robot-choice").value,
    // A service has one robot under control. If that is hardware, only choosing it by name takes it.
    control: isReal || (!catalog.service.hardware && byId("physics").checked),
    library: byId("library-choice").value || null,
    mirror: byId("mirror").checked,
    hands: byId("hands").checked,
    cameras: byId("camera-calibration").value || null,
    performer: byId("performer-calibration").value || null,
  };
}

offerLibraries(byId("library-choice"), "starter", NONE);
offerCalibrations({ camera: byId("camera-calibration"), performer: byId("performer-calibration") }, byId("add-calibration"));
on("catalog", () => {
  const { service, robots } = catalog;
  const own = robots.find(({ id }) => id === service.robot);
  const real = service.hardware ? [{ id: REAL, name: `The real ${own?.name ?? "robot"}` }] : [];
  fillSelect(byId("robot-choice"), [...robots, ...real], service.robot);
  offerSources();
  byId("physics").parentNode.hidden = service.hardware;
});

for (const toolbar of document.querySelectorAll("#watch > .toolbar")) {
  toolbar.addEventListener("change", ({ target }) => emit("choice", target.id));
}
byId("robot-choice").addEventListener("change", ({ target }) => {
  const robot = catalog.robots.find(({ id }) => id === target.value);
  if (robot?.from_maker) notify(`${robot.description} The first use fetches its files, which can take minutes.`);
});
unfolds(byId("more"));
byId("add-robot").onclick = showingErrors(async () => {
  notify("Choose a URDF or an MJCF together with its meshes, or one .zip of them.");
  const files = await chooseFiles({ multiple: true });
  if (!files.length) return;
  notify("Reading the robot…");
  const { id, name, notes } = await postFiles("/api/robots", "files", files);
  await refresh("robots");
  choose(byId("robot-choice"), id);
  notify([`Added ${name}.`, ...notes].join(" "));
});
