"""Keeps the feet from sliding at a seam: a foot changes its place only in the air, and takes a step if it must."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion.body import SIDES
from kinemime.motion.channels import FOOT, FOOT_CONTACTS, HEADING, LEG, ROOT, SIDE_SIGNS
from kinemime.motion.limb_angles import bones_reaching, limb_channels, rotated
from kinemime.motion.mannequin import SHIN, THIGH, mannequin_motion
from kinemime.primitives.cue import channels_of
from kinemime.primitives.playback.junction import VELOCITY_SECONDS, Junction, bump, smoothstep

LEGS = channels_of("legs")

_LEG_LENGTH = THIGH + SHIN  # metres, as are the mannequin's places here
_SAME_PLACE = 0.015  # metres; a robot's contact constraint takes up less than this
_SAME_YAW = 0.12  # radians
_STEP_HEIGHT = 0.06  # metres
# Shares of a flight: a foot rises in the one, and has left the floor before it goes anywhere by the other.
_RISING = 0.4
_LIFT_FIRST = 0.12
_SHIFT_SECONDS = 0.15  # before and after a step, in which the weight comes off the foot and goes back
_WEIGHT_SHIFT = 0.5  # of the way from between the feet to the one that stands
_SHORTEST_SWING = 0.155  # seconds
_FURTHEST_IN_A_SWING = 0.12  # metres that a foot may stand off its place, until it is lifted anyway
_HIGH_FOOT = 0.3  # metres
_DOWN = 0.501  # not 0.5, which a contact is on a sample, so that rounding would decide
_CONTACT_SECONDS = 0.04
_LONGEST_LEG = 0.95  # of its length, unless it was straighter anyway
_STRAIGHT_LEG = 0.99  # a leg in the air nears this slowly, or its knee would snap
_STRAIN_OF_A_HOP = 0.05  # metres that a leg is too short, which are as bad as having no foot down
_SETTLING_SECONDS = 0.06
_FLOOR_GIVE = 0.01  # metres


class _Legs(NamedTuple):
    """Each is (samples, sides, ...), in the world."""

    hips: Array
    knees: Array
    ankles: Array
    angles: Array  # each foot's roll, pitch and yaw

    @classmethod
    def of(cls, values: Array) -> "_Legs":
        figure = mannequin_motion(np.arange(len(values), dtype=np.float64), values)
        hips, knees, ankles = (
            np.stack([figure.path(f"{side}_{joint}") for side in SIDES], 1) for joint in ("hip", "knee", "ankle")
        )
        angles = np.stack([values[:, foot : foot + 3] for foot in FOOT], axis=1)
        angles[..., 2] = angles[..., 2] * SIDE_SIGNS + values[:, HEADING, None]
        return cls(hips, knees, ankles, angles)


class _Flight(NamedTuple):
    begin: float
    finish: float
    lift: float  # metres on top of the foot's own height
    is_step: bool = False  # the foot would have stood


def shift_onto_support(last: Array, first: Array) -> tuple[float, float]:
    """The leg lengths by which to shift the frame `first`, so that a foot which is down in both frames stays put."""
    gaps = -np.diff(_Legs.of(np.array([last, first])).ankles[..., :2], axis=0)[0] / _LEG_LENGTH
    down = [gap for side, gap in enumerate(gaps) if _is_down(last)[side] and _is_down(first)[side]]
    x, y = min(down, key=lambda gap: round(float(np.linalg.norm(gap)), 3)) if down else (0.0, 0.0)
    return float(x), float(y)


def stepping_seconds(last: Array, first: Array) -> float:
    """How long the steps take that bring the feet from where they stand in one frame to where they do in another."""
    legs = _Legs.of(np.array([last, first]))
    moves = zip(np.diff(legs.ankles, axis=0)[0], np.diff(legs.angles, axis=0)[0], strict=True)
    down = _is_down(last) & _is_down(first)
    steps = [_flight_seconds(gap) for side, (gap, turn) in enumerate(moves) if down[side] and _must_move(gap, turn)]
    return sum(steps) + _SHIFT_SECONDS * (len(steps) + 1) if steps else 0.0


def lowering_seconds(last: Array, first: Array) -> float:
    """How long a foot takes between standing in one frame and being high in the other, as in a kick or a leap.

    That needs a pause. Spread over the movement before, it would push the foot through the floor.
    """
    gaps = np.diff(_Legs.of(np.array([last, first])).ankles, axis=0)[0]
    stands = _is_down(last) | _is_down(first)
    return max((_flight_seconds(gap) for gap in gaps[stands] if abs(gap[2]) > _HIGH_FOOT), default=0.0)


def plant_feet(junction: Junction, raw: Array, values: Array, blend: tuple[float, float]) -> Array:
    """Changes the legs, feet, contacts and hips of the blended (samples, channels) `values`.

    `raw` are those before the blend, which ran between the times `blend`. Returns how far each sample is within
    the feet's work, from 0 to 1.
    """
    time = junction.time
    before = _Legs.of(raw)
    gaps = junction.jump(before.ankles)
    turns = junction.jump(before.angles)
    down = _is_down(raw)
    ankles = np.empty_like(before.ankles)
    busy = np.zeros(len(time))
    # A foot that is in the air at the seam goes first, and then the one that has further to go.
    stands = down[junction.last] & down[junction.first]
    order = sorted(range(2), key=lambda side: (stands[side], -np.linalg.norm(gaps[side])))
    steps_to_come = sum(bool(stands[side] and _must_move(gaps[side], turns[side])) for side in order)
    for side in order:
        flight = None
        if not stands[side]:
            flight = _flight_through(junction, down[:, side], gaps[side], blend)
        elif _must_move(gaps[side], turns[side]):
            steps_to_come -= 1
            strain = _strain(junction, before, side, gaps[side])
            flight = _own_swing(junction, down[:, side], gaps[side])
            flight = flight or _step(junction, down, side, gaps[side], steps_to_come, strain)
        begin, finish, lift, is_step = flight or _Flight(*blend, 0.0)
        # A foot that stands through the seam may still be tilted differently on the two sides of it.
        tilting = blend if stands[side] else (begin, finish)
        path = np.hstack([before.ankles[:, side], before.angles[:, side]])
        # Easing a foot's velocity moves it, so that is over quickly where it stands.
        easing = VELOCITY_SECONDS if flight else _SETTLING_SECONDS
        margin = _LIFT_FIRST * (finish - begin)
        path[:, [0, 1, 5]] = junction.smoothed(path[:, [0, 1, 5]], begin, finish, margin=margin, easing=easing)
        path[:, 2:5] = junction.smoothed(path[:, 2:5], *tilting, easing=easing)
        path[:, 2] = -_softly_under(-path[:, 2], -before.ankles[..., 2].min(), _FLOOR_GIVE)
        path[:, 2] += lift * _within(time, begin, finish, _RISING * (finish - begin))
        ankles[:, side] = path[:, :3]
        values[:, FOOT[side] : FOOT[side] + 2] = path[:, 3:5]
        values[:, FOOT[side] + 2] = (path[:, 5] - values[:, HEADING]) * SIDE_SIGNS[side]

        contact = junction.blended(raw[:, FOOT_CONTACTS + side, None], *tilting)[:, 0].clip(0, 1)
        if flight:
            aloft = _within(time, begin - _CONTACT_SECONDS / 2, finish + _CONTACT_SECONDS / 2, _CONTACT_SECONDS)
            contact = _contact_outside(junction, raw[:, FOOT_CONTACTS + side], finish) * (1 - aloft)
            down[:, side] = contact > _DOWN
            busy = np.maximum(
                busy, _within(time, *_widened(time, begin, finish, 3 * _SHIFT_SECONDS), 2 * _SHIFT_SECONDS)
            )
        values[:, FOOT_CONTACTS + side] = contact
        if is_step:
            apart = junction.blended(before.ankles[:, 1 - side, :2] - before.ankles[:, side, :2], *blend)
            shift = bump(time, *_widened(time, begin, finish, 2 * _SHIFT_SECONDS))
            values[:, ROOT : ROOT + 2] += _WEIGHT_SHIFT * shift[:, None] * apart / 2 / _LEG_LENGTH
    _reach(values, ankles, junction)
    return busy


def _is_down(values: Array) -> NDArray[np.bool_]:
    return values[..., FOOT_CONTACTS : FOOT_CONTACTS + 2] > _DOWN


def _must_move(gap: Array, turn: Array) -> bool:
    return bool(np.linalg.norm(gap[:2]) > _SAME_PLACE or abs(turn[2]) > _SAME_YAW)


def _flight_seconds(gap: Array) -> float:
    return min(0.32 + 0.5 * float(np.linalg.norm(gap)), 0.6)


def _clearance(gap: Array) -> float:
    """A swing may be low, so one that is made to go further is raised."""
    return min(0.4 * float(np.linalg.norm(gap[:2])), _STEP_HEIGHT)


def _widened(time: Array, begin: float, finish: float, seconds: float) -> tuple[float, float]:
    return max(begin - seconds, time[0]), min(finish + seconds, time[-1])


def _within(time: Array, begin: float, finish: float, ramp: float) -> Array:
    return smoothstep(time, begin, begin + ramp) * (1 - smoothstep(time, finish - ramp, finish))


def _softly_under(signal: Array, limit: Array | float, give: Array | float) -> Array:
    """Unchanged up to the limit, and never more than `give` over it, with no kink."""
    return np.minimum(signal, limit) + give * np.tanh(np.maximum(signal - limit, 0) / give)


def _contact_outside(junction: Junction, contact: Array, landing: float) -> Array:
    """A foot that lands in a pause is then as the later segment has it."""
    contact = contact.copy()
    pause = np.arange(junction.last, junction.first)
    contact[pause[junction.time[pause] > landing - _CONTACT_SECONDS]] = contact[junction.first]
    return contact


def _flight_through(junction: Junction, down: NDArray[np.bool_], gap: Array, blend: tuple[float, float]) -> _Flight:
    """For a foot that is in the air on one side of the seam, or on both. Too short a flight is lengthened."""
    time = junction.time
    earlier = np.flatnonzero(down[: junction.last + 1])
    later = np.flatnonzero(down[junction.first :])
    lifted = float(time[earlier[-1] if len(earlier) else 0])
    landed = float(time[junction.first + later[0] if len(later) else -1])
    seconds = _flight_seconds(gap)
    if down[junction.first]:
        finish = junction.end + min(seconds, junction.start - junction.end)
        begin = max(lifted, finish - seconds)
        finish = begin + seconds
    elif down[junction.last]:
        begin = junction.start - min(seconds, junction.start - junction.end)
        finish = min(landed, begin + seconds)
        begin = finish - seconds
    else:
        begin = max(lifted, min(blend[0], junction.end - seconds / 2))
        finish = min(landed, max(blend[1], junction.start + seconds / 2))
        lacking = max(seconds - (finish - begin), 0.0)
        begin -= lacking / 2
        finish += lacking / 2
    begin = max(begin, float(time[0]))
    finish = min(finish, float(time[-1]))
    grounded = max(lifted - begin, 0.0) + max(finish - landed, 0.0) + min(junction.start - junction.end, seconds)
    return _Flight(begin, finish, max(_clearance(gap), _STEP_HEIGHT / 2 * min(grounded / seconds, 1.0)))


def _own_swing(junction: Junction, down: NDArray[np.bool_], gap: Array) -> _Flight | None:
    """The nearest time in which the foot is in the air anyway, if the leg can wait for that."""
    time = junction.time
    swings = [(float(time[first]), float(time[last])) for first, last in runs(~down)]
    swings = [(begin, finish) for begin, finish in swings if finish - begin >= _SHORTEST_SWING]
    if not swings or np.linalg.norm(gap[:2]) > _FURTHEST_IN_A_SWING:
        return None
    return _Flight(
        *min(swings, key=lambda swing: max(swing[0] - junction.start, junction.end - swing[1])), _clearance(gap)
    )


def _strain(junction: Junction, legs: _Legs, side: int, gap: Array) -> Array:
    """The metres by which a leg is too short, with its foot where the other side of the seam has it."""
    signs = np.where(np.arange(len(junction.time)) < junction.first, 1.0, -1.0)
    span = (legs.ankles - legs.hips)[:, side] + signs[:, None] * gap * (1.0, 1.0, 0.0)
    return np.maximum(np.linalg.norm(span, axis=1) - _LEG_LENGTH, 0)


def _step(
    junction: Junction, down: NDArray[np.bool_], side: int, gap: Array, steps_after: int, strain: Array
) -> _Flight | None:
    """A step near the seam, while the other foot stands. If it never does, a foot that only has to turn pivots."""
    time = junction.time
    seconds = min(_flight_seconds(gap), float(time[-1] - time[0]))
    wanted = (junction.end + junction.start - seconds - steps_after * (seconds + _SHIFT_SECONDS)) / 2
    begins = np.clip(time, time[0], time[-1] - seconds)
    unsupported = np.append(0, np.cumsum(~down[:, 1 - side]))
    spans = time.searchsorted([begins - _SHIFT_SECONDS * 0.7, begins + seconds + _SHIFT_SECONDS * 0.7])
    hopping = unsupported[spans[1]] - unsupported[spans[0]]
    # A body that is on its way cannot wait for the step, nor have it over with early.
    strained = np.append(0, np.cumsum(strain / _STRAIN_OF_A_HOP))
    lifts, landings = strained[time.searchsorted([begins, begins + seconds])]
    waiting = np.maximum(lifts - strained[junction.first], 0) + np.maximum(strained[junction.first] - landings, 0)
    best = int(np.argmin(hopping + waiting + np.abs(begins - wanted + 1e-4)))
    if hopping[best] > np.diff(spans[:, best])[0] / 4 and np.linalg.norm(gap[:2]) <= _SAME_PLACE:
        return _own_swing(junction, down[:, side], np.zeros(3))
    return _Flight(float(begins[best]), float(begins[best]) + seconds, _STEP_HEIGHT, is_step=True)


def _reach(values: Array, ankles: Array, junction: Junction) -> None:
    """Bends the legs to put the ankles at these (samples, sides, 3) places.

    If a leg is too short, the hips sink while its foot bears. In the air, the foot falls short instead.
    """
    legs = _Legs.of(values)
    goals = ankles - legs.hips
    longest = np.maximum(np.linalg.norm(legs.ankles - legs.hips, axis=-1), _LONGEST_LEG * _LEG_LENGTH)
    contacts = values[:, FOOT_CONTACTS : FOOT_CONTACTS + 2].clip(0, 1)
    height = np.sqrt(np.maximum(longest**2 - np.square(goals[..., :2]).sum(axis=-1), 0.4 * longest**2))
    drop = _covering(junction.time, (contacts * np.maximum(-goals[..., 2] - height, 0)).max(axis=1))
    values[:, ROOT + 2] -= drop / _LEG_LENGTH
    goals[..., 2] += drop[:, None]
    lengths = np.linalg.norm(goals, axis=-1)
    give = np.maximum(_STRAIGHT_LEG * _LEG_LENGTH - longest, 1e-9)
    goals *= (_softly_under(lengths, longest, give) / lengths)[..., None]

    def in_pelvis(vectors: Array) -> Array:
        level = rotated(vectors, -values[:, HEADING, None] * np.array([0.0, 0.0, 1.0]))
        return rotated(level, -values[:, [HEADING + 1, HEADING + 2, HEADING]] * (1.0, 1.0, 0.0))

    for side, sign in enumerate(SIDE_SIGNS):
        bones = (legs.knees - legs.hips)[:, side], (legs.ankles - legs.knees)[:, side], goals[:, side]
        thigh, shin, goal = map(in_pelvis, bones)
        thigh, shin = bones_reaching(thigh, shin, goal, bend=np.array([1.0, 0.0, 0.0]))
        # A leg is described as an arm that points down.
        channels = limb_channels(*(bone[:, [0, 2, 1]] * (1.0, -1.0, sign) for bone in (thigh, shin)))
        moved = np.linalg.norm(goals[:, side] - (legs.ankles - legs.hips)[:, side], axis=1) > 1e-6
        values[moved, LEG[side] : LEG[side] + 4] = channels[moved]


def _covering(time: Array, needed: Array) -> Array:
    """A smooth curve that is nowhere under this one, and that is zero at both ends."""
    room = np.minimum(time - time[0], time[-1] - time).clip(1e-9, 2 * _SHIFT_SECONDS)
    spread = np.cos(np.pi / 2 * np.clip((time - time[:, None]) / room[:, None], -1, 1)) ** 2
    return (np.where(needed > 1e-6, needed, 0.0)[:, None] * spread).max(axis=0)
