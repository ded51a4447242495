"""The robot model: a URDF, which of its joints make which limb, and its collision geometry.

Start reading at `Robot.load` below, which takes these steps:

- `urdf` reads the file into a `tree` of links, joints and `shapes`. `adonis_models` generates the built-in URDFs,
  and `mjcf` and `xacro_expansion` turn those formats into one. `couplings` makes sense of mimic joints.
- `hulls` fits convex hulls and capsules to the collision shapes.
- `limb_discovery` finds the limbs in the `zero_pose`, unless a `profile` names them, and `anatomy` measures them.
- `estimated_shapes` stands in for missing meshes, and `symmetry` notes where the two sides disagree.
- `clearance` picks the `rest_pose` and the pairs of hulls that can collide.

Kernels take the model as a `kinematic_chain`, on which `forward_kinematics` and `gjk` work.
"""

from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinemime.common.batch_geometry import wxyz_from_matrix
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array, Indices
from kinemime.common.source_digest import source_digest
from kinemime.robots.built_in import BUILT_IN
from kinemime.robots.makers import MAKERS, NAMED_ROBOTS, makers_file
from kinemime.robots.robot.adonis_models import adonis, adonis_biped, avatar
from kinemime.robots.robot.anatomy import Anatomy, measure_anatomy
from kinemime.robots.robot.clearance import find_collision_pairs
from kinemime.robots.robot.estimated_shapes import with_estimated_shapes
from kinemime.robots.robot.hulls import fit_collision_model, without_hulls
from kinemime.robots.robot.kinematic_chain import MAX_JOINTS, Numbering
from kinemime.robots.robot.limb_discovery import discover_profile
from kinemime.robots.robot.profile import Profile, read_profile
from kinemime.robots.robot.rerooting import reroot
from kinemime.robots.robot.robot_cache import Arrays, cached_arrays, cached_file, digest, digest_of_files
from kinemime.robots.robot.robot_files import mesh_files, urdf_of
from kinemime.robots.robot.rounding import rounded
from kinemime.robots.robot.shapes import Capsule
from kinemime.robots.robot.symmetry import asymmetry_notes
from kinemime.robots.robot.tree import Tree
from kinemime.robots.robot.urdf import read_urdf
from kinemime.robots.robot.zero_pose import ZeroPose

_URDFS = {"adonis": adonis, "adonis-biped": adonis_biped, "avatar": avatar}
_CODE_DIGEST = source_digest(Path(__file__)).encode()  # what is cached is good only for the code that made it


@dataclass(frozen=True, eq=False)
class Robot(Tree):
    """A humanoid, in metres and radians. `Robot.load` makes one."""

    source: str  # what `Robot.load` takes to load it again, from any folder
    profile: Profile
    anatomy: Anatomy
    zero_pose: ZeroPose
    rest: Array  # (joints,), the rest pose
    collision_model: Arrays  # see `fit_collision_model`
    numbering: Numbering
    hull_pairs: Indices  # (pairs, 2), the hulls that are kept apart
    rest_distances: Array  # (pairs,), between those hulls at rest

    def __repr__(self) -> str:
        return f"<Robot {self.name}, with {len(self.joint_names)} joints>"

    @staticmethod
    def load(robot: "str | Path | Robot" = "adonis") -> "Robot":
        """A built-in or a maker's robot by name, or the robot of a URDF, a xacro file, an MJCF or a profile."""
        if isinstance(robot, Robot):
            return robot
        return _named(robot) if isinstance(robot, str) and robot in NAMED_ROBOTS else _from_file(Path(robot))

    @cached_property
    def capsules(self) -> tuple[Capsule, ...]:
        """Capsules fitted to the collision shapes, for simulation and control."""
        model = self.collision_model
        columns = model["hull_link"][model["capsule_hull"]], model["capsule_ends"], model["capsule_radius"]
        return tuple(
            Capsule(int(link), ends[0], ends[1], float(radius)) for link, ends, radius in zip(*columns, strict=True)
        )

    @cached_property
    def link_pairs(self) -> Indices:
        """(pairs, 2) links that are kept apart. All others are joined, overlap anyway, or never come near."""
        return np.unique(self.collision_model["hull_link"][self.hull_pairs], axis=0)

    @cached_property
    def mounted(self) -> "Robot":
        """The robot as dynamics takes it: if its base link rides on a column, rooted at the column's foot instead.

        The joints are the same. With all of them at zero, so is the base's frame.
        """
        if self.anatomy.legs or self.anatomy.pelvis.link == 0:
            return self
        tree = read_urdf(self.urdf, partial(reroot, self, self.anatomy.pelvis.link))
        mounted = _build(tree, self.source, self.profile)
        # A caller may have narrowed these since the URDF was read.
        return replace(mounted, lower=self.lower, upper=self.upper, velocity=self.velocity, rest=self.rest)

    @cached_property
    def rest_root(self) -> tuple[Array, Array]:
        """The base link's position and `wxyz` at rest: on the floor, over the origin, facing +x."""
        anatomy = self.anatomy
        wxyz = wxyz_from_matrix(anatomy.base_axes.T)
        poses = self.link_poses(self.rest, root_wxyz=wxyz)
        if anatomy.legs:
            floor = min(leg.tip.place(poses)[2] for leg in anatomy.legs)
        else:
            floor = min(0.0, (self.zero_pose.points_beyond(0) @ anatomy.base_axes[:, 2]).min())
        return rounded(-np.array([*anatomy.pelvis.place(poses)[:2], floor]), 6), wxyz


