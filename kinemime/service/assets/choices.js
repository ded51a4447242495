// What Imitate and Teach let the user choose: source, robot, library, mirror and calibrations.

import { NONE, catalog, offerCalibrations, offerLibraries } from "catalog";
import { byId, fillSelect, unfolds } from "dom";
import { emit, on } from "events";
import { offerRobots } from "robots";

const REAL = "real:";
const sources = { devices: [], videoName: null };

// The values of the sources are "frames:" and perhaps a device, "camera:" and "upload:".
export function offerSources(more) {
  const { devices, videoName } = Object.assign(sources, more);
  fillSelect(byId("source"), [
    { id: "frames:", name: "This device's camera" },
    ...(devices.length > 1 ? devices.map(({ deviceId, label }) => ({ id: `frames:${deviceId}`, name: label, isUnkept: true })) : []),
    ...(catalog.service.camera ? [{ id: "camera:", name: "The server's camera" }] : []),
    { id: "upload:", name: videoName ?? "A video…", isUnkept: true },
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
offerRobots(byId("robot-choice"), byId("imitate-robots"), () => {
  const { service, robots } = catalog;
  const own = robots.find(({ id }) => id === service.robot);
  return service.hardware ? [{ id: REAL, name: `The real ${own?.name ?? "robot"}`, isUnkept: true }] : [];
});
on("catalog", () => {
  offerSources();
  byId("physics").parentNode.hidden = catalog.service.hardware;
});

for (const toolbar of document.querySelectorAll("#watch > .toolbar")) {
  toolbar.addEventListener("change", ({ target }) => emit("choice", target.id));
}
unfolds(byId("more"));
