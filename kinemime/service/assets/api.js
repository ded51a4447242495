// The REST routes.

import { make } from "dom";
import { UserError } from "notice";
import { unpack } from "packet";

const token = new URLSearchParams(location.search).get("token") ?? "";

// Links, frames and sockets cannot send a header, so they carry the token.
export const linkTo = (path, more) => `${path}?${new URLSearchParams({ token, ...more })}`;

// A body is JSON, a file or a form. The answer is JSON, a packet or nothing. A UserError has the answer's `status`.
export async function call(method, path, body) {
  const isForm = body instanceof FormData;
  const headers = { Authorization: `Bearer ${token}` };
  if (body && !isForm) headers["Content-Type"] = "application/json";
  let answer, bytes;
  try {
    answer = await fetch(path, { method, headers, body: isForm || body instanceof Blob ? body : JSON.stringify(body), keepalive: !body });
    bytes = await answer.arrayBuffer();
  } catch {
    throw new UserError("kinemime cannot be reached. Try again when the connection is back.");
  }
  const isJson = answer.headers.get("Content-Type")?.includes("json");
  const text = () => new TextDecoder().decode(bytes);
  if (answer.ok) return bytes.byteLength ? (isJson ? JSON.parse(text()) : unpack(bytes)) : null;
  throw Object.assign(new UserError(isJson ? JSON.parse(text()).detail : text()), { status: answer.status });
}

export const get = (path) => call("GET", path);
export const post = (path, body) => call("POST", path, body);

export function postFiles(path, field, files) {
  const form = new FormData();
  files.forEach((file) => form.append(field, file));
  return post(path, form);
}

export function download(path) {
  make("a", { href: linkTo(path), download: "" }).click();
}
