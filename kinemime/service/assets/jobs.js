// What Convert and Score both do with jobs.

import { get } from "api";
import { pause } from "dom";
import { UserError } from "notice";

export const POLL_MS = 700;
export const VERDICTS = { clean: "Clean", look: "To look at", unsafe: "Unsafe" };

export const isActive = ({ state }) => state === "queued" || state === "running";
export const outputOf = (job, format) => job.outputs.find((output) => output.format === format);

export function progressOf({ state, progress }) {
  if (!progress) return state === "queued" ? "Waiting its turn" : "Starting";
  return progress.total ? `${progress.stage}, ${Math.round((100 * progress.done) / progress.total)}%` : progress.stage;
}

// The job's output of this format, once it is written, or nothing if it was cancelled or removed.
export async function written(job, format, onProgress = () => {}) {
  while (job && isActive(job) && !outputOf(job, format)) {
    onProgress(job);
    await pause(POLL_MS);
    job = await get(`/api/jobs/${job.id}`).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  }
  if (job?.error && !outputOf(job, format)) throw new UserError(job.error);
  return job && outputOf(job, format);
}
