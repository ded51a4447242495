"""The starter library's movements. Each call draws one person's technique: their poses, timing and number of cycles.

A pose is a row of an arm's channels. The ranges of the dance and of the exercises span those in CMU's takes.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.interpolate import PchipInterpolator

from kinemime.common.geometry import Array, Vector, from_swing, swing_angles, unrotate
from kinemime.motion.channels import REST, SLICES, mirrored
from kinemime.motion.features import Features
from kinemime.primitives.codebook.windows import RATE
from kinemime.primitives.learned.examples import between

Key = tuple[float, Array]  # the seconds that it takes to reach a pose, and the pose
Random = np.random.Generator

_DOWN = REST[SLICES["right_arm"]]
_ELBOW_LEAD = np.array([0.0, -0.1, 0.45, 0.0])
_UPRIGHT = np.zeros(3)
_PAUSE = 0.2  # seconds before and after a movement
# The two ends of the range of each of the Macarena's poses: arms out, palms up, shoulders, head, hips and back.
_MACARENA_POSES = np.array(
    [
        [[1.35, -0.3, 0.2, 0.1], [1.0, -0.7, 0.7, 0.2]],
        [[1.2, -0.5, 0.3, 0.4], [1.05, -1.05, 0.55, 0.6]],
        [[1.05, -1.15, 1.75, -0.7], [1.2, -0.9, 1.5, -0.8]],
        [[0.3, 0.55, -0.1, 2.5], [0.7, 0.0, 1.5, 1.85]],
        [[0.85, -1.1, 0.4, -1.1], [-0.7, -0.7, 0.7, -1.4]],
        [[-0.15, -0.75, 0.3, -1.6], [-1.05, -0.55, 0.05, -1.75]],
    ]
)
_MACARENA_BEATS = {
    "": (0, 12),
    "_arms_out": (0, 3),
    "_shoulders": (4, 6),
    "_head": (6, 8),
    "_hips": (8, 10),
    "_back": (10, 12),
}


def movements(random: Random) -> Iterator[tuple[str, Features]]:
    """Each gesture's name, and one person's way of making it."""
    sided = {"wave": _wave(random), "throw": _throw(random), "point": _point(random), **_macarena(random)}
    for name, movement in sided.items():
        yield name, movement
        yield f"{name}_left", Features(movement.time, mirrored(movement.values))
    yield "clap", _clap(random)
    yield "bow", _bow(random)
    yield "hands_up", _hands_up(random)
    yield "twist", _twist(random)
    yield "arm_raises", _arm_cycles(_arm((85, random.uniform(-5, 15))), 1.0)
    yield "arm_raises_forward", _arm_cycles(_arm((8, random.uniform(-5, 15))), 1.0)
    yield "jumping_jack_arms", _jumping_jack_arms(random)


def moves_of(name: str) -> tuple[str, ...]:
    """The gestures that the named one runs through, if it is the dance."""
    side = name.removeprefix("macarena")
    return tuple(f"macarena{move}{side}" for move in _MACARENA_BEATS if move) if side in ("", "_left") else ()


def near_misses(random: Random) -> Iterator[Features]:
    """Everyday movements that are somewhat like a bow or like pointing."""
    sitting = _sitting_down(random)
    swipe = _swipe(random)
    for movement in (sitting, swipe, Features(swipe.time, mirrored(swipe.values))):
        yield movement
        yield Features(movement.time, movement.values[::-1].copy())


def _sitting_down(random: Random) -> Features:
    steps = (0, 0.8, 0.7)
    lean = random.uniform(0.5, 0.8)
    arm = list(zip(steps, (_DOWN, _arm((20, -55), (0, -30)), _arm((30, -70), (0, -20))), strict=True))
    leg = list(zip(steps, np.outer([0, 1.1, 1.3], [1, 0.05, -1, 0]), strict=True))
    root = list(zip(steps, REST[SLICES["root"]] - np.outer([0, 0.3, 0.38], np.eye(6)[2]), strict=True))
    trunk = list(zip(steps, np.outer([0, lean, 0.05], [0, 1, 0]), strict=True))
    return _keyframed(root=root, trunk=trunk, left_arm=arm, right_arm=arm, left_leg=leg, right_leg=leg)


def _swipe(random: Random) -> Features:
    elevation = random.uniform(-25, 0)
    inside = _arm((-10, elevation), (random.uniform(-45, -15), 15))
    outside = _arm((random.uniform(30, 60), elevation), (random.uniform(25, 60), 15))
    return _keyframed(right_arm=_from_rest(inside, (0.5, outside)))


def _direction(azimuth: float, elevation: float) -> Vector:
    """From degrees outwards from straight ahead, and upwards from level."""
    out, up = np.radians([azimuth, elevation]).tolist()
    return np.cos(up) * np.cos(out), np.cos(up) * np.sin(out), np.sin(up)


def _arm(upper: tuple[float, float], fore: tuple[float, float] | None = None) -> Array:
    """The pose for each bone's azimuth and elevation. Without `fore` the arm is nearly straight."""
    swing = swing_angles(_direction(*upper))
    bend = (0.15, 0.1) if fore is None else swing_angles(unrotate(from_swing(*swing), _direction(*fore)))
    return np.array([*swing, *bend])


