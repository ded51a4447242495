// One sentence at a time at the foot of the page. There are no dialogs: one would stand in the stop button's way.

import { byId } from "dom";

const SHOWN_MS = 6000;
const [text, dismiss] = byId("notice").children;
let timer;

export function notify(sentence, { isFault = false } = {}) {
  clearTimeout(timer);
  Object.assign(byId("notice"), { hidden: !sentence, className: isFault ? "fault" : "" });
  text.textContent = sentence;
  if (!isFault) timer = setTimeout(() => (byId("notice").hidden = true), SHOWN_MS);
}

export const retract = (sentence) => text.textContent === sentence && notify("");

// What the user can do something about, in a sentence. Any other error is a bug, and stays one.
export class UserError extends Error {}

export function messageOf(error) {
  if (error instanceof UserError) return error.message;
  throw error;
}

export const showError = (error) => notify(messageOf(error), { isFault: true });

// Wraps an action so that its UserError is shown.
export const showingErrors = (action) => async (...values) => {
  try {
    return await action(...values);
  } catch (error) {
    showError(error);
  }
};

dismiss.onclick = () => notify("");
