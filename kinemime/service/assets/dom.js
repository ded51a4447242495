// Small helpers for the document. Whatever a user named goes in as text, never as markup.

import { emit } from "events";
import { recall } from "memory";

const SAVING_MS = 60_000;

export const byId = (id) => document.getElementById(id);

// make("p.note", { title: "…" }, "text", child)
export function make(kind, properties = {}, ...children) {
  const [name, ...classes] = kind.split(".");
  const element = Object.assign(document.createElement(name), properties);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

// Screen readers announce a status each time that it is written, changed or not.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Keeps the choice, from before a reload too. If that is no longer on offer, the list changes to `fallback` or the first.
// An item that `isUnkept` is not chosen again after a reload.
export function fillSelect(select, items, fallback) {
  const wasFilled = select.options.length > 0;
  const before = wasFilled ? select.value : recall(select.id);
  const options = items.map(({ id, name }) => new Option(name, id));
  options.forEach((option, index) => option.toggleAttribute("data-unkept", !!items[index].isUnkept));
  // A list that is open would close.
  if (options.length === select.length && options.every((option, index) => option.isEqualNode(select[index]))) return;
  select.replaceChildren(...options);
  select.selectedIndex = [before, fallback].map((value) => items.findIndex(({ id }) => id === value)).find((at) => at >= 0) ?? 0;
  if (wasFilled && select.value !== before) choose(select, select.value);
}

// Records that share a name are numbered, from the oldest on.
export function toldApart(records) {
  const names = new Map();
  const taken = new Set();
  for (const record of records.toSorted((first, second) => (first.created ?? "").localeCompare(second.created ?? ""))) {
    let { name } = record;
    for (let number = 2; taken.has(name); number++) name = `${record.name} (${number})`;
    taken.add(name);
    names.set(record, name);
  }
  return records.map((record) => ({ ...record, name: names.get(record), givenName: record.name }));
}

// As if the user had.
export function choose(select, id) {
  select.value = id;
  select.dispatchEvent(new Event("change", { bubbles: true }));
}

export function unfolds(button) {
  button.onclick = () => (button.ariaExpanded = !byId(button.getAttribute("aria-controls")).toggleAttribute("hidden"));
}

// Resolves to no files if the user thinks better of it.
export function chooseFiles(properties = {}) {
  return new Promise((resolve) => {
    const input = make("input", { type: "file", ...properties });
    input.onchange = input.oncancel = () => resolve([...input.files]);
    emit("dialog");
    input.click();
  });
}

// Files dropped anywhere on `area` go to `take`, and `target` shows where they will land.
export function takeDrops(area, target, take) {
  area.ondragover = () => target.classList.add("dropping");
  area.ondragleave = () => target.classList.remove("dropping");
  area.ondrop = async (event) => {
    event.preventDefault();
    event.stopPropagation();
    target.classList.remove("dropping");
    const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
    const files = await Promise.all(items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry) : item.getAsFile();
    }));
    if (files.length) take(files.flat());
  };
}

// Where a file lies within the folder that was chosen or dropped.
export const pathOf = (file) => file.path ?? (file.webkitRelativePath || file.name);

async function filesIn(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [Object.assign(await new Promise((resolve, reject) => entry.file(resolve, reject)), { path: entry.fullPath.slice(1) })];
  const reader = entry.createReader();
  const files = [];
  for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length;) {
    files.push(...(await Promise.all(some.map(filesIn))).flat());
  }
  return files;
}

export const hasEnding = ({ name }, endings) => endings.some((ending) => name.toLowerCase().endsWith(ending));

// Saves a Blob among the user's downloads. A browser would keep only what follows a slash, or refuse the name.
export function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  make("a", { href, download: safeName(name) }).click();
  setTimeout(URL.revokeObjectURL, SAVING_MS, href);
}

export const safeName = (name) => name.replace(/[/\\]/g, "_");

export const isTyping = ({ target }) => target.matches?.("textarea, input:not([type=checkbox], [type=range])");
export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
