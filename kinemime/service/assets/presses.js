// One press does one thing. The second half of a double click, or a key that is held, would land on whatever has taken
// the button's place: the next row's Remove, or Go on after Stop. A button that is meant for repeating says `data-repeats`.

const isGuarded = ({ target }) => target.closest?.("button:not([data-repeats]), a");
let wasGuarded; // the first half of a double click

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

addEventListener("click", (event) => {
  if (event.detail === 1) wasGuarded = isGuarded(event);
  else if (event.detail && (wasGuarded || isGuarded(event))) swallow(event);
}, { capture: true });
addEventListener("keydown", (event) => {
  const isPress = ["Enter", "Delete", "Backspace"].includes(event.key);
  if (event.repeat && isPress && event.target.matches?.("button:not([data-repeats])")) swallow(event);
}, { capture: true });
