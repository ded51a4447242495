"""Places any recording in the world: its unit, vertical and handedness first, and then its floor and its travel.

Skeletons, markers and pose tables all call `infer_world_frame` on their rough joints, and `place_on_floor` on the
motion that they make with it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kinemime.common.batch_geometry import degrees_between, unit_rows
from kinemime.common.geometry import Array, Indices
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.gap_filling import repair_recording
from kinemime.pipeline.formats.body.local_frames import dots
from kinemime.pipeline.formats.body.missing_travel import restore_travel
from kinemime.pipeline.formats.body.proportions import body_size, choose_unit, finite_median, hide_impossible_limbs
from kinemime.pipeline.formats.body.support import Points, Supports, both_sides, lowest_height
from kinemime.pipeline.formats.body.vertical import axes_around, score_axes, true_vertical
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import AXES, ReadOptions

_SAMPLE_FRAMES = 200
_SPEED_SPAN = 0.1  # seconds to either side of a sampled frame
_SURE_LEAD = 0.5  # of the best axis's score over the next
_FLOOR_TOLERANCE = 0.04  # metres: the file's own floor is the better one, if it has one
_EXPECTED_FLOOR_TOLERANCE = 0.25


@dataclass(frozen=True, eq=False)
class WorldFrame:
    """How a file's coordinates become the world's."""

    size: float  # the file's units in a metre, if the person is of average size
    unit: float  # metres
    unit_name: str
    up_name: str  # the nearest axis
    up: Array  # the unit vertical, in the file's axes
    mirrored: bool
    notes: tuple[str, ...]  # on whatever is unusual or unsure

    @property
    def body_scale(self) -> float:
        """The person's size over the average."""
        return self.size * self.unit

    @property
    def to_world(self) -> Array:
        """The (3, 3) transform of row vectors, to metres with z up."""
        return self.unit * axes_around(self.up).T * (1, -1 if self.mirrored else 1, 1)

    def __str__(self) -> str:
        return f"in {self.unit_name} with {self.up_name} up"


class NoLimbError(BadFileError):
    """There is too little of a body to measure."""


@np.errstate(invalid="ignore", divide="ignore")  # whatever is unseen is NaN
def infer_world_frame(
    time: Array, joints_at: Callable[[Indices], Points], options: ReadOptions, up: str | None, unit: float | None
) -> WorldFrame:
    """`joints_at` gives the joints in some frames, to a few centimetres, in the file's own units and axes.

    `up` and `unit` (metres) are what the file or its format declares. They are evidence, whereas `options` decide.
    """
    frames = _sample_frames(time)
    samples = [joints_at(each) for each in frames]
    size = body_size(samples[1])
    if not 0 < size < np.inf:
        raise NoLimbError("No whole arm or leg is seen in any frame. Check the recording, or the names in `mapping=`.")
    samples = [{name: path / size for name, path in sample.items()} for sample in samples]
    points = samples[1]
    supports = Supports.of(time[frames], samples)
    notes = []

    scores = {options.up: 0.0} if options.up else score_axes(points, supports, up)
    best, *others = sorted(scores, key=scores.__getitem__, reverse=True)
    if others and scores[best] - scores[others[0]] < _SURE_LEAD:
        notes.append(
            f"Which way is up is unsure: took {best}, but {others[0]} fits nearly as well. "
            f'If that is wrong, write up = "{others[0]}" in a file for `mapping=`.'
        )
    axis = np.array(AXES[best], float)
    vertical = true_vertical(supports, axis) if options.level else axis
    if tilt := degrees_between(vertical, axis):
        notes.append(
            f"Its world is tilted by {tilt:.1f} degrees, and was levelled (level = false in `mapping=` keeps the tilt)."
        )
    if mirrored := _is_mirrored(points):
        notes.append("Its axes are left-handed, and were mirrored back.")
    return WorldFrame(size, *choose_unit(size, options.unit, unit), best, vertical, mirrored, tuple(notes))


def place_on_floor(motion: Motion, frame: WorldFrame, options: ReadOptions, *, expects_floor: bool = False) -> Motion:
    """Repairs a motion in metres with z up, puts its floor at 0 and restores missing travel. Changes its arrays.

    A format that `expects_floor` at 0 keeps it unless the body is far from it.
    """
    scale = frame.body_scale
    motion = repair_recording(replace(motion, notes=(*motion.notes, *frame.notes)))
    notes = hide_impossible_limbs(motion, scale)
    points = dict(zip(motion.joints, motion.positions.swapaxes(0, 1), strict=True))
    if both_sides(points, "ankle") is not None:
        level, usual = np.nanpercentile(lowest_height(points, scale), (20, 50))
        has_floor = expects_floor and min(abs(level), abs(usual)) < _EXPECTED_FLOOR_TOLERANCE * scale
        if abs(level) > _FLOOR_TOLERANCE * scale and not has_floor:
            motion.positions[..., 2] -= level
        if options.travel:
            notes += restore_travel(motion, scale)
    return replace(motion, notes=(*motion.notes, *notes))


def _sample_frames(time: Array) -> Indices:
    """(3, samples) frames from all over the take in the middle row, between those just before and just after."""
    middle = np.arange(0, len(time), -(-len(time) // _SAMPLE_FRAMES))
    before = np.searchsorted(time, time[middle] - _SPEED_SPAN + 1e-3, "right").clip(1) - 1
    after = np.searchsorted(time, time[middle] + _SPEED_SPAN - 1e-3).clip(max=len(time) - 1)
    return np.array([before, middle, after])


def _is_mirrored(points: Points) -> bool:
    """Whether the toes, knees, elbows and nose all work backwards, as they do in a game engine's left-handed axes."""

    def path(name: str) -> Array:
        return points.get(name, np.full_like(next(iter(points.values())), np.nan))

    def ahead(offset: Array, left: Array, up: Array) -> Array:
        return dots(unit_rows(np.cross(left, up)), offset)[:, 0]

    votes = []
    across = path("left_hip") - path("right_hip")
    shoulders = path("left_shoulder") - path("right_shoulder")
    trunk = path("left_shoulder") + path("right_shoulder") - path("left_hip") - path("right_hip")
    for side in SIDES:
        hip, knee, ankle, toes = (path(f"{side}_{joint}") for joint in ("hip", "knee", "ankle", "foot"))
        votes.append(finite_median(ahead(toes - ankle, across, knee - ankle)) / 0.15)
        # A straight knee says nothing, so its most bent frames count.
        bends = np.sort(ahead(knee - ankle, across, hip - ankle))
        bends = bends[np.isfinite(bends)]
        votes += [(bends[len(bends) // 10] + bends[-1 - len(bends) // 10]) / 0.25] if len(bends) else []
        shoulder, elbow, wrist = (path(f"{side}_{joint}") for joint in ("shoulder", "elbow", "wrist"))
        upper = unit_rows(elbow - shoulder)
        bend = wrist - elbow - upper * dots(wrist - elbow, upper)
        votes.append(np.clip(finite_median(ahead(bend, shoulders, trunk)) / 0.2, -0.5, 0.5))
    ears = path("left_ear") - path("right_ear")
    face = path("nose") - (path("left_ear") + path("right_ear")) / 2
    neck = path("nose") - face - (path("left_shoulder") + path("right_shoulder")) / 2
    votes.append(finite_median(ahead(face, ears, neck)) / 0.1)
    return bool(np.nansum(np.clip(votes, -1, 1)) < -1)
