"""Learns what ships for the open-set decision: the codewords of ordinary movement, and the confidence's weights.

`python -m kinemime.pipeline.learn.open_set_training TAKES.npz` writes both anew. The file holds `joint_names`, and
for each take an array of (frames, joints, 3) in millimetres, with z up, at 30 Hz.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression

from kinemime.motion.body import Motion
from kinemime.motion.features import Features, extract_features
from kinemime.pipeline.learn.generated_gestures import GestureGenerator
from kinemime.pipeline.learn.generated_people import TrackerError, shown_again, with_style, with_trunk_following
from kinemime.primitives.codebook.learned_codebook import BODY, Codeword
from kinemime.primitives.codebook.lvq import active_parts, averaged_seed
from kinemime.primitives.codebook.ordinary_movement import save_ordinary_codewords
from kinemime.primitives.codebook.windows import RATE, Window
from kinemime.primitives.learned.examples import as_example, between
from kinemime.primitives.learned.library import Library
from kinemime.primitives.recognition.open_set_classifier import WEIGHTS_FILE, Evidence, classify_window, known_share

_CLUSTERED = 2000  # movements
_CLUSTERS = 64
_SMALLEST_CLUSTER = 5  # a smaller one would be somebody's own movement
_STATES = 24
_LIBRARIES = {1: 180, 3: 70, 5: 44, 20: 24}  # how many of each size
_SHOWINGS = (1, 2, 3, 3, 4, 6)
_TEACHERS = 3  # where there are many
_GUEST_SHARE = 0.05  # of a lone teacher's gestures, that someone else makes
_UNDELIBERATE_SHARE = 0.2  # of other movement, that is a stretch of a take and no gesture
_UNFINISHED_WINDOWS = 3  # of each movement
# The background model fits generated movement better than real movement, which makes real matches seem too good.
_LOG_ODDS_OF_REAL = -0.7


class _Trial(NamedTuple):
    name: str | None  # None for a movement that the library does not hold
    movement: Features


class _Row(NamedTuple):
    evidence: Evidence
    is_right: bool
    weight: float


def read_takes(path: Path) -> dict[str, Features]:
    with np.load(path) as arrays:
        joints = arrays["joint_names"].tolist()
        takes = {name: arrays[name] / 1000 for name in arrays.files if name != "joint_names"}
    features = {}
    for name, take in takes.items():
        motion = Motion.of(np.arange(len(take)) / RATE, dict(zip(joints, take.swapaxes(0, 1), strict=True)))
        features[name] = extract_features(motion, contacts=False)
    return features


def cluster_ordinary_movement(generator: GestureGenerator) -> list[Codeword]:
    """The k-means centres of gestures and other movement, each stretched to one length."""
    windows = [Window.of(next(generator.repertoire())) for _ in range(_CLUSTERED)]
    picks = (np.linspace(0, len(window.time) - 1, _STATES).round().astype(int) for window in windows)
    rows = np.array([window.descriptors[pick] for window, pick in zip(windows, picks, strict=True)])
    labels = KMeans(_CLUSTERS, n_init=1, random_state=0).fit_predict(rows.reshape(len(rows), -1))
    seed = averaged_seed(windows[:1])
    seed.knows[list(BODY.shapes)] = False  # the takes have no fingers
    centres = [rows[labels == label].mean(axis=0) for label in np.flatnonzero(np.bincount(labels) >= _SMALLEST_CLUSTER)]
    return [replace(seed, states=states, attends=active_parts(states, seed, BODY)) for states in centres]


def fit_weights(generator: GestureGenerator, random: np.random.Generator) -> dict[str, dict[str, float]]:
    """Logistic regression on generated libraries. Their known and unknown movements weigh as the prior says."""
    rows: dict[str, list[_Row]] = {"finished": [], "unfinished": []}
    for size, count in _LIBRARIES.items():
        for _ in range(count):
            library, known, unknown = _library_and_trials(size, generator, random)
            for trials, share in ((known, known_share(size)), (unknown, 1 - known_share(size))):
                weight = share / len(trials) / count
                for trial in trials:
                    rows["finished"] += _rows(library, trial, [Window.of(trial.movement)], weight, unfinished=False)
                    windows = _unfinished_windows(trial.movement, random)
                    rows["unfinished"] += _rows(library, trial, windows, weight, unfinished=True)
    weights = {kind: _regression(own) for kind, own in rows.items()}
    weights["finished"]["constant"] = round(weights["finished"]["constant"] + _LOG_ODDS_OF_REAL, 2)
    return weights


def _library_and_trials(
    size: int, generator: GestureGenerator, random: np.random.Generator
) -> tuple[Library, list[_Trial], list[_Trial]]:
    """A library from one teacher or from many, showings of its gestures, and other movements."""
    tracker = TrackerError.drawn(random)
    repertoire = generator.repertoire()
    showings = random.choice(_SHOWINGS)
    has_many_teachers = bool(showings > 1 and random.random() < (0.3 if size <= 5 else 0.7))

    def shown(movement: Features, variety: float, by_another: bool = has_many_teachers) -> Features:
        way = with_style(movement, random, variety) if by_another else movement
        return tracker.applied_to(shown_again(way, random, variety), random)

    examples: dict[str, list[Features]] = {}
    known = []
    while len(examples) < size:
        movement = with_trunk_following(next(repertoire), random)
        variety = _variety(random)
        name = str(len(examples))
        ways = [with_style(movement, random, variety) for _ in range(_TEACHERS)] if has_many_teachers else [movement]
        taught = (shown(way, variety, by_another=False) for way in islice(cycle(ways), showings))
        if own := [example for each in taught if (example := as_example(each))]:
            examples[name] = own
            guests = has_many_teachers | (random.random(max(3, 6 // size)) < _GUEST_SHARE)
            known += [_Trial(name, shown(movement, variety, by_another)) for by_another in guests]
    others = (
        generator.undeliberate() if random.random() < _UNDELIBERATE_SHARE else with_trunk_following(movement, random)
        for movement in islice(repertoire, max(20, len(known)))
    )
    unknown = [_Trial(None, shown(movement, _variety(random))) for movement in others]
    return Library().with_examples(examples), known, unknown


def _variety(random: np.random.Generator) -> float:
    """Some gestures are made more alike than others."""
    return float(np.exp(random.normal(0.3, 0.3)))


def _unfinished_windows(movement: Features, random: np.random.Generator) -> Iterator[Window]:
    for end in random.uniform(0.35, 1.0, _UNFINISHED_WINDOWS) * movement.time[-1]:
        start = max(0.0, random.uniform(-1, 1) * (end - 0.6))
        if len((seen := between(movement, start, end)).time) > 3:
            yield Window.of(seen)


def _rows(library: Library, trial: _Trial, windows: Iterable[Window], weight: float, *, unfinished: bool) -> list[_Row]:
    results = [classify_window(library, window, unfinished=unfinished) for window in windows]
    return [_Row(each.evidence, each.gesture.name == trial.name, weight) for each in results if each.evidence]


def _regression(rows: Sequence[_Row]) -> dict[str, float]:
    evidence, is_right, weights = map(np.array, zip(*rows, strict=True))
    model = LogisticRegression(fit_intercept=False, max_iter=1000).fit(evidence, is_right, weights / weights.mean())
    return dict(zip(Evidence._fields, model.coef_[0].round(2).tolist(), strict=True))


def main(path: Path) -> None:
    random = np.random.default_rng(0)
    generator = GestureGenerator(list(read_takes(path).values()), random)
    save_ordinary_codewords(cluster_ordinary_movement(generator))
    WEIGHTS_FILE.write_text(json.dumps(fit_weights(generator, random), indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
