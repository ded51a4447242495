"""A robot profile: which joints of a URDF make which limb, in an editable TOML file."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, FiniteFloat, field_validator

from kinemime.common.toml_files import Table, read_toml, write_toml
from kinemime.robots.robot.safety_settings import SafetySettings

_Component = Annotated[float, Field(ge=-1e6, le=1e6)]
Direction = tuple[_Component, _Component, _Component]
TICKS = 4096  # encoder counts in one turn of a servo


def _full_topic(name: str) -> str:
    name = "/" + name.removeprefix("/")
    if not re.fullmatch(r"(/[A-Za-z_][A-Za-z0-9_]*)+", name):
        raise ValueError("give a topic's name as `ros2 topic list` shows it, such as /joint_states")
    return name


RosTopic = Annotated[str, AfterValidator(_full_topic)]


class FingerProfile(Table):
    follows: Literal["thumb", "index", "middle", "ring", "pinky", "thumb_across", "spread"]
    open: FiniteFloat  # the joint's angle in a flat hand
    closed: FiniteFloat  # in a fist; for `spread`, with the fingers wide apart


class ArmProfile(Table):
    shoulder: Annotated[list[str], Field(min_length=1)]
    elbow: str
    wrist: list[str] = []
    # In the frame of the last joint's link. Left out, they are worked out from the hand's shape.
    fingers_towards: Direction | None = None
    thumb_towards: Direction | None = None
    fingers: dict[str, FingerProfile] | None = None  # by joint; left out, they are worked out too


class LegProfile(Table):
    hip: Annotated[list[str], Field(min_length=1)]
    knee: str
    ankle: list[str] = []


class ServoProfile(Table):
    id: Annotated[int, Field(ge=0, le=252)]
    sign: Literal[1, -1]  # whether its count rises with the joint's angle
    offset: Annotated[int, Field(ge=-TICKS, le=2 * TICKS)]  # its count with the joint at zero


class ServoBusProfile(Table):
    baud: Annotated[int, Field(gt=0)] = 1_000_000
    joints: Annotated[dict[str, ServoProfile], Field(min_length=1)]

    @field_validator("joints")
    @classmethod
    def _one_joint_each(cls, joints: dict[str, ServoProfile]) -> dict[str, ServoProfile]:
        if len({servo.id for servo in joints.values()}) < len(joints):
            raise ValueError("two joints have the same servo id")
        return joints


class Ros2Profile(Table):
    joint_states: RosTopic = "/joint_states"
    imu: RosTopic | None = None
    controllers: dict[RosTopic, Annotated[list[str], Field(min_length=1)]] = {}  # each trajectory topic's joints


class Profile(Table):
    format: Literal["kinemime-robot"] = "kinemime-robot"
    version: Literal[1] = 1
    urdf: str  # a robot's name, or the path of a URDF, xacro or MJCF from the profile's folder
    # The way that the robot faces, and its up, in the base link's frame with all joints at zero.
    forward: Direction = (1, 0, 0)
    up: Direction = (0, 0, 1)
    anchored: bool = False  # a robot with legs whose hips stay where they are
    neck: list[str] = []
    left_arm: ArmProfile | None = None
    right_arm: ArmProfile | None = None
    left_leg: LegProfile | None = None
    right_leg: LegProfile | None = None
    rest: dict[str, FiniteFloat] = {}  # radians, for joints that should rest elsewhere than is worked out
    safety: SafetySettings | None = None
    servos: ServoBusProfile | None = None
    ros2: Ros2Profile | None = None


def read_profile(path: Path) -> Profile:
    way_out = "Mend it, or write a new one with: kinemime robots show ROBOT.urdf -o PROFILE.toml"
    return read_toml(path, Profile, way_out)


def write_profile(profile: Profile, path: Path) -> None:
    urdf = Path(profile.urdf)
    if urdf.is_absolute() and urdf.drive == path.absolute().drive:
        profile = profile.model_copy(update={"urdf": Path(os.path.relpath(urdf, path.resolve().parent)).as_posix()})
    write_toml(profile, path)
