// One sentence at a time at the foot of the page. There are no dialogs: one would stand in the stop button's way.

import { byId } from "dom";

const NEWS_MS = 6000;
const [text, dismiss] = byId("notice").children;
let timer;

export function tell(sentence, { isFault = false } = {}) {
  clearTimeout(timer);
  Object.assign(byId("notice"), { hidden: !sentence, className: isFault ? "fault" : "" });
  text.textContent = sentence;
  if (!isFault) timer = setTimeout(() => (byId("notice").hidden = true), NEWS_MS);
}

export const retract = (sentence) => text.textContent === sentence && tell("");

// What the user can do something about, in a sentence. Any other error is a bug, and stays one.
export class Refusal extends Error {}

export function sentenceOf(error) {
  if (error instanceof Refusal) return error.message;
  throw error;
}

export const complain = (error) => tell(sentenceOf(error), { isFault: true });

// Wraps an action so that its refusal is shown.
export const telling = (action) => async (...values) => {
  try {
    return await action(...values);
  } catch (error) {
    complain(error);
  }
};

dismiss.onclick = () => tell("");
