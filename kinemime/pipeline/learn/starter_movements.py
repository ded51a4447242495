"""The starter library's movements. Each call draws one person's technique: their poses, timing and number of cycles.

A pose is a row of an arm's channels. The ranges of the dance and of the exercises span those in CMU's takes.
"""

from collections.abc import Callable, Iterator, Sequence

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
        [[0.85, -1.1, 0.4, -1.1], [0.5, -1.2, 0.8, -1.1]],
        [[-0.15, -0.75, 0.3, -1.6], [-1.05, -0.55, 0.05, -1.75]],
    ]
)
# Each move's first and last beat.
_MACARENA_MOVES = {"_arms_out": (0, 3), "_shoulders": (4, 6), "_head": (6, 8), "_hips": (8, 10), "_back": (10, 12)}
# The upper arm's and forearm's azimuth and elevation, for a hand at the chest, before the shoulder, at the chin, at the
# forehead, at the ear and on top of the head.
_TOUCHES = (
    ((15, -70), (-60, 30)),
    ((20, -75), (0, 35)),
    ((10, -50), (-110, 60)),
    ((10, -15), (-110, 48)),
    ((25, -30), (-170, 55)),
    ((50, 25), (-135, 30)),
)
# The same for both hands held before the chest, for folded arms, and for both hands at the face.
_FOLDS = (((15, -70), (-45, 25)), ((5, -60), (-80, 15)), ((15, -50), (-80, 60)))
# Ways of making a gesture that are too unlike it to share its codeword.
VARIANT_OF = {
    **{f"wave_{way}{side}": f"wave{side}" for way in ("high", "brief", "hello", "aside") for side in ("", "_left")},
    **dict.fromkeys(("wave_both", "wave_overhead"), "wave"),
    "clap_brief": "clap",
    "twist_wide": "twist",
    **dict.fromkeys(("macarena_left", "macarena_short", "macarena_short_left"), "macarena"),
    **{f"macarena{move}_left": f"macarena{move}" for move in _MACARENA_MOVES},
}


def movements(random: Random) -> Iterator[tuple[str, Features]]:
    """Each gesture's name, and one person's way of making it."""
    waves = {
        "wave": _forearm_wave(random),
        "wave_high": _high_wave(random),
        "wave_brief": _brief(_high_wave(random), 2, random),
        "wave_hello": _raised_hand(random, (random.uniform(5, 45), random.uniform(-45, -5))),
        "wave_aside": _raised_hand(random, (random.uniform(45, 85), random.uniform(-40, 5))),
    }
    sided = {name: _keyframed(right_arm=keys) for name, keys in waves.items()}
    sided |= {"throw": _throw(random), "point": _point(random), **_macarena(random)}
    for name, movement in sided.items():
        yield name, movement
        yield f"{name}_left", Features(movement.time, mirrored(movement.values))
    yield "wave_both", _with_both_arms(_forearm_wave(random))
    yield "wave_overhead", _with_both_arms(_overhead_wave(random))
    yield "clap", _with_both_arms(_clap(random))
    yield "clap_brief", _with_both_arms(_brief(_clap(random), 3, random))
    yield "bow", _bow(random)
    yield "hands_up", _hands_up(random)
    yield "twist", _twist(random, np.array([0.1, random.uniform(-0.95, -0.4), random.uniform(1.3, 1.7), 0.2]))
    yield "twist_wide", _twist(random, _arm((85, random.uniform(-35, 0))))
    yield "arm_raises", _arm_cycles(_arm((85, random.uniform(-5, 15))), 1.0)
    yield "arm_raises_forward", _arm_cycles(_arm((8, random.uniform(-5, 15))), 1.0)
    yield "jumping_jack_arms", _jumping_jack_arms(random)


def moves_of(name: str) -> tuple[str, ...]:
    """The gestures that the named one runs through, if it is the dance."""
    side = "_left" * name.endswith("_left")
    is_dance = VARIANT_OF.get(name, name) == "macarena"
    return tuple(f"macarena{move}{side}" for move in _MACARENA_MOVES) if is_dance else ()


