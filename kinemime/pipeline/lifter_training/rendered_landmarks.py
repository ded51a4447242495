"""What the body network makes of rendered scenes."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.body import Motion
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.pipeline.lifter_training.scenes import Scenes, joints_named
from kinemime.pipeline.rendering.mesh import Colour, Mesh
from kinemime.pipeline.rendering.person_mesh import Look, person_mesh
from kinemime.pipeline.rendering.person_skeleton import BONES, Skeleton
from kinemime.pipeline.rendering.pinhole_camera import Camera
from kinemime.pipeline.rendering.renderer import Backdrop, Renderer
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.networks.body_network import BodyNetwork
from kinemime.pipeline.tracking.networks.roi import Region

_TAKES_PER_LOOK = 10
_SETTLED = 0.08  # of a region's side: how far the network may move it, for it to count as the one it would track


def rendered_landmarks(scenes: Scenes, network: BodyNetwork, random: Generator) -> Array:
    """(takes, frames, 33, 8) landmarks. They are NaN where the network finds nobody."""
    takes, frames = scenes.joints.shape[:2]
    landmarks = np.full((takes, frames, marks.COUNT, marks.COLUMNS), np.nan)
    time = np.arange(takes * frames, dtype=np.float64)
    joints = scenes.joints.reshape(len(time), -1, 3)
    skeleton = Skeleton.of(Motion(time, MANNEQUIN_JOINTS, joints, np.ones(joints.shape[:2])), time)
    poses = skeleton.poses(slice(None))
    poses[..., 2, 3] += (joints[:, 0, 2] - skeleton.points["pelvis"][:, 2])[:, None]  # it finds a floor of its own
    in_camera = scenes.in_camera(scenes.joints)
    pixels = scenes.pixels(in_camera)
    for take in range(takes):
        if take % _TAKES_PER_LOOK == 0:
            mesh = _random_person(random)
        width, height = scenes.size[take].tolist()
        position = scenes.camera_position[take]
        fov = math.degrees(2 * math.atan(height / 2 / scenes.focal[take]))
        camera = Camera(tuple(position), tuple(position + 3 * scenes.camera_axes[take, 2]), fov)
        backdrop = Backdrop(*(_colour(random, 60, 235, 12) for _ in range(4)))
        renderer = Renderer(mesh, (width, height), 1.75, backdrop)
        for frame in range(frames):
            image = np.ascontiguousarray(renderer.draw(poses[take * frames + frame], camera)[..., ::-1])
            metre = scenes.focal[take] / in_camera[take, frame, 0, 2]
            landmarks[take, frame] = _estimate(network, image, _region(pixels[take, frame], metre))
    return landmarks


def _estimate(network: BodyNetwork, image: NDArray[np.uint8], region: Region) -> Array | float:
    estimate = network.estimate(image, region)
    found = estimate.region
    if math.dist((found.x, found.y, found.size), (region.x, region.y, region.size)) > _SETTLED * region.size:
        estimate = network.estimate(image, found)
    return estimate.landmarks if estimate.presence > 0.5 else math.nan


def _region(pixels: Array, metre: float) -> Region:
    """About the region that tracking would settle on. `metre` is in pixels."""
    hips = pixels[joints_named("hip")].mean(axis=0)
    spine = pixels[joints_named("shoulder")].mean(axis=0) - hips
    head = np.linalg.norm(pixels[MANNEQUIN_JOINTS.index("head")] - hips) + 0.17 * metre
    radius = max(head, np.linalg.norm(pixels - hips, axis=1).max())
    return Region.around(hips, hips + spine * radius / np.linalg.norm(spine), 1.23)


def _colour(random: Generator, darkest: float, lightest: float, tint: float) -> Colour:
    red, green, blue = random.normal(random.uniform(darkest, lightest), tint, 3).clip(5, 250).astype(int).tolist()
    return red, green, blue


def _random_person(random: Generator) -> Mesh:
    red, green, blue = (
        (np.array([112, 74, 54]) + random.random() ** 0.6 * np.array([130, 124, 116])).astype(int).tolist()
    )
    skin = (red, green, blue)
    shirt, trousers = (skin if random.random() < 0.12 else _colour(random, 20, top, 28) for top in (230, 140))
    hair = _colour(random, 15, 90, 8)
    look = Look(skin, hair, shirt, trousers, _colour(random, 20, 240, 10), random.random() < 0.4, random.random() < 0.4)
    mesh = person_mesh(look)
    girth = random.normal(1.03, 0.08)
    scales = np.ones((len(BONES), 3), np.float32)
    scales[[any(limb in bone for limb in ("arm", "thigh", "shin")) for bone in BONES], :2] = girth
    scales[["spine" in bone for bone in BONES], :2] = girth * random.normal((1.03, 1.0), (0.07, 0.04))
    scales[BONES.index("head")] = random.normal(1.0, 0.05)
    return replace(mesh, vertices=mesh.vertices * scales[mesh.bones])
