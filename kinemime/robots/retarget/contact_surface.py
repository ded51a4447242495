"""The points of a robot that can touch the floor, sorted by the part that a score names."""

from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np

from kinemime.common.geometry import Array, Indices
from kinemime.common.records import Record, Records
from kinemime.motion.body import SIDES
from kinemime.motion.channels import PART_CHANNELS
from kinemime.robots.robot import Robot
from kinemime.robots.robot.chain_records import VectorField
from kinemime.robots.robot.hulls import sphere_directions

# What can bear weight. The last is all the rest of the body, which only has to stay above the floor.
CONTACT_PARTS = ("left_foot", "right_foot", *PART_CHANNELS["floor_contacts"], "other")
# A simulator stands on the collision shapes, so the visual ones may sink a little.
_SKIN_ALLOWANCE = 0.005  # leg lengths
MAX_PATCH_POINTS = 200


class Patch(Record):
    """The outermost points that one body has of one part. Lengths are metres, in the body's frame."""

    body: int
    part: int  # in `CONTACT_PARTS`
    # A box and a sphere that hold it.
    centre: VectorField
    half_size: VectorField
    bounding_radius: float
    point_count: int
    points: Annotated[Array, 4, MAX_PATCH_POINTS]  # the centres and radii of spheres


class Surface(NamedTuple):
    patches: Records[Patch]
    masses: Array  # (bodies, 4): the centre of mass, and its share of the robot's


@lru_cache(maxsize=8)
def contact_surface(robot: Robot) -> Surface:
    numbering = robot.numbering
    links, points = _spheres(robot)
    for link in np.unique(links):
        points[links == link, :3] = numbering.offsets(link, points[links == link, :3])
    bodies = numbering.link_body[links]
    keys = bodies * len(CONTACT_PARTS) + _parts(robot, links, numbering.origins[bodies] + points[:, :3])
    directions = sphere_directions(MAX_PATCH_POINTS)
    patches = Patch.zeros(len(np.unique(keys)))
    for patch, key in zip(patches, np.unique(keys), strict=True):
        own = points[keys == key]
        own = own[np.unique((directions @ own[:, :3].T + own[:, 3]).argmax(axis=1))]
        low = (own[:, :3] - own[:, 3:]).min(axis=0)
        high = (own[:, :3] + own[:, 3:]).max(axis=0)
        patch["body"], patch["part"] = divmod(key, len(CONTACT_PARTS))
        patch["centre"] = (low + high) / 2
        patch["half_size"] = np.maximum(high - low, 0) / 2
        patch["bounding_radius"] = (np.linalg.norm(own[:, :3] - patch["centre"], axis=1) + own[:, 3]).max()
        patch["point_count"] = len(own)
        patch["points"][:, : len(own)] = own.T
    return Surface(patches, _masses(robot))


def _spheres(robot: Robot) -> tuple[Indices, Array]:
    """The link of each point of the hulls and the skin, and its (points, 4) position there and radius."""
    model = robot.collision_model
    hulls = np.repeat(np.arange(len(model["hull_span"])), np.diff(model["hull_span"])[:, 0])
    rows = np.concatenate([np.empty(0, np.int64), *(np.arange(*span) for span in model["hull_span"])])
    allowance = np.full(len(model["skin"]), -_SKIN_ALLOWANCE * sum(robot.anatomy.legs[0].lengths))
    radii = np.concatenate([model["hull_radius"][hulls], allowance])
    links = np.concatenate([model["hull_link"][hulls], model["skin_link"]])
    return links, np.column_stack([np.vstack([model["points"][rows], model["skin"]]), radii])


def _parts(robot: Robot, links: Indices, points: Array) -> Indices:
    """The part of each of (points, 3), which are in the chain frame at zero."""
    anatomy = robot.anatomy
    numbering = robot.numbering
    bodies = numbering.link_body[links]
    poses = robot.zero_pose.poses
    parts = np.full(len(points), CONTACT_PARTS.index("other"))

    def mark(part: str, chosen: np.ndarray) -> None:
        parts[chosen] = CONTACT_PARTS.index(part)

    shoulders = numbering.to_chain_frame(anatomy.torso.place(poses))[2]
    mark("back", bodies == numbering.link_body[anatomy.torso.link])
    mark("head", (bodies == numbering.link_body[anatomy.head.link]) & (points[:, 2] > 1.2 * shoulders))
    mark("seat", (bodies == numbering.pelvis) & (points[:, 2] < 0.5 * shoulders))
    for side, limb in (*zip(SIDES, anatomy.arms, strict=True), *zip(SIDES, anatomy.legs, strict=True)):
        if limb is None:
            continue
        root, middle, end = numbering.to_chain_frame(np.array(limb.landmarks(robot, poses)))
        is_own = robot.carries[robot.joint_link[limb.joints[0]], links]
        near_middle = is_own & (np.linalg.norm(points - middle, axis=1) < 0.5 * min(limb.lengths))
        if limb.is_leg:
            mark("seat", is_own & (np.linalg.norm(points - root, axis=1) < 0.5 * limb.lengths[0]))
            mark(f"{side}_knee", near_middle)
            mark(f"{side}_foot", robot.carries[limb.tip.link, links] & ~near_middle)
        else:
            mark(f"{side}_elbow", near_middle)
            is_forearm = robot.carries[limb.middle.link, links]
            mark(f"{side}_hand", is_forearm & ((points - end) @ (end - middle) > -0.2 * limb.lengths[1] ** 2))
    return parts


def _masses(robot: Robot) -> Array:
    numbering = robot.numbering
    masses = np.zeros((len(numbering.parent), 4))
    for link, mass in enumerate(robot.mass):
        masses[numbering.link_body[link]] += mass * np.append(numbering.offsets(link, robot.centre_of_mass[link]), 1)
    masses[numbering.pelvis, 3] += 1e-9  # which stands for all, where a URDF has no masses
    masses[:, :3] /= np.maximum(masses[:, 3:], 1e-12)
    masses[:, 3] /= masses[:, 3].sum()
    return masses