def near_misses(random: Random) -> Iterator[Features]:
    """Everyday movements that are somewhat like a bow, pointing, a raised hand or a clap."""
    sitting = _sitting_down(random)
    swipe = _swipe(random)
    for movement in (sitting, swipe, Features(swipe.time, mirrored(swipe.values))):
        yield movement
        yield Features(movement.time, movement.values[::-1].copy())
    for upper, fore in _TOUCHES:
        keys = _held(_arm(upper, fore), random.uniform(0.5, 1.2))
        yield _keyframed(right_arm=keys)
        yield _keyframed(left_arm=keys)
    for upper, fore in _FOLDS:
        yield _with_both_arms(_held(_arm(upper, fore), random.uniform(0.5, 1.2)))
    beckoning = _beckoning(random)
    yield _keyframed(right_arm=beckoning)
    yield _keyframed(left_arm=beckoning)


def _beckoning(random: Random) -> list[Key]:
    upper = (random.uniform(10, 35), random.uniform(-40, -10))
    near, far = (_arm(upper, (0, elevation)) for elevation in (random.uniform(60, 75), random.uniform(15, 35)))
    return _from_rest(near, *_to_and_fro(near, far, random.uniform(0.15, 0.25), 4))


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


def _from_rest(first: Array, *keys: Key, lead: float = 1.0) -> list[Key]:
    """The arm rises to the first pose with its elbow leading, goes through the keys, and comes down the same way."""
    rise = [(0, _DOWN), (0.26, (_DOWN + first) / 2 + lead * _ELBOW_LEAD), (0.22, first)]
    return [*rise, *keys, (0.25, (_DOWN + keys[-1][1]) / 2 + lead * _ELBOW_LEAD), (0.35, _DOWN)]


def _held(pose: Array, seconds: float) -> list[Key]:
    return _from_rest(pose, (seconds, pose))


def _to_and_fro(first: Array, second: Array, seconds: float, strokes: int) -> list[Key]:
    return [(seconds, first if stroke % 2 else second) for stroke in range(strokes)]


def _raised(lean: float, roll: float) -> tuple[float, float]:
    """The azimuth and elevation of a bone that leans forwards and outwards from upright, all in degrees."""
    forward, out = np.tan(np.radians([lean, roll])).tolist()
    return float(np.degrees(np.arctan2(out, forward))), float(np.degrees(np.arctan2(1, np.hypot(forward, out))))


def _waving(pose: Callable[[int], Array], seconds: float) -> list[Key]:
    """Between the poses for -1 and 1, at so many seconds a stroke.

    People raise and lower their arms in every way, and a webcam often misses that, so it is left out.
    """
    return [(0, pose(1)), *_to_and_fro(pose(1), pose(-1), seconds, 8)]


def _forearm_wave(random: Random) -> list[Key]:
    """With the elbow anywhere from beside the ribs to the shoulder's height. The upper arm may swing along."""
    azimuth = random.uniform(10, 70)
    elevation = random.uniform(-55, 10)
    swing = random.uniform(12, 35)
    along = random.uniform(0, 0.45) * swing
    lean = random.uniform(5, 35)
    roll = random.uniform(-12, 15)

    def pose(side: int) -> Array:
        upper = (azimuth + side * along, elevation - side * along * (elevation + 20) / 50)
        return _arm(upper, _raised(lean, roll + side * swing))

    return _waving(pose, random.uniform(0.14, 0.28))


def _high_wave(random: Random) -> list[Key]:
    """From the shoulder, with the hand above the head."""
    lean = random.uniform(20, 65)
    roll = random.uniform(25, 55)
    swing = random.uniform(8, 20)
    bend = random.uniform(0.3, 0.9)

    def pose(side: int) -> Array:
        fore = _raised((1 - 0.7 * bend) * lean, (1 - bend) * roll + side * (1 + bend) * swing)
        return _arm(_raised(lean, roll + side * swing), fore)

    return _waving(pose, random.uniform(0.18, 0.38))


def _overhead_wave(random: Random) -> list[Key]:
    """From out to the side to above the head."""
    azimuth = random.uniform(60, 85)
    out = _arm((azimuth, random.uniform(-10, 20)), (azimuth, random.uniform(0, 45)))
    above = _arm((azimuth - 15, random.uniform(40, 65)), _raised(15, random.uniform(-45, -10)))
    return _waving(lambda side: out if side > 0 else above, random.uniform(0.3, 0.55))


