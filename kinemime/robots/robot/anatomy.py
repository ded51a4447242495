"""Which joints and links of a robot are its trunk, head, arms and legs, and where their landmarks lie."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kinemime.common.batch_geometry import unit_rows_or_zero
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array, Indices
from kinemime.robots.robot.couplings import shared_between_limbs
from kinemime.robots.robot.fingers import FIST, find_fingers
from kinemime.robots.robot.profile import ArmProfile, FingerProfile, LegProfile, Profile
from kinemime.robots.robot.tree import Tree, transformed
from kinemime.robots.robot.zero_pose import ZeroPose, nearest_to_axes, perpendicular, snapped


class Frame(NamedTuple):
    """A coordinate frame that is fixed in a link."""

    link: int
    position: Array  # (3,), metres
    axes: Array  # (3, 3), as columns

    def place(self, link_poses: Array) -> Array:
        """Its (..., 3) origin, in the frame that the (..., links, 4, 4) poses are given in."""
        return _right_multiplied(link_poses[..., self.link, :, :], np.append(self.position, 1.0)[:, None])[..., 0]

    def rotation(self, link_poses: Array) -> Array:
        """Its (..., 3, 3) axes, likewise."""
        return _right_multiplied(link_poses[..., self.link, :, :], np.vstack([self.axes, np.zeros(3)]))


def _right_multiplied(poses: Array, columns: Array) -> Array:
    """The (..., 3, n) top of (..., 4, 4) poses times (4, n) columns. One large product is far quicker than many."""
    return (poses.reshape(-1, 4) @ columns).reshape(*poses.shape[:-1], columns.shape[1])[..., :3, :]


class Finger(NamedTuple):
    """A finger joint, which is at `base + gain * value` of one channel of its hand's fingers."""

    joint: int
    channel: int
    base: float
    gain: float


