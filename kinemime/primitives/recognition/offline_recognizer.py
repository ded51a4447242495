"""Gesture spotting in a whole recording: which gestures it shows, and when."""

import math
import statistics
from dataclasses import dataclass, replace

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import SIDES
from kinemime.motion.channels import CHANNELS
from kinemime.motion.features import Features
from kinemime.primitives.codebook.posture_features import postures
from kinemime.primitives.codebook.windows import RATE, Window, regular_postures
from kinemime.primitives.learned.examples import LEAST_EXCURSION, as_example, between, bursts, speeds, thinned_to_rate
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned.periodicity import find_rhythm
from kinemime.primitives.recognition.activities import pieces
from kinemime.primitives.recognition.clustering import cluster
from kinemime.primitives.recognition.open_set_classifier import (
    ACCEPT_CONFIDENCE,
    SLOWEST,
    Classification,
    classify_window,
)
from kinemime.primitives.recognition.sequence_steps import align_steps, steps_of

_LONGEST_WHOLE = 30.0  # seconds; a longer recording is never first tried as one gesture
_MIN_CONFIDENCE = 0.8
_CERTAIN = 0.95
_CUTS_APART = 0.3  # seconds
_SCALE_STEP = 1.2  # between the lengths of the windows that are tried from one cut
_SHORTEST_UNKNOWN = 1.5  # a shorter gap between two gestures is only the way from one to the other
_LONGEST_SHORT_RHYTHM = 6.0  # seconds; in a longer window the cycles outweigh the rest, or are spotted by themselves
_LONGEST_RHYTHM = 4.0  # seconds, of a window that is spotted, unless it holds no more than `_MOST_CYCLES`
_MOST_CYCLES = 2.0
_LEAST_RHYTHMIC_SHARE = 0.25
_EXACT_WITHIN = 1.7  # times the distance that is expected of a showing
_NEXT_ROUND = 1.5  # times as long as a sequence took; its steps within that time are another round
_KNOWN_SHARE = 0.4  # of a recording's movement, for it to take a name as a whole


@dataclass(frozen=True)
class Segment:
    start: float
    end: float
    label: str | None  # None for a movement that the library does not hold
    confidence: float | None = None  # None for a generated label
    steps: tuple["Segment", ...] = ()  # of a sequence


@dataclass(frozen=True)
class Recognition:
    label: str | None
    confidence: float  # that `nearest` is the right name
    segments: tuple[Segment, ...]
    nearest: str | None = None  # the best name, even where it is not good enough


def recognize_features(
    features: Features, library: Library | None = None, *, closed_set: bool = False, progress: Progress = no_progress
) -> Recognition:
    """With `closed_set`, the recording is assumed to show one of the library's gestures."""
    if library is None:
        return Recognition(None, 0.0, tuple(_unlabelled_segments(features)))
    whole = None
    if features.time[-1] - features.time[0] < _LONGEST_WHOLE:
        window = Window.of(features)
        result = classify_window(library, window, closed_set=closed_set)
        if not closed_set and result.confidence < _CERTAIN:
            rhythm = _by_its_rhythm(features, window, library)
            result = rhythm if rhythm and rhythm.confidence > result.confidence else result
        if not closed_set and result.confidence < ACCEPT_CONFIDENCE:
            result = _by_one_arm(features, result, library) or result
        whole = _as_one(library, features, window, result, closed_set)
        if (result.in_tempo and result.confidence >= _MIN_CONFIDENCE) or _is_one_gesture(features, window, library):
            return whole
    found = find_gestures(features, library, closed_set=closed_set, progress=progress)
    if not found and closed_set and whole is None:
        time, grid = regular_postures(features)
        busiest = time[speeds(grid).argmax()]
        window = Window.of(between(features, busiest - _LONGEST_WHOLE / 2, busiest + _LONGEST_WHOLE / 2))
        return _as_one(library, features, window, classify_window(library, window, closed_set=True), closed_set=True)
    if not found:
        return whole if whole and (closed_set or whole.label is None) else _nothing_known(features)

    found = _with_labels(library, found, features)
    time, travel = _travel(features)
    shares: dict[str | None, float] = {}
    for segment in found:
        moved = np.diff(np.interp([segment.start, segment.end], time, travel))[0] / max(travel[-1], 1e-9)
        shares[segment.label] = shares.get(segment.label, 0.0) + float(moved)
    nearest = max(shares, key=lambda label: shares[label])
    confidence = max(segment.confidence or 0.0 for segment in found if segment.label == nearest)
    if not closed_set:
        confidence *= min(1.0, ACCEPT_CONFIDENCE * sum(shares.values()) / _KNOWN_SHARE)
    label = nearest if closed_set or confidence >= ACCEPT_CONFIDENCE else None
    return Recognition(label, confidence, tuple(_with_gaps_filled(found, features)), nearest)


