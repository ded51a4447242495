"""Contact sheets of a robot: how its URDF was interpreted, and which way its joints turn."""

from pathlib import Path

import cv2
import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.outputs import output_file
from kinemime.motion.channels import ARM, FINGER, HAND, REST
from kinemime.pipeline.rendering.mesh import Mesh, capsule
from kinemime.pipeline.rendering.pinhole_camera import Camera
from kinemime.pipeline.rendering.renderer import Renderer
from kinemime.pipeline.rendering.robot_mesh import robot_mesh, stature
from kinemime.pipeline.rendering.shading import Image
from kinemime.robots.retarget import Retargeter
from kinemime.robots.robot import Robot

_SIZE = (520, 640)
_LEFT = (226, 60, 50)
_RIGHT = (30, 150, 70)
_MIDDLE = (40, 80, 220)
_INK = (30, 34, 44)


def draw_robot_sheet(robot: Robot, path: Path) -> None:
    """Writes a PNG of the robot at rest, its collision capsules, and its skeleton in two test poses."""
    height = stature(robot)
    rest = robot.link_poses(robot.rest, *robot.rest_root)
    body, capsules = (Renderer(mesh, _SIZE, height) for mesh in (robot_mesh(robot), _capsule_mesh(robot)))
    spread = _posed(robot, (0, 0, 0, 0), 0, curl=0)
    forward = _posed(robot, (1.45, 0, 0, 1.0), 1.5, curl=1)
    panels = [
        ("At rest", body, rest, 0.5, False),
        ("Capsules", capsules, rest, 0.5, False),
        ("T-pose, palms down. Left is red", body, spread, 0.25, True),
        ("Arms forward, forearms up, fists", body, forward, 0.9, True),
    ]
    images = []
    for title, renderer, poses, azimuth, skeleton in panels:
        points = np.vstack([poses[:, :3, 3], (0, 0, 0), (0, 0, height)])
        camera = Camera.framing(points, _SIZE, azimuth=azimuth, elevation=0.12, fov_degrees=25, margin=0.11 * height)
        images.append(renderer.draw(poses, camera))
        if skeleton:
            _draw_skeleton(images[-1], robot, poses, camera)
        cv2.putText(images[-1], title, (14, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.6, _INK, 1, cv2.LINE_AA)
    _save(np.hstack(images), path)


def draw_turns(robot: Robot, pose: Array, turns: dict[int, float], path: Path) -> None:
    """Writes a PNG of a starting pose, and of each of these joints turned from it by so many radians."""
    height = stature(robot)
    panels = [("Starting pose", pose, -1)]
    for number, (joint, turn) in enumerate(turns.items(), 1):
        turned = robot.with_mimics(pose + turn * (np.arange(len(pose)) == joint))
        panels.append((f"{number}: {robot.joint_names[joint]}", turned, robot.joint_link[joint]))
    size = (520, 440)
    columns = 4
    renderer = Renderer(robot_mesh(robot), size, height)
    images = []
    for title, angles, link in panels:
        poses = robot.link_poses(angles, *robot.rest_root)
        points = np.array([(0, 0, 0), (0, 0, height)])
        azimuth = 0.6 if poses[link, 1, 3] >= 0 or link < 0 else -0.6
        camera = Camera.framing(points, size, azimuth=azimuth, elevation=0.2, fov_degrees=25, margin=0.12 * height)
        images.append(renderer.draw(poses, camera))
        if link >= 0:
            centre = camera.project(poses[link : link + 1, :3, 3], size)[0].round().astype(int)
            cv2.circle(images[-1], centre.tolist(), 20, _LEFT, 2, cv2.LINE_AA)
        cv2.putText(images[-1], title, (14, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.6, _INK, 1, cv2.LINE_AA)
    images += [np.full_like(images[0], 255)] * (-len(images) % columns)
    _save(np.vstack([np.hstack(images[at : at + columns]) for at in range(0, len(images), columns)]), path)


def _save(image: Image, path: Path) -> None:
    with output_file(path) as draft:
        draft.write_bytes(cv2.imencode(".png", image[..., ::-1])[1].tobytes())


def _posed(robot: Robot, arm: tuple[float, ...], twist: float, curl: float) -> Array:
    values = REST.copy()
    for side in range(2):
        values[ARM[side] : ARM[side] + 4] = arm
        values[HAND[side] + 2] = twist
        values[FINGER[side] : FINGER[side] + 6] = curl * np.array([1.5, 4, 4, 4, 4, 0.9])
    retargeter = Retargeter(robot)
    return robot.link_poses(
        retargeter.step(0.0, values, np.ones(len(values))), retargeter.root_pos, retargeter.root_wxyz
    )


def _capsule_mesh(robot: Robot) -> Mesh:
    pieces = []
    for fitted in robot.capsules:
        line = fitted.end - fitted.start
        axes = np.linalg.qr(line[:, None], mode="complete").Q[:, [1, 2, 0]]
        piece = capsule(fitted.radius, float(np.linalg.norm(line))).moved(
            fitted.start + line / 2, axes * np.linalg.det(axes)
        )
        pieces.append(piece.painted((240, 170, 70) if robot.body[fitted.link] % 2 else (90, 160, 200)).on(fitted.link))
    return Mesh.joined(pieces) if pieces else robot_mesh(robot)


def _draw_skeleton(image: Image, robot: Robot, poses: Array, camera: Camera) -> None:
    anatomy = robot.anatomy
    lines = [([frame.place(poses) for frame in (anatomy.pelvis, anatomy.torso, anatomy.head)], _MIDDLE)]
    for limbs in (anatomy.arms, anatomy.legs):
        for limb, colour in zip(limbs, (_LEFT, _RIGHT), strict=False):
            if limb:
                # The last stroke points to a hand's thumb, or a foot's toes.
                tip = limb.tip.place(poses)
                onward = limb.tip.rotation(poses)[:, 0 if limbs is anatomy.legs else 2]
                lines.append(([*limb.landmarks(robot, poses), tip, tip + 0.15 * sum(limb.lengths) * onward], colour))
    for points, colour in lines:
        pixels = camera.project(np.array(points), _SIZE).round().astype(np.int32)
        cv2.polylines(image, [pixels], False, colour, 2, cv2.LINE_AA)
        for pixel in pixels[:3]:
            cv2.circle(image, pixel.tolist(), 5, colour, -1, cv2.LINE_AA)
