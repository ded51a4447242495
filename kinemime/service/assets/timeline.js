// The timeline as a whole: what a press lands on, and whether the cues are unfolded below the moves.

import { fitView, follow, pan, timeAt, tracks, view, zoom } from "axis";
import { pressCue } from "cues";
import { byId, isTyping } from "dom";
import { draft, select } from "draft";
import { emit, on } from "events";
import { pressFinding } from "findings";
import { recall, remember } from "memory";
import { pressMove } from "moves";
import { clamp } from "numbers";
import { endOf, startOf } from "performance";

const ZOOM_STEP = 1.6;
const unfolder = byId("unfold-cues");
let isWanted = !!recall("cues are unfolded");
let lastEnd = 0;

// A score with no moves has nothing else to show.
function showCues() {
  if (!draft.score) return;
  const hasMoves = !!draft.score.moves?.length;
  const isUnfolded = !hasMoves || isWanted;
  Object.assign(unfolder, { hidden: !hasMoves, ariaExpanded: isUnfolded });
  byId("timeline").classList.toggle("unfolded", isUnfolded);
}

unfolder.onclick = () => {
  isWanted = remember("cues are unfolded", !isWanted);
  showCues();
};

tracks.onpointerdown = (down) => {
  if (down.button || !draft.score) return;
  const bar = down.target.closest("button");
  const scrubTo = (event) => emit("scrub", clamp(timeAt(event), view.from, view.from + view.seconds));
  // What was typed is for what was selected.
  if (isTyping({ target: document.activeElement })) document.activeElement.blur();
  if (bar?.matches(".finding")) return pressFinding(bar);
  if (bar) return draft.isRenumbering || (bar.matches(".cue") ? pressCue : pressMove)(down, bar);
  if (down.target.matches("#cues, #moves")) select(null);
  scrubTo(down);
  follow(down, scrubTo);
};
// The focus is given by `focusRow`, to a bar that will still be there.
tracks.onmousedown = (event) => event.preventDefault();
tracks.onmouseup = ({ detail }) => detail === 2 && document.activeElement.matches(".move") && byId("move-name").select();

byId("zoom-in").onclick = () => zoom(ZOOM_STEP);
byId("zoom-out").onclick = () => zoom(1 / ZOOM_STEP);
on("draft", ({ isNew }) => {
  const isOutgrown = lastEnd <= view.from + view.seconds && endOf(draft.score) > view.from + view.seconds;
  if (isNew || (isOutgrown && view.from === startOf(draft.score))) fitView();
  lastEnd = endOf(draft.score);
  showCues();
  pan();
});
on("unfold", () => {
  isWanted ||= !unfolder.hidden;
  showCues();
});
on("saving", () => tracks.classList.toggle("working", draft.isRenumbering));