@dataclass(frozen=True, eq=False)
class Limb:
    """An arm or a leg. For a leg, read hip, knee, ankle and foot."""

    root_joints: tuple[int, ...]  # the shoulder's
    hinge: int  # the elbow
    end_joints: tuple[int, ...]  # the wrist's
    flexion: float  # +1 or -1, the way that the hinge bends
    root: Frame  # the shoulder
    middle: Frame  # the elbow, in the forearm's link
    end: Frame  # the wrist
    # A hand: the palm's middle; x towards the fingers, z towards the thumb.
    # A foot: the sole's middle; x towards the toes, z up.
    tip: Frame
    tip_size: Array  # (3,), the hand's or foot's extent along those axes
    lengths: tuple[float, float]  # of the upper arm and the forearm
    is_leg: bool
    fingers: tuple[Finger, ...] = ()

    @property
    def joints(self) -> tuple[int, ...]:
        return (*self.root_joints, self.hinge, *self.end_joints)

    def landmarks(self, tree: Tree, link_poses: Array) -> tuple[Array, Array, Array]:
        """Shoulder, elbow and wrist. A shoulder or wrist is the point nearest all its axes, wherever they are now."""

        def centre(joints: tuple[int, ...], near: Frame) -> Array:
            place = near.place(link_poses)
            if self.is_leg or not joints:
                return place
            poses = [link_poses[..., tree.joint_link[joint], :, :] for joint in joints]
            axes = [
                _right_multiplied(pose, np.append(tree.axis[joint], 0.0)[:, None])[..., 0]
                for pose, joint in zip(poses, joints, strict=True)
            ]
            return nearest_to_axes(np.stack([pose[..., :3, 3] for pose in poses], -2), np.stack(axes, -2), place)

        return (
            centre(self.root_joints[-3:], self.root),
            self.middle.place(link_poses),
            centre(self.end_joints, self.end),
        )


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Pelvis, torso and head have x forward, y left and z up in an upright robot. Pairs are (left, right)."""

    base_axes: Array  # (3, 3): forward, left and up as columns, in the base link's frame
    pelvis: Frame  # between the hips; on a robot without legs, the body that stands on the floor
    torso: Frame  # between the shoulders
    head: Frame  # in the torso's link if there is no neck
    trunk_joints: tuple[int, ...]  # from pelvis to torso
    neck_joints: tuple[int, ...]
    arms: tuple[Limb | None, Limb | None]
    legs: tuple[Limb, ...]  # two or none
    floating: bool  # whether the base moves with the performer

    @property
    def limbs(self) -> list[Limb]:
        return [limb for limb in (*self.arms, *self.legs) if limb]


def measure_anatomy(zero_pose: ZeroPose, profile: Profile) -> Anatomy:
    """Locate the parts that a profile names."""
    tree = zero_pose.tree
    up = unit_rows_or_zero(np.array(profile.up))
    left = unit_rows_or_zero(np.cross(up, profile.forward))
    if not left.any():
        raise InputError("`forward` and `up` must be two different directions.")
    upright = np.column_stack([np.cross(left, up), left, up])
    left_arm, right_arm = (
        _arm(zero_pose, arm, upright, side) if arm else None
        for arm, side in ((profile.left_arm, 1), (profile.right_arm, -1))
    )
    arms = [arm for arm in (left_arm, right_arm) if arm]
    legs = [_leg(zero_pose, leg, upright) for leg in (profile.left_leg, profile.right_leg) if leg]
    if not arms or len(legs) == 1:
        raise InputError("A robot needs at least one arm, and both legs or none.")

    def frame_between(limbs: list[Limb]) -> Frame:
        links = tree.parent[tree.joint_link[[limb.joints[0] for limb in limbs]]]
        link = tree.body[np.flatnonzero(tree.carries[:, links].all(axis=1))[-1]]
        return _frame(zero_pose, link, np.mean([limb.root.place(zero_pose.poses) for limb in limbs], axis=0), upright)

    torso = frame_between(arms)
    pelvis = frame_between(legs) if legs else _base(zero_pose, torso, arms, profile.neck, upright)
    between_pelvis_and_torso = tree.carries[:, torso.link] ^ tree.carries[:, pelvis.link]
    revolute = tree.free & ~tree.prismatic
    trunk = [joint for joint in tree.link_joint[between_pelvis_and_torso].tolist() if joint >= 0 and revolute[joint]]
    neck = _serial_joints(tree, profile.neck)
    used = [*trunk, *neck, *(joint for limb in (*arms, *legs) for joint in limb.joints)]
    used += [finger.joint for arm in arms for finger in arm.fingers]
    for joint in used:
        if used.count(joint) > 1:
            raise InputError(f"The joint {tree.joint_names[joint]!r} belongs to two parts. Name it once.")
    head = _head(zero_pose, tree.joint_link[neck[-1]] if neck else torso.link, torso, upright)
    floating = bool(legs) and not profile.anchored
    return Anatomy(upright, pelvis, torso, head, tuple(trunk), neck, (left_arm, right_arm), tuple(legs), floating)


def _frame(zero_pose: ZeroPose, link: int, origin: Array, axes: Array) -> Frame:
    """Fix in a link the frame that is given in the base link's frame, at zero."""
    inverse = np.linalg.inv(zero_pose.poses[link])
    return Frame(int(link), transformed(inverse, origin), inverse[:3, :3] @ axes)


def _base(zero_pose: ZeroPose, torso: Frame, arms: list[Limb], neck: list[str], upright: Array) -> Frame:
    """The base link, unless that rides on a column whose joints lead down to the floor or to wheels."""
    tree = zero_pose.tree
    up = upright[:, 2]
    upper_body = [torso.link, *tree.joint_link[[*(arm.joints[0] for arm in arms), *map(tree.joint_index, neck)]]]
    above_upper_body = np.any(tree.carries[tree.joint_link][:, upper_body], axis=1)
    link = 0

    def is_column(joint: int, others: Indices) -> bool:
        """It leads straight down, with most of the mass that is left. A wheel, a leg or an unnamed arm does not."""
        start = zero_pose.poses[link, :3, 3]
        drop = ((start - zero_pose.points_beyond(tree.joint_link[joint])) @ up).max()
        is_central = abs((zero_pose.origins[joint] - start) @ upright[:, 1]) < 0.1 * drop
        is_heavy = tree.carried_mass[joint] > max(0.2 * tree.mass.sum(), 0.6 * tree.carried_mass[others].sum())
        return bool(is_central and is_heavy)

    while True:
        below = np.flatnonzero((tree.body[tree.parent[tree.joint_link]] == link) & ~above_upper_body)
        column = [joint for joint in below.tolist() if is_column(joint, below)]
        if not column:
            return _frame(zero_pose, link, (zero_pose.poses[link, :3, 3] @ up) * up, upright)
        link = int(tree.joint_link[column[0]])


