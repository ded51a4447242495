// Numbers the people in the camera's picture. A click on one has the robot follow them.

import { byId, make } from "dom";
import { send } from "link";

const canvas = byId("seen");
const buttons = new Map();
const layer = make("div", { id: "people", role: "group", ariaLabel: "Whom the robot follows" });

function buttonOf(number) {
  if (!buttons.has(number)) {
    const onclick = () => send({ type: "person", number });
    buttons.set(number, layer.appendChild(make("button", { ariaLabel: `Follow person ${number}`, title: "Follow this person", onclick }, `${number}`)));
  }
  return buttons.get(number);
}

// `people` has each one's `number`, and their place as fractions of a picture of this `aspect`.
export function showPeople({ people = [], followed, isMirror }, aspect = 1) {
  // Someone who is alone and followed needs no number.
  const shown = people.some(({ number }) => number !== followed) && (people.length > 1 || !followed) ? people : [];
  for (const [number, button] of buttons) {
    if (!shown.some((person) => person.number === number) && buttons.delete(number)) button.remove();
  }
  canvas.classList.toggle("choosing", shown.length > 0);
  if (!shown.length) return;
  const height = Math.min(canvas.clientHeight, canvas.clientWidth / aspect);
  for (const { number, x, y } of shown) {
    const button = buttonOf(number);
    button.ariaPressed = number === followed;
    button.style.left = `calc(50% + ${(isMirror ? 0.5 - x : x - 0.5) * height * aspect}px)`;
    button.style.top = `calc(50% + ${(y - 0.5) * height}px)`;
  }
}

// People are taller than they are wide, so the distance across counts most.
canvas.addEventListener("click", ({ clientX, clientY }) => {
  const distance = (button) => {
    const { x, y, width, height } = button.getBoundingClientRect();
    return Math.hypot(x + width / 2 - clientX, (y + height / 2 - clientY) / 3);
  };
  [...buttons.values()].sort((one, other) => distance(one) - distance(other))[0]?.click();
});
canvas.after(layer);
