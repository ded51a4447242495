// A canvas that shows one actor, which the viewer can turn with the pointer or the arrow keys.

import { clamp, dot, sum, unit } from "numbers";
import { Painter } from "painter";

// The canvas's 2D context, with as many pixels as the screen gives it.
export function fitted(canvas) {
  const scale = Math.min(devicePixelRatio, 2);
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.max(1, Math.round(size * scale)));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  return Object.assign(canvas.getContext("2d"), { lineCap: "round", lineJoin: "round" });
}

export class Stage {
  // Stages that share an `orbit` turn together.
  constructor(canvas, actor, orbit = Stage.orbit()) {
    Object.assign(this, { canvas, actor, orbit, scene: { poses: null, centre: [0, 0, 1], heading: 0, span: 2 } });
    orbit.stages.push(this);
    const turn = (across, down, closer = 0) => {
      orbit.azimuth -= across;
      orbit.elevation = clamp(orbit.elevation + down, -0.05, 1.4);
      orbit.zoom = clamp(orbit.zoom * Math.exp(closer), 0.5, 3);
      orbit.stages.forEach((stage) => stage.draw());
    };
    const keys = {
      ArrowLeft: [-0.15, 0], ArrowRight: [0.15, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1],
      "+": [0, 0, 0.15], "-": [0, 0, -0.15],
    };
    canvas.tabIndex = 0;
    canvas.title = "Drag or use the arrow keys to turn; + and - zoom";
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (event) => event.buttons && turn(event.movementX / 120, event.movementY / 200);
    canvas.onkeydown = (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      turn(...keys[event.key]);
    };
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  static orbit(azimuth = 0.3) {
    return { azimuth, elevation: 0.12, zoom: 1, stages: [] };
  }

  // The camera looks at `centre` from `heading`, and sees `span` metres from top to bottom.
  // `trails` are lines through the world, each with a colour and a flat array of points.
  show(scene) {
    this.scene = scene;
    this.draw();
  }

  // As `show`, but leaves the page free for other work while a machine with no GPU draws.
  async showSoon(scene) {
    const painter = Painter.shared();
    if (!painter || !this.canvas.clientWidth) return this.show(scene);
    this.scene = scene;
    const context = fitted(this.canvas);
    const view = this.view();
    painter.paint(this.canvas, this.actor, scene.poses, view);
    await painter.finished();
    painter.view === view ? this.take(context, painter) : this.draw();
  }

  draw() {
    if (!this.actor || !this.canvas.clientWidth) return;
    const context = fitted(this.canvas);
    const painter = Painter.shared();
    if (!painter) {
      Object.assign(context, { font: "16px sans-serif", textAlign: "center" });
      context.clearRect(0, 0, this.canvas.width, this.canvas.height);
      return context.fillText("The 3D view needs WebGL 2.", this.canvas.width / 2, this.canvas.height / 2);
    }
    painter.paint(this.canvas, this.actor, this.scene.poses, this.view());
    this.take(context, painter);
  }

  take(context, { gl, view }) {
    context.drawImage(gl.canvas, 0, 0);
    for (const trail of this.scene.trails ?? []) this.trace(context, view, trail);
    this.onDraw?.();
  }

  view() {
    const { centre, heading, span, floorPitch = 0 } = this.scene;
    const { azimuth, elevation, zoom } = this.orbit;
    const aspect = this.canvas.width / this.canvas.height;
    const focal = 3.4;
    const z = [0, 0, 1];
    const back = [Math.cos(heading + azimuth), Math.sin(heading + azimuth), 0];
    const right = [-back[1], back[0], 0];
    const forward = sum([-Math.cos(elevation), back], [-Math.sin(elevation), z]);
    const distance = (span / 2) * focal / Math.min(1, aspect / 0.8) / zoom;
    return {
      centre, right, forward, floorPitch,
      eye: sum([1, centre], [-distance, forward]),
      up: sum([-Math.sin(elevation), back], [Math.cos(elevation), z]),
      sun: unit(sum([0.62, back], [-0.45, right], [1, z])),
      fill: unit(sum([1, back], [0.6, right], [0.1, z])),
      zoom: [focal / aspect, focal],
    };
  }

  // Where a point of the world is drawn, in shares of the canvas from its top left, and how many metres away it is.
  project(point, view = this.view()) {
    const ray = sum([1, point], [-1, view.eye]);
    const depth = dot(ray, view.forward);
    return { x: (1 + (dot(ray, view.right) / depth) * view.zoom[0]) / 2, y: (1 - (dot(ray, view.up) / depth) * view.zoom[1]) / 2, depth };
  }

  trace(context, view, { colour, points }) {
    const { width, height } = this.canvas;
    context.beginPath();
    for (let at = 0; at < points.length; at += 3) {
      const { x, y } = this.project(points.subarray(at, at + 3), view);
      context.lineTo(x * width, y * height);
    }
    Object.assign(context, { strokeStyle: colour, lineWidth: height / 220 }).stroke();
  }
}
