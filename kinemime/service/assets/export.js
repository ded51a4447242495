// Downloads the score that is on the screen, in any format. It leaves nothing on the service.

import { call, post, postFiles, request } from "api";
import { byId, safeName, saveFile, setText } from "dom";
import { progressOf, written } from "jobs";
import { messageOf } from "notice";

export const SCORE = ".score.json";
let job;

// If this fails, the service drops the job when it restarts.
function cancelExport() {
  if (job) call("DELETE", `/api/jobs/${job.id}`).catch(messageOf);
  job = null;
}

// `text` is the score's file.
export async function exportScore(text, name, format, robot) {
  const button = byId("download-score");
  if (format === SCORE) return saveFile(new Blob([text]), name + SCORE);
  if (button.ariaDisabled) return;
  Object.assign(button, { ariaDisabled: "true", textContent: "Writing…" });
  try {
    const upload = await postFiles("/api/uploads", "files", [new File([text], safeName(name) + SCORE)]);
    try {
      job = await post("/api/jobs", { kind: "export", upload: upload.id, formats: [format], robot });
    } finally {
      await call("DELETE", `/api/uploads/${upload.id}`);
    }
    byId("cancel-export").hidden = false;
    const output = await written(job, format, (now) => setText(button, `${progressOf(now)}…`));
    if (output && job) saveFile(new Blob([(await request("GET", output.url)).bytes]), output.name);
  } finally {
    cancelExport();
    byId("cancel-export").hidden = true;
    Object.assign(button, { ariaDisabled: null, textContent: "Download" });
  }
}

byId("cancel-export").onclick = cancelExport;
addEventListener("pagehide", cancelExport);
