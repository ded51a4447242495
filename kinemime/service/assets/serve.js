// Starts the page under `kinemime serve`, and shows the task that the address names.

import "answer_choice";
import { catalog } from "catalog";
import "convert";
import "correction";
import "editor";
import { emit, on } from "events";
import { connect } from "link";
import "presses";
import { watchRealRobot } from "safety";
import "teach";

const tabs = [...document.querySelectorAll("nav a")];
const mains = document.querySelectorAll("main");

function showTask() {
  const tab = tabs.find(({ hash }) => hash === location.hash) ?? tabs[0];
  const task = tab.hash.slice(1);
  document.body.dataset.task = task;
  document.title = `${tab.textContent} · kinemime`;
  tabs.forEach((each) => (each.ariaCurrent = each === tab ? "page" : null));
  document.querySelectorAll("[data-tasks]").forEach((part) => (part.hidden = !part.dataset.tasks.includes(task)));
  scrollTo(0, 0);
  emit("task", task);
}

// A file that misses its target would take the page's place, and the stop button's with it.
document.ondragover = document.ondrop = (event) => event.preventDefault();
// Nothing can be started before the choices are known.
mains.forEach((main) => (main.inert = true));
on("catalog", () => mains.forEach((main) => (main.inert = false)));
addEventListener("hashchange", showTask);
showTask();
connect();
watchRealRobot(() => catalog.service?.hardware);
