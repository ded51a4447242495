"""How close an attempt came to a move, limb by limb: the angles between their bones, after dynamic time warping."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from kinemime.common.batch_geometry import degrees_between, unit_rows
from kinemime.common.geometry import Array, Indices
from kinemime.motion.body import SIDES
from kinemime.motion.channels import HEAD, HEADING, SLICES, TRUNK, mirrored
from kinemime.motion.features import Features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import resampled
from kinemime.pipeline.live.answers.prepared_move import PreparedMove

Verdict = Literal["close", "fair", "far", "unseen"]

# Each limb's two bones, by the joints at their ends.
_BONES = {
    **{f"{s}_arm": ((f"{s}_shoulder", f"{s}_elbow"), (f"{s}_elbow", f"{s}_wrist")) for s in SIDES},
    **{f"{s}_leg": ((f"{s}_hip", f"{s}_knee"), (f"{s}_knee", f"{s}_ankle")) for s in SIDES},
    "trunk": (("pelvis", "neck"), ("right_shoulder", "left_shoulder")),
    "head": (("neck", "head"), ("head", "nose")),
}
_LIMBS = tuple(_BONES)
_HEAD = _LIMBS.index("head")
_ORDER: tuple[Verdict, ...] = ("close", "fair", "far")
_RATE = 15.0  # hertz
_MOST_DEGREES = (22.0, 30.0)  # of mean error, for close and for fair
_LEAST_LIKENESS = (0.75, 0.55)  # likewise; see `_likeness`
_LEAST_LIKENESS_OF_RHYTHM = (0.55, 0.3)  # its swing is small and quick, and a tracker blurs it
_MISSED_DEGREES = 60.0  # a stretch of the move that is this far off was left out, however good the mean
_STRETCHES = 5  # in a move
_MOVING_DEGREES = 8.0  # a limb that swings less than this about its mean direction is held
_MAIN_SHARE = 0.7  # of the busiest limb's swing: such a limb must swing alike, and not only be near
_STRAY_DEGREES = 25.0  # a limb that the move leaves alone is graded if the attempt swings it more than this
_LEAST_SEEN = 0.5  # of the move
# Degrees, for advancing so many of the attempt's samples in one of the move's. If standing still were cheap, a still
# moment would match a quick wave better than its own strokes do.
_STEP_COSTS = (10.0, 0.0, 1.0, 3.0)
_GRADED_CYCLES = 1.5
_SAME_CYCLE = 0.4  # of the swing: a move that comes back this near, all along, is a rhythm
_RUN_UP_SAMPLES = 4  # at either end of a move
_LONGEST_PERIOD_SAMPLES = 30
_MIRROR_GAIN = 0.6  # the mirror image is graded if its cost is under this share of the attempt's own
_ADVICE = (("further back", "further forward"), ("further right", "further left"), ("lower", "higher"))
_ADVISED_OFFSET = 0.25  # of a limb's length
_ADVISED_SIZE = 1.5  # times as large or as small


@dataclass(frozen=True)
class LimbGrade:
    verdict: Verdict
    degrees: float | None  # the mean angle between its bones and the move's
    advice: str = ""  # such as "higher" or "larger"


@dataclass(frozen=True)
class Grade:
    verdict: Verdict  # of the worst limb that was seen
    limbs: dict[str, LimbGrade]  # those that the move uses, and any other that the attempt swung about
    tempo: float | None  # the attempt's, over the move's; None if they are too unlike to tell
    mirrored: bool  # it was the move's mirror image, and is graded as that

    def __str__(self) -> str:
        def words(name: str, limb: LimbGrade) -> str:
            error = "unseen" if limb.degrees is None else f"{limb.degrees:.0f}° off"
            return f"{name.replace('_', ' ')} {error}" + (f" ({limb.advice})" if limb.advice else "")

        title = {"close": "Close", "fair": "Fair", "far": "Not yet", "unseen": "Out of view"}[self.verdict]
        limbs = ", ".join(words(*item) for item in self.limbs.items())
        return f"{title}{', as a mirror image' if self.mirrored else ''}: {limbs}."


class _Alignment(NamedTuple):
    cost: float
    path: Indices  # the attempt's sample for each of the move's
    bones: Array  # the attempt's, all of them


def grade_attempt(move: PreparedMove, attempt: Features) -> Grade:
    """Neither the tempo counts, nor the way into and out of the move. `attempt` is NaN where unseen."""
    target = move.target
    is_used = np.array([target.presence[:, SLICES[limb]].max() > 0.5 for limb in _LIMBS])
    shown = _without_still_ends(_bone_directions(Features(target.time, target.values), 0.0))
    cycles = _last_cycles(shown)
    shown = shown if cycles is None else cycles
    least_likeness = _LEAST_LIKENESS if cycles is None else _LEAST_LIKENESS_OF_RHYTHM
    is_moving = _swing_degrees(shown) > _MOVING_DEGREES
    weights = is_used * np.where(is_moving, 1.0, 0.2)
    own = _align(shown, _bone_directions(attempt, np.nan), weights)
    image = _align(shown, _bone_directions(Features(attempt.time, mirrored(attempt.values)), np.nan), weights)
    is_mirrored = image.cost < _MIRROR_GAIN * own.cost
    _, path, bones = image if is_mirrored else own
    tried = bones[path]
    is_graded = is_used | (_swing_degrees(tried) > _STRAY_DEGREES)
    if is_mirrored:  # the grade names the performer's own limbs and sides
        sides = [_LIMBS.index(_other_side(limb)) for limb in _LIMBS]
        shown, tried = (directions[:, sides] * (1, -1, 1) for directions in (shown, tried))
        is_graded = is_graded[sides]
    swings = _swing_degrees(shown)
    is_main = swings > max(_MOVING_DEGREES, _MAIN_SHARE * swings.max())
    is_graded[_HEAD] &= is_main[_HEAD] or not is_main.any()  # a tracker sees it worst
    limbs = {
        _LIMBS[at]: _limb_grade(shown[:, at], tried[:, at], least_likeness if is_main[at] else ())
        for at in np.flatnonzero(is_graded)
    }
    verdicts = [limb.verdict for limb in limbs.values() if limb.verdict != "unseen"]
    main_verdicts = {limbs[_LIMBS[at]].verdict for at in np.flatnonzero(is_main & is_graded)}
    verdict = "unseen" if main_verdicts == {"unseen"} or not verdicts else max(verdicts, key=_ORDER.index)
    is_timed = verdict in ("close", "fair") and is_main.any() and path[-1] > path[0]
    tempo = round((len(path) - 1) / int(path[-1] - path[0]), 2) if is_timed else None
    return Grade(verdict, limbs, tempo, is_mirrored)


def _other_side(limb: str) -> str:
    side, _, kind = limb.partition("_")
    return f"{SIDES[side == 'left']}_{kind}" if kind else limb


def _bone_directions(features: Features, unseen: float) -> Array:
    """(samples, limbs, 2, 3) unit vectors at `_RATE`, plus `unseen` in a limb that is.

    The arms and the head are in the torso's frame, so that the trunk's error is not counted again in them.
    """
    time = np.arange(features.time[0], features.time[-1] + 1e-6, 1 / _RATE)
    values = resampled(features.time, features.values, time.clip(max=features.time[-1]))
    values[:, HEADING] = 0.0
    leaning = mannequin_motion(time, values)
    upright = values.copy()
    upright[:, TRUNK:HEAD] = 0.0
    straight = mannequin_motion(time, upright)
    directions = np.empty((len(time), len(_LIMBS), 2, 3))
    for at, (limb, bones) in enumerate(_BONES.items()):
        body = leaning if limb == "trunk" else straight
        directions[:, at] = unit_rows(np.stack([body.path(end) - body.path(start) for start, end in bones], axis=1))
        directions[np.isnan(values[:, SLICES[limb].start]), at] += unseen
    return directions


def _without_still_ends(bones: Array) -> Array:
    def still_samples(ordered: Array) -> int:
        return max(int(np.argmax(degrees_between(ordered, ordered[:1]).max(axis=(1, 2)) > _MOVING_DEGREES)) - 2, 0)

    return bones[still_samples(bones) : len(bones) - still_samples(bones[::-1])]


def _last_cycles(bones: Array) -> Array | None:
    """None unless it is a steady rhythm. How often a wave is repeated is no part of it."""
    swing = _swing_degrees(bones).max()
    steady = bones[_RUN_UP_SAMPLES:-_RUN_UP_SAMPLES]
    has_left = False
    for period in range(1, min(len(steady) * 2 // 5, _LONGEST_PERIOD_SAMPLES) + 1):
        apart = np.sqrt((degrees_between(steady[period:], steady[:-period]) ** 2).mean(axis=0)).max()
        if has_left and apart < _SAME_CYCLE * swing:
            return steady[-round(_GRADED_CYCLES * period) - 1 :]
        has_left |= apart > max(swing, _MOVING_DEGREES)
    return None


def _mean_of_seen(values: Array) -> Array:
    """Over the first axis; 0 where nothing is seen."""
    return np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0).clip(1)


def _swing_degrees(bones: Array) -> Array:
    """For (samples, ..., 2, 3) directions, how far the busier bone strays from its mean, as a root mean square."""
    return np.degrees(np.sqrt(_mean_of_seen(((bones - _mean_of_seen(bones)) ** 2).sum(axis=-1)).max(axis=-1)))


def _align(shown: Array, tried: Array, weights: Array) -> _Alignment:
    """Subsequence DTW: all of the move is matched, with any stretch of the attempt."""
    costs = np.zeros((len(shown), len(tried)))
    for limb in np.flatnonzero(weights):
        for bone in range(2):
            degrees = np.degrees(np.arccos((shown[:, limb, bone] @ tried[:, limb, bone].T).clip(-1, 1)))
            costs += np.nan_to_num(degrees, nan=2 * _MOST_DEGREES[1]) * weights[limb] / (2 * weights.sum())
    steps = np.zeros(costs.shape, np.int8)
    totals = costs[0]
    options = np.full((len(_STEP_COSTS), len(tried)), np.inf)
    for sample in range(1, len(shown)):
        for step, step_cost in enumerate(_STEP_COSTS[: len(tried)]):
            options[step, step:] = totals[: len(tried) - step] + step_cost
        steps[sample] = options.argmin(axis=0)
        totals = options.min(axis=0) + costs[sample]
    path = np.full(len(shown), totals.argmin())
    for sample in range(len(shown) - 1, 0, -1):
        path[sample - 1] = path[sample] - steps[sample, path[sample]]
    return _Alignment(float(totals.min()) / len(shown), path, tried)


def _likeness(shown: Array, tried: Array) -> float:
    """The concordance of two limbs' swings about their means: 1 if they are the same, and 0 if one stays still.

    The mean angle alone would call a raised arm close to a wave.
    """
    wanted = shown - shown.mean(axis=0)
    made = tried - tried.mean(axis=0)
    return float(2 * (wanted * made).sum() / ((wanted**2).sum() + (made**2).sum()))


def _limb_grade(shown: Array, tried: Array, least_likeness: tuple[float, ...]) -> LimbGrade:
    is_seen = np.isfinite(tried).all(axis=(1, 2))
    if is_seen.mean() < _LEAST_SEEN:
        return LimbGrade("unseen", None)
    shown = shown[is_seen]
    tried = tried[is_seen]
    errors = degrees_between(shown, tried).mean(axis=1)
    degrees = float(errors.mean())
    wanted_swing = float(_swing_degrees(shown))
    rank = sum(degrees > most for most in _MOST_DEGREES)
    if wanted_swing > 0:
        rank = max(rank, sum(_likeness(shown, tried) < least for least in least_likeness))
    if least_likeness and _worst_stretch(errors) > _MISSED_DEGREES:
        rank = min(rank + 1, len(_ORDER) - 1)
    advice = _advice(shown, tried, wanted_swing) if rank else ""
    return LimbGrade(_ORDER[rank], round(degrees, 1), advice)


def _worst_stretch(errors: Array) -> float:
    samples = max(len(errors) // _STRETCHES, 1)
    return float(np.convolve(errors, np.ones(samples) / samples, "valid").max())


def _advice(shown: Array, tried: Array, wanted_swing: float) -> str:
    swing = float(_swing_degrees(tried))
    if wanted_swing <= _MOVING_DEGREES and swing > _STRAY_DEGREES:
        return "keep it still"
    offset = (shown - tried).mean(axis=(0, 1))
    axis = int(np.abs(offset).argmax())
    if abs(offset[axis]) > _ADVISED_OFFSET:
        return _ADVICE[axis][int(offset[axis] > 0)]
    if wanted_swing > _MOVING_DEGREES and wanted_swing > _ADVISED_SIZE * swing:
        return "larger"
    return "smaller" if swing > _ADVISED_SIZE * max(wanted_swing, _MOVING_DEGREES) else "follow its path"
