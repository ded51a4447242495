"""From one performer's raw landmarks to a clean body. Live and offline differ only in whether it may look ahead."""

from collections.abc import Sequence
from dataclasses import dataclass

from kinemime.motion.geometry import Array
from kinemime.pipeline.tracking.assembly import assemble
from kinemime.pipeline.tracking.depth import bone_directions
from kinemime.pipeline.tracking.landmarks import Found, stacked
from kinemime.pipeline.tracking.sides import Sides
from kinemime.pipeline.tracking.smoothing import Smoother
from kinemime.pipeline.tracking.steadying import steadied
from kinemime.pipeline.tracking.upright import stand_upright
from kinemime.pipeline.tracking.visibility import Visibility


@dataclass(frozen=True, eq=False)
class Body:
    """`FIGURE_JOINTS` over time, on the spot, with x towards the camera."""

    positions: Array  # (frames, joints, 3)
    confidence: Array  # (frames, joints)
    image_points: Array  # (frames, joints, 2), in fractions of the picture
    hips_from_lens: Array  # (frames, 3) in the camera's axes, at the usual focal length
    levelling_wxyz: Array  # (frames, 4), which undoes the camera's pitch and roll


class Cleaner:
    """Looking both ways, it takes all of a performer's frames at once; otherwise in batches of any size."""

    def __init__(self, both_ways: bool) -> None:
        self._sides, self._visibility, self._smoother = Sides(both_ways), Visibility(), Smoother(both_ways)

    def clean(self, founds: Sequence[Found]) -> Body:
        time, sizes, landmarks = stacked(founds)
        landmarks, swapped = self._sides.repair(time, landmarks)
        seen = self._visibility.confidence(time, sizes, landmarks)
        directions, hips = bone_directions(time, sizes, landmarks, seen, swapped, self._smoother)
        directions = steadied(time, directions, landmarks, self._smoother)
        levelling = stand_upright(time, directions, seen, self._smoother)
        return Body(*assemble(directions, sizes, landmarks, seen), hips, levelling)
