"""A policy's layout: what its network takes and gives, and the motors that it was trained with."""

from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, FiniteFloat

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.common.toml_files import Table

Amount = Annotated[FiniteFloat, Field(ge=0)]
# One value for all joints, one for each, or values by patterns of their names, of which the last to match counts.
PerJoint = FiniteFloat | list[FiniteFloat] | dict[str, FiniteFloat]
AmountPerJoint = Amount | list[Amount] | dict[str, Amount]
Steps = Annotated[int, Field(ge=0, le=1000)]


class Term(Table):
    """One quantity in the network's input."""

    name: str
    pick: list[Annotated[int, Field(ge=0)]] | None = None  # which of its numbers; all by default
    clip: tuple[float, float] | None = None  # before scaling
    scale: PerJoint = 1.0


def _as_term(term: Any) -> Any:
    return {"name": term} if isinstance(term, str) else term


class Block(Table):
    """Terms side by side, for each of the last `history` steps, oldest first."""

    terms: Annotated[list[Annotated[Term, BeforeValidator(_as_term)]], Field(min_length=1)]
    history: Annotated[Steps, Field(ge=1)] = 1
    delay: Steps = 0  # the age of the newest step
    padding: Literal["first", "zeros"] = "first"  # what stands for the steps before the start


class Motors(Table):
    """What is left out comes from the URDF, or is zero."""

    armature: AmountPerJoint = {}  # kg·m²
    torque: AmountPerJoint = {}  # N·m
    braking_torque: AmountPerJoint = {}  # N·m, against the movement
    # rad/s: between these, both torques fall to zero. Without them, speed does not matter.
    full_torque_speed: AmountPerJoint = {}
    top_speed: AmountPerJoint = {}
    friction: AmountPerJoint = {}  # N·m
    viscous_friction: AmountPerJoint = {}  # N·m·s/rad


class Layout(Table):
    joints: Annotated[list[str], Field(min_length=1)]  # in the network's order
    rate: Annotated[float, Field(ge=5, le=1000)] = 50.0  # Hz
    lookahead: Steps = 0  # how far ahead of the robot the reference is
    anchor: str | None = None  # the link that the reference's terms describe; the base by default
    observations: Annotated[list[Block], Field(min_length=1)]
    # A joint's target is `action_scale * action`, added to the default pose or to the reference's.
    default_pose: PerJoint  # rad
    action_scale: PerJoint
    action_offset: Literal["default_pose", "reference"] = "default_pose"
    action_clip: Annotated[float, Field(gt=0)] = np.inf
    stiffness: AmountPerJoint  # N·m/rad
    damping: AmountPerJoint  # N·m·s/rad
    motors: Motors = Motors()

    def per_joint(self, what: str, values: PerJoint, default: float | Array = np.nan) -> Array:
        """(joints,) values in the network's order. `default` is for the joints that no pattern matches."""
        if isinstance(values, list) and len(values) != len(self.joints):
            raise InputError(f"{what} has {len(values)} values for {len(self.joints)} joints. Give one for each.")
        if not isinstance(values, dict):
            return np.full(len(self.joints), values, np.float64)
        filled = np.full(len(self.joints), default, np.float64)
        for pattern, value in values.items():
            matches = [fnmatchcase(joint, pattern) for joint in self.joints]
            filled[matches] = value
        if np.isnan(filled).any():
            raise InputError(f"{what} has no value for {self.joints[np.isnan(filled).argmax()]}. Add one.")
        return filled
