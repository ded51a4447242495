// Convert: files become jobs, and a finished job shows its report and gives any format.

import { call, download, get, linkTo, post, postFiles } from "api";
import { NONE, catalog, offerCalibrations, offerFormats, offerLibraries } from "catalog";
import { byId, chooseFiles, count, hasEnding, make, pathOf, setText, takeDrops, toldApart, unfolds } from "dom";
import { emit, on } from "events";
import { POLL_MS, VERDICTS, isActive, outputOf, progressOf, written } from "jobs";
import { recall, remember } from "memory";
import { messageOf, showingErrors } from "notice";
import { offerRobots } from "robots";
import { remove } from "trash";

const REPORT = ".report.html";
const FIRST_FORMATS = [REPORT, ".joints.csv", ".pose.csv"]; // the editor shows the performer from the last
const UNREAD = "Files with this ending are not read.";
const calibrations = { camera: byId("convert-camera"), performer: byId("convert-performer"), stiffness: byId("convert-stiffness") };
const rows = new Map();
const awaited = new Set(); // the outputs that are being written for this tab
let jobs = [];
let refused = recall("refused") ?? []; // files that became no job, each in the shape of one that failed
let chosenId = recall("job");
let unsent = 0;
let timer;
let looks = 0;

const chosenJob = () => [...jobs, ...refused].find(({ id }) => id === chosenId);
const chosenFormat = () => byId("result-format").value;

function refuse({ name }, error) {
  const reason = { id: `refused ${crypto.getRandomValues(new Uint32Array(1))}`, name, error, state: "failed", isRefused: true, outputs: [] };
  refused = remember("refused", [{ ...reason, created: new Date().toISOString() }, ...refused]);
  show();
}

// Each input has an upload of its own, so that its file goes with its job, and one bad file stops no other.
async function convertFile(file, companions, choices) {
  const upload = await postFiles("/api/uploads", "files", [file, ...companions]);
  try {
    return await post("/api/jobs", { kind: "convert", upload: upload.id, formats: FIRST_FORMATS, ...choices });
  } finally {
    await call("DELETE", `/api/uploads/${upload.id}`);
  }
}

// Those of its own folder, or else any: one name may be taken in several folders.
function companionsOf(input, files) {
  const endings = Object.entries(catalog.service.companions).flatMap(([ending, needed]) => (hasEnding(input, [ending]) ? needed : []));
  const folderOf = (file) => pathOf(file).slice(0, -file.name.length);
  const fitting = files.filter((file) => hasEnding(file, endings));
  const beside = fitting.filter((file) => folderOf(file) === folderOf(input));
  return [...new Map((beside.length ? beside : fitting).map((file) => [file.name, file])).values()];
}

async function convertFiles(files) {
  const choices = {
    robot: byId("convert-robot").value, library: byId("convert-library").value || null,
    mirror: byId("convert-mirror").checked, simulate: byId("convert-physics").checked,
    cameras: calibrations.camera.value || null, performer: calibrations.performer.value || null,
    stiffness: calibrations.stiffness.value || null, person: byId("convert-person").valueAsNumber || null,
  };
  const inputs = files.filter((file) => hasEnding(file, catalog.service.inputs));
  const used = new Set([...inputs, ...inputs.flatMap((input) => companionsOf(input, files))]);
  for (const file of files.filter((each) => !used.has(each))) {
    const [owner] = Object.entries(catalog.service.companions).find(([, ending]) => hasEnding(file, [ending])) ?? [];
    refuse(file, owner ? `It holds no motion by itself. Choose it together with its ${owner} file.` : UNREAD);
  }
  countUnsent(inputs.length);
  for (const file of inputs) {
    try {
      const job = await convertFile(file, companionsOf(file, files), choices);
      if (file === inputs[0]) {
        jobs = [job, ...jobs.filter(({ id }) => id !== job.id)];
        chosenId = job.id;
        looks++; // a look that is under way does not know of it
      }
    } catch (error) {
      refuse(file, messageOf(error));
    }
    countUnsent(-1);
    await look();
  }
}

function countUnsent(more) {
  unsent += more;
  setText(byId("choose-takes"), unsent ? `Sending ${count(unsent, "file")}…` : "Choose files…");
}

function about(job) {
  if (isActive(job)) return progressOf(job);
  if (job.state !== "done") return job.error ?? "Cancelled";
  const robot = catalog.robots.find(({ id }) => id === job.robot)?.name ?? "a robot";
  const { duration, fell_at, level, findings } = job.result;
  const length = `${duration?.toFixed(1)} s on ${robot}${fell_at == null ? "" : ", which fell"}`;
  return level ? `${VERDICTS[level]} · ${length}${findings.length ? `. ${findings[0].text}` : ""}` : length;
}

