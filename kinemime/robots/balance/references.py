"""What a Target asks of the legs: how high and how tilted the pelvis is, where the weight goes, and when to step."""

import math

import numpy as np

from kinemime.common.geometry import Array, Vector, add, clamp, rotate, scaled, unwrap_angle, vector
from kinemime.common.jit import inner
from kinemime.motion.channels import FOOT_CONTACTS, HEADING, LEG, REST, ROOT
from kinemime.motion.segment_rotations import leg_directions, pelvis_rotation
from kinemime.motion.target import IN_STEP, OWN_RHYTHM, sample_features, sample_rows
from kinemime.robots.balance.stance_estimator import along, at_most, flat
from kinemime.robots.dynamics.spatial import Record, Records

_STEP_WARNING = 0.25  # s: a step is seen coming this early, for the weight to shift in time
_POSTURE_WARNING = 0.1
_MISSED = 1.8  # beats
_SHORTEST_BEAT = 0.5  # s
_LONGEST_BEAT = 1.4  # s
_LIFTED, _MARCHED, _LOWERED = 0.08, 0.05, 0.03  # leg lengths above the other foot
_SLACK, _YAW_SLACK = 0.6, 1.6  # how far behind the performer, in leg lengths and radians, is still worth catching up

WISH = np.dtype(
    [
        ("height", "f8"),  # of the hips over the soles
        ("share", "f8"),  # of the weight on the left foot
        ("width", "f8"),  # between the feet
        ("place", "c16"),
        ("anchor", "c16"),  # the Target's origin
        ("velocity", "c16"),
        ("yaw", "f8"),
        ("yaw_anchor", "f8"),
        ("lifted", "i8", 2),
        ("lift", "f8", 2),  # how high the performer holds each foot
        ("asked", "f8", 2),  # how long ago each foot was asked to step; negative if it was not
        ("walking", "i8"),  # whether to keep stepping at the robot's own pace
        ("marching", "i8"),  # whether it keeps stepping at any pace
        ("quiet", "f8"),  # seconds since a foot was last asked to step
        ("beat", "f8"),  # and between the last two times
        ("values", "f8", len(REST)),
        ("rates", "f8", len(REST)),
        ("presence", "f8", len(REST)),
    ]
)


@inner
def read_wishes(
    times: Array,
    values: Array,
    rates: Array,
    presence: Array,
    gait: Array,
    now: float,
    stance: Record,
    feet: Records,
    wish: Record,
) -> None:
    for ahead in (_STEP_WARNING, _POSTURE_WARNING):
        index = sample_features(times, values, rates, now + ahead, wish.values, wish.rates)
        sample_rows(presence, index, wish.presence)
        for channel in (HEADING + 1, HEADING + 2):
            wish.values[channel] *= wish.presence[channel]
        for channel in range(LEG[0], LEG[1] + 4):
            wish.values[channel] *= wish.presence[channel]
        left = _sole(wish, feet[0], 0)
        right = _sole(wish, feet[1], 1)
        if ahead == _STEP_WARNING:
            _watch_foot(wish, stance, 0, (left[2] - right[2]) / stance.leg)
            _watch_foot(wish, stance, 1, (right[2] - left[2]) / stance.leg)
            _watch_path(wish, stance)
        else:
            # A walk goes on by itself where the performer's steps fail to come, as when the legs are hidden.
            gate = gait[int(index)] if len(gait) else 0.0
            wish.walking = gate == OWN_RHYTHM or (
                gate == IN_STEP and wish.quiet > _MISSED * max(wish.beat, _SHORTEST_BEAT)
            )
            wish.marching = gate > 0
            wish.quiet = wish.quiet + stance.period
            apart = flat(left) - flat(right)
            wish.height = -min(left[2], right[2])
            wish.width = apart.imag
            # With the feet together, a small sway would seem a large shift.
            wish.share = 0.5 - along(flat(left) + flat(right), apart) / 2 / max(
                along(apart, apart), (0.2 * stance.leg) ** 2
            )


@inner
def _sole(wish: Record, foot: Record, side: int) -> Vector:
    """Where the performer's leg would put the robot's sole, from the middle of the hips, in the heading's frame."""
    thigh, shin = leg_directions(wish.values, side)
    ankle = add(vector(foot.hip), add(scaled(thigh, foot.thigh), scaled(shin, foot.shin)))
    return add(rotate(pelvis_rotation(wish.values), ankle), (0.0, 0.0, -foot.ankle[2]))


@inner
def _watch_foot(wish: Record, stance: Record, side: int, above: float) -> None:
    """A foot that leaves the floor while the other stays, or rises well above the other, asks for one step."""
    own = FOOT_CONTACTS + side
    other = FOOT_CONTACTS + 1 - side
    if wish.presence[own] > 0.5:
        lifted = wish.values[own] < 0.5 and (wish.lifted[side] > 0 or wish.values[other] >= 0.5 or above > _LIFTED)
    else:
        lifted = above > (_LOWERED if wish.lifted[side] else _MARCHED if wish.marching else _LIFTED)
    if lifted and not wish.lifted[side]:
        wish.asked[side] = 0.0
        wish.lift[side] = 0.0
        wish.quiet, wish.beat = 0.0, min(wish.quiet, _LONGEST_BEAT)
    elif wish.asked[side] >= 0:
        wish.asked[side] += stance.period
    wish.lifted[side], wish.lift[side] = lifted, max(wish.lift[side], above * stance.leg if lifted else 0.0)


@inner
def _watch_path(wish: Record, stance: Record) -> None:
    """Follow the performer's path and heading. What the robot falls too far behind on, it gives up."""
    seen = wish.presence[ROOT] > 0.5
    place = complex(wish.values[ROOT], wish.values[ROOT + 1]) * stance.leg
    slack = _SLACK * stance.leg if seen else 0.0
    wish.place = stance.middle + at_most(wish.anchor + place - stance.middle, slack)
    wish.anchor = wish.place - place
    wish.velocity = complex(wish.rates[ROOT], wish.rates[ROOT + 1]) * stance.leg * seen
    if wish.presence[HEADING] > 0.5:
        yaw = unwrap_angle(wish.values[HEADING], stance.yaw + wish.yaw_anchor)
        wish.yaw = stance.yaw + clamp(yaw - stance.yaw, -_YAW_SLACK, _YAW_SLACK)
        # Remember which way round the performer went, until the long way is clearly shorter.
        wish.yaw_anchor = clamp(yaw - stance.yaw, -math.pi / 4, math.pi / 4)
