// Sentences at the foot of the page. There are no dialogs: one would stand in the stop button's way.
//
// Each notice has a cause, and goes with it: whoever sees the cause end calls `retract`. A newer notice of one cause
// replaces the older. The default cause is the user's last action, which ends with their next.

import { byId, isTyping, make } from "dom";

export const ACTION = "action";
const SHOWN_MS = 6000;
const shown = new Map();

// A fault stays, and so does a notice with `offers`, which are buttons: { Undo: () => … }.
export function notify(sentence, { isFault = false, cause = ACTION, offers, onDismiss } = {}) {
  const hadFocus = shown.get(cause)?.contains(document.activeElement);
  const buttons = Object.entries(offers ?? {}).map(([label, act]) => make("button.offer", { onclick: showingErrors(act) }, label));
  const dismiss = () => {
    retract(cause);
    onDismiss?.();
  };
  const row = make(isFault ? "div.fault" : "div", {}, make("p", {}, sentence), ...buttons, make("button", { ariaLabel: "Dismiss", onclick: dismiss }, "×"));
  retract(cause);
  shown.set(cause, byId("notice").appendChild(row));
  if (hadFocus) row.querySelector("button").focus();
  if (!isFault && !offers) setTimeout(() => shown.get(cause) === row && retract(cause), SHOWN_MS);
}

export function retract(cause) {
  shown.get(cause)?.remove();
  shown.delete(cause);
}

// What the user can do something about, in a sentence, perhaps with its `cause`. Any other error is a bug, and stays one.
export class UserError extends Error {}

export function messageOf(error) {
  if (error instanceof UserError) return error.message;
  throw error;
}

export const showError = (error, cause) => notify(messageOf(error), { isFault: true, cause: error.cause ?? cause });

// Wraps an action so that its UserError is shown. With a `cause`, it is shown until the action next succeeds.
export const showingErrors = (action, cause) => async (...values) => {
  try {
    const result = await action(...values);
    if (cause) retract(cause);
    return result;
  } catch (error) {
    showError(error, cause);
  }
};

// A press is taken at its start, since the field that it leaves may then be refused, which is news.
const isOnButton = ({ target }) => target.closest?.("button") && !byId("notice").contains(target);
addEventListener("mousedown", (event) => event.detail === 1 && isOnButton(event) && retract(ACTION), { capture: true });
addEventListener("click", (event) => !event.detail && event.isTrusted && isOnButton(event) && retract(ACTION), { capture: true });
for (const type of ["input", "drop", "hashchange"]) addEventListener(type, (event) => isTyping(event) || retract(ACTION), { capture: true });
addEventListener("change", (event) => isTyping(event) && retract(ACTION), { capture: true });
