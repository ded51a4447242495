// The socket. It says when the connection is gone, and brings it back.

import { linkTo } from "api";
import { byId, setText } from "dom";
import { emit } from "events";
import { recall, remember } from "memory";
import { unpack } from "packet";

const RETRY_MS = 1500;
const HEARTBEAT_MS = 2000; // the server's
const MOST_MISSED = 4;
const PROBE_TIMEOUT_MS = 10000;
const ENDING = 1012;
const DROPPED = "The connection dropped. Check the network, and that kinemime is running. This page keeps trying.";
const randomName = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
// The server keeps this tab's stop under this name, through reconnects and reloads.
export const client = recall("client") ?? remember("client", randomName());
// By this, a new socket replaces one that the server still thinks alive. It is not kept, since a duplicated tab would share it.
const key = randomName();
let socket;
let mode;
let isUp = false;
let missed = 0; // heartbeats since the last message

export function showLink(text, state = "") {
  setText(byId("link"), text);
  byId("link").className = `swatch ${state}`;
}

function showOutage(sentence) {
  setText(byId("outage"), sentence);
  byId("outage").hidden = !sentence;
  document.body.classList.toggle("lost", !!sentence);
}

// Whether it could be sent.
export function send(message) {
  const canSend = isUp && socket.readyState === WebSocket.OPEN;
  if (canSend) socket.send(message instanceof Uint8Array ? message : JSON.stringify(message));
  return canSend;
}

export function connect() {
  socket = new WebSocket(new URL(linkTo("/socket", { client, key }), location.href.replace(/^http/, "ws")));
  missed = 0;
  socket.binaryType = "arraybuffer";
  socket.onclose = lose;
  socket.onmessage = ({ data }) => {
    const message = typeof data === "string" ? JSON.parse(data) : unpack(data);
    missed = 0;
    if (message.type === "hello") {
      [mode, isUp] = [message.mode, true];
      showLink("Connected", "on");
      showOutage("");
      emit("up"); // before any stream is taken up again
    }
    emit(message.type, message);
  };
}

async function lose({ code, reason }) {
  const wasUp = isUp;
  const isOver = mode === "live" && code === ENDING;
  socket.onclose = socket.onmessage = null;
  socket.close();
  isUp = false;
  showLink(isOver ? "Ended" : "No connection", "off");
  if (wasUp) emit("down");
  if (isOver) return showOutage("The run has ended. The next one prints a new link.");
  // A browser does not say why a socket was refused, but a plain request tells.
  const isUnauthorized = !wasUp && (await probe()) === 401;
  showOutage(isUnauthorized ? "This link is no longer valid. Open the one that kinemime printed." : code !== ENDING && reason || DROPPED);
  setTimeout(connect, RETRY_MS);
}

// The status of a small request, or null if it gets no answer.
function probe() {
  const options = { cache: "no-store", signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) };
  return fetch(linkTo("/api/control"), options).then(({ status }) => status, () => null);
}

// When a network goes silent, a socket can take minutes to notice, and so can one that is connecting. Silence is
// counted in checks and not by the clock, so that a page that was itself stalled does not blame the network.
setInterval(() => socket?.onclose && ++missed > MOST_MISSED && lose({}), HEARTBEAT_MS);
