// The browser's own camera, sent as JPEG frames. At most two are on their way, so a slow link skips frames and never lags.

import { make } from "dom";
import { send } from "link";
import { UserError } from "notice";

const LONGEST_SIDE = 800;
const QUALITY = 0.8;
const MOST_IN_FLIGHT = 2;
const LOST_SECONDS = 1;
const NO_CAMERA = "No camera was found. Plug one in and try again, or choose a video.";
const REFUSALS = {
  NotAllowedError: "The camera was refused. Allow it with the camera icon beside the address, or in the browser's site settings, and try again.",
  NotFoundError: NO_CAMERA,
  OverconstrainedError: NO_CAMERA,
  NotReadableError: "Another program is using the camera. Close it and try again.",
};

const video = make("video", { muted: true, playsInline: true });
const context = make("canvas").getContext("2d", { willReadFrequently: true, alpha: false });

export class Camera {
  #sent = [];
  isSending = false;

  // `onLoss` is called if it is unplugged.
  static async open(deviceId, onLoss) {
    if (!navigator.mediaDevices) {
      throw new UserError("Browsers give a camera only to localhost or HTTPS. Open the https:// link that kinemime printed, or choose a video.");
    }
    const which = deviceId ? { deviceId: { exact: deviceId } } : { facingMode: "user" };
    const stream = await navigator.mediaDevices.getUserMedia({ video: { ...which, width: 1280, height: 720, frameRate: 30 } })
      .catch(({ name, message }) => {
        throw new UserError(REFUSALS[name] ?? `The camera did not start (${message}). Try again, or choose a video.`);
      });
    stream.getVideoTracks()[0].onended = onLoss;
    return new Camera(stream);
  }

  // Browsers name them only once one has been allowed.
  static async devices() {
    const devices = (await navigator.mediaDevices?.enumerateDevices()) ?? [];
    return devices.filter(({ kind, label }) => kind === "videoinput" && label);
  }

  constructor(stream) {
    this.stream = stream;
  }

  start() {
    video.srcObject = this.stream;
    // Closing it at once interrupts this, which is no fault.
    video.play().catch(() => {});
    const next = () => {
      this.callback = video.requestVideoFrameCallback(next);
      if (this.isSending) this.#sendFrame();
    };
    this.callback = video.requestVideoFrameCallback(next);
  }

  close() {
    video.cancelVideoFrameCallback(this.callback ?? 0);
    this.stream.getTracks().forEach((track) => track.stop());
  }

  // The very picture that a status describes, so that the skeleton lies on it.
  takePicture(time) {
    const picture = this.#sent.findLast((frame) => frame.time <= time)?.picture;
    this.#sent = this.#sent.filter((frame) => frame.time > time);
    return picture;
  }

  #sendFrame() {
    const time = Math.round(performance.now()) / 1000;
    if (this.#sent.filter((frame) => time - frame.time < LOST_SECONDS).length >= MOST_IN_FLIGHT) return;
    const scale = Math.min(1, LONGEST_SIDE / Math.max(video.videoWidth, video.videoHeight));
    const { canvas } = context;
    const [width, height] = [video.videoWidth, video.videoHeight].map((side) => Math.round(side * scale));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.drawImage(video, 0, 0, width, height);
    // toBlob waits for the page to be idle, and a page that draws a robot may never be.
    const text = atob(canvas.toDataURL("image/jpeg", QUALITY).split(",")[1]);
    const picture = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
    if (send({ type: "frame", time }) && send(picture)) this.#sent = [...this.#sent.slice(-8), { time, picture }];
  }
}