def _serial_joints(tree: Tree, names: list[str], is_leg: bool = False) -> tuple[int, ...]:
    """The joints' indices, checked to be free revolute joints that follow one another. Two legs may share one."""
    joints = tuple(tree.joint_index(name) for name in names)
    may_be_named = tree.free | shared_between_limbs(tree) & is_leg
    for index, joint in enumerate(joints):
        if not may_be_named[joint] or tree.prismatic[joint]:
            raise InputError(f"The joint {names[index]!r} slides or mimics another. Name only joints that turn freely.")
        if index and not tree.carries[tree.joint_link[joints[index - 1]], tree.joint_link[joint]]:
            raise InputError(f"{names[index]!r} does not follow {names[index - 1]!r}. List joints from the trunk out.")
    return joints


def _head(zero_pose: ZeroPose, link: int, torso: Frame, upright: Array) -> Frame:
    shoulders = torso.place(zero_pose.poses)
    points = (zero_pose.points_of_body(link) - shoulders) @ upright
    if link == torso.link:  # with no neck, the head is what rises above the shoulders
        points = points[points[:, 2] > 0.3 * points[:, 2].max(initial=0)]
    middle = (points.min(axis=0) + points.max(axis=0)) / 2 if len(points) else np.array([0, 0, 0.12 * zero_pose.size])
    return _frame(zero_pose, link, shoulders + upright @ middle, upright)


def _limb_landmarks(zero_pose: ZeroPose, joints: tuple[int, ...], hinge: int) -> tuple[Array, Array, Array, Array]:
    """Shoulder, elbow, wrist and the far end of the hand."""
    origins = zero_pose.origins
    axes = zero_pose.axes
    ball = list(joints[:hinge][-3:])
    beyond = list(joints[hinge + 1 :])
    root = nearest_to_axes(origins[ball], axes[ball], origins[ball[min(1, len(ball) - 1)]])
    middle = origins[joints[hinge]]
    axis = axes[joints[hinge]]
    tip = zero_pose.tip(joints[-1], middle)
    reach = np.linalg.norm(tip - middle)
    if any(zero_pose.distance_to_axis(joint, middle) > 0.3 * reach for joint in beyond):
        end = nearest_to_axes(origins[beyond], axes[beyond], origins[beyond].mean(axis=0))
    else:
        # With no joint that bends there, the wrist is most of the way down the forearm.
        end = nearest_to_axes(origins[beyond], axes[beyond], middle + 0.75 * (tip - middle))
    return root, middle + ((end - middle) @ axis) * axis, end, tip