async function end(job) {
  if (job.isRefused) refused = remember("refused", refused.filter(({ id }) => id !== job.id));
  else await (isActive(job) ? post(`/api/jobs/${job.id}/cancel`) : remove("jobs", job));
  await look();
}

// Rows are kept from one look to the next, and the keyboard's focus with them.
function rowOf(job) {
  const { id, name, state, progress, isRefused } = job;
  if (!rows.has(id)) {
    const label = make("button.open", {}, make("b.swatch"), make("small"));
    rows.set(id, make("li", {}, label, make("button.quiet", {}, "Try again"), make("button.quiet"), make("progress", { ariaLabel: name })));
  }
  const row = rows.get(id);
  const [open, retry, ending, bar] = row.children;
  const verb = isRefused ? "Dismiss" : isActive(job) ? "Cancel" : "Remove";
  const level = state === "done" ? job.result.level : null;
  row.className = `${state} ${level ?? ""} ${id === chosenId ? "chosen" : ""}`;
  setText(open.firstChild, name);
  setText(open.lastChild, about(job));
  open.onclick = () => choose(job);
  retry.hidden = isRefused || !["failed", "cancelled"].includes(state);
  retry.ariaLabel = `Try ${name} again`;
  retry.onclick = showingErrors(() => withFormats(job, job.formats));
  setText(ending, verb);
  ending.ariaLabel = `${verb} ${name}`;
  ending.onclick = showingErrors(() => end(job));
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
  chosenId = remember("job", (chosenJob() ?? jobs[0])?.id ?? null);
  const wanted = [...refused, ...jobs].sort((first, second) => new Date(second.created) - new Date(first.created)).map(rowOf);
  const list = byId("jobs");
  for (const [id, row] of rows) if (!wanted.includes(row) && rows.delete(id)) row.remove();
  wanted.forEach((row, index) => row === list.children[index] || list.insertBefore(row, list.children[index] ?? null));

  const job = chosenJob();
  const report = job && outputOf(job, REPORT);
  const isReady = !!job?.outputs.length;
  byId("result-bar").hidden = !isReady;
  setText(byId("result-name"), job?.name ?? "");
  byId("no-result").hidden = !!report;
  byId("make-report").hidden = job?.state !== "done";
  setText(byId("download-result"), awaited.has(`${job?.id} ${chosenFormat()}`) ? "Writing…" : "Download");
  const advice = job?.error === UNREAD ? ` Choose one of these: ${catalog.service.inputs.join(", ")}.` : "";
  setText(byId("no-result").firstChild, job ? (job.state === "done" ? "" : about(job) + advice) : "A take becomes a score, and the robot performs it. The result and its report appear here.");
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
  const isShown = () => document.body.dataset.task === "convert" && catalog.service;
  const found = isShown() && await get("/api/jobs").catch(() => null);
  if (!isShown()) return showReport();
  if (mine !== looks) return;
  if (found) {
    jobs = toldApart(found.filter(({ kind }) => kind === "convert"));
    show();
  }
  if (!found || jobs.some(isActive)) timer = setTimeout(look, POLL_MS);
}

async function withFormats(job, formats) {
  const ordered = await post(`/api/jobs/${job.id}/outputs`, { formats });
  look();
  return ordered;
}

// Its row shows the progress, and can cancel it.
async function outputFor(job, format) {
  const key = `${job.id} ${format}`;
  if (awaited.has(key)) return;
  awaited.add(key);
  try {
    return await written(await withFormats(job, [format]), format);
  } finally {
    awaited.delete(key);
    look();
  }
}

offerRobots(byId("convert-robot"), byId("convert-robots"));
offerLibraries(byId("convert-library"), "", NONE);
offerFormats(byId("result-format"), ".joints.csv");
offerCalibrations(calibrations, byId("convert-add-calibration"));
unfolds(byId("convert-more"));
on("task", look);
on("catalog", look);
on("changed", (kind) => kind === "job" && look());
on("restored", ({ route, id }) => {
  if (route !== "jobs") return;
  chosenId = id;
  look();
});
addEventListener("beforeunload", (event) => unsent && event.preventDefault());
takeDrops(byId("converter"), byId("drop"), convertFiles);
byId("choose-takes").onclick = async () => convertFiles(await chooseFiles({ multiple: true }));
byId("result-format").onchange = show;
byId("make-report").onclick = showingErrors(() => outputFor(chosenJob(), REPORT));
byId("download-result").onclick = showingErrors(async () => {
  const output = await outputFor(chosenJob(), chosenFormat());
  if (output) download(output.url);
});
byId("edit-result").onclick = showingErrors(async () => {
  const job = chosenJob();
  const { id } = await post(`/api/jobs/${job.id}/score`);
  emit("edit", { score: id, robot: job.robot });
  location.hash = "score";
});
