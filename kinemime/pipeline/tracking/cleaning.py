"""From one performer's raw landmarks to a clean body. Live and offline differ only in whether it may look ahead."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemime.motion.geometry import Array
from kinemime.pipeline.tracking.assembly import assemble
from kinemime.pipeline.tracking.depth import bone_directions
from kinemime.pipeline.tracking.fingers import finger_shapes, with_fingers
from kinemime.pipeline.tracking.landmarks import Found, stacked
from kinemime.pipeline.tracking.sides import Sides
from kinemime.pipeline.tracking.smoothing import Smoother
from kinemime.pipeline.tracking.steadying import steadied
from kinemime.pipeline.tracking.upright import stand_upright
from kinemime.pipeline.tracking.visibility import Visibility

# The focal length over the picture's longer side, between a webcam's and a phone's: 67 degrees across.
USUAL_FOCAL_LENGTH = 0.75


@dataclass(frozen=True, eq=False)
class Body:
    """`FIGURE_JOINTS` over time, on the spot, with x towards the camera."""

    time: Array
    positions: Array  # (frames, joints, 3)
    confidence: Array  # (frames, joints)
    image_points: Array  # (frames, joints, 2), in fractions of the picture
    hips_from_lens: Array  # (frames, 3) in the camera's axes: right, down and away
    levelling_wxyz: Array  # (frames, 4), which undoes the camera's pitch and roll
    finger_shapes: Array | None

    def joints(self) -> tuple[Array, Array]:
        """Positions and confidence, of all `JOINTS` if fingers were tracked."""
        if self.finger_shapes is None:
            return self.positions, self.confidence
        return with_fingers(self.positions, self.confidence, self.finger_shapes)


class Cleaner:
    """Looking both ways, it takes all of a performer's frames at once; otherwise in batches of any size."""

    def __init__(self, both_ways: bool, focal_length: float = USUAL_FOCAL_LENGTH) -> None:
        self._focal_length = focal_length
        self._sides, self._visibility, self._smoother = Sides(both_ways), Visibility(), Smoother(both_ways)

    def clean(self, founds: Sequence[Found]) -> Body:
        time, sizes, landmarks = stacked(founds)
        landmarks, swapped = self._sides.repair(time, landmarks)
        seen = self._visibility.confidence(time, sizes, landmarks)
        lenses = np.column_stack([sizes / 2, self._focal_length * sizes.max(axis=1)])
        directions, hips = bone_directions(time, lenses, landmarks, seen, swapped, self._smoother)
        directions = steadied(time, directions, landmarks, self._smoother)
        levelling = stand_upright(time, directions, seen, self._smoother)
        shapes = None
        if founds[0].hands is not None:
            hands = np.array([found.hands for found in founds])
            hands[swapped % 2 == 1] = np.nan  # each was looked for at the other's wrist
            shapes = finger_shapes(time, hands, self._smoother)
        return Body(time, *assemble(directions, sizes, landmarks, seen), hips, levelling, shapes)
