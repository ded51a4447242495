// The robots to choose from. Beside each list of them is a button for the panel that adds, describes and removes them.

import { postFiles } from "api";
import { catalog, refresh } from "catalog";
import { byId, choose, chooseFiles, fillSelect, hasEnding, make, pathOf, takeDrops } from "dom";
import { on } from "events";
import { UserError, notify, retract, showingErrors } from "notice";
import { remove } from "trash";

const MODELS = [".urdf", ".xml", ".mjcf"];
const panel = byId("robots");
let opener; // the button that opened the panel, with its `robotList`

// `more` gives further items for the list.
export function offerRobots(list, button, more = () => []) {
  on("catalog", () => fillSelect(list, [...catalog.robots, ...more()], catalog.service.robot));
  list.addEventListener("change", () => {
    const robot = catalog.robots.find(({ id }) => id === list.value);
    if (robot?.from_maker) notify(`${robot.description} The first use fetches its files, which can take minutes.`);
    showRobots();
  });
  Object.assign(button, { robotList: list, onclick: () => openFor(button === opener ? null : button) });
}

function openFor(button) {
  if (opener) opener.ariaExpanded = false;
  if (panel.contains(document.activeElement)) opener.focus();
  opener = button;
  panel.hidden = !button;
  if (!button) return;
  button.ariaExpanded = true;
  showRobots();
  byId("add-robot").focus();
}

function rowOf(robot) {
  const added = robot.created ? ` Added ${new Date(robot.created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}.` : "";
  const row = make("li", {}, make("button.pick", { ariaPressed: robot.id === opener.robotList.value, onclick: () => pick(robot.id) },
    make("b", {}, robot.name), make("small", {}, robot.description + added)));
  const removeIt = showingErrors(async () => {
    await remove("robots", robot);
    byId("add-robot").focus();
  });
  if (!robot.built_in) row.append(make("button.quiet", { ariaLabel: `Remove ${robot.name}`, onclick: removeIt }, "Remove"));
  return row;
}

function showRobots() {
  if (!opener) return;
  const ownFirst = catalog.robots.toSorted((first, second) => first.built_in - second.built_in);
  byId("robot-rows").replaceChildren(...ownFirst.map(rowOf));
}

function pick(id, { robotList } = opener) {
  openFor(null);
  choose(robotList, id);
}

// If the files hold several robots and `model` names none, the user is asked which.
async function add(given, model, target = opener) {
  if (!given.length) return;
  const isHidden = (file) => pathOf(file).split("/").some((part) => part.startsWith("."));
  const files = given.filter((file) => !isHidden(file) && hasEnding(file, [...catalog.service.robot_files, ".zip"]));
  if (!files.length) throw new UserError("These files hold no URDF and no MJCF. Choose one with its meshes, their folder, or a .zip of them.");
  notify("Reading the robot…", { cause: "robot", offers: {} });
  try {
    const { id, notes } = await postFiles(`/api/robots?${new URLSearchParams(model && { model })}`, "files", files);
    await refresh("robots");
    pick(id, target);
    notify([`Added ${catalog.robots.find((robot) => robot.id === id).name}.`, ...notes].join(" "));
  } catch (error) {
    const models = files.filter((file) => hasEnding(file, MODELS) && file.name !== "package.xml");
    if (error.status !== 409 || models.length < 2) throw error;
    const labelOf = (file) => (models.some((other) => other !== file && other.name === file.name) ? pathOf(file) : file.name);
    const offers = Object.fromEntries(models.map((file) => [labelOf(file), () => add(files, pathOf(file), target)]));
    notify("These files hold several robots. Which one is it to be?", { offers });
  } finally {
    retract("robot");
  }
}

on("catalog", showRobots);
on("task", () => openFor(null));
byId("close-robots").onclick = () => openFor(null);
byId("add-robot").onclick = showingErrors(async () => add(await chooseFiles({ multiple: true })));
byId("add-robot-folder").onclick = showingErrors(async () => add(await chooseFiles({ webkitdirectory: true })));
takeDrops(panel, panel, showingErrors((files) => add(files)));
