// The live page. It asks for a frame only when it has drawn the last, so a slow browser skips frames and never lags.

const HISTORY_SECONDS = 10;
const RETRY_MS = 1500, SLOW_MS = 60, LONGEST_REST_MS = 500;

const byId = (id) => document.getElementById(id);
const lanes = [...document.querySelectorAll(".lane")].map((row) => ({
  name: row.dataset.lane, canvas: row.querySelector("canvas"), caption: row.querySelector(".swatch"), spans: [],
}));
const orbit = Stage.orbit();
let stage, framings, legsSeenAt;

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function showNotes(notes) {
  if (byId("notes").textContent === notes.join("")) return;
  byId("notes").replaceChildren(...notes.map((textContent) => Object.assign(document.createElement("p"), { textContent })));
}

function showLane(lane, cue, now) {
  const last = lane.spans.at(-1), before = lane.time ?? now;
  if (cue && last?.key === cue.key && last.end === before) last.end = now;
  else if (cue) lane.spans.push({ ...cue, start: before, end: now });
  lane.spans = lane.spans.filter(({ end }) => now - HISTORY_SECONDS < end && end <= now);
  lane.time = now;

  setText(lane.caption, cue?.caption ?? "idle");
  lane.caption.style.setProperty("--colour", cue?.colour ?? "");
  const context = fitted(lane.canvas), { width, height } = lane.canvas, scale = width / HISTORY_SECONDS;
  context.clearRect(0, 0, width, height);
  for (const { start, end, colour } of lane.spans) {
    context.beginPath();
    context.roundRect(width - (now - start) * scale, 0, Math.max((end - start) * scale - 1.5, 1), height, height / 6);
    Object.assign(context, { fillStyle: colour }).fill();
  }
}

// The camera trails a robot that travels, and comes closer while the performer's legs are out of the picture.
function showRobot({ time, points, poses, centre: [x, y] }) {
  if (points.left_knee || points.right_knee) legsSeenAt = time;
  const { level, span } = time - legsSeenAt < 2 ? framings.whole : framings.close, before = stage.scene;
  const share = 1 - Math.exp(-2.5 * clamp(time - (before.time ?? -Infinity), 0, 9));
  const centre = sum([1 - share, before.centre], [share, [x, y, level]]);
  stage.show({ time, poses, centre, heading: 0, span: before.span + share * (span - before.span) });
}

async function showStatus(status) {
  const picture = status.picture && await createImageBitmap(new Blob([status.picture], { type: "image/jpeg" }));
  if (picture) byId("seen").parentNode.style.setProperty("--aspect", picture.width / picture.height);
  drawSeen(byId("seen"), picture, status.points);
  picture?.close();
  showRobot(status);

  lanes.forEach((lane) => showLane(lane, status.cues[lane.name], status.time));
  setText(byId("fps"), status.fps ? status.fps.toFixed(0) : "–");
  setText(byId("delay"), status.delay === null ? "–" : (status.delay * 1000).toFixed(0));
  byId("gesture").hidden = status.gesture === null;
  setText(byId("gesture").firstChild, status.gesture ?? "");
  setText(byId("gesture").lastChild, `${Math.round(status.confidence * 100)}% sure`);
  byId("nudges").hidden = !status.can_nudge;
  showNotes(status.notes);
}

function showLink(state, text, notes) {
  document.body.className = state;
  setText(byId("link"), text);
  if (notes) showNotes(notes);
}

function connect() {
  const address = new URL(`socket${location.search}`, location.href.replace(/^http/, "ws"));
  const socket = Object.assign(new WebSocket(address), { binaryType: "arraybuffer" });
  socket.onmessage = async ({ data }) => {
    const message = unpack(data), arrived = performance.now();
    if (message.actor) {
      framings = message;
      stage ??= new Stage(byId("robot"), message.actor, orbit);
      stage.show({ poses: message.poses, centre: [0, 0, message.whole.level], heading: 0, span: message.whole.span });
      showLink("", "Starting", ["Waiting for the first frame."]);
    } else {
      await showStatus(message);
      if (socket.readyState === WebSocket.OPEN) showLink("running", "Live");
    }
    await new Promise(requestAnimationFrame);
    // A browser with no GPU would take the cores that the tracker needs, so it rests for longer than it works.
    const took = performance.now() - arrived;
    if (took > SLOW_MS) await new Promise((resume) => setTimeout(resume, Math.min(2 * took, LONGEST_REST_MS)));
    if (socket.readyState === WebSocket.OPEN) socket.send("next");
  };
  for (const button of byId("nudges").children) {
    button.onclick = () => {
      const pressed = button.getAttribute("aria-pressed");
      socket.send(pressed === "true" ? "level" : button.value);
      if (pressed) button.setAttribute("aria-pressed", pressed === "false");
    };
  }
  socket.onclose = ({ code, reason }) => {
    if (code === 1012) return showLink("ended", "Ended", ["The run has ended. The next one prints a new link."]);
    showLink("ended", "No connection", [reason || "The connection dropped. Trying again; if kinemime has stopped, start it and open its new link."]);
    setTimeout(connect, RETRY_MS);
  };
}

connect();