def _raised_hand(random: Random, upper: tuple[float, float]) -> list[Key]:
    """Held beside the head. A wave from the wrist looks much like this to a tracker."""
    lean = random.uniform(5, 30)
    roll = random.uniform(-10, 15)
    swing = random.uniform(0, 4)
    inside, outside = (_arm(upper, _raised(lean, roll + side * swing)) for side in (-1, 1))
    return _from_rest(
        outside,
        *_to_and_fro(outside, inside, random.uniform(0.14, 0.22), int(random.integers(3, 7))),
        lead=random.uniform(0, 1.3),
    )


def _brief(cycles: Sequence[Key], strokes: int, random: Random) -> list[Key]:
    """Too few strokes to be a rhythm, on the way up and down."""
    return _from_rest(cycles[0][1], *cycles[1 : 1 + strokes], lead=random.uniform(0, 1.3))


def _with_both_arms(keys: Sequence[Key]) -> Features:
    return _keyframed(left_arm=keys, right_arm=keys)


def _clap(random: Random) -> list[Key]:
    opening = random.uniform(20, 50)
    azimuth = random.uniform(5, 30)
    elevation = random.uniform(-70, -30)
    lift = random.uniform(5, 45)
    along = random.uniform(0.2, 0.5)

    def pose(side: int) -> Array:
        opened = opening * (side + 1) / 2
        return _arm((azimuth + along * opened, elevation), (opened - 42, lift))

    return _waving(pose, random.uniform(0.16, 0.26))


def _point(random: Random) -> Features:
    out = _arm((random.uniform(0, 30), random.uniform(0, 18)))
    return _keyframed(right_arm=_held(out, random.uniform(0.8, 1.4)))


def _hands_up(random: Random) -> Features:
    up = _arm((random.uniform(45, 80), random.uniform(20, 70)), (random.uniform(0, 60), 80))
    return _with_both_arms(_held(up, random.uniform(0.5, 1.1)))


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


def _twist(random: Random, arm: Array) -> Features:
    """The arms swing on beyond the trunk, about this pose."""
    steps = (0, *[1.15] * 6)
    sides = np.resize([1, -1], len(steps))
    turned = np.outer(sides, [0, 0, random.uniform(0.75, 1.15)])
    swung = np.outer(sides, [random.uniform(0.2, 0.65), 0, 0, 0])
    trunk, left, right = (list(zip(steps, poses, strict=True)) for poses in (turned, arm - swung, arm + swung))
    return _keyframed(trunk=trunk, left_arm=left, right_arm=right)


def _jumping_jack_arms(random: Random) -> Features:
    top = np.array([random.uniform(0.2, 0.5), random.uniform(0.35, 1.1), random.uniform(0.1, 0.6), 0.0])
    top[3] = 1.75 - top[1]
    return _arm_cycles(top, 0.53, _DOWN + random.uniform(0, 1) * np.array([-0.15, -0.1, 0.25, 0.4]))


def _arm_cycles(top: Array, seconds: float, bottom: Array = _DOWN) -> Features:
    return _with_both_arms([(0.0, bottom), *_to_and_fro(bottom, top, seconds, 6)])


def _macarena(random: Random) -> dict[str, Features]:
    """The dance, its short form and each of its moves."""
    way = (random.uniform(0, 1) + random.normal(0, 0.15, (len(_MACARENA_POSES), 1))).clip(0, 1)
    poses = (1 - way) * _MACARENA_POSES[:, 0] + way * _MACARENA_POSES[:, 1]
    beat = 0.6 - 0.25 * float(way.mean())
    moving = random.uniform(0.9, 1.3) * beat
    dance = _in_turns(poses, beat, moving)
    made = {"macarena": dance, "macarena_short": _in_turns(np.delete(poses, 4, axis=0), beat, moving)}
    for move, (first, last) in _MACARENA_MOVES.items():
        made[f"macarena{move}"] = between(dance, _PAUSE + first * beat, _PAUSE + (last - 1) * beat + moving)
    return made


def _in_turns(poses: Array, beat: float, moving: float) -> Features:
    """The arms take turns to reach each pose, a beat each, and move for so many seconds."""
    in_front = np.array([0.5, -0.85, 1.7, 0.9])  # the hand passes the chest on its way to and from the head
    keys: list[Key] = []
    for index, pose in enumerate(poses):
        reach = [(moving / 2, in_front), (moving / 2, pose)] if index in (3, 4) else [(moving, pose)]
        keys += [*reach, (2 * beat - moving, pose)]
    return _keyframed(right_arm=[(0, _DOWN), *keys], left_arm=[(beat, _DOWN), *keys])