def _keyframed(**parts: Sequence[Key]) -> Features:
    """Each part goes smoothly through its keys. The time of a part's first key is a wait."""
    seconds = max(sum(step for step, _ in keys) for keys in parts.values()) + 2 * _PAUSE
    time = np.arange(0, seconds, 1 / RATE)
    values = np.tile(REST, (len(time), 1))
    for part, keys in parts.items():
        steps, poses = zip(*keys, strict=True)
        knots = [0.0, *(_PAUSE + np.cumsum(steps)), seconds]
        values[:, SLICES[part]] = PchipInterpolator(knots, [poses[0], *poses, poses[-1]])(time)
    return Features(time, values)


def _from_rest(first: Array, *keys: Key) -> list[Key]:
    """The arm rises to the first pose with its elbow leading, goes through the keys, and comes down the same way."""
    rise = [(0, _DOWN), (0.26, (_DOWN + first) / 2 + _ELBOW_LEAD), (0.22, first)]
    return [*rise, *keys, (0.25, (_DOWN + keys[-1][1]) / 2 + _ELBOW_LEAD), (0.35, _DOWN)]


def _to_and_fro(first: Array, second: Array, seconds: float, strokes: int) -> list[Key]:
    return [(seconds, first if stroke % 2 else second) for stroke in range(strokes)]


def _wave(random: Random) -> Features:
    """With the elbow anywhere from beside the ribs to above the shoulder. The upper arm may swing along."""
    azimuth = random.uniform(15, 65)
    elevation = random.uniform(-40, 20)
    swing = random.uniform(0.35, 0.65)
    along = random.uniform(4, 16)
    lean = random.uniform(0.2, 0.6)

    def pose(side: int) -> Array:
        fore = np.degrees([np.arctan2(side * swing, lean), np.arctan2(1, np.hypot(swing, lean))])
        return _arm((azimuth + side * along, elevation - side * along * (elevation + 20) / 50), (fore[0], fore[1]))

    strokes = _to_and_fro(pose(-1), pose(1), random.uniform(0.17, 0.3), 2 * int(random.integers(4, 6)))
    return _keyframed(right_arm=_from_rest(pose(-1), *strokes))


def _clap(random: Random) -> Features:
    azimuth = random.uniform(5, 30)
    elevation = random.uniform(-60, -30)
    lift = random.uniform(10, 40)
    opening = random.uniform(0.8, 1.4)
    together = _arm((azimuth, elevation), (-42, lift))
    apart = _arm((azimuth + 22 * opening, elevation), (-42 + 45 * opening, lift))
    keys = _from_rest(
        apart, *_to_and_fro(apart, together, random.uniform(0.16, 0.26), 2 * int(random.integers(4, 6)) - 1)
    )
    return _keyframed(left_arm=keys, right_arm=keys)


def _point(random: Random) -> Features:
    out = _arm((random.uniform(0, 30), random.uniform(0, 18)))
    return _keyframed(right_arm=_from_rest(out, (random.uniform(0.8, 1.4), out)))


