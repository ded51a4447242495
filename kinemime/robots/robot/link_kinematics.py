"""The kernel of `Tree.link_poses`: forward kinematics of every link, as 4 by 4 matrices."""

import math
from typing import Annotated

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.common.records import Record, Records


class LinkMotion(Record):
    """A link's pose in its parent's frame, by Rodrigues' formula: origin + sin(q) linear + (1 - cos(q)) quadratic."""

    parent: int
    joint: int  # -1 if it is fixed
    slides: int  # then the pose is origin + q linear
    origin: Annotated[Array, 4, 4]
    linear: Annotated[Array, 4, 4]
    quadratic: Annotated[Array, 4, 4]


@kernel
def fill_link_poses(links: Records[LinkMotion], joint_pos: Array, poses: Array) -> None:
    """Fill (links, frames, 4, 4) poses from the first link's, for (frames, joints) positions."""
    for index in range(1, len(links)):
        link = links[index]
        for frame in range(len(joint_pos)):
            angle = joint_pos[frame, link.joint] if link.joint >= 0 else 0.0
            first = angle if link.slides else math.sin(angle)
            second = 1 - math.cos(angle)
            for column in range(4):
                x = link.origin[0, column] + first * link.linear[0, column] + second * link.quadratic[0, column]
                y = link.origin[1, column] + first * link.linear[1, column] + second * link.quadratic[1, column]
                z = link.origin[2, column] + first * link.linear[2, column] + second * link.quadratic[2, column]
                for row in range(3):
                    poses[index, frame, row, column] = (
                        poses[link.parent, frame, row, 0] * x
                        + poses[link.parent, frame, row, 1] * y
                        + poses[link.parent, frame, row, 2] * z
                        + poses[link.parent, frame, row, 3] * link.origin[3, column]
                    )
                poses[index, frame, 3, column] = link.origin[3, column]
