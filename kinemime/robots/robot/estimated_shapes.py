"""Shapes for the parts of a robot that have none, from its bones and a person's proportions."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.robots.robot.anatomy import Anatomy, Limb
from kinemime.robots.robot.robot_cache import cached_file
from kinemime.robots.robot.shapes import Shape
from kinemime.robots.robot.tree import Tree, transformed
from kinemime.robots.robot.urdf import read_urdf
from kinemime.robots.robot.urdf_writing import add_shape, pose_of
from kinemime.robots.robot.zero_pose import ZeroPose

# As shares of a limb's length from its root to its wrist or ankle.
_LIMB_RADIUS = 0.065
_HAND_LENGTH = (0.15, 0.35)
_FOOT_LENGTH = (0.3, 0.8)
_ANKLE_HEIGHT = (0.05, 0.3)
# As shares of the distance between the shoulders.
_TRUNK_RADIUS = 0.26
_HEAD_RADIUS = 0.25

Links = NDArray[np.bool_]
_Part = tuple[Links, Shape]  # the shape is in the base link's frame, at zero


def with_estimated_shapes(zero_pose: ZeroPose, anatomy: Anatomy) -> Tree:
    """The tree, with a shape in its URDF for each part that lacks one."""
    tree = zero_pose.tree
    parts = [
        *_trunk(zero_pose, anatomy),
        *(part for limb in anatomy.limbs for part in _limb(zero_pose, anatomy, limb)),
    ]
    shapes = [shape for links, shape in parts if _is_lacking(zero_pose, links, shape)]
    if not shapes:
        return tree
    robot = ElementTree.fromstring(tree.urdf.read_bytes().lstrip())
    links = {link.get("name"): link for link in robot.findall("link")}
    for shape in shapes:
        in_link = replace(shape, pose=np.linalg.inv(zero_pose.poses[shape.link]) @ shape.pose)
        for tag in ("visual", "collision"):
            add_shape(links[tree.link_names[shape.link]], tag, in_link)
    note = (
        f"Where {tree.name} has no shapes, they are estimated from its bones, "
        "so its soles and its clearance from itself are only approximate."
    )
    completed = read_urdf(cached_file(tree.urdf.name, ElementTree.tostring(robot)))
    return replace(completed, name=tree.name, notes=(*tree.notes, note))


def _is_lacking(zero_pose: ZeroPose, links: Links, estimate: Shape) -> bool:
    """Whether a part's heaviest link is bare, and no shape of its other links is where the estimate would be."""
    tree = zero_pose.tree
    points = zero_pose.points_of(links)
    centre = estimate.pose[:3, 3]
    is_covered = len(points) > 0 and (points.min(axis=0) < centre).all() and (centre < points.max(axis=0)).all()
    return bool(tree.bare[np.where(links, tree.mass, -1).argmax()]) and not is_covered


def _capsule(link: int, start: Array, end: Array, radius: float) -> Shape:
    """One that reaches from `start` to `end` with its caps, so that it leaves the joints free."""
    length = float(np.linalg.norm(end - start))
    pose = pose_of((start + end) / 2)
    if length <= 2 * radius:
        return Shape(link, "sphere", (radius,), pose)
    axes = np.linalg.qr((end - start)[:, None], mode="complete").Q[:, [1, 2, 0]]
    pose[:3, :3] = axes * np.linalg.det(axes)
    return Shape(link, "capsule", (radius, length - 2 * radius), pose)


def _separation(zero_pose: ZeroPose, limbs: list[Limb]) -> float:
    """Between two limbs' roots. A lone arm is given a person's."""
    if len(limbs) == 1:
        return 0.7 * sum(limbs[0].lengths)
    return float(np.linalg.norm(limbs[0].root.place(zero_pose.poses) - limbs[1].root.place(zero_pose.poses)))


