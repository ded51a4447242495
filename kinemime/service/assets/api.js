// The REST routes.

import { make, pathOf } from "dom";
import { UserError, retract } from "notice";
import { unpack } from "packet";

const token = new URLSearchParams(location.search).get("token") ?? "";

// Links, frames and sockets cannot send a header, so they carry the token.
export const linkTo = (path, more) => `${path}?${new URLSearchParams({ token, ...more })}`;

// A body is JSON, a file or a form. Gives the answer's `headers` and `bytes`. A UserError has the answer's `status`.
export async function request(method, path, body) {
  const isForm = body instanceof FormData;
  const headers = { Authorization: `Bearer ${token}` };
  if (body && !isForm) headers["Content-Type"] = "application/json";
  let answer, bytes;
  try {
    answer = await fetch(path, { method, headers, body: isForm || body instanceof Blob ? body : JSON.stringify(body), keepalive: method !== "GET" && !body });
    bytes = await answer.arrayBuffer();
  } catch {
    throw new UserError("kinemime cannot be reached. Try again when the connection is back.", { cause: "connection" });
  }
  retract("connection");
  const { headers: answered, ok, status } = answer;
  if (ok) return { headers: answered, bytes };
  throw Object.assign(new UserError(isJson(answered) ? JSON.parse(textOf(bytes)).detail : textOf(bytes)), { status });
}

const isJson = (headers) => headers.get("Content-Type")?.includes("json");
export const textOf = (bytes) => new TextDecoder().decode(bytes);

// The answer is JSON, a packet or nothing.
export async function call(method, path, body) {
  const { headers, bytes } = await request(method, path, body);
  return bytes.byteLength ? (isJson(headers) ? JSON.parse(textOf(bytes)) : unpack(bytes)) : null;
}

export const get = (path) => call("GET", path);
export const post = (path, body) => call("POST", path, body);

export function postFiles(path, field, files) {
  const form = new FormData();
  files.forEach((file) => form.append(field, file, pathOf(file)));
  return post(path, form);
}

export function download(path) {
  make("a", { href: linkTo(path), download: "" }).click();
}
