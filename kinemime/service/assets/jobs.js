// What Convert and Score both do with jobs.

import { download, get } from "api";
import { pause } from "dom";
import { UserError } from "notice";

export const POLL_MS = 700;

export const isActive = ({ state }) => state === "queued" || state === "running";
export const outputOf = (job, format) => job.outputs.find((output) => output.format === format);

export function progressOf({ state, progress }) {
  if (!progress) return state === "queued" ? "Waiting its turn" : "Starting";
  return progress.total ? `${progress.stage}, ${Math.round((100 * progress.done) / progress.total)}%` : progress.stage;
}

// Downloads the format of the job that `order` gives, once it is written. Meanwhile `button` says so.
export async function downloadFrom(button, format, order) {
  if (button.ariaDisabled) return;
  const label = button.textContent;
  Object.assign(button, { ariaDisabled: "true", textContent: "Writing…" });
  try {
    let job = await order();
    while (isActive(job) && !outputOf(job, format)) {
      button.textContent = `${progressOf(job)}…`;
      await pause(POLL_MS);
      job = await get(`/api/jobs/${job.id}`);
    }
    if (!outputOf(job, format)) throw new UserError(job.error ?? "Writing it was cancelled.");
    download(outputOf(job, format).url);
  } finally {
    Object.assign(button, { ariaDisabled: null, textContent: label });
  }
}
