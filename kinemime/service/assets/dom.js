// Small helpers for the document. Whatever a user named goes in as text, never as markup.

import { emit } from "events";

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

// Keeps the choice if it is still on offer, and otherwise takes `fallback`, or the first.
export function fillSelect(select, items, fallback) {
  const wanted = select.options.length ? [select.value, fallback] : [fallback];
  select.replaceChildren(...items.map(({ id, name }) => new Option(name, id)));
  select.selectedIndex = wanted.map((value) => items.findIndex(({ id }) => id === value)).find((at) => at >= 0) ?? 0;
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
  area.ondrop = ({ dataTransfer }) => {
    target.classList.remove("dropping");
    if (dataTransfer.files.length) take([...dataTransfer.files]);
  };
}

export const isTyping = ({ target }) => target.matches?.("textarea, input:not([type=checkbox], [type=range])");
export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
