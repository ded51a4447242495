// Draws a mesh on a floor with WebGL, lit as the videos are. Browsers allow few contexts, so all stages share one.

const SHADOW_SIZE = 1024;

const COMMON = `#version 300 es
precision highp float;
uniform vec3 eye, right, up, forward, sun, fill, centre;
uniform vec2 zoom;
uniform float stature;
// Where the sun's ray through a point lands on the floor, and how low the point is: each from -1 to 1.
vec3 fromSun(vec3 p) {
  vec2 landing = p.xy - centre.xy - sun.xy / sun.z * (p.z - centre.z);
  return vec3(landing / (1.3 * stature), 0.9 - p.z / (2.5 * stature));
}`;

const SHADOWS = `
uniform highp sampler2DShadow shadows;
float sunlit(vec3 p, float blur) {
  vec3 at = fromSun(p) * 0.5 + 0.5;
  if (max(abs(at.x - 0.5), abs(at.y - 0.5)) > 0.5) return 1.0;
  float total = 0.0;
  for (int i = 0; i < 8; i++) {
    vec2 offset = vec2(cos(2.4 * float(i)), sin(2.4 * float(i))) * sqrt((float(i) + 0.5) / 8.0);
    total += textureLod(shadows, at + vec3(offset * blur, 0.0), 0.0);
  }
  return total / 8.0;
}`;

const BODY_VERTEX = `${COMMON}
layout(location = 0) in vec3 vertex;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec4 paint;
layout(location = 3) in float bone;
uniform highp sampler2D poses;
uniform float reach, forShadows;
out vec3 point, direction;
out vec4 surface;
void main() {
  int b = int(bone);
  mat3x4 pose = mat3x4(texelFetch(poses, ivec2(0, b), 0), texelFetch(poses, ivec2(1, b), 0), texelFetch(poses, ivec2(2, b), 0));
  point = vec4(vertex * reach, 1.0) * pose;
  direction = vec4(normal, 0.0) * pose;
  surface = paint;
  vec3 seen = (point - eye) * mat3(right, up, forward);
  gl_Position = forShadows > 0.0 ? vec4(fromSun(point), 1.0) : vec4(seen.xy * zoom, seen.z - 0.2 * stature, seen.z);
}`;

const BODY_FRAGMENT = `${COMMON}${SHADOWS}
in vec3 point, direction;
in vec4 surface;
out vec4 colour;
void main() {
  vec3 normal = normalize(direction), toEye = normalize(eye - point);
  float lit = sunlit(point + normal * 0.012 * stature + sun * 0.006 * stature, 0.003);
  float edge = 1.0 - clamp(dot(normal, toEye), 0.0, 1.0);
  float warm = 0.56 * max(dot(normal, sun), 0.0) * lit + 0.26 * max(dot(normal, fill), 0.0);
  float cool = 0.30 + 0.13 * normal.z + 0.10 * (1.0 - edge);
  float white = surface.a * (0.45 * pow(max(dot(reflect(-sun, normal), toEye), 0.0), 16.0) * lit + 0.2 * edge * edge * edge);
  colour = vec4(sqrt(surface.rgb * surface.rgb * (warm * vec3(1.04, 1, 0.94) + cool * vec3(0.96, 1, 1.08)) + white), 1);
}`;

const FLOOR_VERTEX = `${COMMON}
out vec3 ray;
void main() {
  vec2 corner = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4.0 - 1.0;
  ray = forward + right * corner.x / zoom.x + up * corner.y / zoom.y;
  gl_Position = vec4(corner, 1, 1);
}`;

const FLOOR_FRAGMENT = `${COMMON}${SHADOWS}
uniform vec3 ground, lines, horizon, zenith;
uniform float floorPitch;
in vec3 ray;
out vec4 colour;
void main() {
  vec3 normal = vec3(sin(floorPitch), 0, cos(floorPitch));
  float depth = -dot(eye, normal) / min(dot(ray, normal), -1e-3);
  vec3 point = eye + ray * depth;
  vec2 tiles = point.xy / 0.5, width = fwidth(tiles) + 0.008;
  vec2 line = clamp((width - abs(tiles - round(tiles))) * min(0.016 / width, 1.0) / width, 0.0, 1.0);
  vec3 tile = mix(ground, lines, max(line.x, line.y)) * (1.0 - (1.0 - sunlit(point, 0.006)) * vec3(0.26, 0.24, 0.21));
  float far = depth / (distance(eye, centre) + 2.5 * stature);
  colour = vec4(mix(mix(horizon, zenith, clamp(4.0 * ray.z + 0.4, 0.0, 1.0)), tile, exp(-far * far * far * far)), 1);
}`;