def _by_its_rhythm(features: Features, window: Window, library: Library) -> Classification | None:
    """The rhythmic gesture that the cycles alone show. People differ most in how they get into a rhythm and out."""
    if window.duration > _LONGEST_SHORT_RHYTHM or not any(each.primitive.rhythmic for each in library.gestures):
        return None
    rhythm = find_rhythm(features)
    if rhythm is None or rhythm.end - rhythm.start < _LEAST_RHYTHMIC_SHARE * window.duration:
        return None
    result = classify_window(library, Window.of(between(features, rhythm.start, rhythm.end)))
    return result if result.gesture.primitive.rhythmic and result.confidence >= ACCEPT_CONFIDENCE else None


def _by_one_arm(features: Features, nearest: Classification, library: Library) -> Classification | None:
    """A one-arm gesture while the other arm is busy, if it is made about as exactly as its examples were."""
    idle = [side for side in SIDES if f"{side}_arm" not in nearest.gesture.parts]
    if len(idle) != 1 or nearest.evidence is None:
        return None
    other_arm = [name.startswith((f"{idle[0]}_arm", f"{idle[0]}_hand", f"{idle[0]}_fingers")) for name in CHANNELS]
    result = classify_window(library, Window.of(Features(features.time, np.where(other_arm, np.nan, features.values))))
    is_exact = result.evidence is not None and result.evidence.own_spread <= math.log(_EXACT_WITHIN)
    return result if is_exact and result.gesture is nearest.gesture else None


def _unlabelled_segments(features: Features) -> list[Segment]:
    """Activities under generated names, the same one when an activity returns."""
    spans = pieces(features)
    examples = [as_example(between(features, *span)) for span in spans]
    groups = iter(cluster([example for example in examples if example]).tolist())
    labels = [f"activity_{next(groups) + 1}" if example else "still" for example in examples]
    return _joined([Segment(*span, label) for span, label in zip(spans, labels, strict=True)], 0.0)


def find_gestures(
    features: Features, library: Library, *, closed_set: bool = False, progress: Progress = no_progress
) -> list[Segment]:
    """Performances of known gestures: the windows, cut at speed minima, that best label the most movement.

    A variant goes by its own name here.
    """
    features = thinned_to_rate(features)
    rows = postures(features.time, features.values)
    time, travel = _travel(features)
    cuts = _speed_minima(features)
    frames = np.searchsorted(features.time, cuts - 1e-9).tolist()
    travelled = np.interp(cuts, time, travel).tolist()
    longest = max(SLOWEST * gesture.primitive.duration + 1 for gesture in library.gestures)
    best: list[tuple[float, int, Segment | None]] = [(0.0, 0, None)]
    for last in range(1, len(cuts)):
        progress("Recognizing", last, len(cuts) - 1)
        best.append((best[-1][0], last - 1, None))
        tried = 0.0
        for first in range(last - 1, -1, -1):
            seconds = cuts[last] - cuts[first]
            moved = travelled[last] - travelled[first]
            if tried > max(longest, 4.0):
                break
            if (seconds < tried * _SCALE_STEP and first) or moved < LEAST_EXCURSION or frames[last] < frames[first] + 3:
                continue
            tried = seconds
            span = slice(frames[first], frames[last] + 1)
            window = Window.of_postures(features.time[span], rows[span])
            result = classify_window(library, window)
            # Other things being equal, a sequence is named sooner than the moves that it is made of.
            gain = best[first][0] + moved**1.2 * _log_odds(result.confidence)
            if result.in_tempo and not _is_long_rhythm(result, window) and gain > best[last][0]:
                reported = classify_window(library, window, closed_set=True) if closed_set else result
                best[last] = (gain, first, _segment(window, reported, result.gesture.name))
    found = []
    last = len(cuts) - 1
    while last:
        _, last, segment = best[last]
        found += [segment] if segment else []
    return found[::-1]


def _is_long_rhythm(result: Classification, window: Window) -> bool:
    """Other movement could hide among so many cycles, so they are spotted a few at a time."""
    primitive = result.gesture.primitive
    longest = max(_LONGEST_RHYTHM, _MOST_CYCLES * primitive.duration / result.pace)
    return primitive.rhythmic and window.duration > longest


def _log_odds(confidence: float) -> float:
    return math.log((confidence + 1e-4) / (1 - confidence + 1e-4) * (1 - ACCEPT_CONFIDENCE) / ACCEPT_CONFIDENCE)


