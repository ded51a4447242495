"""What a take's contacts ask of a robot that has imitated it with no floor."""

import numpy as np

from kinemime.common.batch_geometry import matrix_from_wxyz, unit_rows_or_zero
from kinemime.common.geometry import Array
from kinemime.common.records import Records
from kinemime.common.spans import runs
from kinemime.motion.body import frame_rate
from kinemime.motion.channels import LEG, ROOT, SLICES
from kinemime.motion.contacts import LIFT_HEIGHTS
from kinemime.robots.retarget.contact_rows import ContactGoals
from kinemime.robots.retarget.contact_step import Survey
from kinemime.robots.retarget.contact_surface import CONTACT_PARTS
from kinemime.robots.retarget.easing import smoothstep_array
from kinemime.robots.retarget.zero_phase_filters import smoothed
from kinemime.robots.robot import Robot

_GRAVITY = 9.81
# By kind of part: the weight of a squared leg length off the floor, and of a squared leg length a second of slip.
# A trunk rolls and gives as no robot's does, so it only has to be down.
_WEIGHTS = {
    "foot": (3000.0, 60.0),
    "knee": (1000.0, 3.0),
    "hand": (800.0, 5.0),
    "elbow": (30.0, 0.0),
    "seat": (500.0, 0.1),
    "back": (100.0, 0.0),
    "head": (3.0, 0.0),
    "other": (0.0, 0.0),
}
_FLAT_WEIGHT = 60.0  # of a squared radian
_TURN_WEIGHT = 0.3  # of a squared radian a second
_RESTING_GRIP = 0.007  # of a bearing foot's
# Each pair is the range over which one case fades into the other.
_OUT_OF_REACH = (0.35, 0.55)  # leg lengths above the floor: a contact is left unmade, as after an edit of the pose
_SLIDING = (0.2, 0.6)  # leg lengths a second, for a foot of which the score says nothing
_RESTING_HEIGHT = (0.05, 0.15)  # a foot that is so low and slow does not creep, even if it bears no weight
_RESTING_SPEED = (0.2, 0.7)
_ON_HEEL_OR_TOE = (0.05, 0.3)  # the sine of a foot's pitch: less is flat
_ON_EDGE = (0.15, 0.6)  # and of its roll
_PIVOTING = (0.1, 1.0)  # rad/s
_LEVELLING_SECONDS = 1.5
_STANDING_MARGIN = 0.05  # metres by which a foot is under all else
_LONGEST_FLIGHT = 1.2  # seconds
_FREE_FALL = (0.3, 1.8)  # g: with another mean acceleration, something unseen carries the body


def bearing_parts(values: Array, presence: Array) -> Array:
    """(frames, parts): 1 where the score has a part bear on the floor, and 0 where not. NaN for a foot left unsaid."""
    feet = SLICES["foot_contacts"]
    others = SLICES["floor_contacts"]
    bearing = np.zeros((len(values), len(CONTACT_PARTS)))
    bearing[:, :2] = np.where(presence[:, feet] * presence[:, LEG] > 0.5, values[:, feet] > 0.5, np.nan)
    bearing[:, 2:-1] = values[:, others] * presence[:, others] > 0.5
    return bearing


def rise_to_floor(time: Array, presence: Array, bearing: Array, heights: Array) -> Array:
    """(frames,) metres by which to raise the hips, slowly, since a robot's proportions are not the performer's."""
    is_down = (bearing > 0).any(axis=1) | (np.isnan(bearing).any(axis=1) & (presence[:, ROOT + 2] < 0.5))
    if not is_down.any():
        return np.zeros(len(time))
    # Only standing tells the legs' proportions. A trunk that is thicker than the performer's is lifted where it lies.
    is_standing = heights[:, :2].min(axis=1) + _STANDING_MARGIN < heights[:, 2:-1].min(axis=1)
    is_standing &= is_down & ~bearing[:, 2:].any(axis=1)
    is_down = is_standing if is_standing.any() else is_down
    gaps = np.where(is_down, -heights.min(axis=1), 0.0)
    total, share = (
        smoothed(time, signal, _LEVELLING_SECONDS)[is_down] for signal in (gaps, is_down.astype(np.float64))
    )
    return np.interp(time, time[is_down], total / share)


