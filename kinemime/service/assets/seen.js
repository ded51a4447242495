// What the tracker sees: the camera's picture, and the skeleton over it.

import { fitted } from "stage";

const SIDE_COLOURS = { left: "#ffb020", right: "#35d0ff" };
const LIMB_BONES = [
  ["shoulder", "elbow"], ["elbow", "wrist"], ["wrist", "hand"], ["hip", "knee"], ["knee", "ankle"], ["ankle", "foot"],
];
const SKELETON = [
  ...[["left_shoulder", "right_shoulder"], ["left_hip", "right_hip"], ["left_shoulder", "left_hip"],
    ["right_shoulder", "right_hip"]].map((ends) => ({ ends, colour: "#ffffffcc" })),
  ...Object.entries(SIDE_COLOURS).flatMap(([side, colour]) =>
    LIMB_BONES.map((bone) => ({ ends: bone.map((joint) => `${side}_${joint}`), colour }))),
];

// `points` has the seen joints by name, as fractions of the picture, or of a square where there is no picture.
export function drawSeen(canvas, picture, points, isMirror = false) {
  const context = fitted(canvas);
  const aspect = picture ? picture.width / picture.height : 1;
  const height = Math.min(canvas.height, canvas.width / aspect);
  const width = height * aspect;
  const left = (canvas.width - width) / 2;
  const top = (canvas.height - height) / 2;
  const size = Math.min(width, height) / 130;
  const place = (joint) => [left + points[joint][0] * width, top + points[joint][1] * height];
  const disc = (joint, radius, fillStyle) => {
    context.beginPath();
    context.arc(...place(joint), radius * size, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle }).fill();
  };
  context.setTransform(isMirror ? -1 : 1, 0, 0, 1, isMirror ? canvas.width : 0, 0);
  context.clearRect(0, 0, canvas.width, canvas.height);
  if (picture) context.drawImage(picture, left, top, width, height);
  else if (points.head) disc("head", 5, "#ffffffcc");

  const bones = SKELETON.filter(({ ends }) => ends.every((joint) => points[joint]));
  for (const { ends, colour } of bones) {
    context.beginPath();
    ends.forEach((joint) => context.lineTo(...place(joint)));
    Object.assign(context, { strokeStyle: "#141a2655", lineWidth: 1.6 * size }).stroke();
    Object.assign(context, { strokeStyle: colour, lineWidth: size }).stroke();
  }
  for (const joint of new Set(bones.flatMap(({ ends }) => ends))) {
    disc(joint, 1.3, SIDE_COLOURS[joint.split("_")[0]]);
    disc(joint, 0.7, "#fff");
  }
}
