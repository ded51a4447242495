"""The whole body on LAFAN1: limbs, hips' height, skating, the floor and smoothness, beside GMR.

The performer is read from the BVH file here, and the robot is posed by MuJoCo, so no code of the package comes between
the joint table and a figure.
"""

import itertools
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import kinemime
from benchmarks.commands import GMR_PYTHON, run_gmr
from benchmarks.figure import DATA, Figure
from kinemime.motion.robot_motion import RobotMotion

FPS = 30
CLIP_SECONDS = 20
# Each take's clips, by their first second. The weights were tuned on the first of each take, and on the fall at 43 s.
CLIPS = {"walk": (3, 35), "run": (3, 35), "dance": (3, 35), "fall_and_get_up": (3, 43, 83, 123)}
# The links whose frames are a shoulder, elbow, wrist, hip, knee and ankle, and then the foot's link.
ROBOTS = {
    "G1": (
        DATA / "robots/unitree_g1/g1_29dof_rev_1_0.urdf",
        "{}_shoulder_roll_link {}_elbow_link {}_wrist_pitch_link {}_hip_roll_link {}_knee_link {}_ankle_pitch_link "
        "{}_ankle_roll_link",
    ),
    "Adonis's biped": ("adonis-biped", "{}_upper_arm {}_forearm {}_hand {}_thigh {}_shin {}_foot {}_foot"),
    "TALOS": (
        DATA / "robots/talos/example-robot-data/robots/talos_data/robots/talos_reduced.urdf",
        "arm_{}_2_link arm_{}_4_link arm_{}_6_link leg_{}_3_link leg_{}_4_link leg_{}_5_link leg_{}_6_link",
    ),
}
MEASURES = ("arms, °", "legs, °", "hips' height, cm", "pops", "skating, cm/s", "sunk, cm", "hands, cm", "root jerk")
_BONES = ("Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot", "Toe")
_TRUNK_FREEDOM = np.radians(10)
_SIDES = ("left", "right")


def run() -> Iterator[Figure]:
    for name, (source, _) in ROBOTS.items():
        robot = kinemime.Robot.load(source)
        seconds = []
        for take, starts in CLIPS.items():
            for start in starts:
                began = time.process_time()
                motion = kinemime.perform(kinemime.transcribe(clip(take, start)), robot)
                seconds.append(time.process_time() - began)
                peers = np.full(len(MEASURES), np.nan)
                if GMR_PYTHON and name == "G1":
                    peers = measure(name, take, start, run_gmr(take, frames_of(start), robot.joint_names)[0])
                for what, value, peer in zip(MEASURES, measure(name, take, start, motion), peers, strict=True):
                    target = (f"GMR: {peer:.1f}", bool(value <= peer)) if np.isfinite(peer) else ()
                    if np.isfinite(value):
                        yield Figure(f"{name}, {take} from {start} s: {what}", f"{value:.1f}", *target)
                if bound := round(least_height_error(name, take, start), 1):
                    yield Figure(f"{name}, {take} from {start} s: the least that its trunk allows, cm", f"{bound}")
        yield Figure(
            f"{name}: frames a second, from a take to joints", f"{FPS * CLIP_SECONDS / np.median(seconds):,.0f}"
        )


def clip(take: str, start: float) -> kinemime.Motion:
    return _loaded(take).between(start - 0.01, start + CLIP_SECONDS - 0.01)


def frames_of(start: int) -> slice:
    return slice(FPS * start, FPS * (start + CLIP_SECONDS))


@cache
def _loaded(take: str) -> kinemime.Motion:
    return kinemime.load(DATA / f"mocap/lafan1/{take}.bvh")


def measure(robot: str, take: str, start: int, motion: RobotMotion) -> tuple[float, ...]:
    """The `MEASURES` of a robot's motion at 30 Hz. That of the hands is NaN if they never bear weight."""
    whole = _performer(take)
    person = whole[start * FPS :][: len(motion)]
    joints, corners, lowest, hands = _posed(robot, motion)

    ours, theirs = (_lines(each) for each in (joints, person))
    flat = (ours[..., 0] + 1j * ours[..., 1]) * (theirs[..., 0] - 1j * theirs[..., 1])
    turned = Rotation.from_rotvec((0, 0, np.angle(flat.sum()))).apply(theirs.reshape(-1, 3)).reshape(theirs.shape)
    degrees = np.degrees(np.arccos((ours * turned).sum(axis=-1).clip(-1, 1)))

    hips, their_hips = (each[:, :, 3, 2].mean(axis=1) for each in (joints, person))
    upright = their_hips > 0.85 * np.percentile(their_hips, 95)
    height = hips - their_hips * np.median(hips[upright] / their_hips[upright])

    toes = person[:, :, 6]
    is_low = toes[1:, :, 2] < np.median(whole[:FPS, :, 6, 2]) + 0.03  # each take opens standing
    is_planted = is_low & (np.linalg.norm(np.diff(toes[..., :2], axis=0), axis=-1) * FPS < 0.15)
    skating = np.linalg.norm(np.diff(corners[..., :2], axis=0), axis=-1).min(axis=-1) * FPS
    bearing = person[:, :, 2, 2] < 0.08
    return (
        degrees[:, :, :2].mean(),
        degrees[:, :, 2:].mean(),
        100 * np.sqrt(np.mean(height**2)),
        (np.abs(np.diff(height)) > 0.05).sum(),
        100 * skating[is_planted].mean(),
        100 * max(-lowest.min(), 0),
        100 * np.abs(hands[bearing]).mean() if bearing.any() else np.nan,
        np.sqrt(np.square(np.diff(motion.root_pos, 3, axis=0) * FPS**3).sum(axis=1).mean()),
    )