def _limb(zero_pose: ZeroPose, joints: tuple[int, ...], hinge: int, flexion: float, axes: Array, is_leg: bool) -> Limb:
    links = zero_pose.tree.joint_link[list(joints)]
    root, middle, end, _ = _limb_landmarks(zero_pose, joints, hinge)
    points = (zero_pose.points_beyond(links[-1]) - end) @ axes
    root_link = links[max(hinge - 3, 0)]
    outboard = (end - root) @ axes[:, 1]
    if is_leg and abs(outboard) > 0.03 * np.linalg.norm(end - root):
        # A leg that hangs outboard of its hip's axes starts straight above its foot, or it would always lean in.
        root = root + outboard * axes[:, 1]
        root_link = links[hinge - 1]
    if is_leg:
        height = -points[:, 2].min()
        points = points[points[:, 2] < 0.015 * zero_pose.size - height]
    else:
        points = np.vstack([points[points[:, 0] >= 0], np.zeros(3)])
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    size = np.ptp(points, axis=0)
    centre = np.array([centre[0], centre[1], -height]) if is_leg else np.array([0.45 * size[0], 0, 0])
    lengths = float(np.linalg.norm(middle - root)), float(np.linalg.norm(end - middle))
    if min(lengths) < 1e-3:
        raise InputError(
            f"{zero_pose.tree.joint_names[joints[hinge]]!r} is at the end of its limb. Name another joint."
        )
    return Limb(
        root_joints=joints[:hinge],
        hinge=joints[hinge],
        end_joints=joints[hinge + 1 :],
        flexion=flexion,
        root=_frame(zero_pose, root_link, root, axes),
        middle=_frame(zero_pose, links[hinge], middle, axes),
        end=_frame(zero_pose, links[min(hinge + 1, len(links) - 1)], end, axes),
        tip=_frame(zero_pose, links[-1], end + axes @ centre, axes),
        tip_size=size,
        lengths=lengths,
        is_leg=is_leg,
    )


def _flexion(
    zero_pose: ZeroPose, hinge: int, root: Array, middle: Array, end: Array, default_direction: Array
) -> float:
    swing = np.cross(zero_pose.axes[hinge], middle - root) @ default_direction
    return zero_pose.flexion(hinge, root, end) or float(np.copysign(1, swing))


def _arm(zero_pose: ZeroPose, arm: ArmProfile, upright: Array, side: float) -> Limb:
    tree = zero_pose.tree
    joints = _serial_joints(tree, [*arm.shoulder, arm.elbow, *arm.wrist])
    hinge = len(arm.shoulder)
    root, middle, end, tip = _limb_landmarks(zero_pose, joints, hinge)
    flexion = _flexion(zero_pose, joints[hinge], root, middle, end, upright @ (1, 0, 0.3))
    hand = zero_pose.poses[tree.joint_link[joints[-1]], :3, :3]
    forearm = unit_rows_or_zero(end - middle)
    is_hand = 0.01 < np.linalg.norm(tip - end) < 2 * np.linalg.norm(end - middle)
    along = snapped(tip - end if is_hand else forearm, forearm[:, None], 30)
    along = snapped(along, hand, 12) if arm.fingers_towards is None else unit_rows_or_zero(hand @ arm.fingers_towards)
    # At rest, as in a handshake, the thumb points the way that the elbow bends.
    thumb = unit_rows_or_zero(np.cross(flexion * zero_pose.axes[joints[hinge]], along))
    found, thumb = find_fingers(zero_pose, tree.joint_link[joints[-1]], along, thumb, side)
    thumb = thumb if arm.thumb_towards is None else hand @ arm.thumb_towards
    thumb = unit_rows_or_zero(perpendicular(thumb, along))
    if not (along.any() and thumb.any()):
        raise InputError("`fingers_towards` and `thumb_towards` must be two different directions.")
    fingers = [_finger(tree, *named) for named in (found if arm.fingers is None else arm.fingers).items()]
    limb = _limb(
        zero_pose, joints, hinge, flexion, np.column_stack([along, np.cross(thumb, along), thumb]), is_leg=False
    )
    return replace(limb, fingers=tuple(fingers))


def _finger(tree: Tree, name: str, finger: FingerProfile) -> Finger:
    (joint,) = _serial_joints(tree, [name])
    gain = (finger.closed - finger.open) / FIST[finger.follows]
    return Finger(joint, list(FIST).index(finger.follows), finger.open, gain)


def _leg(zero_pose: ZeroPose, leg: LegProfile, upright: Array) -> Limb:
    joints = _serial_joints(zero_pose.tree, [*leg.hip, leg.knee, *leg.ankle], is_leg=True)
    hinge = len(leg.hip)
    root, middle, end, _ = _limb_landmarks(zero_pose, joints, hinge)
    flexion = _flexion(zero_pose, joints[hinge], root, middle, end, -upright[:, 0])
    return _limb(zero_pose, joints, hinge, flexion, upright, is_leg=True)