export class Painter {
  constructor(gl) {
    this.gl = gl;
    this.body = this.link(BODY_VERTEX, BODY_FRAGMENT);
    this.outline = this.link(BODY_VERTEX, `${COMMON}\nvoid main() {}`);
    this.floor = this.link(FLOOR_VERTEX, FLOOR_FRAGMENT);
    this.meshes = new WeakMap();

    const depth = this.texture(1, gl.LINEAR);
    gl.texStorage2D(gl.TEXTURE_2D, 1, gl.DEPTH_COMPONENT16, SHADOW_SIZE, SHADOW_SIZE);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_COMPARE_MODE, gl.COMPARE_REF_TO_TEXTURE);
    this.shadowMap = gl.createFramebuffer();
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.shadowMap);
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.DEPTH_ATTACHMENT, gl.TEXTURE_2D, depth, 0);
    this.texture(0, gl.NEAREST);
    gl.enable(gl.DEPTH_TEST);
    gl.enable(gl.CULL_FACE);
    gl.depthFunc(gl.LEQUAL);
  }

  // Null in a browser without WebGL 2.
  static shared() {
    if (Painter.one === undefined || Painter.one?.gl.isContextLost()) {
      const gl = document.createElement("canvas").getContext("webgl2", { alpha: false, preserveDrawingBuffer: true });
      Painter.one = gl && new Painter(gl);
    }
    return Painter.one;
  }

  link(vertex, fragment) {
    const gl = this.gl;
    const program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, vertex], [gl.FRAGMENT_SHADER, fragment]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
    gl.useProgram(program);
    gl.uniform1i(gl.getUniformLocation(program, "shadows"), 1);
    return program;
  }

  texture(unit, filter) {
    const gl = this.gl;
    const texture = gl.createTexture();
    gl.activeTexture(gl.TEXTURE0 + unit);
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, filter);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, filter);
    return texture;
  }

  upload(actor) {
    const gl = this.gl;
    const mesh = gl.createVertexArray();
    gl.bindVertexArray(mesh);
    const columns = [
      [actor.vertices, 3, gl.SHORT, true], [actor.normals, 3, gl.BYTE, true],
      [actor.paint, 4, gl.UNSIGNED_BYTE, true], [actor.bones, 1, gl.UNSIGNED_SHORT, false],
    ];
    columns.forEach(([values, size, type, normalized], location) => {
      gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
      gl.bufferData(gl.ARRAY_BUFFER, values, gl.STATIC_DRAW);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, size, type, normalized, 0, 0);
    });
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, actor.triangles, gl.STATIC_DRAW);
    this.meshes.set(actor, mesh);
    return mesh;
  }

  use(program, uniforms) {
    this.gl.useProgram(program);
    for (const [name, value] of Object.entries(uniforms)) {
      const values = [value].flat();
      this.gl[`uniform${values.length}fv`](this.gl.getUniformLocation(program, name), values);
    }
  }

  // `poses` holds a 3x4 matrix for each bone, by rows, or is null for the empty floor.
  // The picture is left in the top left corner of `gl.canvas`, until the next one.
  paint({ width, height }, actor, poses, view) {
    const gl = this.gl;
    this.view = view;
    if (gl.canvas.width < width) gl.canvas.width = width;
    if (gl.canvas.height < height) gl.canvas.height = height;
    const { floor: ground, ...others } = actor.backdrop;
    const colours = Object.entries({ ground, ...others }).map(([name, rgb]) => [name, rgb.map((part) => part / 255)]);
    const uniforms = { ...view, stature: actor.stature, reach: actor.reach };
    const drawBody = (program, forShadows) => {
      if (!poses) return;
      this.use(program, { ...uniforms, forShadows });
      gl.bindVertexArray(this.meshes.get(actor) ?? this.upload(actor));
      const type = actor.triangles instanceof Uint16Array ? gl.UNSIGNED_SHORT : gl.UNSIGNED_INT;
      gl.drawElements(gl.TRIANGLES, actor.triangles.length, type, 0);
    };
    if (poses) gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA32F, 3, poses.length / 12, 0, gl.RGBA, gl.FLOAT, poses);

    gl.bindFramebuffer(gl.FRAMEBUFFER, this.shadowMap);
    gl.viewport(0, 0, SHADOW_SIZE, SHADOW_SIZE);
    gl.clear(gl.DEPTH_BUFFER_BIT);
    drawBody(this.outline, 1);

    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.viewport(0, gl.canvas.height - height, width, height);
    gl.clear(gl.DEPTH_BUFFER_BIT);
    drawBody(this.body, 0);
    gl.bindVertexArray(null);
    this.use(this.floor, { ...uniforms, ...Object.fromEntries(colours) });
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }

  // Resolves when the picture can be taken without waiting for it.
  async finished() {
    const gl = this.gl;
    const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
    gl.flush();
    do await new Promise((resume) => setTimeout(resume, 2));
    while (gl.getSyncParameter(fence, gl.SYNC_STATUS) === gl.UNSIGNALED);
    gl.deleteSync(fence);
  }
}