def least_height_error(robot: str, take: str, start: int) -> float:
    """A lower bound on the error of the hips' height, in cm, for any motion that keeps the trunk out of the floor.

    The limbs are left out. The waist may bend in any way, and the trunk tilt by `_TRUNK_FREEDOM` from the performer's.
    """
    person = _performer(take)[frames_of(start)]
    directions, needed, standing = _trunk_clearances(robot)
    up = _trunk_axes(person[:, :, 0], person[:, :, 3])[..., 2]
    lowest = np.where(up @ directions.T > np.cos(_TRUNK_FREEDOM), needed, np.inf).min(axis=1)
    heights = person[:, :, 3, 2].mean(axis=1)
    wanted = heights * standing / np.median(heights[heights > 0.85 * np.percentile(heights, 95)])
    return 100 * np.sqrt(np.mean((lowest - wanted).clip(0) ** 2))


@cache
def _trunk_clearances(robot: str) -> tuple[np.ndarray, np.ndarray, float]:
    """Directions of up in the trunk's axes, the least height of the hips for each, and their standing height."""
    model, surfaces = _model(robot)
    data = mujoco.MjData(model)
    shoulders, hips = ([model.body(ROBOTS[robot][1].split()[n].format(side)).id for side in _SIDES] for n in (0, 3))
    mujoco.mj_kinematics(model, data)
    floor = min(data.xpos[body, 2] + points[:, 2].min() for body, points in surfaces.items() if body)
    standing = data.xpos[hips, 2].mean() - floor
    trunk = set(range(1, model.nbody))
    for body in shoulders:
        ancestors = [body]
        ancestors += (model.body_parentid[each] for each in ancestors if each)
        trunk &= set(ancestors)
    waist = [joint for joint in range(1, model.njnt) if model.jnt_bodyid[joint] in trunk]
    directions = Rotation.random(2000, 0).apply((0, 0, 1))
    needed = np.full(len(directions), np.inf)
    for angles in itertools.product(*(np.linspace(*model.jnt_range[joint], 5) for joint in waist)):
        data.qpos[model.jnt_qposadr[waist]] = angles
        mujoco.mj_kinematics(model, data)
        points = np.vstack([data.xpos[b] + surfaces[b] @ data.xmat[b].reshape(3, 3).T for b in trunk & set(surfaces)])
        points = (points - data.xpos[hips].mean(axis=0)) @ _trunk_axes(data.xpos[shoulders], data.xpos[hips]).T
        needed = np.minimum(needed, -(directions @ points[:: 1 + len(points) // 1000].T).min(axis=1))
    return directions, needed, standing


def _trunk_axes(shoulders: np.ndarray, hips: np.ndarray) -> np.ndarray:
    """Forward, left and up as rows, from (..., sides, 3) joints."""
    up = (shoulders - hips).sum(axis=-2)
    forward = np.cross(hips[..., 0, :] - hips[..., 1, :], up)
    axes = np.stack([forward, np.cross(up, forward), up], axis=-2)
    return axes / np.linalg.norm(axes, axis=-1, keepdims=True)


def _lines(joints: np.ndarray) -> np.ndarray:
    """Unit vectors along the upper arms, forearms, thighs and shins."""
    lines = joints[:, :, [1, 2, 4, 5]] - joints[:, :, [0, 1, 3, 4]]
    return lines / np.linalg.norm(lines, axis=-1, keepdims=True)


@cache
def _performer(take: str) -> np.ndarray:
    """(frames, sides, `_BONES`, 3) in metres with z up, from a file in centimetres with y up and ZYX rotations."""
    head, body = (DATA / f"mocap/lafan1/{take}.bvh").read_text("utf-8").split("MOTION")
    columns = np.loadtxt(body.strip().splitlines()[2:])
    places = {}
    stack = [(np.zeros(3), Rotation.identity())]
    for key, *words in map(str.split, head.strip().splitlines()):
        if key in ("ROOT", "JOINT"):
            name = words[0]
        elif key == "{":
            stack.append(stack[-1])
        elif key == "}":
            stack.pop()
        elif key == "OFFSET":
            offset = np.array(words, float)
        elif key == "CHANNELS":
            own, columns = np.split(columns, [int(words[0])], axis=1)
            position, rotation = stack[-1]
            places[name] = position + rotation.apply(own[:, :3] if own.shape[1] == 6 else offset)
            stack[-1] = places[name], rotation * Rotation.from_euler("ZYX", own[:, -3:], degrees=True)
    points = np.array([[places[side.title() + bone] for bone in _BONES] for side in _SIDES])
    return points.transpose(2, 0, 1, 3)[..., [2, 0, 1]] / 100


def _posed(robot: str, motion: RobotMotion) -> tuple[np.ndarray, ...]:
    """In each frame: the limbs' joints, the soles' corners, and the height of the lowest point and of each hand's."""
    model, surfaces = _model(robot)
    data = mujoco.MjData(model)
    links = np.array([[model.body(name.format(side)).id for name in ROBOTS[robot][1].split()] for side in _SIDES])
    addresses = [model.joint(name).qposadr[0] for name in motion.joint_names]
    positions = np.empty((len(motion), model.nbody, 3))
    axes = np.empty((len(motion), model.nbody, 3, 3))
    for frame in range(len(motion)):
        data.qpos[:7] = *motion.root_pos[frame], *motion.root_wxyz[frame]
        data.qpos[addresses] = motion.joint_pos[frame]
        mujoco.mj_kinematics(model, data)
        positions[frame] = data.xpos
        axes[frame] = data.xmat.reshape(-1, 3, 3)
    lowest = np.full((len(motion), model.nbody), np.inf)
    for body, points in surfaces.items():
        lowest[:, body] = positions[:, body, 2] + (axes[:, body, 2] @ points.T).min(axis=1)

    corners = []
    hands = []
    for wrist, foot in links[:, [2, 6]]:
        sole = surfaces[foot][surfaces[foot][:, 2] < surfaces[foot][:, 2].min() + 0.003]
        own = sole[(sole[:, :2] @ np.array([[1, 1, -1, -1], [1, -1, 1, -1]])).argmax(axis=0)]
        corners.append(positions[:, foot, None] + own @ axes[:, foot].transpose(0, 2, 1))
        beyond = [wrist]
        beyond += (body for body in range(wrist, model.nbody) if model.body_parentid[body] in beyond)
        hands.append(lowest[:, beyond].min(axis=1))
    return positions[:, links[:, :6]], np.stack(corners, axis=1), lowest.min(axis=1), np.stack(hands, axis=1)


@cache
def _model(robot: str) -> tuple[mujoco.MjModel, dict[int, np.ndarray]]:
    """The URDF on a free joint, and the vertices of each body's shapes, both visual and collision."""
    source = ROBOTS[robot][0]
    path = source if isinstance(source, Path) else kinemime.Robot.load(source).urdf
    urdf = ElementTree.parse(path).getroot()
    for link in urdf.findall("link"):
        for shape in link:
            shape.attrib.pop("name", None)  # MuJoCo warns of any that repeats
        for shape in link.findall("*/geometry/mesh/../.."):
            mesh = shape.find("geometry/mesh")
            name = mesh.get("filename")
            mesh.set("filename", str(next(path.parents[1].rglob("/".join(name.split("/")[-2:])))))
            if not name.lower().endswith((".stl", ".obj")):
                link.remove(shape)
    for extension in urdf.findall("mujoco"):
        urdf.remove(extension)
    options = {"fusestatic": "false", "strippath": "false", "balanceinertia": "true", "discardvisual": "false"}
    ElementTree.SubElement(ElementTree.SubElement(urdf, "mujoco"), "compiler", options)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(urdf, "unicode"))
    spec.worldbody.first_body().add_freejoint()
    model = spec.compile()
    shapes = {}
    for geom in range(model.ngeom):
        turn = Rotation.from_quat(model.geom_quat[geom], scalar_first=True)
        shapes.setdefault(model.geom_bodyid[geom], []).append(model.geom_pos[geom] + turn.apply(_vertices(model, geom)))
    merged = {body: np.vstack(each) for body, each in shapes.items()}
    return model, {body: points[ConvexHull(points, qhull_options="QJ").vertices] for body, points in merged.items()}


def _vertices(model: mujoco.MjModel, geom: int) -> np.ndarray:
    kind = mujoco.mjtGeom(model.geom_type[geom])
    size = model.geom_size[geom]
    if kind == mujoco.mjtGeom.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        return model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(float)
    if kind == mujoco.mjtGeom.mjGEOM_BOX:
        return size * (2 * np.array(list(np.ndindex(2, 2, 2))) - 1)
    ball = Rotation.random(400, 0).apply((0, 0, 1))
    if kind == mujoco.mjtGeom.mjGEOM_SPHERE:
        return size[0] * ball
    ends = np.sign(ball[:, 2:]) * (0, 0, size[1])
    if kind == mujoco.mjtGeom.mjGEOM_CAPSULE:
        return size[0] * ball + ends
    return size[0] * ball * (1, 1, 0) / np.linalg.norm(ball[:, :2], axis=1, keepdims=True) + ends
