// Convert: files become jobs, and a finished job shows its report and gives any format.

import { call, get, linkTo, post, postFiles } from "api";
import { NONE, catalog, offerCalibrations, offerFormats, offerLibraries, offerRobots } from "catalog";
import { byId, chooseFiles, make, setText, takeDrops, unfolds } from "dom";
import { emit, on } from "events";
import { POLL_MS, downloadFrom, isActive, outputOf, progressOf } from "jobs";
import { showError, notify, showingErrors } from "notice";

const REPORT = ".report.html";
const IDLE_POLL_MS = 5000;
const VERDICTS = { clean: "Clean", look: "To look at", unsafe: "Unsafe" };
const calibrations = { camera: byId("convert-camera"), performer: byId("convert-performer"), stiffness: byId("convert-stiffness") };
const rows = new Map();
let jobs = [];
let chosenId;
let timer;
let looks = 0;

const chosenJob = () => jobs.find(({ id }) => id === chosenId);

// They go in one upload, so that a skeleton file meets the motions that need it.
const convertFiles = showingErrors(async (files) => {
  if (!files.length) return;
  setText(byId("choose-takes"), "Sending…");
  try {
    const upload = await postFiles("/api/uploads", "files", files);
    const choices = {
      robot: byId("convert-robot").value, library: byId("convert-library").value || null,
      mirror: byId("convert-mirror").checked, simulate: byId("convert-physics").checked,
      cameras: calibrations.camera.value || null, performer: calibrations.performer.value || null,
      stiffness: calibrations.stiffness.value || null,
    };
    for (const [index, input] of upload.inputs.entries()) {
      const job = await post("/api/jobs", { kind: "convert", upload: upload.id, input, formats: [REPORT, ".joints.csv"], ...choices });
      if (!index) chosenId = job.id;
    }
    // Each job keeps its own files, and they go when it is removed.
    await call("DELETE", `/api/uploads/${upload.id}`);
    if (!upload.inputs.length) notify(`That is no video or mocap file. Drop one of these: ${catalog.service.inputs.join(", ")}.`, { isFault: true });
  } finally {
    setText(byId("choose-takes"), "Choose files…");
    look();
  }
});

function about(job) {
  if (isActive(job)) return progressOf(job);
  if (job.state !== "done") return job.error ?? "Cancelled";
  const robot = catalog.robots.find(({ id }) => id === job.robot)?.name ?? "a robot";
  const { duration, fell_at, level, findings } = job.result;
  const length = `${duration?.toFixed(1)} s on ${robot}${fell_at == null ? "" : ", which fell"}`;
  return level ? `${VERDICTS[level]} · ${length}${findings.length ? `. ${findings[0].text}` : ""}` : length;
}

// Rows are kept from one look to the next, and the keyboard's focus with them.
function rowOf(job) {
  const { id, name, state, progress } = job;
  if (!rows.has(id)) {
    rows.set(id, make("li", {}, make("button.open", {}, make("b.swatch", {}, name), make("small")), make("button.quiet"), make("progress", { ariaLabel: name })));
  }
  const row = rows.get(id);
  const [open, end, bar] = row.children;
  const verb = isActive(job) ? "Cancel" : "Remove";
  const level = state === "done" ? job.result.level : null;
  row.className = `${state} ${level ?? ""} ${id === chosenId ? "chosen" : ""}`;
  setText(open.lastChild, about(job));
  open.onclick = () => choose(job);
  setText(end, verb);
  end.ariaLabel = `${verb} ${name}`;
  end.onclick = showingErrors(async () => {
    await (isActive(job) ? post(`/api/jobs/${id}/cancel`) : call("DELETE", `/api/jobs/${id}`));
    await look();
  });
  bar.hidden = state !== "running";
  bar.value = progress?.total ? progress.done / progress.total : 0;
  return row;
}

function choose(job) {
  chosenId = job.id;
  show();
  byId("result").scrollIntoView({ block: "nearest" });
}

function show() {
  chosenId = (chosenJob() ?? jobs[0])?.id;
  const wanted = jobs.map(rowOf);
  const list = byId("jobs");
  for (const [id, row] of rows) if (!wanted.includes(row) && rows.delete(id)) row.remove();
  wanted.forEach((row, index) => row === list.children[index] || list.insertBefore(row, list.children[index] ?? null));

  const job = chosenJob();
  const report = job && outputOf(job, REPORT);
  const isReady = !!job?.outputs.length;
  byId("result-bar").hidden = !isReady;
  setText(byId("result-name"), job?.name ?? "");
  byId("no-result").hidden = !!report;
  byId("make-report").hidden = !job || isActive(job);
  setText(byId("make-report"), isReady ? "Make its report" : "Try again");
  setText(byId("no-result").firstChild, job ? (isReady && !isActive(job) ? "" : about(job)) : "A take becomes a score, and the robot performs it. The result and its report appear here.");
  showReport(report && linkTo(report.url));
}

// The frame is replaced, not steered, so that the browser's Back button does not step through reports.
function showReport(address) {
  const frame = byId("report");
  if ((frame.getAttribute("src") ?? undefined) === (address || undefined)) return;
  const next = Object.assign(frame.cloneNode(), { hidden: !address });
  address ? (next.src = address) : next.removeAttribute("src");
  frame.replaceWith(next);
}

async function look() {
  clearTimeout(timer);
  const mine = ++looks;
  const isShown = () => document.body.dataset.task === "convert";
  const found = isShown() && await get("/api/jobs").catch(() => null);
  if (!isShown()) return showReport();
  if (mine !== looks) return;
  if (found) jobs = found.filter(({ kind }) => kind === "convert");
  show();
  timer = setTimeout(look, jobs.some(isActive) ? POLL_MS : IDLE_POLL_MS);
}

async function withFormat(format) {
  const job = chosenJob();
  const ordered = outputOf(job, format) ? job : await post(`/api/jobs/${job.id}/outputs`, { formats: [format] });
  look();
  return ordered;
}

offerRobots(byId("convert-robot"));
offerLibraries(byId("convert-library"), "", NONE);
offerFormats(byId("result-format"), ".joints.csv");
offerCalibrations(calibrations, byId("convert-add-calibration"));
unfolds(byId("convert-more"));
on("task", look);
on("catalog", look);
takeDrops(byId("converter"), byId("drop"), convertFiles);
byId("choose-takes").onclick = async () => convertFiles(await chooseFiles({ multiple: true }));
byId("make-report").onclick = () => withFormat(REPORT).catch(showError);
byId("download-result").onclick = showingErrors(() => {
  const format = byId("result-format").value;
  return downloadFrom(byId("download-result"), format, () => withFormat(format));
});
byId("edit-result").onclick = () => {
  emit("edit", chosenJob());
  location.hash = "score";
};
