// A canvas that shows one actor, which the viewer can turn with the pointer or the arrow keys.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const sum = (...terms) => [0, 1, 2].map((axis) => terms.reduce((total, [k, v]) => total + k * v[axis], 0));
const unit = (v) => sum([1 / Math.hypot(...v), v]);

// The canvas's 2D context, with as many pixels as the screen gives it.
function fitted(canvas) {
  const scale = Math.min(devicePixelRatio, 2);
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.max(1, Math.round(size * scale)));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  return Object.assign(canvas.getContext("2d"), { lineCap: "round", lineJoin: "round" });
}

class Stage {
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

  draw() {
    const context = fitted(this.canvas), painter = Painter.shared();
    if (!painter) {
      Object.assign(context, { font: "16px sans-serif", textAlign: "center" });
      context.clearRect(0, 0, this.canvas.width, this.canvas.height);
      return context.fillText("The 3D view needs WebGL 2.", this.canvas.width / 2, this.canvas.height / 2);
    }
    const view = this.view();
    painter.paint(context, this.actor, this.scene.poses, view);
    for (const trail of this.scene.trails ?? []) this.trace(context, view, trail);
  }

  view() {
    const { centre, heading, span } = this.scene, { azimuth, elevation, zoom } = this.orbit;
    const aspect = this.canvas.width / this.canvas.height, focal = 3.4, z = [0, 0, 1];
    const back = [Math.cos(heading + azimuth), Math.sin(heading + azimuth), 0], right = [-back[1], back[0], 0];
    const forward = sum([-Math.cos(elevation), back], [-Math.sin(elevation), z]);
    const distance = (span / 2) * focal / Math.min(1, aspect / 0.8) / zoom;
    return {
      centre, right, forward,
      eye: sum([1, centre], [-distance, forward]),
      up: sum([-Math.sin(elevation), back], [Math.cos(elevation), z]),
      sun: unit(sum([0.62, back], [-0.45, right], [1, z])),
      fill: unit(sum([1, back], [0.6, right], [0.1, z])),
      zoom: [focal / aspect, focal],
    };
  }

  trace(context, view, { colour, points }) {
    const { width, height } = this.canvas;
    context.beginPath();
    for (let at = 0; at < points.length; at += 3) {
      const ray = sum([1, points.subarray(at, at + 3)], [-1, view.eye]), depth = dot(ray, view.forward);
      context.lineTo(
        (1 + (dot(ray, view.right) / depth) * view.zoom[0]) * width / 2,
        (1 - (dot(ray, view.up) / depth) * view.zoom[1]) * height / 2);
    }
    Object.assign(context, { strokeStyle: colour, lineWidth: height / 220 }).stroke();
  }
}

// An actor's poses over time, from `clip_facts` in actors.py.
class Clip {
  constructor({ steps, unit, seen, fps }) {
    Object.assign(this, { seen, fps, width: steps.length / seen.length, values: new Float32Array(steps.length) });
    for (let column = 0; column < this.width; column++) {
      for (let frame = 0, total = 0; frame < seen.length; frame++) {
        total += steps[column * seen.length + frame];
        this.values[frame * this.width + column] = total * unit;
      }
    }
  }

  at(seconds) {
    const frame = clamp(Math.round(seconds * this.fps), 0, this.seen.length - 1);
    const poses = this.values.subarray(frame * this.width, (frame + 1) * this.width);
    return { frame, poses: this.seen[frame] ? poses : null };
  }
}