def _trunk(zero_pose: ZeroPose, anatomy: Anatomy) -> Iterator[_Part]:
    """A capsule from each joint of the trunk to the next, a base under a column, and a head."""
    tree = zero_pose.tree
    poses = zero_pose.poses
    up = anatomy.base_axes[:, 2]
    width = _separation(zero_pose, [arm for arm in anatomy.arms if arm])
    hips = anatomy.pelvis.place(poses)
    shoulders = anatomy.torso.place(poses)
    joints = sorted(anatomy.trunk_joints, key=lambda joint: zero_pose.origins[joint] @ up)
    links = [anatomy.pelvis.link]
    for joint in joints:
        child = tree.joint_link[joint]
        links.append(int(child if tree.carries[child, anatomy.torso.link] else tree.parent[child]))
    for link, (start, end) in zip(links, pairwise([hips, *zero_pose.origins[joints], shoulders]), strict=True):
        if (end - start) @ up > 0.15 * width:
            yield tree.body == tree.body[link], _capsule(link, start, end, _TRUNK_RADIUS * width)
    if not anatomy.legs and anatomy.pelvis.link:
        depth = max(((hips - poses[:, :3, 3]) @ up).max(), 0.1 * width)
        pose = pose_of(hips - up * depth / 2)
        pose[:3, :3] = anatomy.base_axes
        yield tree.body == anatomy.pelvis.link, Shape(anatomy.pelvis.link, "cylinder", (width / 2, depth), pose)
    if anatomy.neck_joints:
        radius = _HEAD_RADIUS * width
        neck = zero_pose.origins[anatomy.neck_joints[-1]]
        centre = neck + up * max(0.7 * radius, (shoulders - neck) @ up + 1.2 * radius)
        yield tree.carries[anatomy.head.link], _capsule(anatomy.head.link, centre, centre, radius)


def _limb(zero_pose: ZeroPose, anatomy: Anatomy, limb: Limb) -> Iterator[_Part]:
    tree = zero_pose.tree
    root, middle, end = (frame.place(zero_pose.poses) for frame in (limb.root, limb.middle, limb.end))
    whole, lower, tip = tree.carries[tree.joint_link[[limb.joints[0], limb.hinge, limb.joints[-1]]]]
    length = sum(limb.lengths)
    room = _separation(zero_pose, [each for each in anatomy.limbs if each.is_leg == limb.is_leg])
    radius = min(_LIMB_RADIUS * length, 0.35 * room)
    yield whole & ~lower, _capsule(tree.parent[limb.middle.link], root, middle, radius)
    yield lower & ~tip if limb.end_joints else lower, _capsule(limb.middle.link, middle, end, 0.85 * radius)
    if limb.is_leg:
        yield tip, _foot(zero_pose, limb, tip, room)
    else:
        reach = np.clip(limb.tip_size[0], *np.multiply(_HAND_LENGTH, length))
        fingertips = end + reach * limb.tip.rotation(zero_pose.poses)[:, 0]
        yield tip, _capsule(limb.tip.link, end, fingertips, 0.8 * radius)


def _foot(zero_pose: ZeroPose, leg: Limb, links: Links, room: float) -> Shape:
    """A box with the foot's own centre of mass and inertia, as far as those are plausible."""
    tree = zero_pose.tree
    length = sum(leg.lengths)
    ankle = leg.end.place(zero_pose.poses)
    axes = leg.tip.rotation(zero_pose.poses)
    heaviest = np.where(links, tree.mass, -1).argmax()
    centre = (transformed(zero_pose.poses[heaviest], tree.centre_of_mass[heaviest]) - ankle) @ axes
    turn = axes.T @ zero_pose.poses[heaviest, :3, :3]
    moments = np.diag(turn @ tree.inertia[heaviest] @ turn.T) / max(tree.mass[heaviest], 1e-6)
    edges = np.sqrt(np.maximum(6 * (moments.sum() - 2 * moments), 0))
    # A frame under the centre of mass is a sole's, or a force sensor's.
    lowest_frame = ((zero_pose.poses[links, :3, 3] - ankle) @ axes[:, 2]).min()
    depth = -lowest_frame if lowest_frame < min(centre[2], 0) - 1e-4 else -1.5 * centre[2]
    depth = np.clip(depth, *np.multiply(_ANKLE_HEIGHT, length))
    long = np.clip(edges[0], *np.multiply(_FOOT_LENGTH, length))
    wide = min(np.clip(edges[1], 0.35 * long, 0.6 * long), 0.85 * room)
    pose = pose_of(ankle + axes @ (np.clip(centre[0], 0.05 * long, 0.25 * long), 0, -0.75 * depth))
    pose[:3, :3] = axes
    return Shape(leg.tip.link, "box", (long, wide, depth / 2), pose)