def contact_goals(robot: Robot, time: Array, bearing: Array, survey: Records[Survey]) -> Records[ContactGoals]:
    leg_length = sum(robot.anatomy.legs[0].lengths)
    rate = frame_rate(time)
    heights = survey["heights"] / leg_length
    soles = survey["sole_positions"][..., :2] / leg_length
    speeds = np.linalg.norm(np.diff(soles, axis=0, prepend=soles[:1]), axis=-1) * rate
    is_unsaid = np.isnan(bearing)
    # A small weight already holds a part down, so a fade has to be steep.
    within_reach = 1 - _ramp(heights, _OUT_OF_REACH)
    down = np.where(is_unsaid, 1 - _ramp(heights, LIFT_HEIGHTS), bearing * within_reach) ** 4
    grip = np.minimum(down, np.roll(down, 1, axis=0))
    grip[:, :2] *= (1 - is_unsaid[:, :2] * _ramp(speeds, _SLIDING)) ** 4
    resting = _RESTING_GRIP * (1 - _ramp(heights[:, :2], _RESTING_HEIGHT)) * (1 - _ramp(speeds, _RESTING_SPEED)) ** 2
    grip[:, :2] = np.maximum(grip[:, :2], resting)
    grip[0] = 0.0
    height_weights, grip_weights = np.transpose([_WEIGHTS[part.split("_")[-1]] for part in CONTACT_PARTS])

    axes = matrix_from_wxyz(survey["sole_rotations"])
    up = axes[..., 2, :].copy()
    on_sole = _ramp(up[..., 2], (0.0, 0.5))
    for axis, tipped in enumerate((_ON_HEEL_OR_TOE, _ON_EDGE)[: len(robot.anatomy.legs[0].end_joints)]):
        up[..., axis] *= 1 - on_sole * (1 - _ramp(np.abs(up[..., axis]), tipped))
    last = np.concatenate([axes[:1], axes[:-1]])
    turn = (axes[..., 1, :] * last[..., 0, :] - axes[..., 0, :] * last[..., 1, :]).sum(axis=-1) / 2
    turn *= _ramp(np.abs(turn) * rate, _PIVOTING)
    goals = ContactGoals.zeros(len(time))
    goals["height_weight"] = down * height_weights
    goals["grip_weight"] = grip * grip_weights * rate**2
    goals["up"] = unit_rows_or_zero(up)
    goals["up_weight"] = _FLAT_WEIGHT * down[:, :2] * on_sole**2
    goals["turn"] = turn
    goals["turn_weight"] = _TURN_WEIGHT * rate**2 * grip[:, :2] * on_sole**2
    return goals


def missing_fall(time: Array, bearing: Array, mass_height: Array) -> Array:
    """(frames,): what the second difference of the centre of mass's height lacks of free fall; NaN outside flight.

    A robot's jump is the performer's at another scale, but gravity is the same for both.
    """
    free_fall = -_GRAVITY / frame_rate(time) ** 2
    missing = np.full(len(time), np.nan)
    for first, last in runs((bearing == 0).all(axis=1)):
        if 0 < first < last < len(time) - 1 and time[last] - time[first] < _LONGEST_FLIGHT:
            fall = np.diff(mass_height[first - 1 : last + 2], 2)
            # Contacts are found a little short, so a flight's first and last frames are known by their acceleration.
            falling = np.flatnonzero(fall < _FREE_FALL[0] * free_fall)
            if len(falling) > 3:
                inside = np.arange(falling[0] + 1, falling[-1])
                if _FREE_FALL[0] < fall[inside].mean() / free_fall < _FREE_FALL[1]:
                    missing[first + inside] = free_fall - fall[inside]
    return missing


def _ramp(values: Array, ends: tuple[float, float]) -> Array:
    return smoothstep_array((values - ends[0]) / (ends[1] - ends[0]))
