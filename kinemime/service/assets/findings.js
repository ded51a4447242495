// The verdict on the score as the chosen robot would perform it: a mark on the timeline for each finding.

import { fillRow, focusRow, isInView, place, reveal, view } from "axis";
import { byId, count, make, setText } from "dom";
import { emit, on } from "events";
import { VERDICTS } from "jobs";
import { endOf, startOf } from "performance";

const NEAR_SECONDS = 0.05;
const row = byId("findings");
let findings = []; // worst first
let summary = { level: "", text: "" };
let chosen;

const isAt = ({ start, end }, time) => start - NEAR_SECONDS <= time && time <= end + NEAR_SECONDS;

function draw() {
  const marks = findings.filter(isInView).reverse().map((finding) => {
    const label = `${VERDICTS[finding.level]}, ${finding.start.toFixed(1)} to ${finding.end.toFixed(1)} s: ${finding.text}`;
    return place(make(`button.finding.${finding.level}`, { finding, tabIndex: -1, title: label, ariaLabel: label }), finding);
  });
  fillRow(row, marks, marks.find(({ finding }) => finding === chosen) ?? marks.at(-1));
}

// Those at the playhead are told in words.
export function tellFindings() {
  const here = findings.filter((finding) => isAt(finding, view.playhead)).sort((first, second) => (second === chosen) - (first === chosen));
  const [level, text] = byId("verdict").children;
  byId("verdict").className = summary.level;
  setText(level, summary.text);
  setText(text, here.map((finding) => finding.text).join(" "));
}

export function pressFinding({ finding }) {
  chosen = finding;
  emit("scrub", finding.start);
  reveal(finding.start);
  draw();
  focusRow(row);
}

row.onkeydown = (event) => {
  const way = { ArrowLeft: -1, ArrowRight: 1, Enter: 0 }[event.key];
  const inOrder = findings.toSorted((first, second) => first.start - second.start);
  const finding = inOrder[inOrder.indexOf(event.target.finding) + way];
  if (way !== undefined) event.preventDefault();
  if (finding) pressFinding({ finding });
};

on("scene", ({ verdict, score, from, to }) => {
  findings = score.cues.length ? verdict.findings.filter(({ start, end }) => end >= from && start <= to) : [];
  const level = findings[0]?.level ?? "clean";
  const excerpt = from > startOf(score) || to < endOf(score) ? ` from ${from.toFixed(0)} to ${to.toFixed(0)} s` : "";
  const text = `${VERDICTS[level]}${findings.length ? `: ${count(findings.length, "finding")}` : ""}${excerpt}.`;
  summary = score.cues.length ? { level, text } : { level: "", text: "" };
  draw();
  tellFindings();
});
on("view", draw);