def _hands_up(random: Random) -> Features:
    up = _arm((random.uniform(45, 80), random.uniform(20, 70)), (random.uniform(0, 60), 80))
    keys = _from_rest(up, (random.uniform(0.5, 1.1), up))
    return _keyframed(left_arm=keys, right_arm=keys)


def _bow(random: Random) -> Features:
    """The arms stay by the legs, or fall forwards a little."""
    pitch = random.uniform(0.5, 0.95)
    bent = np.array([0, pitch, 0])
    arms = _DOWN + np.array([random.uniform(0.7, 1.3) * pitch, 0.15 * pitch, 0, 0])
    steps = (0, 0.8, random.uniform(0.15, 0.6), 0.9)
    arm_keys = list(zip(steps, (_DOWN, arms, arms, _DOWN), strict=True))
    trunk_keys = list(zip(steps, (_UPRIGHT, bent, bent, _UPRIGHT), strict=True))
    return _keyframed(trunk=trunk_keys, left_arm=arm_keys, right_arm=arm_keys)


def _throw(random: Random) -> Features:
    turn = random.uniform(0, 0.45)
    back = np.array([0.9 - 1.4 * turn, random.uniform(-0.3, 0.2), random.uniform(-0.2, 0.6), 2.0])
    released = _arm((random.uniform(0, 20), random.uniform(-5, 25)))
    arm = [(0, _DOWN), (0.4, np.array([0.3, -0.9, 1.4, 1.0])), (0.4, back), (0.3, released), (0.65, _DOWN)]
    trunk = [(0, _UPRIGHT), (0.8, np.array([0, -0.05, -turn])), (0.4, turn * np.array([0, 0.3, 0.7])), (0.55, _UPRIGHT)]
    return _keyframed(right_arm=arm, trunk=trunk)


def _twist(random: Random) -> Features:
    bend = random.uniform(0.2, 1)
    arms = [(0.0, np.array([0.2 * bend, -0.1 - 0.4 * bend, 0.1 + 1.8 * bend, 0.0]))]
    turned = np.array([0, 0, random.uniform(0.6, 1.1)])
    trunk = [(0, _UPRIGHT), (0.6, turned), *_to_and_fro(turned, -turned, 1.15, 5), (0.6, _UPRIGHT)]
    return _keyframed(trunk=trunk, left_arm=arms, right_arm=arms)


def _jumping_jack_arms(random: Random) -> Features:
    top = np.array([random.uniform(0.2, 0.5), random.uniform(0.35, 1.1), random.uniform(0.1, 0.6), 0.0])
    top[3] = 1.75 - top[1]
    return _arm_cycles(top, 0.53, _DOWN + random.uniform(0, 1) * np.array([-0.15, -0.1, 0.25, 0.4]))


def _arm_cycles(top: Array, seconds: float, bottom: Array = _DOWN) -> Features:
    keys = [(0.0, bottom), *_to_and_fro(bottom, top, seconds, 6)]
    return _keyframed(left_arm=keys, right_arm=keys)


def _macarena(random: Random) -> dict[str, Features]:
    """The dance, and each of its moves. The arms take turns, a beat each."""
    way = (random.uniform(0, 1) + random.normal(0, 0.15, (len(_MACARENA_POSES), 1))).clip(0, 1)
    poses = (1 - way) * _MACARENA_POSES[:, 0] + way * _MACARENA_POSES[:, 1]
    beat = 0.6 - 0.25 * float(way.mean())
    moving = random.uniform(1.0, 1.4) * beat
    in_front = np.array([0.5, -0.85, 1.7, 0.9])  # the hand passes the chest on its way to and from the head
    keys: list[Key] = []
    for index, pose in enumerate(poses):
        reach = [(moving / 2, in_front), (moving / 2, pose)] if index in (3, 4) else [(moving, pose)]
        keys += [*reach, (2 * beat - moving, pose)]
    dance = _keyframed(right_arm=[(0, _DOWN), *keys], left_arm=[(beat, _DOWN), *keys])
    return {
        f"macarena{move}": between(dance, _PAUSE + first * beat, _PAUSE + (last - 1) * beat + moving)
        for move, (first, last) in _MACARENA_BEATS.items()
    }