@cache
def _named(name: str) -> Robot:
    return _build(_named_tree(name), name, None)


def _named_tree(name: str) -> Tree:
    if name in MAKERS:
        return read_urdf(makers_file(name))
    stored = cached_arrays(digest(_CODE_DIGEST, name.encode()), lambda: {"urdf": np.array(_URDFS[name]())})
    return read_urdf(cached_file(f"{name}.urdf", stored["urdf"].item()))


def _from_file(path: Path) -> Robot:
    if not path.is_file():
        makers = get_close_matches(path.name.lower(), MAKERS) or ["g1"]
        raise InputError(
            f"{path}: there is no such robot. Give {', '.join(BUILT_IN)}, a maker's robot such as "
            f"{' or '.join(makers)}, or the path of a URDF, a xacro file, an MJCF or a robot profile."
        )
    if path.suffix.lower() != ".toml":
        return _build(read_urdf(path), str(path.resolve()), None)
    profile = read_profile(path)
    if profile.urdf in NAMED_ROBOTS:
        return _build(_named_tree(profile.urdf), str(path.resolve()), profile)
    urdf = urdf_of(profile, path)
    return _build(read_urdf(urdf), str(path.resolve()), profile.model_copy(update={"urdf": str(urdf)}))


def _zero_pose(tree: Tree, collision_model: Arrays) -> ZeroPose:
    return ZeroPose(tree, collision_model["outline"], collision_model["hull_link"][collision_model["outline_hull"]])


def _visual_foot_hulls(tree: Tree, collision_model: Arrays, profile: Profile) -> NDArray[np.bool_]:
    """The visual hulls on feet that have collision shapes: a simulator stands on those, however small they are."""
    dropped = np.zeros(len(collision_model["hull_link"]), bool)
    is_visual = collision_model["hull_is_visual"]
    for leg in filter(None, (profile.left_leg, profile.right_leg)):
        on_foot = tree.carries[
            tree.joint_link[tree.joint_index([leg.knee, *leg.ankle][-1])], collision_model["hull_link"]
        ]
        dropped |= on_foot & is_visual & (on_foot & ~is_visual).any()
    return dropped


def _collision_model(tree: Tree) -> tuple[str, Arrays]:
    """Its key in the cache, and the model."""
    key = digest(_CODE_DIGEST, tree.urdf.read_bytes(), digest_of_files(mesh_files(tree)))
    return key, cached_arrays(key, lambda: fit_collision_model(tree))


def _build(tree: Tree, source: str, profile: Profile | None) -> Robot:
    if len(tree.joint_names) > MAX_JOINTS:
        raise InputError(
            f"{source}: it has {len(tree.joint_names)} movable joints. Fix some: the most is {MAX_JOINTS}."
        )
    key, collision_model = _collision_model(tree)
    zero_pose = _zero_pose(tree, collision_model)
    profile = profile or discover_profile(zero_pose, source).model_copy(update={"anchored": source == "avatar"})
    try:
        if tree.bare.any():
            tree = with_estimated_shapes(zero_pose, measure_anatomy(zero_pose, profile))
            key, collision_model = _collision_model(tree)
        collision_model = without_hulls(collision_model, _visual_foot_hulls(tree, collision_model, profile))
        zero_pose = _zero_pose(tree, collision_model)
        anatomy = measure_anatomy(zero_pose, profile)
        given_rest = {tree.joint_index(name): angle for name, angle in profile.rest.items()}
        numbering = Numbering(zero_pose, anatomy)
        found = cached_arrays(
            digest(key.encode(), repr(profile).encode()), lambda: find_collision_pairs(numbering, collision_model)
        )
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    tree = replace(tree, notes=(*tree.notes, *asymmetry_notes(zero_pose, anatomy)))
    rest = found["rest"]
    rest[list(given_rest)] = list(given_rest.values())
    return Robot(
        **{field.name: getattr(tree, field.name) for field in fields(Tree)},
        source=source,
        profile=profile,
        anatomy=anatomy,
        zero_pose=zero_pose,
        numbering=numbering,
        rest=tree.with_mimics(np.clip(rest, tree.lower, tree.upper)),
        collision_model=collision_model,
        hull_pairs=found["pairs"],
        rest_distances=found["rest_distances"],
    )