def _segment(window: Window, result: Classification, label: str | None) -> Segment:
    return Segment(float(window.time[0]), float(window.time[-1]), label, result.confidence)


def _with_labels(library: Library, found: list[Segment], features: Features) -> list[Segment]:
    """Variants take their labels, and sequences their steps. Steps that follow a sequence are another round of it."""
    labelled: list[tuple[Segment, list[Gesture]]] = []
    steps: list[Gesture] = []  # of the last gesture
    deadline = -math.inf  # for its next round
    for segment in found:
        gesture = library[segment.label or ""]
        labels = [step.label for step in steps]
        if gesture.label in labels and segment.end < deadline:
            begun = steps[: labels.index(gesture.label) + 1]
            labelled[-1] = (replace(labelled[-1][0], end=segment.end), steps + begun)
            continue
        steps = steps_of(library, gesture)
        deadline = segment.end + _NEXT_ROUND * (segment.end - segment.start)
        labelled.append((replace(segment, label=gesture.label), steps))
    return [_with_steps(library, segment, own, features) for segment, own in labelled]


def _with_steps(library: Library, segment: Segment, steps: list[Gesture], features: Features) -> Segment:
    if not steps:
        return segment
    aligned = align_steps(library, steps, Window.of(between(features, segment.start, segment.end)))
    return replace(segment, steps=tuple(Segment(*step, segment.confidence) for step in aligned))


def _as_one(
    library: Library, features: Features, window: Window, result: Classification, closed_set: bool
) -> Recognition:
    label = result.gesture.label
    if closed_set or result.confidence >= ACCEPT_CONFIDENCE:
        segment = _with_steps(library, _segment(window, result, label), steps_of(library, result.gesture), features)
        return Recognition(label, result.confidence, (segment,), label)
    return Recognition(None, result.confidence, (_segment(window, result, None),) if result.moves else (), label)


def _is_one_gesture(features: Features, window: Window, library: Library) -> bool:
    """Then its parts are not searched: some stretch of an unknown gesture is nearly always like a known one."""
    typical = max(2.0, statistics.median(gesture.primitive.duration for gesture in library.gestures))
    return window.duration < 1.7 * typical or (window.duration < SLOWEST * typical and len(bursts(features)) == 1)


def _nothing_known(features: Features) -> Recognition:
    return Recognition(None, 0.0, tuple(_with_gaps_filled([], features)))


def _travel(features: Features) -> tuple[Array, Array]:
    """Times, and how far the posture has moved by then."""
    time, grid = regular_postures(features)
    return time, np.cumsum(speeds(grid)) / RATE


def _speed_minima(features: Features) -> Array:
    time, grid = regular_postures(features)
    speed = speeds(grid)
    reach = round(_CUTS_APART * RATE)
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(speed, reach, mode="edge"), 2 * reach + 1)
    is_slowest = speed <= nearby.min(axis=1)
    cuts = [0]
    for frame in range(1, len(time) - reach):
        if frame - cuts[-1] >= (reach if is_slowest[frame] else 1.2 * RATE):
            cuts.append(frame)
    return time[[*cuts, len(time) - 1]]


def _joined(segments: list[Segment], gap: float) -> list[Segment]:
    joined: list[Segment] = []
    for segment in segments:
        last = joined[-1] if joined else None
        if last and last.label == segment.label and segment.start - last.end <= gap:
            confidence = max(segment.confidence, last.confidence or 0.0) if segment.confidence else segment.confidence
            joined[-1] = replace(last, end=segment.end, confidence=confidence, steps=last.steps + segment.steps)
        else:
            joined.append(segment)
    return joined


def _with_gaps_filled(found: list[Segment], features: Features) -> list[Segment]:
    """Repetitions join up, near neighbours meet halfway, and other movement between them is marked as unknown."""
    segments: list[Segment] = []
    typical = np.median(
        [np.ptp(regular_postures(between(features, s.start, s.end))[1], axis=0).max() for s in found[:20]] or 0
    )
    since = float(features.time[0])
    end = float(features.time[-1])
    for segment in [*_joined(found, _SHORTEST_UNKNOWN), None]:
        until = segment.start if segment else end
        if until - since > _SHORTEST_UNKNOWN:
            gap = between(features, since, until)
            if len(gap.time) > 2 and np.ptp(regular_postures(gap)[1], axis=0).max() > max(
                0.4 * typical, LEAST_EXCURSION
            ):
                segments.append(Segment(since, until, None, 0.0))
        elif segment and segments:
            middle = (since + until) / 2
            segments[-1] = replace(segments[-1], end=middle)
            segment = replace(segment, start=middle)
        if segment:
            segments.append(segment)
            since = segment.end
    return segments
