// What a tab keeps through a reload. A browser that blocks site data throws, and then nothing is kept.

export function recall(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

export function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {}
  return value;
}

// Every list and tick box keeps its choice by its id, unless it or the chosen option says `data-unkept`.
// `fillSelect` brings back the choice of a list whose options come later.
const KEPT = ":is(select, [type=checkbox])[id]:not([data-unkept])";

addEventListener("change", ({ target }) => {
  if (!target.matches(KEPT) || target.querySelector(":checked[data-unkept]")) return;
  remember(target.id, target.type === "checkbox" ? target.checked : target.value);
}, { capture: true });

for (const control of document.querySelectorAll(KEPT)) {
  const choice = recall(control.id);
  if (choice !== null) control[control.type === "checkbox" ? "checked" : "value"] = choice;
}
